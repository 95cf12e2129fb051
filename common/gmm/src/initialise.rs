//! The mixture that EM starts from: k-means++ seeds, then a few rounds of k-means.
//!
//! k-means is EM with equal weights and one small shared variance, so it runs on the same kernels.

use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;
use ndarray::ArrayView2;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use rayon::prelude::*;

use crate::{
    Gmm, GmmError, Totals,
    em::{self, Floor},
};

/// Rounds of k-means. They need not converge, since EM goes on from where they stop.
const ROUNDS: usize = 5;
/// Descriptors a component that k-means sees; more would only repeat EM's work.
const ROWS_PER_COMPONENT: usize = 400;
/// The seeds are picked among this many descriptors, or among four a component if that is more.
/// Picking each seed takes a pass over all the candidates.
const SEED_CANDIDATES: usize = 8192;
/// The shared variance, as a share of the data's: small enough for nearly hard assignments.
const SHARED_VARIANCE: f64 = 0.01;
/// Descriptors in one thread's piece of work: 50 of the kernels' blocks. It is fixed, so that the
/// result does not depend on the number of threads.
const PIECE: usize = 1800;

impl Gmm {
    /// A first mixture for `rows` of `dim` values. It depends on the rows and the seed alone.
    pub fn initialise(
        rows: &[f32],
        dim: usize,
        components: usize,
        seed: u64,
        floor: Floor,
    ) -> Result<Self, GmmError> {
        if dim == 0 || components == 0 || !rows.len().is_multiple_of(dim) {
            return Err(GmmError::Shape);
        }
        em::require_descriptors(rows.len() / dim, components)?;
        let rows = spread(rows, dim, ROWS_PER_COMPONENT * components);
        let candidates = spread(&rows, dim, SEED_CANDIDATES.max(4 * components));
        let variance =
            (SHARED_VARIANCE * mean_variance(&candidates, dim)).max(floor.absolute) as f32;
        let pieces: Vec<&[f32]> = rows.chunks(PIECE * dim).collect();

        let seeds = kmeans_plus_plus(&candidates, dim, components, seed);
        let mut gmm = kmeans_round(&pieces, seeds, components, variance, floor)?;
        for _ in 1..ROUNDS {
            gmm = kmeans_round(&pieces, gmm.means().to_vec(), components, variance, floor)?;
        }
        Ok(gmm)
    }
}

/// Assigns each row to its nearest centre, and returns the clusters' shares, means and variances.
fn kmeans_round(
    pieces: &[&[f32]],
    centres: Vec<f32>,
    components: usize,
    variance: f32,
    floor: Floor,
) -> Result<Gmm, GmmError> {
    let weights = vec![1.0 / components as f32; components];
    let variances = vec![variance; centres.len()];
    let gmm = Gmm::new(weights, centres, variances)?;
    let totals = Totals::of_documents(&gmm, pieces, |rows| gmm.statistics(rows))?;
    Ok(em::update(&gmm, &totals, floor)?.gmm)
}

/// At most `limit` rows, evenly spaced.
fn spread(rows: &[f32], dim: usize, limit: usize) -> Vec<f32> {
    let kept = ductus_numeric::spread(rows.len() / dim, limit);
    kept.map(|row| &rows[row * dim..][..dim]).collect::<Vec<_>>().concat()
}

/// The rows' variance, averaged over dimensions.
fn mean_variance(rows: &[f32], dim: usize) -> f64 {
    let rows = ArrayView2::from_shape((rows.len() / dim, dim), rows).expect("the rows are whole");
    let count = rows.nrows() as f64;
    let mut means = vec![0.0; dim];
    for row in rows.rows() {
        means.iter_mut().zip(row).for_each(|(mean, &x)| *mean += f64::from(x) / count);
    }
    let squares = rows.indexed_iter().map(|((_, d), &x)| (f64::from(x) - means[d]).powi(2));
    squares.sum::<f64>() / rows.len() as f64
}

/// Picks each centre with a chance that grows as its squared distance from those picked before.
fn kmeans_plus_plus(rows: &[f32], dim: usize, components: usize, seed: u64) -> Vec<f32> {
    let mut random = Pcg64::seed_from_u64(seed);
    // Each row's squared distance from the nearest centre so far.
    let mut nearest = vec![f32::INFINITY; rows.len() / dim];
    let mut picked = random.random_range(0..nearest.len());
    let mut centres = Vec::with_capacity(components * dim);
    for _ in 0..components {
        let centre = &rows[picked * dim..][..dim];
        centres.extend_from_slice(centre);
        nearest.par_chunks_mut(PIECE).zip(rows.par_chunks(PIECE * dim)).for_each(|(nearest, rows)| {
            dispatch!(ductus_numeric::level(), simd => lower_distances(simd, rows, centre, nearest));
        });
        // No row has any weight when every one is already a centre.
        picked = pick_by_weight(&nearest, &mut random).unwrap_or(0);
    }
    centres
}

/// An index, drawn with a chance in proportion to its weight.
fn pick_by_weight(weights: &[f32], random: &mut Pcg64) -> Option<usize> {
    let total: f64 = weights.iter().copied().map(f64::from).sum();
    let mut remaining = random.random::<f64>() * total;
    weights.iter().position(|&weight| {
        remaining -= f64::from(weight);
        remaining < 0.0
    })
}

/// Lowers each of `nearest` to its row's squared distance from `centre`, if that is less.
#[simd]
fn lower_distances<S: Simd>(simd: S, rows: &[f32], centre: &[f32], nearest: &mut [f32]) {
    let (centre_lanes, centre_rest) = centre.as_chunks::<16>();
    for (row, nearest) in rows.chunks_exact(centre.len()).zip(nearest) {
        let (lanes, rest) = row.as_chunks::<16>();
        let mut sum = f32x16::splat(simd, 0.0);
        for (x, c) in lanes.iter().zip(centre_lanes) {
            let difference = f32x16::from_slice(simd, x) - f32x16::from_slice(simd, c);
            sum = difference.mul_add(difference, sum);
        }
        let rest: f32 = rest.iter().zip(centre_rest).map(|(x, c)| (x - c) * (x - c)).sum();
        *nearest = nearest.min(sum.reduce_sum() + rest);
    }
}
