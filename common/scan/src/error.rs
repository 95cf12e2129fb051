//! Why a page cannot be read.

use std::fmt::Display;
use std::io;

use crate::{MAX_PIXELS, MAX_SIDE};

/// Why a file, or one of its pages, cannot be read. The same bytes always fail the same way.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ScanError {
    /// The file has no bytes.
    #[error("the file is empty")]
    Empty,
    /// The file is of no image format that has a signature.
    #[error("not an image: the file holds {content}")]
    NotAnImage {
        /// What it seems to be.
        content: &'static str,
    },
    /// The file is an image, in a format that is not read.
    #[error("{format} images cannot be read; convert the file to TIFF, PNG or JPEG")]
    UnsupportedFormat {
        /// The format's name.
        format: &'static str,
    },
    /// The format is read, but not this variety of it.
    #[error("a {format} with {feature} cannot be read")]
    UnsupportedFeature {
        /// The format's name.
        format: &'static str,
        /// What sets the file apart.
        feature: String,
    },
    /// The data ends before the page does.
    #[error("the {format} is cut off: part of the page is missing")]
    CutOff {
        /// The format's name.
        format: &'static str,
    },
    /// The file breaks its format's rules.
    #[error("the {format} is damaged: {cause}")]
    Damaged {
        /// The format's name.
        format: &'static str,
        /// What its decoder found.
        cause: String,
    },
    /// The header gives a size past [`MAX_PIXELS`] or [`MAX_SIDE`].
    #[error(
        "the page is {width} by {height} pixels; the limit is {} megapixels, and {MAX_SIDE} pixels a side",
        MAX_PIXELS / 1_000_000
    )]
    TooLarge {
        /// In pixels.
        width: u64,
        /// In pixels.
        height: u64,
    },
    /// The file has fewer pages.
    #[error("there is no page {number}: the file has {pages}")]
    NoSuchPage {
        /// The page asked for, counting from 1.
        number: usize,
        /// How many there are.
        pages: usize,
    },
}

pub(crate) type Result<T, E = Fault> = std::result::Result<T, E>;

/// A decoder's failure. It names no format, since one decoder serves several containers.
#[derive(Clone, Debug)]
pub(crate) enum Fault {
    CutOff,
    Damaged(String),
    Unsupported(String),
    TooLarge { width: u64, height: u64 },
}

impl Fault {
    pub fn damaged(cause: impl Display) -> Self {
        Self::Damaged(cause.to_string().trim_matches(['"', ' ', '\n']).to_owned())
    }

    pub fn unsupported(feature: impl Display) -> Self {
        Self::Unsupported(feature.to_string())
    }

    pub fn in_format(self, format: &'static str) -> ScanError {
        match self {
            Self::CutOff => ScanError::CutOff { format },
            Self::Damaged(cause) => ScanError::Damaged { format, cause },
            Self::Unsupported(feature) => ScanError::UnsupportedFeature { format, feature },
            Self::TooLarge { width, height } => ScanError::TooLarge { width, height },
        }
    }
}

/// Decoders read from memory, so an I/O error can only be about the data.
impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::UnexpectedEof {
            Self::CutOff
        } else {
            Self::damaged(error)
        }
    }
}
