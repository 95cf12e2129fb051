//! Similarities of many pages to many pages, a block at a time.
//!
//! The similarity of two unit vectors is their dot product. Every product here is summed in one
//! order, wherever its rows lie in a block, so equal pages get equal scores and ties stay ties.

use fearless_simd::{dispatch, prelude::*};
use fearless_simd_macros::simd;
use rayon::prelude::*;

/// Dimensions taken at a time, so that a tile's queries stay in the first-level cache.
const SPAN: usize = 1024;
/// Gallery rows of one task, whose spans stay in the second-level cache.
const PANEL_ROWS: usize = 96;
/// The most scores that one of the [`blocks`] holds.
const BLOCK_SCORES: usize = 1 << 24;
const BLOCK_QUERIES: usize = 384;

/// A page, by its place in the gallery, and its score against a query.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hit {
    /// The page's row.
    pub page: usize,
    /// Its score; higher is more alike.
    pub score: f32,
}

/// Keeps the `count` best hits, best first.
pub fn keep_best(hits: &mut Vec<Hit>, count: usize) {
    let order = |a: &Hit, b: &Hit| b.score.total_cmp(&a.score).then(a.page.cmp(&b.page));
    if count < hits.len() {
        hits.select_nth_unstable_by(count, order);
        hits.truncate(count);
    }
    hits.sort_unstable_by(order);
}

/// The `count` best of one query's scores, among the pages that are `wanted`.
pub fn best(scores: &[f32], count: usize, wanted: impl Fn(usize) -> bool) -> Vec<Hit> {
    let (mut hits, mut floor) = (Vec::new(), f32::NEG_INFINITY);
    for (page, &score) in scores.iter().enumerate() {
        if score > floor && wanted(page) {
            hits.push(Hit { page, score });
            if hits.len() / 2 > count {
                keep_best(&mut hits, count);
                floor = hits.last().map_or(f32::INFINITY, |hit| hit.score);
            }
        }
    }
    keep_best(&mut hits, count);
    hits.shrink_to_fit();
    hits
}

/// Every query's score against every gallery row, a query to a row of the result.
pub fn matrix(queries: &[&[f32]], gallery: &[&[f32]]) -> Vec<f32> {
    let panels: Vec<Vec<f32>> = (gallery.par_chunks(PANEL_ROWS))
        .map(|rows| dispatch!(ductus_numeric::level(), simd => panel(simd, queries, rows)))
        .collect();
    let mut scores = Vec::with_capacity(queries.len() * gallery.len());
    for query in 0..queries.len() {
        for panel in &panels {
            let width = panel.len() / queries.len();
            scores.extend_from_slice(&panel[query * width..][..width]);
        }
    }
    scores
}

/// The [`matrix`] in blocks of bounded size, each with the number of its first query.
pub fn blocks<'a>(
    queries: &'a [&[f32]],
    gallery: &'a [&[f32]],
) -> impl Iterator<Item = (usize, Vec<f32>)> + 'a {
    let height = (BLOCK_SCORES / gallery.len().max(1)).clamp(12, BLOCK_QUERIES);
    (0..).step_by(height).zip(queries.chunks(height).map(|block| matrix(block, gallery)))
}

/// What `summarise` makes of each query's number and its scores against a gallery of some pages.
pub fn map_rows<T: Send>(
    queries: &[&[f32]],
    gallery: &[&[f32]],
    summarise: impl Fn(usize, &[f32]) -> T + Sync,
) -> Vec<T> {
    let mut summaries = Vec::with_capacity(queries.len());
    for (first, block) in blocks(queries, gallery) {
        let rows = block.par_chunks(gallery.len()).enumerate();
        summaries.par_extend(rows.map(|(query, scores)| summarise(first + query, scores)));
    }
    summaries
}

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
    let (dimensions, (tiles, others)) = (rows[0].len(), queries.as_chunks::<Q>());
    let mut packed = vec![Span([0.0; SPAN]); if tiles.len() > 2 { rows.len() } else { 0 }];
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
    let (length, lanes) = (queries[0].len(), S::f32s::LEN);
    let whole = length - length % lanes;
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
        for (queries, pages, dimensions) in [(1, 1, 3), (5, 7, 1037), (9, 47, 2100), (20, 9, 1100)]
        {
            let population = Population::new(1, &[queries + pages], dimensions, 0.5);
            let rows = population.rows();
            let (queries, gallery) = rows.split_at(queries);
            for (name, level) in ductus_numeric::available_levels() {
                let scores = dispatch!(level, simd => panel(simd, queries, gallery));
                for (at, &score) in scores.iter().enumerate() {
                    let exact = exact_dot(queries[at / pages], gallery[at % pages]);
                    assert!((f64::from(score) - exact).abs() < 1e-6, "{name}");
                }
            }
        }
    }

    #[test]
    fn equal_pages_tie_wherever_they_lie() {
        let population = Population::new(2, &[2], 1500, 0.5);
        let rows = population.rows();
        let scores = map_rows(&[rows[0]; 201], &[rows[1]; 101], |_, scores| scores.to_vec());
        assert_eq!(scores, vec![vec![scores[0][0]; 101]; 201]);
    }
}
