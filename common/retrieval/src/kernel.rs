//! The SIMD kernel that scores many queries against a panel: a few rows of a store.
//!
//! Every dot product here is summed in one order, wherever its vectors lie in the panel, so equal
//! vectors get equal scores and ties stay ties.

use fearless_simd::{dispatch, prelude::*};
use fearless_simd_macros::simd;
use ndarray::Array2;

/// Dimensions taken at a time, so that a tile's queries stay in the first-level cache.
const SPAN: usize = 1024;
/// The most rows of a panel, so that their spans stay in the second-level cache.
pub(crate) const PANEL_ROWS: usize = 96;

/// The score of each query (down) against each of the `rows` (across). There must be a row.
pub(crate) fn score_panel(queries: &[&[f32]], rows: &[&[f32]]) -> Array2<f32> {
    let scores = dispatch!(ductus_numeric::level(), simd => panel(simd, queries, rows));
    Array2::from_shape_vec((queries.len(), rows.len()), scores).expect("a score for each pair")
}

/// A copy of part of a row, aligned to a cache line.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Span([f32; SPAN]);

#[simd]
fn panel<S: Simd>(simd: S, queries: &[&[f32]], rows: &[&[f32]]) -> Vec<f32> {
    // A tile's sums fill most of the registers: AVX-512 has 32, and AVX2 has 16.
    if ductus_numeric::has_many_registers::<S>() {
        tiled::<S, 6, 4>(simd, queries, rows)
    } else {
        tiled::<S, 4, 3>(simd, queries, rows)
    }
}

/// The scores of a panel, in tiles of `Q` queries and `R` rows.
#[inline(always)]
fn tiled<S: Simd, const Q: usize, const R: usize>(
    simd: S,
    queries: &[&[f32]],
    rows: &[&[f32]],
) -> Vec<f32> {
    let mut scores = vec![0.0; queries.len() * rows.len()];
    let dimensions = rows[0].len();
    let (tiles, others) = queries.as_chunks::<Q>();
    // Copying the rows pays only if several tiles of queries then read the copies.
    let copies = if tiles.len() > 2 { rows.len() } else { 0 };
    let mut packed = vec![Span([0.0; SPAN]); copies];
    for start in (0..dimensions).step_by(SPAN) {
        let span = start..dimensions.min(start + SPAN);
        let mut rows: Vec<&[f32]> = rows.iter().map(|row| &row[span.clone()]).collect();
        // Rows lie a multiple of 4 KiB apart, and so would evict each other from the caches.
        for (row, Span(copy)) in rows.iter_mut().zip(&mut packed) {
            copy[..row.len()].copy_from_slice(row);
            *row = &copy[..row.len()];
        }
        let (whole, rest) = scores.split_at_mut(tiles.len() * Q * rows.len());
        for (scores, queries) in whole.chunks_mut(Q * rows.len()).zip(tiles) {
            strip::<S, Q, R>(simd, queries.map(|query| &query[span.clone()]), &rows, scores);
        }
        for (scores, query) in rest.chunks_mut(rows.len()).zip(others) {
            strip::<S, 1, R>(simd, [&query[span.clone()]], &rows, scores);
        }
    }
    scores
}

/// Adds the products of a few queries' spans with the rows' spans.
#[inline(always)]
fn strip<S: Simd, const Q: usize, const R: usize>(
    simd: S,
    mut queries: [&[f32]; Q],
    rows: &[&[f32]],
    scores: &mut [f32],
) {
    let length = queries[0].len();
    let lanes = S::f32s::LEN;
    let whole = length - length % lanes;
    // Slices of one known length let the compiler drop the inner loop's bounds checks.
    for query in &mut queries {
        *query = &query[..length];
    }
    for (tile, some) in rows.chunks(R).enumerate() {
        // A short last tile repeats its last row.
        let mut spans = [queries[0]; R];
        for (r, span) in spans.iter_mut().enumerate() {
            *span = &some[r.min(some.len() - 1)][..length];
        }
        let mut sums = [[S::f32s::splat(simd, 0.0); R]; Q];
        let mut at = 0;
        while at + lanes <= length {
            let mut loaded = sums[0];
            for r in 0..R {
                loaded[r] = S::f32s::from_slice(simd, &spans[r][at..at + lanes]);
            }
            for q in 0..Q {
                let query = S::f32s::from_slice(simd, &queries[q][at..at + lanes]);
                for r in 0..R {
                    sums[q][r] = query.mul_add(loaded[r], sums[q][r]);
                }
            }
            at += lanes;
        }
        // Plain loops, as a closure would not get the instruction set.
        let mut totals = [[0.0; R]; Q];
        for q in 0..Q {
            for r in 0..R {
                totals[q][r] = sums[q][r].reduce_sum();
            }
        }
        for at in whole..length {
            for (totals, query) in totals.iter_mut().zip(queries) {
                totals.iter_mut().zip(spans).for_each(|(sum, span)| *sum += query[at] * span[at]);
            }
        }
        for (scores, totals) in scores.chunks_mut(rows.len()).zip(totals) {
            scores[tile * R..].iter_mut().zip(totals).for_each(|(score, total)| *score += total);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Population, exact_dot};

    #[test]
    fn every_level_matches_f64_on_ragged_shapes() {
        for (queries, width, dimensions) in [(1, 1, 3), (5, 7, 1037), (9, 47, 2100), (20, 9, 1100)]
        {
            let population = Population::new(1, &[queries + width], dimensions, 0.5);
            let vectors = crate::slices(&population.vectors);
            let (queries, rows) = vectors.split_at(queries);
            for (name, level) in ductus_numeric::available_levels() {
                let scores = dispatch!(level, simd => panel(simd, queries, rows));
                for (at, &score) in scores.iter().enumerate() {
                    let exact = exact_dot(queries[at / width], rows[at % width]);
                    assert!((f64::from(score) - exact).abs() < 1e-6, "{name}");
                }
            }
        }
    }
}
