//! How far a long call has come.

use std::time::Duration;

/// How often a caller hears of the progress: often enough for a bar to look alive, and for a
/// caller that looks for Ctrl-C in its callback to notice at once.
pub(crate) const INTERVAL: Duration = Duration::from_millis(100);

/// How far a long call has come. It is passed to a callback, on the caller's own thread, about ten
/// times a second.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Progress {
    /// What is being done.
    pub stage: String,
    /// What `done` and `total` count, in the plural.
    pub unit: String,
    /// How much of the stage is done, by this run and by earlier ones.
    pub done: u64,
    /// The size of the stage, or 0 if it has no measure.
    pub total: u64,
}
