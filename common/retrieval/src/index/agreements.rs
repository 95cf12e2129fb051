//! Counts, for every row at once, the bit planes in which it agrees with a query.
//!
//! A plane holds one bit of each row. Sixteen planes are added by a tree of carry-save adders
//! (Harley and Seal's), into counters that are bit planes themselves, so one operation serves 512
//! rows and the scan runs at the speed of memory.

use fearless_simd::{dispatch, prelude::*, u8x64};
use fearless_simd_macros::simd;

/// The bytes of a plane that are added at a time. A plane is a whole number of them.
pub(super) const LINE: usize = 64;
/// The planes that are added at a time.
pub(super) const GROUP: usize = 16;
/// The bits of a counter, and so the most planes that one query can read.
const COUNTER_BITS: usize = 13;
pub(super) const MOST_PLANES: usize = (1 << COUNTER_BITS) - GROUP;

/// One plane to read, and the query's own bit there.
#[derive(Clone, Copy)]
pub(super) struct QueryBit {
    pub(super) plane: usize,
    pub(super) bit: bool,
}

/// For each of `8 * stride` rows, in how many of the planes it has the query's bit.
pub(super) fn count(planes: &[u8], stride: usize, groups: &[[QueryBit; GROUP]]) -> Vec<u16> {
    dispatch!(ductus_numeric::level(), simd => count_with(simd, planes, stride, groups))
}

#[simd]
fn count_with<S: Simd>(
    simd: S,
    planes: &[u8],
    stride: usize,
    groups: &[[QueryBit; GROUP]],
) -> Vec<u16> {
    let mut counters = vec![[u8x64::splat(simd, 0); COUNTER_BITS]; stride / LINE];
    for group in groups {
        let lines =
            group.map(|query| planes[query.plane * stride..][..stride].as_chunks::<LINE>().0);
        let flips = group.map(|query| if query.bit { 0 } else { u8::MAX });
        for (line, counter) in counters.iter_mut().enumerate() {
            let mut carries = [u8x64::splat(simd, 0); GROUP];
            for plane in 0..GROUP {
                carries[plane] =
                    u8x64::from_slice(simd, &lines[plane][line]) ^ u8x64::splat(simd, flips[plane]);
            }
            // Each level adds its inputs in pairs to one bit of the counter, and passes on the carries.
            for (bit, adders) in [8, 4, 2, 1].into_iter().enumerate() {
                for adder in 0..adders {
                    let a = carries[2 * adder];
                    let b = carries[2 * adder + 1];
                    carries[adder] = (a & b) | ((a ^ b) & counter[bit]);
                    counter[bit] ^= a ^ b;
                }
            }
            let mut carry = carries[0];
            for bits in &mut counter[4..] {
                let next_carry = *bits & carry;
                *bits ^= carry;
                carry = next_carry;
            }
        }
    }

    // The counters are bit planes. Each row's bits are gathered into one number.
    let mut totals = vec![0; 8 * stride];
    for (totals, counter) in totals.as_chunks_mut::<{ 8 * LINE }>().0.iter_mut().zip(&counters) {
        for (bit, bytes) in counter.iter().enumerate() {
            for (shift, totals) in totals.as_chunks_mut::<LINE>().0.iter_mut().enumerate() {
                for (total, byte) in totals.iter_mut().zip(bytes.as_slice()) {
                    *total |= (u16::from(*byte) >> shift & 1) << bit;
                }
            }
        }
    }
    totals
}

/// The byte and the bit of a plane that belong to a row. Neighbouring rows are in neighbouring
/// bytes, which lets the counters be unpacked by whole vectors.
pub(super) fn place(row: usize) -> (usize, usize) {
    let byte = row / (8 * LINE) * LINE + row % LINE;
    let bit = row / LINE % 8;
    (byte, bit)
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
        // The first row agrees everywhere, and so fills its counter.
        planes.chunks_mut(stride).enumerate().for_each(|(at, plane)| plane[0] = at as u8 % 2);
        let query: Vec<_> = (0..MOST_PLANES)
            .map(|_| rng.random_range(0..50))
            .map(|plane| QueryBit { plane, bit: plane % 2 == 1 })
            .collect();
        let mut expected = vec![0; 8 * stride];
        for (row, total) in expected.iter_mut().enumerate() {
            let (byte, shift) = place(row);
            for &QueryBit { plane, bit } in &query {
                *total += u16::from((planes[plane * stride + byte] >> shift & 1 == 1) == bit);
            }
        }
        assert_eq!(usize::from(expected[0]), MOST_PLANES);
        for (name, level) in ductus_numeric::available_levels() {
            let groups = query.as_chunks().0;
            assert_eq!(
                dispatch!(level, simd => count_with(simd, &planes, stride, groups)),
                expected,
                "{name}"
            );
        }
    }
}
