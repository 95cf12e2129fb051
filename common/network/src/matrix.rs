//! Matrices whose rows are whole, aligned vectors, and their product.

use bytemuck::{Pod, Zeroable};
use ductus_numeric::has_many_registers;
use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;
use rayon::prelude::*;

/// The width of every kernel's vectors. It is fixed, so that sums are added up in the same order
/// on every processor.
pub(crate) const LANES: usize = 16;
/// The rows of a product that are worked on at once: their sums fill 12 of AVX2's 16 registers.
pub(crate) const PANEL: usize = 6;

/// One vector, on a cache line of its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C, align(64))]
pub(crate) struct Lanes(pub [f32; LANES]);

impl Lanes {
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> f32x16<S> {
        f32x16::load_array_ref(simd, &self.0)
    }

    #[inline(always)]
    pub fn store<S: Simd>(&mut self, value: f32x16<S>) {
        value.store_array(&mut self.0);
    }
}

/// A row-major matrix. Its rows are padded with zeros to a whole number of vectors.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Matrix {
    /// The vectors in a row.
    pub width: usize,
    pub lanes: Vec<Lanes>,
}

impl Matrix {
    pub fn zeros(rows: usize, columns: usize) -> Self {
        let width = columns.div_ceil(LANES);
        Self { width, lanes: vec![Lanes::default(); rows * width] }
    }

    pub fn rows(&self) -> usize {
        self.lanes.len() / self.width
    }

    /// The length of a row, with its padding.
    pub fn columns(&self) -> usize {
        self.width * LANES
    }

    pub fn values(&self) -> &[f32] {
        bytemuck::cast_slice(&self.lanes)
    }

    pub fn values_mut(&mut self) -> &mut [f32] {
        bytemuck::cast_slice_mut(&mut self.lanes)
    }

    pub fn row(&self, row: usize) -> &[f32] {
        bytemuck::cast_slice(&self.lanes[row * self.width..][..self.width])
    }

    pub fn row_mut(&mut self, row: usize) -> &mut [f32] {
        bytemuck::cast_slice_mut(&mut self.lanes[row * self.width..][..self.width])
    }

    pub fn clear(&mut self) {
        self.lanes.fill(Lanes::default());
    }

    /// Makes every row a copy of `row`, a matrix of one row.
    pub fn fill_rows(&mut self, row: &Self) {
        self.lanes.chunks_exact_mut(self.width).for_each(|ours| ours.copy_from_slice(&row.lanes));
    }

    pub fn transposed(&self) -> Self {
        let mut result = Self::zeros(self.columns(), self.rows());
        // A square of LANES × LANES values at a time, which touches few cache lines on either side.
        for (band, rows) in self.lanes.chunks(LANES * self.width).enumerate() {
            for (vector, square) in result.lanes.chunks_exact_mut(LANES * result.width).enumerate()
            {
                for (lane, row) in rows.chunks_exact(self.width).enumerate() {
                    for (target, value) in square.chunks_exact_mut(result.width).zip(row[vector].0)
                    {
                        target[band].0[lane] = value;
                    }
                }
            }
        }
        result
    }

    /// Adds `a` · `b`. Padding is passed over: rows of `a` beyond ours, and columns of `a` or rows
    /// of `b` beyond the other's.
    pub fn add_product(&mut self, a: &Self, b: &Self) {
        let width = self.width;
        dispatch!(ductus_numeric::level(), simd => {
            add_product(simd, &mut self.lanes, width, (a.values(), a.columns()), &b.lanes);
        });
    }

    /// [`Self::add_product`] on all threads, with the same result.
    pub fn par_add_product(&mut self, a: &Self, b: &Self) {
        const ROWS: usize = 4 * PANEL;
        let width = self.width;
        let columns = a.columns();
        let bands = self.lanes.par_chunks_mut(ROWS * width);
        bands.zip(a.values().par_chunks(ROWS * columns)).for_each(|(c, a)| {
            dispatch!(ductus_numeric::level(), simd => {
                add_product(simd, c, width, (a, columns), &b.lanes);
            });
        });
    }
}

/// C += A · B, where B and C have `width` vectors a row, and A is given with its row length.
#[simd]
pub(crate) fn add_product<S: Simd>(
    simd: S,
    c: &mut [Lanes],
    width: usize,
    a: (&[f32], usize),
    b: &[Lanes],
) {
    let (a, stride) = a;
    let mut vector = 0;
    let depth = stride.min(b.len() / width);
    while vector < width {
        let c = (&mut c[vector..], width);
        let b = (&b[vector..], depth);
        // Four vectors of six rows are 24 sums, which only 32 wide registers can hold.
        vector += if has_many_registers::<S>() && vector + 4 <= width {
            add_columns::<S, 4>(simd, c, (a, stride), b)
        } else {
            add_columns::<S, 1>(simd, c, (a, stride), b)
        };
    }
}

/// [`add_product`] for the first `WIDE` vectors of each row of C and B. Returns their number.
#[inline(always)]
fn add_columns<S: Simd, const WIDE: usize>(
    simd: S,
    (c, width): (&mut [Lanes], usize),
    (a, stride): (&[f32], usize),
    (b, depth): (&[Lanes], usize),
) -> usize {
    // This many rows of B stay in the nearest cache while all of A passes them.
    const DEPTH: usize = 144;
    let rows = c.len().div_ceil(width);
    let mut columns = [[Lanes::default(); WIDE]; DEPTH];
    for start in (0..depth).step_by(DEPTH) {
        let columns = &mut columns[..DEPTH.min(depth - start)];
        for (packed, row) in columns.iter_mut().zip(b[start * width..].chunks(width)) {
            packed.copy_from_slice(&row[..WIDE]);
        }
        for top in (0..rows).step_by(PANEL) {
            // A last panel that is not full repeats its final row.
            let factors = std::array::from_fn(|i| &a[(top + i).min(rows - 1) * stride + start..]);
            let sums = panel_product(simd, factors, columns);
            for (i, sums) in sums.into_iter().enumerate().take(rows - top) {
                for (target, sum) in c[(top + i) * width..][..WIDE].iter_mut().zip(sums) {
                    target.store(target.load(simd) + sum);
                }
            }
        }
    }
    WIDE
}

/// Σₖ rowsᵢ\[k\] · columns\[k\] for each row i: the loop in which most of the time goes.
#[inline(always)]
pub(crate) fn panel_product<S: Simd, const WIDE: usize>(
    simd: S,
    mut rows: [&[f32]; PANEL],
    columns: &[[Lanes; WIDE]],
) -> [[f32x16<S>; WIDE]; PANEL] {
    // With the lengths known to be equal, the loop below needs no bounds checks.
    for row in &mut rows {
        *row = &row[..columns.len()];
    }
    let mut sums = [[f32x16::splat(simd, 0.0); WIDE]; PANEL];
    for k in 0..columns.len() {
        for i in 0..PANEL {
            for j in 0..WIDE {
                sums[i][j] = columns[k][j].load(simd).mul_add(rows[i][k], sums[i][j]);
            }
        }
    }
    sums
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn products_match_the_definition_at_every_level_and_odd_size() {
        for (rows, depth, columns) in [(1, 1, 1), (7, 150, 83), (50, 17, 16)] {
            // Small whole numbers, whose sums are exact.
            let matrix = |rows, columns, step: usize| {
                let mut matrix = Matrix::zeros(rows, columns);
                for (row, column) in (0..rows * columns).map(|i| (i / columns, i % columns)) {
                    matrix.row_mut(row)[column] = ((row * step + column * column) % 11) as f32;
                }
                matrix
            };
            let a = matrix(rows, depth, 3);
            let b = matrix(depth, columns, 5);
            let c = matrix(rows, columns, 7);
            let mut expected = c.clone();
            for (i, j) in (0..rows * columns).map(|i| (i / columns, i % columns)) {
                expected.row_mut(i)[j] +=
                    (0..depth).map(|k| a.row(i)[k] * b.row(k)[j]).sum::<f32>();
            }
            for (name, level) in ductus_numeric::available_levels() {
                let mut got = c.clone();
                let a = (a.values(), a.columns());
                dispatch!(level, simd => add_product(simd, &mut got.lanes, c.width, a, &b.lanes));
                assert_eq!(got, expected, "{name}");
            }
            let mut got = c;
            got.par_add_product(&a, &b.transposed().transposed());
            assert_eq!(got, expected);
        }
    }
}
