//! Descriptors of a page: the hidden layer for patches along the contour.
//!
//! Neighbouring patches overlap almost wholly. With their corners moved to even coordinates, by a
//! pixel at most, they also agree on the first pool's grid, and so share both convolutions. These
//! are computed once, wherever some patch needs them, which leaves a patch only its second pool and
//! its hidden layer. The page is worked through in regions, so memory does not depend on its size.

use std::ops::Range;

use ductus_features::Descriptors;
use ductus_ink::Ink;
use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;

use crate::Network;
use crate::architecture::{BLOCKS, PATCH};
use crate::layers::first::{self, FIELD, Pixels};
use crate::layers::pool;
use crate::layers::winograd::{self, STEP, TILE, Tiles};
use crate::matrix::{LANES, Lanes, Matrix, PANEL, add_product};

/// The side of the square, in cells, in which the corners of one region's patches lie. With the
/// cells that those patches reach, a row must fit the 128 bits of [`bits`].
const REGION: usize = 108;
/// The tiles along a region's side: patches at its far edge need four more.
const TILES: usize = REGION / STEP + 4;
/// The cells that those tiles read, and the pixels that those cells read.
const CELLS: usize = (TILES - 1) * STEP + TILE;
const PIXELS: usize = 2 * (CELLS - 1) + FIELD;
/// The patches that go through the hidden layer together.
const GROUP: usize = 16 * PANEL;
/// Steps of a descriptor's byte to a standard deviation: it spans 4.5 of them either way.
const STEPS_PER_DEVIATION: f32 = 28.0;

impl Network {
    /// An upper bound on the bytes that [`Self::describe`] needs, besides its result.
    pub const WORKING_MEMORY: u64 = 32 << 20;

    /// Describes at most `most` patches, evenly spread over the contour of the `ink`, when it is
    /// drawn at `scale` times its size.
    ///
    /// A byte is 128 + 28 z, where z is the hidden unit's value, standardised over the training
    /// patches.
    pub fn describe(&self, ink: &Ink, scale: f32, most: usize) -> Descriptors {
        let corners =
            ink.contour(most).into_iter().map(|point| patch_corner(point, scale)).collect();
        let mut bytes = Vec::new();
        let render = |corner, size| ink.render_window(scale, corner, size).into_raw();
        self.for_each_patch(ductus_numeric::level(), corners, render, |_, hidden| {
            // The cast cuts off fractions and clamps, so the extra half makes it round.
            let standardised = hidden.iter().zip(&self.mean).zip(&self.deviation);
            bytes.extend(standardised.map(|((value, mean), deviation)| {
                (128.5 + STEPS_PER_DEVIATION * (value - mean) / deviation) as u8
            }));
        });
        Descriptors::new(self.dimensions(), bytes)
    }

    /// Calls `each` with the corner and the hidden layer of every distinct patch. Corners count
    /// cells, and `render` draws the window with a given corner and size, in pixels.
    pub(crate) fn for_each_patch(
        &self,
        level: Level,
        mut corners: Vec<[i32; 2]>,
        render: impl Fn([i32; 2], [u32; 2]) -> Vec<u8>,
        mut each: impl FnMut([i32; 2], &[f32]),
    ) {
        corners.sort_by_cached_key(|corner| (region_of(corner), corner[1], corner[0]));
        // Points that lie close together have been moved to the same corner.
        corners.dedup();
        let mut maps = Maps::new();
        for corners in corners.chunk_by(|a, b| region_of(a) == region_of(b)) {
            let [left, top] = region_of(&corners[0]);
            let ink = render([2 * left, 2 * top], [PIXELS as u32; 2]);
            let patches: Vec<_> =
                corners.iter().map(|&[x, y]| [(x - left) as usize, (y - top) as usize]).collect();
            let hidden = dispatch!(level, simd => {
                convolve_first(simd, self, &ink, &patches, &mut maps);
                hidden_layer(simd, self, &patches, &mut maps)
            });
            corners.iter().enumerate().for_each(|(i, &corner)| each(corner, hidden.row(i)));
        }
    }
}

/// The corner, in cells of two pixels, of the patch around a `point` of the page.
fn patch_corner(point: [f32; 2], scale: f32) -> [i32; 2] {
    point.map(|place| ((place * scale - PATCH as f32 / 2.0) / 2.0).round() as i32)
}

/// The corner of the region that a patch's `corner` lies in. Both may be negative.
fn region_of(corner: &[i32; 2]) -> [i32; 2] {
    corner.map(|cell| cell - cell.rem_euclid(REGION as i32))
}

/// One region at each stage. Only the parts that its patches need are up to date.
struct Maps {
    pixels: Vec<f32>,
    cells: Vec<Lanes>,
    tiles: Tiles,
    responses: Vec<Lanes>,
}

impl Maps {
    fn new() -> Self {
        Self {
            pixels: vec![0.0; PIXELS * PIXELS],
            cells: vec![Lanes::default(); CELLS * CELLS],
            tiles: Tiles::default(),
            responses: vec![Lanes::default(); CELLS * CELLS],
        }
    }
}

/// A row of a region, as one bit a tile or cell.
fn bits(places: Range<usize>) -> u128 {
    const { assert!(CELLS <= 128) };
    (u128::MAX >> (128 - places.len())) << places.start
}

/// The runs of set bits in such a row.
fn runs(mut row: u128) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        let start = (row != 0).then_some(row.trailing_zeros() as usize)?;
        let run = start..start + (row >> start).trailing_ones() as usize;
        row &= !bits(run.clone());
        Some(run)
    })
}

/// Finds the tiles that the `patches` need, and computes the cells under them.
#[simd]
fn convolve_first<S: Simd>(
    simd: S,
    network: &Network,
    ink: &[u8],
    patches: &[[usize; 2]],
    maps: &mut Maps,
) {
    let reach = network.trunk.architecture.responses();
    // Both hold a row of bits for each row of the region, set where the tile or cell is needed.
    let mut tiles = [0; TILES];
    let mut cells = [0; CELLS];
    for patch in patches {
        let [across, down] = patch.map(|cell| cell / STEP..(cell + reach).div_ceil(STEP));
        tiles[down].iter_mut().for_each(|row| *row |= bits(across.clone()));
    }
    maps.tiles.corners.clear();
    for (y, &row) in tiles.iter().enumerate() {
        for x in runs(row).flatten() {
            maps.tiles.corners.push(STEP * (y * CELLS + x));
            let across = bits(STEP * x..STEP * x + TILE);
            cells[STEP * y..][..TILE].iter_mut().for_each(|row| *row |= across);
        }
    }
    first::read_ink(ink, &mut maps.pixels);
    let pixels = Pixels { values: &maps.pixels, stride: PIXELS };
    for (y, (&row, targets)) in cells.iter().zip(maps.cells.chunks_exact_mut(CELLS)).enumerate() {
        for run in runs(row) {
            first::forward(
                simd,
                &network.trunk.first,
                pixels.at_cell(run.start, y),
                &mut targets[run],
            );
        }
    }
}

/// Takes one block of filters at a time through to its share of every patch's hidden layer.
#[simd]
fn hidden_layer<S: Simd>(
    simd: S,
    network: &Network,
    patches: &[[usize; 2]],
    maps: &mut Maps,
) -> Matrix {
    let architecture = network.trunk.architecture;
    let count = architecture.windows();
    let mut hidden = Matrix::zeros(patches.len(), architecture.hidden());
    hidden.fill_rows(&network.trunk.hidden.bias);
    let mut windows = Matrix::zeros(GROUP, count * LANES);
    let weights = &network.by_window.lanes;
    winograd::transform_tiles(simd, &maps.cells, CELLS, &mut maps.tiles);
    for (filters, weights) in network.filters.iter().zip(weights.chunks(weights.len() / BLOCKS)) {
        winograd::forward(simd, filters, &maps.tiles, &mut maps.responses, CELLS);
        let sums = hidden.lanes.chunks_mut(GROUP * hidden.width);
        for (patches, sums) in patches.chunks(GROUP).zip(sums) {
            for ([x, y], row) in patches.iter().zip(windows.lanes.chunks_exact_mut(count)) {
                pool::forward(simd, architecture, &maps.responses[y * CELLS + x..], CELLS, row);
            }
            add_product(simd, sums, hidden.width, (windows.values(), windows.columns()), weights);
        }
    }
    hidden
}

#[cfg(test)]
mod tests;
