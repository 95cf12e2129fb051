//! A fully connected layer of a neural network.

use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;
use ndarray::{Array2, ArrayView2};

/// A layer's outputs are a multiple of this many: two vectors.
pub(crate) const TILE_WIDTH: usize = 32;
/// The rows that are worked on at once. Their sums fill 12 of AVX2's 16 registers.
const TILE_HEIGHT: usize = 3;
/// The same with AVX-512, which has twice as many registers, each twice as wide.
const TALL_TILE_HEIGHT: usize = 8;

type TileRow = [f32; TILE_WIDTH];

/// An affine map of rows.
#[derive(Clone, Debug)]
pub(crate) struct Layer {
    /// For each [`TILE_WIDTH`] outputs, the weights of each input and then the biases.
    panels: Vec<Vec<TileRow>>,
}

impl Layer {
    /// A layer from a row of weights for each input, followed by a row of biases.
    pub fn new(matrix: ArrayView2<f32>) -> Self {
        let mut panels = vec![Vec::new(); matrix.ncols() / TILE_WIDTH];
        for row in matrix.rows() {
            for (number, panel) in panels.iter_mut().enumerate() {
                panel.push(std::array::from_fn(|column| row[number * TILE_WIDTH + column]));
            }
        }
        Self { panels }
    }

    pub fn outputs(&self) -> usize {
        self.panels.len() * TILE_WIDTH
    }

    /// The outputs for each row of `input`.
    pub fn apply(&self, input: ArrayView2<f32>) -> Array2<f32> {
        self.apply_at(ductus_numeric::level(), input)
    }

    /// The same, with negative outputs set to zero.
    pub fn apply_rectified(&self, input: ArrayView2<f32>) -> Array2<f32> {
        self.apply(input).mapv_into(|value| value.max(0.0))
    }

    fn apply_at(&self, level: Level, input: ArrayView2<f32>) -> Array2<f32> {
        let input = input.as_standard_layout();
        let rows: Vec<&[f32]> =
            input.as_slice().expect("standard layout").chunks_exact(input.ncols()).collect();
        let mut output = vec![[0.0; TILE_WIDTH]; rows.len() * self.panels.len()];
        dispatch!(level, simd => multiply(simd, &rows, &self.panels, &mut output));
        Array2::from_shape_vec((rows.len(), self.outputs()), output.into_flattened())
            .expect("a row for each row")
    }
}

#[simd]
fn multiply<S: Simd>(simd: S, rows: &[&[f32]], panels: &[Vec<TileRow>], output: &mut [TileRow]) {
    if ductus_numeric::has_many_registers::<S>() {
        multiply_tiles::<S, TALL_TILE_HEIGHT>(simd, rows, panels, output);
    } else {
        multiply_tiles::<S, TILE_HEIGHT>(simd, rows, panels, output);
    }
}

/// Each output is summed in the order of the inputs, whatever the tile's height.
#[inline(always)]
fn multiply_tiles<S: Simd, const HEIGHT: usize>(
    simd: S,
    rows: &[&[f32]],
    panels: &[Vec<TileRow>],
    output: &mut [TileRow],
) {
    for (rows, output) in rows.chunks(HEIGHT).zip(output.chunks_mut(HEIGHT * panels.len())) {
        for (number, panel) in panels.iter().enumerate() {
            let (biases, weights) = panel.split_last().expect("a row of biases");
            // A last tile that is not full repeats its final row.
            let mut inputs = [rows[0]; HEIGHT];
            for (row, input) in inputs.iter_mut().enumerate() {
                *input = &rows[row.min(rows.len() - 1)][..weights.len()];
            }
            let mut sums = [load(simd, biases); HEIGHT];
            for (input, weights) in weights.iter().enumerate() {
                let [low, high] = load(simd, weights);
                for row in 0..HEIGHT {
                    let value = f32x16::splat(simd, inputs[row][input]);
                    sums[row] =
                        [low.mul_add(value, sums[row][0]), high.mul_add(value, sums[row][1])];
                }
            }
            for (output, [low, high]) in output.chunks_exact_mut(panels.len()).zip(sums) {
                low.store_slice(&mut output[number][..16]);
                high.store_slice(&mut output[number][16..]);
            }
        }
    }
}

#[inline(always)]
fn load<S: Simd>(simd: S, row: &TileRow) -> [f32x16<S>; 2] {
    [f32x16::from_slice(simd, &row[..16]), f32x16::from_slice(simd, &row[16..])]
}

#[cfg(test)]
mod tests {
    use ndarray::s;

    use super::*;

    #[test]
    fn every_level_matches_a_plain_product_for_any_number_of_rows() {
        let matrix = Array2::from_shape_fn((8, 64), |(i, j)| ((i * 64 + j) as f32).sin());
        let layer = Layer::new(matrix.view());
        for rows in [0, 1, 3, 8, 13] {
            let input = Array2::from_shape_fn((rows, 7), |(i, j)| ((i * 7 + j) as f32).cos());
            let expected = input.dot(&matrix.slice(s![..7, ..])) + matrix.row(7);
            for (name, level) in ductus_numeric::available_levels() {
                let errors = layer.apply_at(level, input.view()) - &expected;
                assert!(errors.iter().all(|error| error.abs() < 1e-5), "{name}, {rows} rows");
            }
        }
    }
}
