//! Diagonal Gaussian mixtures: statistics, EM, MAP adaptation and encodings. No I/O.
//!
//! Three things are kept apart: the model ([`Gmm`]), what is counted under it ([`Statistics`] for
//! one document, [`Totals`] for many), and the functions that turn counts into a new model
//! ([`em::update`]) or into a vector ([`Encoding`]).
//!
//! ```
//! use ductus_gmm::{Encoding, Gmm, Totals, em};
//!
//! let rows = [0.0, 0.1, -0.1, 5.0, 5.1, 4.9];
//! let start = Gmm::initialise(&rows, 1, 2, 7, em::Floor::default())?;
//! let totals = Totals::of_documents(&start, &[&rows[..4], &rows[4..]], |d| start.statistics(d))?;
//! let ubm = em::update(&start, &totals, em::Floor::default())?.gmm;
//! assert_eq!(Encoding::Fisher.encode(&ubm, &ubm.statistics(&rows[..2])).len(), 4);
//! # Ok::<(), ductus_gmm::GmmError>(())
//! ```

mod adapt;
pub mod em;
mod encoding;
mod error;
mod initialise;
mod mixture;
mod posteriors;
mod screen;
mod statistics;
mod totals;

#[cfg(test)]
mod naive;

pub use adapt::Adapted;
pub use encoding::{Encoding, Normalisation, Parts};
pub use error::GmmError;
pub use mixture::Gmm;
pub use statistics::{Accumulator, Statistics};
pub use totals::Totals;
