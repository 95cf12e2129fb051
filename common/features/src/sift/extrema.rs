//! Extrema of the difference of Gaussians, Dᵢ = Lᵢ₊₁ − Lᵢ.
//!
//! A candidate is at least as extreme as its 26 neighbours in position and scale. With the
//! gradient g and Hessian H of D there, the true extremum lies at the offset −H⁻¹g; if that is
//! nearer another sample, the fit is repeated from there. It is kept if its contrast,
//! |D + ½ g·offset|, is high enough, and if it is no edge: the spatial Hessian must have
//! tr²/det < (r + 1)²/r, which bounds the ratio of its curvatures by r.

use fearless_simd::{f32x16, prelude::*};
use fearless_simd_macros::simd;

use super::plane::{Block, COLUMNS, MARGIN, Plane, ROWS};
use super::{LAYERS, SIGMA, STEPS};

/// The most rows that a fit may move from its candidate, since only so many are held.
pub const DRIFT: usize = 15;
/// The pixels along the image's edge that hold no keypoint.
pub const BORDER: usize = 5;
/// The least contrast of a keypoint, in grey levels: OpenCV's `contrastThreshold` of 0.04.
const CONTRAST: f32 = 0.04 * 255.0 / STEPS as f32;
/// A candidate's contrast must exceed this before the fit: half of [`CONTRAST`], rounded down.
const CANDIDATE_CONTRAST: f32 = 1.0;
/// r, as Lowe gives it. OpenCV calls it `edgeThreshold`.
const CURVATURE_RATIO: f32 = 10.0;
/// A candidate whose fit has not settled after so many tries is dropped, as in OpenCV.
const FITS: usize = 5;

/// A sample of D, in plane coordinates.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Sample {
    pub x: usize,
    pub y: usize,
    pub layer: usize,
}

impl Sample {
    /// The sample nearest to an `offset` in x, y and layer, unless one of those would be negative.
    fn moved_by(self, offset: [f32; 3]) -> Option<Self> {
        let [x, y, layer] = offset.map(|offset| offset.round() as isize);
        Some(Self {
            x: self.x.checked_add_signed(x)?,
            y: self.y.checked_add_signed(y)?,
            layer: self.layer.checked_add_signed(layer)?,
        })
    }
}

/// A fitted extremum.
pub struct Extremum {
    /// The nearest sample.
    pub sample: Sample,
    /// From there to the extremum, in x and y.
    pub offset: [f32; 2],
    /// Its scale, in the octave's pixels.
    pub sigma: f32,
}

/// The layers of an octave, and the size of its image.
#[derive(Default)]
pub struct ScaleSpace {
    pub layers: [Plane; LAYERS],
    pub width: usize,
    pub height: usize,
}

impl ScaleSpace {
    /// The extrema whose candidates lie in this strip.
    #[simd]
    pub fn extrema<S: Simd>(&self, simd: S, strip: usize) -> Vec<Extremum> {
        let mut candidates = Vec::new();
        // The blank blocks of the most blurred layer that keypoints use hold no contrast in any.
        let places = self.layers[STEPS + 1].strip(strip).places();
        for column in (0..places.len()).filter(|&column| places[column] != 0) {
            self.screen(simd, strip, column, &mut candidates);
        }
        candidates.into_iter().filter_map(|sample| self.fit(sample)).collect()
    }

    /// Lists the samples of a block that stand out from the nearest neighbours in that block.
    #[inline(always)]
    fn screen<S: Simd>(&self, simd: S, strip: usize, column: usize, candidates: &mut Vec<Sample>) {
        // In each layer: the block above, this one, and the one below.
        let mut blocks = [[self.layers[0].strip(strip).block(column); 3]; LAYERS];
        for (three, plane) in blocks.iter_mut().zip(&self.layers) {
            for (index, block) in three.iter_mut().enumerate() {
                *block = plane.strip(strip + index - 1).block(column);
            }
        }
        let zero = f32x16::splat(simd, 0.0);
        for layer in 1..STEPS + 1 {
            // A block with no contrast at all is passed over before any neighbours are compared.
            let mut peak = zero;
            for row in ROWS..2 * ROWS {
                peak = peak.max(difference(simd, &blocks, layer, row).abs());
            }
            if !peak.simd_gt(CANDIDATE_CONTRAST).any_true() {
                continue;
            }
            let mut above = difference(simd, &blocks, layer, ROWS - 1);
            let mut value = difference(simd, &blocks, layer, ROWS);
            // A bit for each of the block's samples, row by row.
            let mut found = 0_u128;
            for row in ROWS..2 * ROWS {
                // Within a layer D is so smooth that magnitudes serve for both signs at once.
                let below = difference(simd, &blocks, layer, row + 1);
                let in_column = above.abs().max(value.abs()).max(below.abs());
                let beside =
                    in_column.slide::<1>(zero).max(zero.slide::<{ COLUMNS - 1 }>(in_column));
                // Each of these three is negative where a neighbour is more extreme.
                let in_layer = value.abs() - in_column.max(beside).max(CANDIDATE_CONTRAST);
                let finer = (value - difference(simd, &blocks, layer - 1, row)) * value;
                let coarser = (value - difference(simd, &blocks, layer + 1, row)) * value;
                let stands_out = in_layer.min(finer).min(coarser).simd_ge(0.0);
                found = found >> COLUMNS
                    | u128::from(stands_out.to_bitmask()) << ((ROWS - 1) * COLUMNS);
                above = value;
                value = below;
            }
            while found != 0 {
                let bit = found.trailing_zeros() as usize;
                found &= found - 1;
                candidates.push(Sample {
                    x: column * COLUMNS + bit % COLUMNS,
                    y: strip * ROWS + bit / COLUMNS,
                    layer,
                });
            }
        }
    }

    /// Whether a keypoint may lie here: off the border, with a difference of layers on either side.
    fn admits(&self, Sample { x, y, layer }: Sample) -> bool {
        (1..=STEPS).contains(&layer)
            && (MARGIN + BORDER..MARGIN + self.width - BORDER).contains(&x)
            && (MARGIN + BORDER..MARGIN + self.height - BORDER).contains(&y)
    }

    /// D around a sample, by layer, row and column.
    fn cube(&self, Sample { x, y, layer }: Sample) -> [[[f32; 3]; 3]; 3] {
        let mut cube = [[[0.0; 3]; 3]; 3];
        for row in 0..3 {
            // Three differences take four layers.
            let lines: [_; 4] = std::array::from_fn(|index| {
                self.layers[layer - 1 + index].three_pixels(x - 1, y - 1 + row)
            });
            for (square, pair) in cube.iter_mut().zip(lines.windows(2)) {
                square[row] = std::array::from_fn(|column| pair[1][column] - pair[0][column]);
            }
        }
        cube
    }

    /// The keypoint that a screened sample leads to, if any.
    fn fit(&self, candidate: Sample) -> Option<Extremum> {
        let mut cube = self.admits(candidate).then(|| self.cube(candidate))?;
        let value = cube[1][1][1];
        // The screen has seen only some of the 26 neighbours.
        if cube.as_flattened().as_flattened().iter().any(|other| (value - other) * value < 0.0) {
            return None;
        }
        let mut sample = candidate;
        for _ in 0..FITS {
            let quadratic = Quadratic::through(&cube);
            let offset = quadratic.extremum();
            if offset.iter().all(|offset| offset.abs() < 0.5) {
                let sigma = SIGMA * ((sample.layer as f32 + offset[2]) / STEPS as f32).exp2();
                let kept = quadratic.at_extremum(offset).abs() >= CONTRAST && !quadratic.is_edge();
                return kept.then_some(Extremum { sample, offset: [offset[0], offset[1]], sigma });
            }
            sample = sample.moved_by(offset)?;
            if !self.admits(sample) || sample.y.abs_diff(candidate.y) > DRIFT {
                return None;
            }
            cube = self.cube(sample);
        }
        None
    }
}

/// One row of D. Each layer has three `blocks`, one above another, and rows count from their top.
#[inline(always)]
fn difference<S: Simd>(
    simd: S,
    blocks: &[[&Block; 3]; LAYERS],
    layer: usize,
    row: usize,
) -> f32x16<S> {
    f32x16::load_array_ref(simd, &blocks[layer + 1][row / ROWS].0[row % ROWS])
        - f32x16::load_array_ref(simd, &blocks[layer][row / ROWS].0[row % ROWS])
}

/// The second-order expansion of D in x, y and layer.
struct Quadratic {
    value: f32,
    gradient: [f32; 3],
    hessian: [[f32; 3]; 3],
}

impl Quadratic {
    /// From central differences.
    fn through([finer, here, coarser]: &[[[f32; 3]; 3]; 3]) -> Self {
        let value = here[1][1];
        let ends =
            [(here[1][0], here[1][2]), (here[0][1], here[2][1]), (finer[1][1], coarser[1][1])];
        let [xx, yy, ss] = ends.map(|(before, after)| after + before - 2.0 * value);
        let xy = (here[2][2] - here[2][0] - here[0][2] + here[0][0]) / 4.0;
        let xs = (coarser[1][2] - coarser[1][0] - finer[1][2] + finer[1][0]) / 4.0;
        let ys = (coarser[2][1] - coarser[0][1] - finer[2][1] + finer[0][1]) / 4.0;
        let gradient = ends.map(|(before, after)| (after - before) / 2.0);
        Self { value, gradient, hessian: [[xx, xy, xs], [xy, yy, ys], [xs, ys, ss]] }
    }

    /// −H⁻¹g by Cramer's rule, or zero where H is singular.
    fn extremum(&self) -> [f32; 3] {
        let [a, b, c] = self.hessian;
        let adjugate = [cross(b, c), cross(c, a), cross(a, b)];
        let determinant = dot(a, adjugate[0]);
        adjugate.map(
            |row| if determinant == 0.0 { 0.0 } else { -dot(row, self.gradient) / determinant },
        )
    }

    fn at_extremum(&self, offset: [f32; 3]) -> f32 {
        self.value + dot(self.gradient, offset) / 2.0
    }

    fn is_edge(&self) -> bool {
        let [[xx, xy, _], [_, yy, _], _] = self.hessian;
        (xx + yy).powi(2) * CURVATURE_RATIO >= (CURVATURE_RATIO + 1.0).powi(2) * (xx * yy - xy * xy)
    }
}

fn dot(a: [f32; 3], b: [f32; 3]) -> f32 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

fn cross(a: [f32; 3], b: [f32; 3]) -> [f32; 3] {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}
