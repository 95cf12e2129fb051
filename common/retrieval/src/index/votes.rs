//! Counts, for every page at once, the bit planes in which it agrees with a query.
//!
//! A plane holds one bit of each page. Sixteen planes are added by a tree of carry-save adders
//! (Harley and Seal's), into counters that are bit planes themselves, so one operation serves 512
//! pages and the scan runs at the speed of memory.

use fearless_simd::{dispatch, prelude::*, u8x64};
use fearless_simd_macros::simd;

/// The bytes of a plane that are added at a time. A plane is a whole number of them.
pub(super) const LINE: usize = 64;
/// The planes that are added at a time.
pub(super) const GROUP: usize = 16;
/// The bits of a counter, and so the most planes in a ballot.
const COUNTER_BITS: usize = 13;
pub(super) const MOST_PLANES: usize = (1 << COUNTER_BITS) - GROUP;

/// One plane to read, and the bit that agrees with the query there.
#[derive(Clone, Copy)]
pub(super) struct Question {
    pub(super) plane: usize,
    pub(super) bit: bool,
}

/// For each of `8 * stride` pages, how many of the questions its bits answer rightly.
pub(super) fn count(planes: &[u8], stride: usize, ballot: &[[Question; GROUP]]) -> Vec<u16> {
    dispatch!(ductus_numeric::level(), simd => count_with(simd, planes, stride, ballot))
}

#[simd]
fn count_with<S: Simd>(
    simd: S,
    planes: &[u8],
    stride: usize,
    ballot: &[[Question; GROUP]],
) -> Vec<u16> {
    let mut counters = vec![[u8x64::splat(simd, 0); COUNTER_BITS]; stride / LINE];
    for group in ballot {
        let lines =
            group.map(|question| planes[question.plane * stride..][..stride].as_chunks::<LINE>().0);
        let flips = group.map(|question| if question.bit { 0 } else { u8::MAX });
        for (line, counter) in counters.iter_mut().enumerate() {
            let mut carries = [u8x64::splat(simd, 0); GROUP];
            for plane in 0..GROUP {
                carries[plane] =
                    u8x64::from_slice(simd, &lines[plane][line]) ^ u8x64::splat(simd, flips[plane]);
            }
            for (bit, adders) in [8, 4, 2, 1].into_iter().enumerate() {
                for adder in 0..adders {
                    let (a, b) = (carries[2 * adder], carries[2 * adder + 1]);
                    carries[adder] = (a & b) | ((a ^ b) & counter[bit]);
                    counter[bit] ^= a ^ b;
                }
            }
            let mut carry = carries[0];
            for bits in &mut counter[4..] {
                (*bits, carry) = (*bits ^ carry, *bits & carry);
            }
        }
    }

    let mut votes = vec![0; 8 * stride];
    for (votes, counter) in votes.as_chunks_mut::<{ 8 * LINE }>().0.iter_mut().zip(&counters) {
        for (bit, bytes) in counter.iter().enumerate() {
            for (shift, votes) in votes.as_chunks_mut::<LINE>().0.iter_mut().enumerate() {
                for (vote, byte) in votes.iter_mut().zip(bytes.as_slice()) {
                    *vote |= (u16::from(*byte) >> shift & 1) << bit;
                }
            }
        }
    }
    votes
}

/// The byte and the bit of a plane that belong to a page. Neighbouring pages are in neighbouring
/// bytes, which lets the counters be unpacked by whole vectors.
pub(super) fn place(page: usize) -> (usize, usize) {
    (page / (8 * LINE) * LINE + page % LINE, page / LINE % 8)
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn every_level_counts_as_a_loop_over_bits_does() {
        let mut rng = rand_pcg::Pcg64::seed_from_u64(7);
        let stride = 2 * LINE;
        let mut planes: Vec<u8> = (0..50 * stride).map(|_| rng.random()).collect();
        // The first page agrees everywhere, and so fills its counter.
        planes.chunks_mut(stride).enumerate().for_each(|(at, plane)| plane[0] = at as u8 % 2);
        let ask = |plane| Question { plane, bit: plane % 2 == 1 };
        let questions: Vec<_> = (0..MOST_PLANES).map(|_| ask(rng.random_range(0..50))).collect();
        let naive = |page| {
            let (byte, bit) = place(page);
            let agrees = |q: &&Question| (planes[q.plane * stride + byte] >> bit & 1 == 1) == q.bit;
            questions.iter().filter(agrees).count() as u16
        };
        let expected: Vec<u16> = (0..8 * stride).map(naive).collect();
        assert_eq!(usize::from(expected[0]), MOST_PLANES);
        for (name, level) in ductus_numeric::available_levels() {
            let ballot = questions.as_chunks().0;
            assert_eq!(
                dispatch!(level, simd => count_with(simd, &planes, stride, ballot)),
                expected,
                "{name}"
            );
        }
    }
}
