//! Deciding what is to be done, and reducing the workers' results. Start reading at [`driver`].

mod checkpoint;
mod driver;
mod em;
mod encoding;
mod journal;
mod listing;
mod page_set;
mod plan;
mod previous;
mod request;
mod sampling;
mod settings;
mod stages;
mod stored_vectors;
mod summary;
mod whitening;

pub(crate) use driver::drive;
pub(crate) use plan::Claim;
pub use request::{Job, Learning, ModelSource, RecipeSource, Scope};
pub use summary::{MixtureReport, Summary};
