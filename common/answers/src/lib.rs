//! Asks an archive about scans and pages. The command line and the web page both go through here.
//!
//! An [`Archive`] is the result of a job, opened, and each question is a method of it in a file of
//! its own. What a user typed or dropped becomes a [`Query`], a query becomes a [`Sample`] with its
//! vector, and `ductus_retrieval` does the arithmetic on that and on the archive's store of vectors.
//! Only [`compare`] needs no archive.

mod archive;
mod calibrate;
mod calibration;
mod compare;
mod error;
mod evaluation;
mod exhibit;
mod hands;
mod identify;
mod index;
mod layout;
mod lazy;
mod picture;
mod query;
mod region;
mod sample;
mod search;
mod shards;
mod verification;
mod verify;

pub use archive::Archive;
pub use calibration::{Calibration, CalibrationSummary, FitSummary};
pub use compare::{Comparison, Leaning, compare};
pub use ductus_archive::Skipped;
pub use ductus_retrieval::calibrate::Fit;
pub use ductus_retrieval::evaluate::{Measure, Metrics, Outcome};
pub use ductus_retrieval::metrics::{Level, RocPoint, Trials};
pub use error::AnswerError;
pub use evaluation::Evaluation;
pub use exhibit::Exhibit;
pub use hands::{Hand, Hands, PageHand};
pub use identify::{Candidate, Identity};
pub use query::Query;
pub use region::Region;
pub use sample::Sample;
pub use search::{Exclude, Match, Matches, SearchOptions};
pub use verification::{Declined, Evidence, Reason, Verification};
