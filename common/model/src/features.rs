//! The kinds of descriptor that a stream can use.

use std::cell::LazyCell;

use ductus_features::{Descriptors, contour, sift};
use ductus_ink::{Ink, NoWriting};
use ductus_network::Network;
use image::GrayImage;
use serde::{Deserialize, Serialize};

use crate::ModelError;
use crate::error::require;

/// Closer points than this along the contour would only repeat each other.
const POINTS_PER_SIZE: f32 = 10.0;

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
        /// The side of a cell, as a share of the writing's size.
        cell: f32,
        /// How far that size follows the pen: see [`Ink::size`].
        pen_share: f32,
        /// The most points a page. Until that is reached, they lie a tenth of the size apart.
        points: usize,
    },
    /// The hidden layer of the model's network, on the ink's contour. It needs local whitening.
    Network {
        /// The number of hidden units. The model sets it from its network.
        length: usize,
        /// The size in pixels that the writing is brought to, or `None` to leave it as scanned.
        size: Option<f32>,
        /// How far the writing's size follows the pen: see [`Ink::size`].
        pen_share: f32,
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
            Self::Network { length, .. } => *length,
        }
    }

    /// How many points of the ink's contour are asked for.
    pub fn points(&self, ink: &Ink) -> usize {
        match *self {
            Self::Sift { .. } => 0,
            Self::Contour { pen_share, points, .. } => {
                points.min((POINTS_PER_SIZE * ink.contour_length() / ink.size(pen_share)) as usize)
            }
            Self::Network { points, .. } => points,
        }
    }

    pub(crate) fn validate(&self) -> Result<(), ModelError> {
        let (pen_share, points) = match *self {
            Self::Sift { .. } => return Ok(()),
            Self::Contour { cell, pen_share, points } => {
                require((0.05..=2.0).contains(&cell), "the contour's cell", "from 0.05 to 2")?;
                (pen_share, points)
            }
            Self::Network { size, pen_share, points, .. } => {
                let valid = size.is_none_or(|size| (4.0..=128.0).contains(&size));
                require(valid, "the size of the network's writing", "from 4 to 128")?;
                (pen_share, points)
            }
        };
        require((0.0..=1.0).contains(&pen_share), "the pen's share", "from 0 to 1")?;
        require((1..=100_000).contains(&points), "the number of points", "from 1 to 100,000")
    }

    /// The page's descriptors. `ink` is found only if these features need it.
    pub(crate) fn describe(
        &self,
        page: &GrayImage,
        ink: &LazyCell<Result<Ink, NoWriting>, impl FnOnce() -> Result<Ink, NoWriting>>,
        network: Option<&Network>,
    ) -> Result<Descriptors, NoWriting> {
        let ink = || ink.as_ref().map_err(|cause| *cause);
        let descriptors = match *self {
            Self::Sift { .. } => sift::describe(page),
            Self::Contour { cell, pen_share, .. } => {
                let ink = ink()?;
                contour::describe(ink, cell * ink.size(pen_share), self.points(ink))
            }
            Self::Network { size, pen_share, points, .. } => {
                let ink = ink()?;
                let scale = size.map_or(1.0, |size| (size / ink.size(pen_share)).min(4.0));
                network.expect("a model has its recipe's network").describe(ink, scale, points)
            }
        };
        if descriptors.is_empty() { Err(NoWriting::Blank) } else { Ok(descriptors) }
    }

    /// The most bytes that describing a page takes, beside the page itself.
    pub(crate) fn memory(&self, pixels: u64) -> u64 {
        let on_ink = |points: usize| ductus_ink::memory(pixels) + (points * self.dim()) as u64;
        match *self {
            Self::Sift { .. } => sift::memory(pixels) + pixels,
            Self::Contour { points, .. } => on_ink(points),
            Self::Network { points, .. } => on_ink(points) + Network::WORKING_MEMORY,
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
