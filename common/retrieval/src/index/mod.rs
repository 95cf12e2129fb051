//! A compact index that estimates a query's score against every row.
//!
//! With a centre c, a query q = c + u and a row x = c + v, in D dimensions,
//!
//! ```text
//! q·x = q·c + c·v + u·v
//! ```
//!
//! The index keeps c·v, ‖v‖ and the signs of most elements of v: a fortieth of the vector. The
//! signs lie dimension by dimension, so a query reads only the n dimensions where |u| is largest,
//! which hold most of its energy. For roughly normal elements, if the signs of u and v agree in
//! a of those,
//!
//! ```text
//! u·v ≈ ‖u‖ ‖v‖ (2a − n) / m        where m = √(2D/π) Σ|uᵢ| / ‖u‖, summed over the n,
//! ```
//!
//! with a deviation of ‖u‖ ‖v‖ √(n/m² − 1/D). Knowing the error is what lets a search decide how
//! many rows to score exactly.

mod agreements;
mod basis;
mod search;
mod segment;

use std::f32::consts::FRAC_2_PI;

use ductus_numeric::dot;
use rayon::prelude::*;

pub use basis::Basis;
pub use search::{INDEXED_ROWS, Indexed, indexed_if_large};
pub use segment::{Bytes, Segment};

use crate::store::{StoreError, VectorStore};
use agreements::{GROUP, MOST_PLANES, QueryBit};

/// The rows in a segment of an index that is only in memory. Each segment is a task for a thread.
const IN_MEMORY_SEGMENT_ROWS: usize = 16_384;

/// The segments of all the rows of a store, in order.
pub struct Index {
    basis: Basis,
    segments: Vec<Segment>,
}

impl Index {
    /// Joins segments that were encoded in that `basis`.
    pub fn new(basis: Basis, segments: Vec<Segment>) -> Self {
        Self { basis, segments }
    }

    /// An index of the store that is saved nowhere.
    fn in_memory(store: &dyn VectorStore) -> Result<Self, StoreError> {
        let basis = Basis::estimate(store)?;
        let mut segments = Vec::new();
        for first in (0..store.row_count()).step_by(IN_MEMORY_SEGMENT_ROWS) {
            let end = store.row_count().min(first + IN_MEMORY_SEGMENT_ROWS);
            segments.push(Segment::encode(store, first..end, &basis)?);
        }
        Ok(Self { basis, segments })
    }

    /// Each row's estimated score from at most `planes` signs, plus that many `deviations` of the
    /// estimate's error.
    fn estimates(&self, query: &[f32], planes: usize, deviations: f32) -> Vec<f32> {
        let query = QuerySigns::new(query, &self.basis, planes);
        let mut estimates = vec![0.0; self.segments.iter().map(Segment::rows).sum()];
        let mut rest = estimates.as_mut_slice();
        let parts: Vec<&mut [f32]> = self
            .segments
            .iter()
            .filter_map(|segment| rest.split_off_mut(..segment.rows()))
            .collect();
        self.segments
            .par_iter()
            .zip(parts)
            .for_each(|(segment, part)| segment.estimate(&query, deviations, part));
        estimates
    }
}

/// A query as the index needs it. The letters are those of the module's formulas.
struct QuerySigns {
    /// The signs of u in the n dimensions where it is largest.
    bits: Vec<QueryBit>,
    /// q·c.
    along_centre: f32,
    /// What each agreeing sign adds to the estimate, for each unit of ‖v‖.
    per_agreement: f32,
    /// The standard deviation of the estimate, for each unit of ‖v‖.
    deviation: f32,
}

impl QuerySigns {
    fn new(query: &[f32], basis: &Basis, planes: usize) -> Self {
        let u: Vec<f32> = query.iter().zip(&basis.centre).map(|(q, c)| q - c).collect();
        // The smaller half of the elements would add more noise than signal.
        let n = planes.min(MOST_PLANES).min(u.len() / 2) / GROUP * GROUP;
        let by_plane: Vec<f32> = basis.planes.iter().map(|&dimension| u[dimension]).collect();
        let chosen = largest(&by_plane, n);
        let chosen_size: f32 = chosen.iter().map(|&plane| by_plane[plane].abs()).sum();

        let dimensions = u.len() as f32;
        let length = dot(&u, &u).sqrt();
        // If those elements are all zero, signs say nothing and every row must be scored.
        let mut per_agreement = 0.0;
        let mut deviation = length;
        if chosen_size > 0.0 {
            let m = (FRAC_2_PI * dimensions).sqrt() * chosen_size / length;
            per_agreement = 2.0 * length / m;
            deviation = length * (n as f32 / (m * m) - 1.0 / dimensions).sqrt();
        }
        let bits = chosen
            .into_iter()
            .map(|plane| QueryBit { plane, bit: by_plane[plane] > 0.0 })
            .collect();
        Self { bits, along_centre: dot(query, &basis.centre), per_agreement, deviation }
    }
}

/// The places of the `count` values that are largest in size, in order.
fn largest(values: &[f32], count: usize) -> Vec<usize> {
    let mut sizes: Vec<u32> = values.iter().copied().map(sortable_size).collect();
    let (_, &mut least, _) = sizes.select_nth_unstable(values.len() - count.max(1));
    (0..values.len()).filter(|&at| sortable_size(values[at]) >= least).take(count).collect()
}

/// The bits of a float that is not negative sort as the float does, and more quickly.
fn sortable_size(value: f32) -> u32 {
    value.abs().to_bits()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Population;

    #[test]
    fn estimates_err_by_the_stated_deviation_even_far_from_the_origin() {
        let mut store = Population::new(11, &[4; 300], 2000, 0.3).vectors;
        for vector in &mut store {
            vector.iter_mut().for_each(|value| *value += 0.05);
            ductus_numeric::normalise(vector);
        }
        let basis = Basis::estimate(&store).unwrap();
        let segments =
            [0..700, 700..1200].map(|rows| Segment::encode(&store, rows, &basis).unwrap());
        let index = Index::new(basis, segments.into());
        let estimates = index.estimates(&store[0], 512, 0.0);
        let raised = index.estimates(&store[0], 512, 1.0);
        let errors: Vec<f32> = (1..store.len())
            .map(|row| {
                (estimates[row] - dot(&store[0], &store[row])) / (raised[row] - estimates[row])
            })
            .collect();
        let mean = errors.iter().sum::<f32>() / errors.len() as f32;
        let deviation = (dot(&errors, &errors) / errors.len() as f32).sqrt();
        assert!(mean.abs() < 0.1 && (deviation - 1.0).abs() < 0.1, "{mean} {deviation}");
    }
}
