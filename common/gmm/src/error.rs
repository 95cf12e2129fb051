//! What can go wrong with a mixture.

/// A mixture that cannot be built, or counts that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum GmmError {
    /// Fewer descriptors than components.
    #[error(
        "cannot train {components} components on {descriptors} descriptors: \
         train on more pages, or ask for fewer components"
    )]
    TooFewDescriptors {
        /// How many there were.
        descriptors: usize,
        /// How many components were asked for.
        components: usize,
    },
    /// Arrays whose lengths do not fit the number of components and dimensions.
    #[error("the numbers do not fit the mixture's components and dimensions")]
    Shape,
    /// A weight or variance that is not positive, or any value that is not finite.
    #[error(
        "the mixture has a value that is not finite, or a weight or variance that is not positive"
    )]
    Parameters,
    /// Statistics that no descriptors could have given.
    #[error("the statistics are not finite, or contradict each other")]
    Statistics,
}
