//! The steps from a page's pixels to its ink, in each version that a stored model may name.

use image::GrayImage;
use serde::{Deserialize, Serialize};

use crate::binarise::{self, Binarised};
use crate::frame::Frame;
use crate::{Ink, NoWriting, clutter, verdict};

/// A version of the ink finder. A released version never changes, since stored models need it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Finder {
    /// The finder of format 1 archives.
    V1,
    /// The finder of new archives.
    V2,
}

impl Finder {
    /// Finds the writing, dark on light or light on dark, and leaves out stains, borders, ruled
    /// lines and specks.
    pub fn find(self, page: &GrayImage) -> Result<Ink, NoWriting> {
        let Binarised { runs, step, pen, light_on_dark, mottled } = binarise::find(page)?;
        let marked = runs.len();
        let (rows, columns) = clutter::remove(runs, pen);
        let ink = Ink::measured(rows, columns, step, Frame::of(page), light_on_dark);
        if verdict::is_writing(&ink, marked, mottled) { Ok(ink) } else { Err(NoWriting::Clutter) }
    }
}
