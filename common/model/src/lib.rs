//! Recipes and learnt models: from a page to its vector.
//!
//! A [`Recipe`] holds every setting that changes a vector, and a [`Model`] is a recipe with all
//! that was learnt. A page goes through it in one direction:
//!
//! ```text
//! page → handwriting → descriptors → local whitening → statistics → supervector → vector
//!                      └─────────────── once for each stream ─────────────────┘
//! ```

mod built_in;
mod error;
mod features;
mod file;
mod local_whitening;
mod model;
mod network_presets;
mod overrides;
mod page_whitening;
mod preparation;
mod presets;
mod prior;
mod recipe;
mod steps;

pub use ductus_gmm::Parts;
pub use ductus_ink::{Ink, NoWriting};
pub use error::ModelError;
pub use features::Features;
pub use model::{Description, Model};
pub use overrides::{Difference, EncodingKind, NormalisationKind, Overrides, TrainSample};
pub use page_whitening::Membership;
pub use preparation::{Corrections, Prepared};
pub use presets::Preset;
pub use recipe::{Recipe, Stream, Training, Whitening};
pub use steps::{Grey, Steps, Version};
