//! The shapes of the network's layers.
//!
//! ```text
//!      patch     convolution   pool        convolution    pool         hidden     classes
//! A   32 × 32 →  28 × 28 × 16 → 14 × 14 →  10 × 10 × 256 → 5 × 5  →  64, 128 or 256  →  any
//! B   32 × 32 →  26 × 26 × 16 → 13 × 13 →   9 × 9 × 256  → 3 × 3  →  64, 128 or 256  →  any
//! ```
//!
//! There is no padding. A ReLU follows each pool but not the hidden layer, so that what is trained
//! is the descriptor itself. A position after the first pool is called a *cell*, and one after the
//! second a *window*.

use crate::matrix::LANES;

/// The side of a patch, in pixels.
pub const PATCH: usize = 32;
/// The number of filters of the second convolution.
pub(crate) const FILTERS: usize = 256;
/// Those filters are handled one vector at a time, in this many blocks.
pub(crate) const BLOCKS: usize = FILTERS / LANES;
/// The side of those filters, in cells.
pub(crate) const KERNEL: usize = 5;

/// The two sets of filter and pool sizes that Christlein et al. (GCPR 2015) compare.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Configuration {
    /// First filters of 5 × 5, and a second pool of 2 × 2.
    A,
    /// First filters of 7 × 7, and a second pool of 3 × 3.
    B,
}

/// A configuration together with the size of the hidden layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Architecture {
    configuration: Configuration,
    hidden: usize,
}

impl Default for Architecture {
    fn default() -> Self {
        Self { configuration: Configuration::B, hidden: 128 }
    }
}

impl Architecture {
    /// The sizes that the hidden layer may have.
    pub const HIDDEN_SIZES: [usize; 3] = [64, 128, 256];

    /// `None` unless `hidden` is one of [`Self::HIDDEN_SIZES`].
    pub fn new(configuration: Configuration, hidden: usize) -> Option<Self> {
        Self::HIDDEN_SIZES.contains(&hidden).then_some(Self { configuration, hidden })
    }

    /// The sizes of the filters and pools.
    pub fn configuration(self) -> Configuration {
        self.configuration
    }

    /// The number of hidden units, which is the length of a descriptor.
    pub fn hidden(self) -> usize {
        self.hidden
    }

    /// The side of the first convolution's filters, in pixels.
    pub(crate) fn first_kernel(self) -> usize {
        match self.configuration {
            Configuration::A => 5,
            Configuration::B => 7,
        }
    }

    /// The side of the second pool, in cells.
    pub(crate) fn pool(self) -> usize {
        match self.configuration {
            Configuration::A => 2,
            Configuration::B => 3,
        }
    }

    /// The side of a patch, in cells.
    pub(crate) fn cells(self) -> usize {
        (PATCH + 1 - self.first_kernel()) / 2
    }

    /// The side of the second convolution's output.
    pub(crate) fn responses(self) -> usize {
        self.cells() + 1 - KERNEL
    }

    /// The number of windows in a patch.
    pub(crate) fn windows(self) -> usize {
        (self.responses() / self.pool()).pow(2)
    }
}
