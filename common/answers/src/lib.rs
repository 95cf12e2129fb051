//! Asks an archive about scans and pages. The command line and the web page both go through here.
//!
//! A [`Collection`] is an open archive. What a user typed or dropped becomes a [`Query`], a query
//! becomes a [`Sample`] with its vector, and `ductus_retrieval` does the arithmetic on that.

mod calibration;
mod collection;
mod error;
mod evaluation;
mod identify;
mod index;
mod layout;
mod picture;
mod query;
mod region;
mod search;
mod verify;

pub use calibration::Calibration;
pub use collection::Collection;
pub use error::AnswerError;
pub use evaluation::Benchmark;
pub use identify::{Candidate, Identity};
pub use query::{Query, Sample};
pub use region::Region;
pub use search::{Exclude, Match, Matches, SearchOptions};
pub use verify::{Evidence, Exhibit, Verification};
