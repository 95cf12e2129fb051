//! Measures of rankings and of same-or-different decisions.

mod interval;
mod ranks;
mod trials;

pub use interval::interval_by_writer;
pub use ranks::Ranks;
pub use trials::{Histogram, Level, RocPoint, Trials};
