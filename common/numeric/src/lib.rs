//! SIMD dispatch and the vector arithmetic that the other crates share.

mod simd;
mod vector;

pub use simd::{available_levels, has_many_registers, level};
pub use vector::{dot, normalise};

/// At most `most` of the numbers below `count`, evenly spread.
pub fn spread(count: usize, most: usize) -> impl ExactSizeIterator<Item = usize> {
    let taken = count.min(most);
    (0..taken).map(move |at| at * count / taken)
}
