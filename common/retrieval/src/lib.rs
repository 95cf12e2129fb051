//! Search, identification, verification, clustering and their metrics.

pub mod labels;
