//! Scales a vector along some directions, one after another: x ← x − (1 − f)(u·x)u.
//!
//! A direction is kept as bytes, which bends it by about a hundredth. That makes the model, and the
//! memory read for each page, four times smaller.

use fearless_simd::{dispatch, f32x16, i8x16, prelude::*};
use fearless_simd_macros::simd;
use rayon::prelude::*;

use super::spectrum::Spectrum;

/// A softened direction with a factor above this is dropped, which saves its time and its bytes.
const NEGLIGIBLE: f32 = 0.95;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Damping {
    /// A row for each direction, of any length.
    directions: Vec<i8>,
    /// f, for each direction.
    factors: Vec<f32>,
    /// The rows' squared lengths.
    squares: Vec<f32>,
}

impl Damping {
    /// The directions of a spectrum of these `rows`.
    pub(super) fn new(spectrum: &Spectrum, rows: &[f32]) -> Self {
        let count = spectrum.mean.len();
        let exact = ductus_linalg::product(&spectrum.directions, rows, count);
        let (mut directions, dim) = (vec![0; exact.len()], rows.len() / count);
        directions.par_chunks_mut(dim).zip(exact.par_chunks(dim)).for_each(|(bytes, exact)| {
            // Without their signs, the bits of floats are ordered as the floats are.
            let largest = exact.iter().map(|u| u.abs().to_bits()).max().unwrap_or(0);
            let scale = 127.0 / f32::from_bits(largest).max(1e-20);
            for (byte, u) in bytes.iter_mut().zip(exact) {
                *byte = (u * scale + 0.5f32.copysign(*u)) as i8;
            }
        });
        Self::from_parts(directions, spectrum.factors.clone())
    }

    /// Takes a row of `directions` for each of the positive `factors`.
    pub fn from_parts(directions: Vec<i8>, factors: Vec<f32>) -> Self {
        let square = |row: &[i8]| {
            let part = |part: &[i8]| part.iter().map(|&u| i32::from(u).pow(2)).sum::<i32>() as f32;
            row.chunks(1024).map(part).sum::<f32>().max(1.0)
        };
        let dim = directions.len().checked_div(factors.len()).unwrap_or(1);
        Self { squares: directions.par_chunks(dim).map(square).collect(), directions, factors }
    }

    pub fn parts(&self) -> (&[i8], &[f32]) {
        (&self.directions, &self.factors)
    }

    /// The number of directions.
    pub fn len(&self) -> usize {
        self.factors.len()
    }

    /// The first `count` directions.
    pub fn first(&self, count: usize) -> Self {
        let rows = self.rows().take(count).flatten().copied().collect();
        Self::from_parts(rows, self.factors[..count].to_vec())
    }

    /// The damping with each factor raised to a `power` from 0 to 1.
    pub fn softened(&self, power: f32) -> Self {
        let mut directions = Vec::new();
        let mut factors = Vec::new();
        for (row, factor) in self.rows().zip(&self.factors) {
            let factor = factor.powf(power);
            if factor < NEGLIGIBLE {
                directions.extend_from_slice(row);
                factors.push(factor);
            }
        }
        Self::from_parts(directions, factors)
    }

    /// The damping for vectors of `dim` values, whose first `shared` ones mean what ours do.
    pub fn resized(&self, shared: usize, dim: usize) -> Self {
        let mut directions = vec![0; self.len() * dim];
        for (new, old) in directions.chunks_mut(dim).zip(self.rows()) {
            new[..shared].copy_from_slice(&old[..shared]);
        }
        Self::from_parts(directions, self.factors.clone())
    }

    fn rows(&self) -> impl Iterator<Item = &[i8]> {
        self.directions.chunks(self.directions.len().checked_div(self.len()).unwrap_or(1))
    }

    /// Follows these directions with those of `next`.
    pub fn append(&mut self, next: Self) {
        self.directions.extend(next.directions);
        self.factors.extend(next.factors);
        self.squares.extend(next.squares);
    }

    pub fn apply(&self, vector: &mut [f32]) {
        (0..self.factors.len()).for_each(|index| self.scale(index, self.factors[index], vector));
    }

    pub fn undo(&self, vector: &mut [f32]) {
        (0..self.factors.len())
            .rev()
            .for_each(|index| self.scale(index, self.factors[index].recip(), vector));
    }

    fn scale(&self, index: usize, factor: f32, vector: &mut [f32]) {
        let direction = &self.directions[index * vector.len()..][..vector.len()];
        let gain = (factor - 1.0) / self.squares[index];
        dispatch!(ductus_numeric::level(), simd => add_along(simd, direction, gain, vector));
    }
}

/// x ← x + gain · (u·x)u.
#[simd]
fn add_along<S: Simd>(simd: S, direction: &[i8], gain: f32, vector: &mut [f32]) {
    let ((u_lanes, u_rest), (x_lanes, x_rest)) =
        (direction.as_chunks::<16>(), vector.as_chunks_mut::<16>());
    let mut sum = f32x16::splat(simd, 0.0);
    let mut other_sum = f32x16::splat(simd, 0.0);
    for (u, x) in u_lanes.iter().zip(&*x_lanes) {
        // Two sums take turns, so that neither waits for its last addition.
        (sum, other_sum) = (other_sum, widen(simd, u).mul_add(f32x16::from_slice(simd, x), sum));
    }
    let rest: f32 = u_rest.iter().zip(&*x_rest).map(|(&u, x)| f32::from(u) * x).sum();
    let amount = gain * ((sum + other_sum).reduce_sum() + rest);
    for (u, x) in u_lanes.iter().zip(x_lanes) {
        widen(simd, u).mul_add(amount, f32x16::from_slice(simd, x)).store_slice(x);
    }
    u_rest.iter().zip(x_rest).for_each(|(&u, x)| *x += amount * f32::from(u));
}

#[inline(always)]
fn widen<S: Simd>(simd: S, bytes: &[i8; 16]) -> f32x16<S> {
    let (low, high) = i8x16::from_slice(simd, bytes).widen();
    let (low, high) = low.combine(high).widen();
    low.combine(high).to_float()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_level_matches_the_naive_step() {
        let direction: Vec<i8> = (0..53).map(|i| (i * 37 % 255 - 127) as i8).collect();
        let before: Vec<f32> = (0..53).map(|i| (i as f32).sin()).collect();
        let along: f32 = direction.iter().zip(&before).map(|(&u, x)| f32::from(u) * x).sum();
        for (name, level) in ductus_numeric::available_levels() {
            let mut after = before.clone();
            dispatch!(level, simd => add_along(simd, &direction, -1e-5, &mut after));
            for ((after, before), &u) in after.iter().zip(&before).zip(&direction) {
                assert!((after - (before - 1e-5 * along * f32::from(u))).abs() < 1e-5, "{name}");
            }
        }
    }
}
