//! What can go wrong with a recipe or a model.

use ductus_gmm::GmmError;

/// A recipe that cannot be used, or a model that cannot be trained or read.
#[derive(Debug, thiserror::Error)]
pub enum ModelError {
    /// A setting outside its limits.
    #[error("{setting} must be {allowed}")]
    Setting {
        /// The setting's name.
        setting: &'static str,
        /// What it may be.
        allowed: &'static str,
    },
    /// A setting that the chosen recipe has no use for.
    #[error("{setting} applies only to {applies_to}")]
    Inapplicable {
        /// The setting's name.
        setting: &'static str,
        /// The recipes that use it.
        applies_to: &'static str,
    },
    /// A network's file that cannot be read.
    #[error("the network cannot be used: {0}")]
    Network(ductus_network::FileError),
    /// Some other kind of file.
    #[error("not a ductus model")]
    NotAModel,
    /// A file that was cut off or altered.
    #[error("the model is damaged (cut off, or its checksum is wrong): copy or train it again")]
    Damaged,
    /// A file from a later release.
    #[error("the model has format {found}, and this ductus reads up to {supported}: upgrade it")]
    TooNew {
        /// The file's format.
        found: u32,
        /// The newest that can be read.
        supported: u32,
    },
    /// A recipe with a step, or a version of one, that a later release added.
    #[error("the model's recipe is from a later ductus ({0}): upgrade it")]
    UnknownRecipe(String),
    /// Learnt values, descriptors or vectors that belong to another recipe.
    #[error("the model's {part} and its recipe do not match: they were made for other features")]
    Mismatched {
        /// What does not fit.
        part: &'static str,
    },
    /// A mixture that cannot be trained.
    #[error(transparent)]
    Gmm(#[from] GmmError),
}

/// Refuses a `setting` that is not `valid`.
pub(crate) fn require(
    valid: bool,
    setting: &'static str,
    allowed: &'static str,
) -> Result<(), ModelError> {
    if valid { Ok(()) } else { Err(ModelError::Setting { setting, allowed }) }
}
