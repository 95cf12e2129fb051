//! Search, identification, verification, clustering and their metrics.
