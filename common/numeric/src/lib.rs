//! SIMD dispatch and the vector arithmetic that the other crates share.

mod simd;
mod vector;

pub use simd::{available_levels, level};
pub use vector::{dot, normalise};
