//! Search, identification, verification, clustering and their metrics.
//!
//! Everything here works on rows: a slice for each page, all of one length and of unit norm,
//! wherever they are stored. No result depends on the number of threads.

pub mod evaluate;
pub mod labels;
pub mod likelihood;
pub mod metrics;
pub mod scores;
#[cfg(test)]
mod testing;
