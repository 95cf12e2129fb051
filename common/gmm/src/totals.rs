//! Exact sums of many documents' statistics.
//!
//! Each document's statistics are rounded once, to a multiple of 2⁻³², and added as 128-bit
//! integers. Integer addition is associative, so a model does not depend on how documents were
//! spread over threads and workers, nor on the order in which their reports came.

use rayon::prelude::*;

use crate::{Gmm, GmmError, Statistics};

const ONE: f64 = 4_294_967_296.0;
/// No honest sum comes near 2¹⁰⁰, and 2²⁷ sums below it can be added without overflow.
const LIMIT: u128 = 1 << 100;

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
        let share = documents.len().div_ceil(2 * rayon::current_num_threads() - 1).max(1);
        let parts = documents.par_chunks(share).map(|documents| {
            let mut totals = Self::zero(gmm);
            documents.iter().try_for_each(|document| totals.add(&statistics(document)))?;
            Ok(totals)
        });
        parts
            .try_reduce_with(|mut left, right| left.merge(&right).map(|()| left))
            .unwrap_or_else(|| Ok(Self::zero(gmm)))
    }

    /// Adds one document. After an error the totals must be thrown away.
    pub fn add(&mut self, document: &Statistics) -> Result<(), GmmError> {
        let head = [document.descriptors as f64, document.log_likelihood];
        let parts = [&head[..], &document.zeroth, &document.first, &document.second];
        if parts.iter().map(|part| part.len()).sum::<usize>() != self.sums.len() {
            return Err(GmmError::Shape);
        }
        let mut start = 0;
        for part in parts {
            for (sum, &value) in self.sums[start..].iter_mut().zip(part) {
                *sum += to_fixed(value)?;
            }
            start += part.len();
        }
        Ok(())
    }

    /// Adds other documents' totals.
    pub fn merge(&mut self, other: &Self) -> Result<(), GmmError> {
        if (self.components, self.sums.len()) != (other.components, other.sums.len()) {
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
        let floats = |sums: &[i128]| sums.iter().map(|&sum| sum as f64 / ONE).collect();
        let (zeroth, moments) = self.sums[2..].split_at(self.components);
        let (first, second) = moments.split_at(moments.len() / 2);
        Statistics {
            descriptors: self.descriptors(),
            log_likelihood: self.sums[1] as f64 / ONE,
            zeroth: floats(zeroth),
            first: floats(first),
            second: floats(second),
        }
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
        let (zeroth, second) = (&sums[2..][..components], &sums[sums.len() - gmm.means().len()..]);
        let possible = sums.iter().all(|sum| sum.unsigned_abs() < LIMIT)
            && zeroth.iter().chain(second).all(|&sum| sum >= 0)
            // A descriptor's posteriors add up to one.
            && (zeroth.iter().sum::<i128>() - sums[0]).abs() <= sums[0] / 1000;
        possible.then_some(Self { components, sums }).ok_or(GmmError::Statistics)
    }
}

#[inline]
fn to_fixed(value: f64) -> Result<i128, GmmError> {
    // Adding 1.5 · 2²⁰ leaves a small value in the low bits, rounded to 2⁻³². It is several times
    // quicker than a conversion, and nearly every value is small.
    const SHIFT: f64 = 1_572_864.0;
    if value.abs() < SHIFT / 3.0 {
        Ok(i128::from((value + SHIFT).to_bits() as i64 - SHIFT.to_bits() as i64))
    } else if value.abs() < 1e18 {
        Ok((value * ONE).round_ties_even() as i128)
    } else {
        Err(GmmError::Statistics)
    }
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
            prop_assert_eq!(to_fixed(value), Ok((value * ONE).round_ties_even() as i128));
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
            let added = Totals::zero(&gmm).add(&gmm.statistics(&[0.0, 1.0, bad, 0.0]));
            assert_eq!(added, Err(GmmError::Statistics));
        }
    }

    #[test]
    fn impossible_bytes_are_refused() {
        let gmm = naive::random_mixture(1, 3, 2, 1.0);
        let mut totals = Totals::zero(&gmm);
        totals.add(&gmm.statistics(&naive::draw(&gmm, 1, 10))).unwrap();
        assert_eq!(Totals::from_bytes(&gmm, &totals.to_bytes()[16..]), Err(GmmError::Shape));
        for (index, value) in [(2, 1 << 40), (5, i128::MIN), (16, -1)] {
            let mut damaged = totals.clone();
            damaged.sums[index] = value;
            assert_eq!(Totals::from_bytes(&gmm, &damaged.to_bytes()), Err(GmmError::Statistics));
        }
    }
}
