//! Confidence intervals that resample writers, since one writer's pages are not independent.

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

/// Enough that each end of the interval rests on 25 of them.
const RESAMPLES: usize = 1000;
/// The resamples beyond each end of the interval: 2.5% of them.
const TAIL: usize = RESAMPLES / 40;

/// The 95% percentile bootstrap interval of a mean, from each writer's sum and count of values.
pub fn interval_by_writer(writers: &[(f64, usize)]) -> [f64; 2] {
    let mut rng = Pcg64::seed_from_u64(0);
    let mut means = Vec::with_capacity(RESAMPLES);
    for _ in 0..RESAMPLES {
        let mut sum = 0.0;
        let mut count = 0;
        for _ in 0..writers.len() {
            let (writer_sum, writer_count) = writers[rng.random_range(0..writers.len())];
            sum += writer_sum;
            count += writer_count;
        }
        means.push(sum / count as f64);
    }
    means.sort_unstable_by(f64::total_cmp);
    [means[TAIL], means[RESAMPLES - 1 - TAIL]]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_width_follows_the_writers_and_not_their_pages() {
        // 100 writers, half always right and half always wrong: 0.5 ± 1.96 √(0.25 / 100).
        let writers: Vec<_> = (0..100).map(|writer| (f64::from(writer % 2) * 50.0, 50)).collect();
        let [low, high] = interval_by_writer(&writers);
        assert!((low - 0.402).abs() < 0.015 && (high - 0.598).abs() < 0.015, "{low} {high}");
    }
}
