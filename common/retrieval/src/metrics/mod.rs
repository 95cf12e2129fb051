//! Measures of rankings, of same-or-different decisions and of groupings.

mod interval;
mod ranks;
mod trials;

pub use interval::interval_by_writer;
pub use ranks::Ranks;
pub use trials::{Histogram, Level, RocPoint, Trials};
