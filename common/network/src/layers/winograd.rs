//! The second convolution, forwards, by Winograd's minimal filtering F(3 × 3, 5 × 5).
//!
//! In one dimension, yᵢ = Σₖ gₖ dᵢ₊ₖ for three outputs and five taps takes 15 products. Choose seven
//! points pⱼ, and let Lⱼ be their Lagrange polynomials. Since Σⱼ pⱼᵐ Lⱼ(x) = xᵐ for m < 7,
//!
//! yᵢ = Σⱼ pⱼⁱ · (Σₖ pⱼᵏ gₖ) · (Σₙ Lⱼ\[n\] dₙ),  or  y = Aᵀ (G g ⊙ Bᵀ d),
//!
//! which takes seven. In two dimensions, Y = Aᵀ (G g Gᵀ ⊙ Bᵀ d B) A takes 49 instead of 225. The
//! filters are transformed once, and a *tile* of 7 × 7 cells once for all 256 filters. The sum over
//! the input channels is taken before Aᵀ is applied, which makes it a matrix product.

use fearless_simd::{f32x16, prelude::*};
use fearless_simd_macros::simd;

use crate::architecture::{BLOCKS, KERNEL};
use crate::matrix::{LANES, Lanes, PANEL, panel_product};
use crate::parameters::Layer;

/// The side of a tile's output.
pub(crate) const STEP: usize = 3;
/// The side of a tile's input.
pub(crate) const TILE: usize = STEP + KERNEL - 1;
/// Small points and their reciprocals keep the rounding error near 10⁻⁶.
const POINTS: [f32; TILE] = [0.0, 1.0, -1.0, 2.0, -2.0, 0.5, -0.5];

/// G: the powers of each point.
fn powers() -> [[f32; KERNEL]; TILE] {
    POINTS.map(|point| std::array::from_fn(|power| point.powi(power as i32)))
}

/// Bᵀ: the coefficients of each point's Lagrange polynomial.
fn lagrange() -> [[f32; TILE]; TILE] {
    POINTS.map(|point| {
        let mut polynomial = [0.0; TILE];
        let mut divisor = 1.0;
        polynomial[0] = 1.0;
        for other in POINTS.into_iter().filter(|&other| other != point) {
            // Multiplies it by (x − other).
            polynomial = std::array::from_fn(|n| {
                let times_x = if n == 0 { 0.0 } else { polynomial[n - 1] };
                times_x - other * polynomial[n]
            });
            divisor *= point - other;
        }
        polynomial.map(|coefficient| coefficient / divisor)
    })
}

/// M X Mᵀ, by column and then row, for the square X at the start of a map.
#[inline(always)]
fn transform<S: Simd, const SIDE: usize>(
    simd: S,
    matrix: &[[f32; SIDE]; TILE],
    (map, stride): (&[Lanes], usize),
    mut store: impl FnMut(usize, usize, Lanes),
) {
    let mut half = [[Lanes::default(); SIDE]; TILE];
    for y in 0..SIDE {
        let sums = apply(simd, matrix, &map[y * stride..][..SIDE]);
        for x in 0..TILE {
            half[x][y].store(sums[x]);
        }
    }
    for (x, column) in half.iter().enumerate() {
        for (y, sum) in apply(simd, matrix, column).into_iter().enumerate() {
            store(x, y, Lanes(sum.to_array()));
        }
    }
}

/// The product of `matrix` and one row or column.
#[inline(always)]
fn apply<S: Simd, const SIDE: usize>(
    simd: S,
    matrix: &[[f32; SIDE]; TILE],
    line: &[Lanes],
) -> [f32x16<S>; TILE] {
    let mut sums = [f32x16::splat(simd, 0.0); TILE];
    for (sum, factors) in sums.iter_mut().zip(matrix) {
        for (value, &factor) in line.iter().zip(factors) {
            *sum = value.load(simd).mul_add(factor, *sum);
        }
    }
    sums
}

/// Aᵀ m, written out, as the points come in pairs of opposite sign.
#[inline(always)]
fn outputs<S: Simd>(simd: S, m: &[Lanes; TILE]) -> [f32x16<S>; STEP] {
    // Even powers of p and −p are equal, and odd ones are opposite. The first values are overwritten.
    let mut even = [m[0].load(simd); 3];
    let mut odd = even;
    for pair in 0..3 {
        let plus = m[2 * pair + 1].load(simd);
        let minus = m[2 * pair + 2].load(simd);
        even[pair] = plus + minus;
        odd[pair] = plus - minus;
    }
    [
        (m[0].load(simd) + even[0]) + (even[1] + even[2]),
        odd[2].mul_add(0.5, odd[1].mul_add(2.0, odd[0])),
        even[2].mul_add(0.25, even[1].mul_add(4.0, even[0])),
    ]
}

/// A block of sixteen filters, transformed.
#[derive(Clone, Debug)]
pub(crate) struct Filters {
    /// By column, row, input channel and filter.
    weights: [[[Lanes; LANES]; TILE]; TILE],
    bias: Lanes,
}

/// G g Gᵀ for every block of the layer's filters.
#[simd]
pub(crate) fn filters<S: Simd>(simd: S, layer: &Layer) -> Vec<Filters> {
    let powers = powers();
    let by_tap = layer.weight.transposed();
    let mut blocks = Vec::with_capacity(BLOCKS);
    for (block, &bias) in layer.bias.lanes.iter().enumerate() {
        let mut weights = [[[Lanes::default(); LANES]; TILE]; TILE];
        for (channel, first) in (block..).step_by(BLOCKS).take(LANES).enumerate() {
            let taps: [Lanes; KERNEL * KERNEL] =
                std::array::from_fn(|tap| by_tap.lanes[first + tap * LANES * BLOCKS]);
            transform(simd, &powers, (&taps, KERNEL), |x, y, sum| weights[x][y][channel] = sum);
        }
        blocks.push(Filters { weights, bias });
    }
    blocks
}

/// Transformed tiles of a map of cells.
#[derive(Default)]
pub(crate) struct Tiles {
    /// The position of each tile's corner.
    pub corners: Vec<usize>,
    /// By panel of tiles, column, row, tile and input channel.
    panels: Vec<[[[Lanes; PANEL]; TILE]; TILE]>,
}

/// Bᵀ d B for the tile of `cells` at each of the `tiles`' corners.
#[simd]
pub(crate) fn transform_tiles<S: Simd>(simd: S, cells: &[Lanes], stride: usize, tiles: &mut Tiles) {
    let lagrange = lagrange();
    let panels = tiles.corners.len().div_ceil(PANEL);
    // The buffer only grows, as it is used again for every region or stack.
    if tiles.panels.len() < panels {
        tiles.panels.resize(panels, Default::default());
    }
    for (panel, corners) in tiles.panels.iter_mut().zip(tiles.corners.chunks(PANEL)) {
        for (tile, &corner) in corners.iter().enumerate() {
            let square = (&cells[corner..], stride);
            transform(simd, &lagrange, square, |x, y, sum| panel[x][y][tile] = sum);
        }
    }
}

/// Writes the filters' responses to every tile into a map shaped like that of the cells.
#[simd]
pub(crate) fn forward<S: Simd>(
    simd: S,
    filters: &Filters,
    tiles: &Tiles,
    responses: &mut [Lanes],
    stride: usize,
) {
    let mut products = [[Lanes::default(); TILE]; PANEL];
    let mut half = [[[Lanes::default(); TILE]; STEP]; PANEL];
    for (panel, corners) in tiles.panels.iter().zip(tiles.corners.chunks(PANEL)) {
        for x in 0..TILE {
            for y in 0..TILE {
                let rows = std::array::from_fn(|tile| &panel[x][y][tile].0[..]);
                let sums = panel_product(simd, rows, filters.weights[x][y].as_chunks::<1>().0);
                for tile in 0..PANEL {
                    products[tile][y].store(sums[tile][0]);
                }
            }
            for (half, column) in half.iter_mut().zip(&products) {
                for (row, sum) in half.iter_mut().zip(outputs(simd, column)) {
                    row[x].store(sum);
                }
            }
        }
        for (half, &corner) in half.iter().zip(corners) {
            for (y, row) in half.iter().enumerate() {
                let targets = &mut responses[corner + y * stride..][..STEP];
                for (target, sum) in targets.iter_mut().zip(outputs(simd, row)) {
                    target.store(sum + filters.bias.load(simd));
                }
            }
        }
    }
}
