//! The version of each step from a scan to its vector.
//!
//! A stored model must give the same vectors for good. So a step is never mended in place: the
//! mended step is a new version, new recipes name it, and stored recipes go on naming the old one.

use ductus_ink::Finder;
use serde::{Deserialize, Serialize};

/// The steps that a page goes through, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Steps {
    /// How a colour scan becomes a grey page.
    pub grey: Grey,
    /// How the ink is told from the paper.
    pub ink: Finder,
    /// How skewed writing is levelled, if it is.
    #[serde(default)]
    pub level: Option<Version>,
    /// How print is left out, if it is.
    #[serde(default)]
    pub print_removal: Option<Version>,
    /// How writing on its side or on its head is set upright, if it is.
    #[serde(default)]
    pub upright: Option<Version>,
    /// How the streams' descriptors are sampled and computed.
    pub descriptors: Version,
    /// How descriptors are whitened, counted and encoded as a supervector.
    pub encoding: Version,
}

/// The ways in which a colour scan becomes a grey page.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Grey {
    /// The luma of ITU-R BT.601, (77 R + 150 G + 29 B) / 256, which is also a JPEG's grey plane.
    V1,
}

/// The version of a step that has had only one so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Version {
    /// The first.
    V1,
}

impl Steps {
    /// The steps of every model of format 1, whose recipes did not name them.
    pub(crate) fn of_format_1() -> Self {
        Self {
            grey: Grey::V1,
            ink: Finder::V1,
            level: None,
            print_removal: None,
            upright: None,
            descriptors: Version::V1,
            encoding: Version::V1,
        }
    }

    /// Every step, in its latest version.
    pub(crate) fn latest() -> Self {
        Self {
            grey: Grey::V1,
            ink: Finder::V2,
            level: Some(Version::V1),
            print_removal: Some(Version::V1),
            upright: Some(Version::V1),
            descriptors: Version::V1,
            encoding: Version::V1,
        }
    }

    /// Whether a step needs the classifier of print and turns.
    pub(crate) fn need_classifier(&self) -> bool {
        self.print_removal.is_some() || self.upright.is_some()
    }
}
