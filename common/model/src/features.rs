//! The kinds of descriptor that a stream can use.

use std::cell::LazyCell;

use ductus_features::{Descriptors, contour, sift};
use ductus_ink::{Ink, NoWriting};
use image::GrayImage;
use serde::{Deserialize, Serialize};

use crate::ModelError;
use crate::error::require;

/// A kind of descriptor, with its settings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum Features {
    /// SIFT at Lowe's keypoints, on the grey page as it is.
    Sift {
        /// Whether each descriptor x becomes √(x / Σx).
        root: bool,
    },
    /// Upright RootSIFT on the ink's contour.
    Contour {
        /// The sizes of a cell, as shares of the text size. The points take turns at them.
        cells: Vec<f32>,
        /// The most points a page.
        points: usize,
    },
}

impl Features {
    /// The length of a descriptor.
    pub fn dim(&self) -> usize {
        match self {
            Self::Sift { .. } => sift::DIM,
            Self::Contour { .. } => contour::DIM,
        }
    }

    pub(crate) fn validate(&self) -> Result<(), ModelError> {
        match self {
            Self::Sift { .. } => Ok(()),
            Self::Contour { cells, points } => {
                let sizes = cells.iter().all(|cell| (0.02..=4.0).contains(cell));
                let valid = sizes && (1..=16).contains(&cells.len());
                require(valid, "the contour's cells", "1 to 16 sizes from 0.02 to 4")?;
                require((1..=200_000).contains(points), "the contour's points", "from 1 to 200,000")
            }
        }
    }

    /// The page's descriptors. `ink` is found only if these features need it.
    pub(crate) fn describe(
        &self,
        page: &GrayImage,
        ink: &LazyCell<Result<Ink, NoWriting>, impl FnOnce() -> Result<Ink, NoWriting>>,
    ) -> Result<Descriptors, NoWriting> {
        let ink = || ink.as_ref().map_err(|cause| *cause);
        let descriptors = match self {
            Self::Sift { .. } => sift::describe(page),
            Self::Contour { cells, points } => {
                let ink = ink()?;
                let cells: Vec<f32> = cells.iter().map(|cell| cell * ink.text_size()).collect();
                contour::describe(ink, &cells, *points)
            }
        };
        if descriptors.is_empty() { Err(NoWriting::Blank) } else { Ok(descriptors) }
    }

    /// The most bytes that describing a page takes, beside the page itself.
    pub(crate) fn memory(&self, pixels: u64) -> u64 {
        match self {
            Self::Sift { .. } => sift::memory(pixels) + pixels,
            Self::Contour { .. } => (32 << 20) + 3 * pixels,
        }
    }

    /// Appends the values that rows of descriptor bytes stand for.
    pub(crate) fn decode(&self, bytes: &[u8], values: &mut Vec<f32>) {
        for row in bytes.chunks_exact(self.dim()) {
            if *self == (Self::Sift { root: true }) {
                let scale = (row.iter().map(|&x| u32::from(x)).sum::<u32>().max(1) as f32).recip();
                values.extend(row.iter().map(|&x| (f32::from(x) * scale).sqrt()));
            } else {
                values.extend(row.iter().map(|&x| f32::from(x) / 512.0));
            }
        }
    }
}
