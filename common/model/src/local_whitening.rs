//! Whitening of descriptors, so that diagonal Gaussians suit them.
//!
//! With the mean m of a sample, and the eigenvectors uᵢ and eigenvalues eᵢ of its covariance, a
//! descriptor x becomes yᵢ = uᵢ·(x − m) / √eᵢ for the leading i, scaled to unit length. That last
//! step cancels any common factor, so the matrix is kept as 16-bit integers. Its product with a
//! descriptor's bytes is exact, and twice as quick as in floats.

use ductus_features::Descriptors;
use fearless_simd::{Level, dispatch, f32x16, i16x32, i32x16, prelude::*};
use fearless_simd_macros::simd;

use crate::ModelError;

const LANES: usize = 16;
/// Descriptors multiplied at once: their sums fill most of AVX2's registers.
const TILE: usize = 6;
/// Half the length of the longest descriptor.
const MOST_PAIRS: usize = 128;
/// The largest weight: 256 of them, times 255, still fit 32 bits.
const LARGEST: f64 = 32_000.0;
/// Added to every eigenvalue, as a share of their mean: directions without variance stay finite.
const RIDGE: f64 = 1e-3;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct LocalWhitening {
    /// A row for each output.
    pub matrix: Vec<i16>,
    /// The product of the matrix and the mean.
    pub offsets: Vec<f32>,
    inputs: usize,
    /// For each 16 outputs and each two inputs, the weights as the kernel multiplies them.
    packed: Vec<[i16; 2 * LANES]>,
}

impl LocalWhitening {
    /// Takes a matrix with a row for each offset, of an even length up to 256.
    pub fn new(matrix: Vec<i16>, offsets: Vec<f32>) -> Self {
        let inputs = matrix.len() / offsets.len();
        let mut packed = vec![[0; 2 * LANES]; offsets.len().div_ceil(LANES) * inputs / 2];
        for (index, &weight) in matrix.iter().enumerate() {
            let output = index / inputs;
            let input = index % inputs;
            packed[(output / LANES * inputs + input) / 2][output % LANES * 2 + input % 2] = weight;
        }
        Self { matrix, offsets, inputs, packed }
    }

    /// Fits `outputs` dimensions to a sample that is not empty.
    pub fn fit(sample: &Descriptors, outputs: usize) -> Result<Self, ModelError> {
        let dim = sample.dim();
        let count = sample.len();
        let mut sums = vec![0u64; dim];
        for row in sample.rows() {
            sums.iter_mut().zip(row).for_each(|(sum, &x)| *sum += u64::from(x));
        }
        let mean: Vec<f32> = sums.iter().map(|&sum| sum as f32 / count as f32).collect();
        let mut scatter = vec![0.0; dim * dim];
        for block in sample.as_bytes().chunks(1024 * dim) {
            let rows = block.len() / dim;
            let mut columns = vec![0.0; block.len()];
            for (d, (column, mean)) in columns.chunks_mut(rows).zip(&mean).enumerate() {
                column
                    .iter_mut()
                    .zip(block.chunks_exact(dim))
                    .for_each(|(x, row)| *x = f32::from(row[d]) - mean);
            }
            let part = ductus_linalg::gram(&columns, rows);
            scatter.iter_mut().zip(part).for_each(|(sum, part)| *sum += part);
        }
        let eigen = ductus_linalg::eigen(&scatter, dim)
            .ok_or(ModelError::Mismatched { part: "descriptors" })?;

        let ridge = RIDGE * eigen.values.iter().sum::<f64>() / dim as f64 + 1e-9;
        let rows = eigen.vectors.chunks(dim).zip(&eigen.values).take(outputs);
        let weights: Vec<f64> = rows
            .flat_map(|(row, value)| row.iter().map(move |u| u / (value.max(0.0) + ridge).sqrt()))
            .collect();
        let scale = LARGEST / weights.iter().fold(0.0, |largest, w| w.abs().max(largest));
        let matrix: Vec<i16> = weights.iter().map(|w| (w * scale).round() as i16).collect();
        let offset = |row: &[i16]| row.iter().zip(&mean).map(|(&w, m)| f32::from(w) * m).sum();
        let offsets = matrix.chunks(dim).map(offset).collect();
        Ok(Self::new(matrix, offsets))
    }

    /// Appends the whitened form of rows of descriptor bytes.
    pub fn apply(&self, level: Level, bytes: &[u8], values: &mut Vec<f32>) {
        dispatch!(level, simd => apply(simd, self, bytes, values));
    }
}

#[simd]
fn apply<S: Simd>(simd: S, whitening: &LocalWhitening, bytes: &[u8], values: &mut Vec<f32>) {
    let inputs = whitening.inputs;
    let outputs = whitening.offsets.len();
    let pairs = inputs / 2;
    let lanes = outputs.div_ceil(LANES);
    let mut offsets = vec![[0.0; LANES]; lanes];
    offsets.as_flattened_mut()[..outputs].copy_from_slice(&whitening.offsets);
    let mut words = [[0i32; MOST_PAIRS]; TILE];
    let mut results = vec![[0.0; LANES]; TILE * lanes];
    for tile in bytes.chunks(TILE * inputs) {
        for (words, row) in words.iter_mut().zip(tile.chunks_exact(inputs)) {
            let wide: &mut [i16] = bytemuck::cast_slice_mut(&mut words[..]);
            wide.iter_mut().zip(row).for_each(|(wide, &byte)| *wide = byte.into());
        }
        for (lane, offsets) in offsets.iter().enumerate() {
            let columns = &whitening.packed[lane * pairs..][..pairs];
            let mut sums = [i32x16::splat(simd, 0); TILE];
            for (pair, weights) in (0..MOST_PAIRS).zip(columns) {
                let weights = i16x32::from_slice(simd, weights);
                for (sum, row) in sums.iter_mut().zip(&words) {
                    let input: i16x32<S> = i32x16::splat(simd, row[pair]).bitcast();
                    *sum += input.pairwise_dot_product(weights);
                }
            }
            for (row, sum) in sums.iter().enumerate() {
                let centred = sum.to_float::<f32x16<S>>() - f32x16::from_slice(simd, offsets);
                centred.store_slice(&mut results[row * lanes + lane]);
            }
        }
        for row in results.chunks_exact_mut(lanes) {
            let mut squares = f32x16::splat(simd, 0.0);
            for lane in &*row {
                squares += f32x16::from_slice(simd, lane) * f32x16::from_slice(simd, lane);
            }
            let scale = squares.reduce_sum().max(1.0).sqrt().recip();
            for lane in row {
                (f32x16::from_slice(simd, lane) * scale).store_slice(lane);
            }
        }
        for row in results.chunks_exact(lanes).take(tile.len() / inputs) {
            values.extend_from_slice(&row.as_flattened()[..outputs]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Rows whose neighbouring values are correlated.
    fn sample(count: usize, dim: usize) -> Descriptors {
        let mut state = 1u32;
        let mut level = 0;
        let mut next = || {
            state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            level = (level + (state >> 24)) / 2;
            level as u8
        };
        Descriptors::new(dim, (0..count * dim).map(|_| next()).collect())
    }

    #[test]
    fn every_level_matches_the_naive_product() {
        for (inputs, outputs) in [(128, 48), (256, 21), (64, 64)] {
            let rows = sample(400, inputs);
            let whitening = LocalWhitening::fit(&rows, outputs).unwrap();
            let naive = |row: &[u8]| {
                let dot = |weights: &[i16]| {
                    weights.iter().zip(row).map(|(&w, &x)| f64::from(w) * f64::from(x)).sum::<f64>()
                };
                let rows = whitening.matrix.chunks(inputs).zip(&whitening.offsets);
                let y: Vec<f64> =
                    rows.map(|(weights, &offset)| dot(weights) - f64::from(offset)).collect();
                let length = y.iter().map(|y| y * y).sum::<f64>().sqrt();
                y.into_iter().map(move |y| y / length)
            };
            let expected: Vec<f64> = rows.rows().flat_map(naive).collect();
            for (name, level) in ductus_numeric::available_levels() {
                let mut values = Vec::new();
                whitening.apply(level, rows.as_bytes(), &mut values);
                assert_eq!(values.len(), expected.len());
                assert!(
                    values
                        .iter()
                        .zip(&expected)
                        .all(|(&got, want)| (f64::from(got) - want).abs() < 1e-5),
                    "{name}"
                );
            }
        }
    }

    #[test]
    fn the_sample_comes_out_uncorrelated() {
        let (rows, mut values) = (sample(5000, 32), Vec::new());
        LocalWhitening::fit(&rows, 32).unwrap().apply(
            ductus_numeric::level(),
            rows.as_bytes(),
            &mut values,
        );
        for (i, j) in (0..32 * 32).map(|index| (index / 32, index % 32)) {
            let moment = values.chunks(32).map(|row| row[i] * row[j]).sum::<f32>() * 32.0 / 5000.0;
            assert!((moment - f32::from(i == j)).abs() < 0.05, "{i}, {j}: {moment}");
        }
    }

    #[test]
    fn equal_rows_give_finite_values() {
        let (rows, mut values) = (Descriptors::new(16, vec![7; 1600]), Vec::new());
        LocalWhitening::fit(&rows, 8).unwrap().apply(
            ductus_numeric::level(),
            &[7; 16],
            &mut values,
        );
        assert!(values.len() == 8 && values.iter().all(|value| value.is_finite()));
    }
}
