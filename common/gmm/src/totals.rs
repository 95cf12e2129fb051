//! Exact sums of many documents' statistics.
//!
//! Each document's statistics are rounded once, to a multiple of 2⁻³², and added as 128-bit
//! integers. Integer addition is associative, so a model does not depend on how documents were
//! spread over threads and workers, nor on the order in which their reports came.

use fearless_simd::{Simd, dispatch};
use fearless_simd_macros::simd;
use rayon::prelude::*;

use crate::{Gmm, GmmError, Statistics};

/// 1 in fixed point: 2³².
const ONE: f64 = 4_294_967_296.0;
/// A document's statistic above this is refused. In fixed point it stays below 2⁹².
const LARGEST_VALUE: f64 = 1e18;
/// The bound on sums that are read from bytes. No real sum comes near 2¹⁰⁰, and 2²⁷ sums below it can be added without overflow.
const LIMIT: u128 = 1 << 100;

/// Adding 1.5 · 2²⁰ to a value below 2¹⁹ leaves it in the low bits, rounded to 2⁻³².
const SHIFT: f64 = 1_572_864.0;
/// Such a value takes 51 bits and a sign in fixed point, so 2¹¹ of them can be summed in an `i64`.
const BATCH: usize = 2048;

/// The summed statistics of any number of documents under one mixture.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Totals {
    components: usize,
    /// M, the log-likelihood, then N, F and S.
    sums: Vec<i128>,
}

impl Totals {
    /// The totals of no document.
    pub fn zero(gmm: &Gmm) -> Self {
        let sums = vec![0; 2 + gmm.components() + 2 * gmm.means().len()];
        Self { components: gmm.components(), sums }
    }

    /// Sums `statistics` over `documents`, on rayon's threads.
    pub fn of_documents<D: Sync>(
        gmm: &Gmm,
        documents: &[D],
        statistics: impl Fn(&D) -> Statistics + Sync,
    ) -> Result<Self, GmmError> {
        // Totals are large beside a document's work, so each thread gets only a few of them.
        let parts = match rayon::current_num_threads() {
            1 => 1,
            threads => 2 * threads,
        };
        let share = documents.len().div_ceil(parts).max(1);
        let parts = documents.par_chunks(share).map(|documents| {
            let mut totals = Self::zero(gmm);
            for batch in documents.chunks(BATCH) {
                totals.add_batch(batch.iter().map(&statistics))?;
            }
            Ok(totals)
        });
        parts
            .try_reduce_with(|mut left, right| left.merge(&right).map(|()| left))
            .unwrap_or_else(|| Ok(Self::zero(gmm)))
    }

    /// Adds at most [`BATCH`] documents. Nearly all values are small, and those are first summed in
    /// 64 bits, which SIMD can do.
    fn add_batch(&mut self, documents: impl Iterator<Item = Statistics>) -> Result<(), GmmError> {
        let mut small_sums = vec![0; self.sums.len()];
        for document in documents {
            let head = [document.descriptors as f64, document.log_likelihood];
            let parts = [&head[..], &document.zeroth, &document.first, &document.second];
            if parts.iter().map(|part| part.len()).sum::<usize>() != self.sums.len() {
                return Err(GmmError::Shape);
            }
            let mut start = 0;
            for part in parts {
                let sums = &mut small_sums[start..];
                let all_were_small =
                    dispatch!(ductus_numeric::level(), simd => add_small(simd, part, sums));
                if !all_were_small {
                    add_large(part, &mut self.sums[start..])?;
                }
                start += part.len();
            }
        }
        self.sums.iter_mut().zip(small_sums).for_each(|(sum, small)| *sum += i128::from(small));
        Ok(())
    }

    /// Adds other documents' totals.
    pub fn merge(&mut self, other: &Self) -> Result<(), GmmError> {
        if self.components != other.components || self.sums.len() != other.sums.len() {
            return Err(GmmError::Shape);
        }
        self.sums.iter_mut().zip(&other.sums).for_each(|(sum, other)| *sum += other);
        Ok(())
    }

    /// The number of descriptors counted.
    pub fn descriptors(&self) -> u64 {
        (self.sums[0] >> 32) as u64
    }

    /// The sums as floats.
    pub fn to_statistics(&self) -> Statistics {
        let [zeroth, first, second] = self.by_order();
        Statistics {
            descriptors: self.descriptors(),
            log_likelihood: self.sums[1] as f64 / ONE,
            zeroth: to_floats(zeroth),
            first: to_floats(first),
            second: to_floats(second),
        }
    }

    /// N, F and S.
    fn by_order(&self) -> [&[i128]; 3] {
        let (zeroth, moments) = self.sums[2..].split_at(self.components);
        let (first, second) = moments.split_at(moments.len() / 2);
        [zeroth, first, second]
    }

    /// The integers, little-endian.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.sums.iter().map(|sum| sum.to_le_bytes()).collect::<Vec<_>>().into_flattened()
    }

    /// Reads [`to_bytes`](Self::to_bytes), and refuses sums that `gmm` cannot have counted.
    pub fn from_bytes(gmm: &Gmm, bytes: &[u8]) -> Result<Self, GmmError> {
        let components = gmm.components();
        if bytes.len() != 16 * (2 + components + 2 * gmm.means().len()) {
            return Err(GmmError::Shape);
        }
        let sums: Vec<i128> = bytes.as_chunks().0.iter().map(|&b| i128::from_le_bytes(b)).collect();
        let totals = Self { components, sums };
        if totals.are_possible() { Ok(totals) } else { Err(GmmError::Statistics) }
    }

    /// Whether some descriptors could have given these sums.
    fn are_possible(&self) -> bool {
        // This comes first, so that the addition below cannot overflow.
        if self.sums.iter().any(|sum| sum.unsigned_abs() >= LIMIT) {
            return false;
        }
        let [zeroth, _, second] = self.by_order();
        if zeroth.iter().chain(second).any(|&sum| sum < 0) {
            return false;
        }
        // A descriptor's posteriors add up to one, so the counts add up to M, but for rounding.
        let descriptors = self.sums[0];
        (zeroth.iter().sum::<i128>() - descriptors).abs() <= descriptors / 1000
    }
}

fn to_floats(sums: &[i128]) -> Vec<f64> {
    sums.iter().map(|&sum| sum as f64 / ONE).collect()
}

/// Adds those of `values` that [`add_small`] left out. One that is not finite is an error.
fn add_large(values: &[f64], sums: &mut [i128]) -> Result<(), GmmError> {
    for (sum, &value) in sums.iter_mut().zip(values) {
        if value.is_nan() || value.abs() >= LARGEST_VALUE {
            return Err(GmmError::Statistics);
        }
        if !is_small(value) {
            *sum += (value * ONE).round_ties_even() as i128;
        }
    }
    Ok(())
}

#[inline(always)]
fn is_small(value: f64) -> bool {
    value.abs() < SHIFT / 3.0
}

/// Adds those of `values` that are small to `sums`, and returns whether that was all of them.
#[simd]
fn add_small<S: Simd>(_: S, values: &[f64], sums: &mut [i64]) -> bool {
    // It gains bits wherever a value was left out. A branch would keep the loop from being vectorised.
    let mut large = 0u64;
    for (sum, &value) in sums.iter_mut().zip(values) {
        let small = if is_small(value) { value } else { 0.0 };
        *sum += (small + SHIFT).to_bits() as i64 - SHIFT.to_bits() as i64;
        large |= small.to_bits() ^ value.to_bits();
    }
    large == 0
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::naive;

    proptest! {
        #![proptest_config(naive::cases(64))]

        #[test]
        fn rounding_is_to_the_nearest_step(value in -1.0..1.0f64, power in -40..50i32) {
            let value = value * 2f64.powi(power);
            let gmm = naive::random_mixture(1, 1, 1, 1.0);
            let document = Statistics { first: vec![value], ..gmm.statistics(&[]) };
            let totals = Totals::of_documents(&gmm, &[(); 3], |()| document.clone()).unwrap();
            prop_assert_eq!(totals.sums[3], 3 * (value * ONE).round_ties_even() as i128);
        }

        #[test]
        fn order_and_grouping_change_nothing(seed: u64, split in 0..12usize) {
            let gmm = naive::random_mixture(seed, 5, 3, 1.0);
            let rows = naive::draw(&gmm, seed, 120);
            let mut documents: Vec<&[f32]> = rows.chunks(30).collect();
            let sum = |part: &[&[f32]]| Totals::of_documents(&gmm, part, |d| gmm.statistics(d)).unwrap();
            let whole = sum(&documents);
            documents.reverse();
            let mut parts = sum(&documents[split..]);
            parts.merge(&Totals::from_bytes(&gmm, &sum(&documents[..split]).to_bytes()).unwrap()).unwrap();
            prop_assert_eq!(whole, parts);
        }
    }

    #[test]
    fn a_descriptor_that_is_not_finite_is_refused() {
        let gmm = naive::random_mixture(1, 3, 2, 1.0);
        for bad in [f32::NAN, f32::INFINITY] {
            let added =
                Totals::of_documents(&gmm, &[[0.0, 1.0, bad, 0.0]], |rows| gmm.statistics(rows));
            assert_eq!(added, Err(GmmError::Statistics));
        }
    }

    #[test]
    fn impossible_bytes_are_refused() {
        let gmm = naive::random_mixture(1, 3, 2, 1.0);
        let totals =
            Totals::of_documents(&gmm, &[naive::draw(&gmm, 1, 10)], |rows| gmm.statistics(rows))
                .unwrap();
        assert_eq!(Totals::from_bytes(&gmm, &totals.to_bytes()[16..]), Err(GmmError::Shape));
        for (index, value) in [(2, 1 << 40), (5, i128::MIN), (16, -1)] {
            let mut damaged = totals.clone();
            damaged.sums[index] = value;
            assert_eq!(Totals::from_bytes(&gmm, &damaged.to_bytes()), Err(GmmError::Statistics));
        }
    }
}
