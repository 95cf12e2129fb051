//! Finds out who wrote what in archives of scanned handwriting.

mod questions;

pub use ductus_archive::{ArchiveError, Location, inert};
pub use ductus_labels as labels;
pub use questions::*;
