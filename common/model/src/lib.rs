//! Recipes and learnt models: from a page to its vector.
//!
//! A [`Recipe`] holds every setting that changes a vector, and a [`Model`] is a recipe with all
//! that was learnt. A page goes through it in one direction:
//!
//! ```text
//! page → descriptors → local whitening → statistics → supervector → page whitening → vector
//!        └─────────────── once for each stream ─────────────────┘
//! ```

mod error;
mod features;
mod file;
mod local_whitening;
mod model;
mod network_presets;
mod overrides;
mod page_whitening;
mod presets;
mod recipe;

pub use ductus_ink::NoWriting;
pub use error::ModelError;
pub use features::Features;
pub use model::Model;
pub use overrides::{EncodingKind, NormalisationKind, Overrides, Part, TrainSample};
pub use page_whitening::Acquaintance;
pub use presets::Preset;
pub use recipe::{Recipe, Stream, Training, Whitening};
