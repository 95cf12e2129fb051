//! The questions that a finished archive answers.

pub use ductus_answers::*;
