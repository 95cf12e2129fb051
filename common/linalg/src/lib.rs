//! Matrix products and eigenvectors that do not depend on the number of threads.
//!
//! faer is slow to compile, so all use of it is here, behind functions that are not generic.
//! Matrices are slices in row order. Work is split into blocks of a fixed size, each of which one
//! thread computes.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatMut, MatRef, Par, Side};
use rayon::prelude::*;

/// Rows of a Gram matrix in one piece of work, and the fewest columns of a product in one.
const BLOCK: usize = 96;
/// Vectors beyond the wanted ones in subspace iteration: they speed up the last of those.
const SPARE_VECTORS: usize = 16;
/// Steps of subspace iteration. Each shrinks a vector's error by the ratio of the first eigenvalue
/// outside the subspace to its own.
const ITERATIONS: usize = 8;

/// The eigenvalues of a symmetric matrix, largest first, and its unit eigenvectors as rows.
#[derive(Clone, Debug)]
pub struct Eigen {
    /// The eigenvalues.
    pub values: Vec<f64>,
    /// A row for each eigenvalue.
    pub vectors: Vec<f64>,
}

/// Decomposes a symmetric `size` × `size` matrix. Returns `None` if a value is not finite.
pub fn eigen(matrix: &[f32], size: usize) -> Option<Eigen> {
    if !matrix.iter().all(|value| value.is_finite()) {
        return None;
    }
    let matrix: Vec<f64> = matrix.iter().copied().map(f64::from).collect();
    let found =
        MatRef::from_row_major_slice(&matrix, size, size).self_adjoint_eigen(Side::Lower).ok()?;
    // faer gives the smallest first.
    let values = (0..size).rev().map(|i| found.S()[i]).collect();
    let vectors = (0..size).rev().flat_map(|i| found.U().col(i).iter().copied()).collect();
    Some(Eigen { values, vectors })
}

/// At least the `count` leading eigenpairs of a positive semidefinite matrix, or all that it has.
///
/// A few of many are found by subspace iteration. Where eigenvalues lie close together, their
/// vectors may come out mixed with each other, but they are always orthonormal.
pub fn leading_eigen(matrix: &[f32], size: usize, count: usize) -> Option<Eigen> {
    let width = count.saturating_add(SPARE_VECTORS);
    // Iteration only pays where the subspace is a small part of the whole.
    if size / 4 <= width {
        return eigen(matrix, size);
    }
    let start: Vec<f32> = (0..width * size).map(pseudo_random).collect();
    let mut basis = orthonormal(&start, size);
    for _ in 0..ITERATIONS {
        basis = orthonormal(&product(&basis, matrix, size), size);
    }

    // The Rayleigh–Ritz step: with the basis as the rows of B, the eigenvectors of the small
    // matrix B A Bᵀ say how to combine those rows into eigenvectors of A.
    let images = product(&basis, matrix, size);
    let mut projected = vec![0.0; width * width];
    multiply(
        MatMut::from_row_major_slice_mut(&mut projected, width, width),
        MatRef::from_row_major_slice(&basis, width, size),
        MatRef::from_row_major_slice(&images, width, size).transpose(),
    );
    let small = eigen(&projected, width)?;
    let coefficients: Vec<f32> = small.vectors.iter().map(|&value| value as f32).collect();
    let vectors = product(&coefficients, &basis, width).into_iter().map(f64::from).collect();
    Some(Eigen { values: small.values, vectors })
}

/// A hash of `index`. Iteration needs a start that is unrelated to the matrix, and a fixed one
/// keeps the result the same from run to run. The factor is 2⁶⁴ divided by the golden ratio.
fn pseudo_random(index: usize) -> f32 {
    let hash = (index as u64).pow(2).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    (hash >> 32) as i32 as f32
}

/// Orthonormal rows that span the same space as these rows of `width` values.
fn orthonormal(rows: &[f32], width: usize) -> Vec<f32> {
    let rows = MatRef::from_row_major_slice(rows, rows.len() / width, width);
    let columns = Mat::from_fn(width, rows.nrows(), |i, j| f64::from(rows[(j, i)]));
    let basis = columns.qr().compute_thin_Q();
    basis.col_iter().flat_map(|column| column.iter().map(|&value| value as f32)).collect()
}

/// XXᵀ: the dot product of every two rows of `width` values.
pub fn gram(rows: &[f32], width: usize) -> Vec<f32> {
    let count = rows.len() / width;
    let rows = MatRef::from_row_major_slice(rows, count, width);
    let mut gram = vec![0.0; count * count];
    // The result is symmetric, so each band of rows is computed only as far as the diagonal.
    let bands = gram.par_chunks_mut(BLOCK * count.max(1)).with_max_len(1);
    // The longest bands go first, so that the threads end together.
    bands.enumerate().rev().for_each(|(index, band)| {
        let first = index * BLOCK;
        let height = band.len() / count;
        let lower =
            MatMut::from_row_major_slice_mut(band, height, count).subcols_mut(0, first + height);
        multiply(lower, rows.subrows(first, height), rows.subrows(0, first + height).transpose());
    });
    let mut square = MatMut::from_row_major_slice_mut(&mut gram, count, count);
    for row in 0..count {
        for column in row + 1..count {
            square[(row, column)] = square[(column, row)];
        }
    }
    gram
}

/// The product of `left`, whose rows have `inner` values, and `right`, which has `inner` rows.
pub fn product(left: &[f32], right: &[f32], inner: usize) -> Vec<f32> {
    let height = left.len() / inner;
    let width = right.len() / inner;
    let left = MatRef::from_row_major_slice(left, height, inner);
    let right = MatRef::from_row_major_slice(right, inner, width);
    let mut result = vec![0.0; height * width];
    let mut rest = MatMut::from_row_major_slice_mut(&mut result, height, width);
    let mut pieces = Vec::new();
    // About eight pieces. Their size follows from the shapes alone, and so does their rounding.
    let step = (width / 8).clamp(BLOCK, 16 * BLOCK);
    for first in (0..width).step_by(step) {
        let columns = step.min(width - first);
        let piece;
        (piece, rest) = rest.split_at_col_mut(columns);
        pieces.push((piece, right.subcols(first, columns)));
    }
    pieces.into_par_iter().for_each(|(piece, right)| multiply(piece, left, right));
    result
}

fn multiply(result: MatMut<'_, f32>, left: MatRef<'_, f32>, right: MatRef<'_, f32>) {
    matmul(result, Accum::Replace, left, right, 1.0, Par::Seq);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matrix(len: usize) -> Vec<f32> {
        (0..len).map(|i| ((i * i % 1009) as f32).sin()).collect()
    }

    #[test]
    fn products_match_naive_sums_across_block_borders() {
        let count = BLOCK + 5;
        let width = 16 * BLOCK + 7;
        let rows = matrix(count * width);
        let left = matrix(3 * count);
        for (index, got) in gram(&rows, width).iter().enumerate() {
            let a = &rows[index / count * width..];
            let b = &rows[index % count * width..];
            assert!((got - (0..width).map(|i| a[i] * b[i]).sum::<f32>()).abs() < 1e-2);
        }
        for (index, got) in product(&left, &rows, count).iter().enumerate() {
            let term = |i: usize| left[index / width * count + i] * rows[i * width + index % width];
            assert!((got - (0..count).map(term).sum::<f32>()).abs() < 1e-3);
        }
    }

    #[test]
    fn leading_eigenpairs_match_the_full_decomposition() {
        let mut rows = matrix(150 * 40);
        rows.iter_mut().enumerate().for_each(|(i, value)| *value /= (i % 40 + 1) as f32);
        let symmetric = gram(&rows, 40);
        let all = eigen(&symmetric, 150).unwrap();
        let few = leading_eigen(&symmetric, 150, 5).unwrap();
        assert!(few.values.len() < 150);
        for k in 0..5 {
            let cosine: f64 =
                (150 * k..150 * k + 150).map(|i| all.vectors[i] * few.vectors[i]).sum();
            assert!((few.values[k] / all.values[k] - 1.0).abs() < 1e-4 && cosine.abs() > 0.9999);
        }
    }

    #[test]
    fn eigenvectors_rebuild_their_matrix() {
        let symmetric = gram(&matrix(9 * 20), 20);
        let Eigen { values, vectors } = eigen(&symmetric, 9).unwrap();
        assert!(values.is_sorted_by(|a, b| a >= b));
        for (index, &expected) in symmetric.iter().enumerate() {
            let term =
                |k: usize| values[k] * vectors[9 * k + index / 9] * vectors[9 * k + index % 9];
            assert!(((0..9).map(term).sum::<f64>() - f64::from(expected)).abs() < 1e-9);
        }
        assert!(eigen(&[f32::NAN], 1).is_none());
    }
}
