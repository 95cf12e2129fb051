//! The kinds of descriptor that a stream can use.

use ductus_features::{Descriptors, contour, sift};
use ductus_ink::{Ink, NoWriting};
use ductus_network::Network;
use image::GrayImage;
use serde::{Deserialize, Serialize};

use crate::ModelError;
use crate::error::require;

/// Closer points than this along the contour would only repeat each other.
const POINTS_PER_SIZE: f32 = 10.0;
/// The standard pen takes at most this share off a stroke's width. More would wipe out hairlines.
const MOST_THINNING: f32 = 0.33;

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
    /// The same on the ink as one standard pen would have left it, which suits upright writing.
    StandardPen {
        /// The side of a cell, as a share of [`Ink::letter_size`].
        cell: f32,
        /// The width of the standard pen, as a share of that size.
        pen: f32,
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
        /// Whether the outline is [`smoothed`](Ink::smoothed) first. The network can see a bilevel
        /// scan's staircase, and would match such scans with each other.
        #[serde(default)]
        smooth: bool,
    },
}

impl Features {
    /// The length of a descriptor.
    pub fn dim(&self) -> usize {
        match self {
            Self::Sift { .. } => sift::DIM,
            Self::Contour { .. } | Self::StandardPen { .. } => contour::DIM,
            Self::Network { length, .. } => *length,
        }
    }

    /// The points of the ink's contour that are described, before any change of pen.
    pub fn points(&self, ink: &Ink) -> Vec<[f32; 2]> {
        ink.contour(match *self {
            Self::Sift { .. } => 0,
            Self::Contour { pen_share, points, .. } => spaced(ink, ink.size(pen_share), points),
            Self::StandardPen { points, .. } => spaced(ink, ink.letter_size(), points),
            Self::Network { points, .. } => points,
        })
    }

    pub(crate) fn validate(&self) -> Result<(), ModelError> {
        let (pen_share, points) = match *self {
            Self::Sift { .. } => return Ok(()),
            Self::Contour { cell, pen_share, points } => {
                require((0.05..=2.0).contains(&cell), "the contour's cell", "from 0.05 to 2")?;
                (pen_share, points)
            }
            Self::StandardPen { cell, pen, points } => {
                require((0.05..=2.0).contains(&cell), "the contour's cell", "from 0.05 to 2")?;
                require((0.05..=1.0).contains(&pen), "the standard pen", "from 0.05 to 1")?;
                (0.0, points)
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

    /// The page's descriptors. `ink` is asked for only if these features need it.
    pub(crate) fn describe<'a>(
        &self,
        page: &GrayImage,
        ink: impl FnOnce() -> Result<&'a Ink, NoWriting>,
        network: Option<&Network>,
    ) -> Result<Descriptors, NoWriting> {
        let descriptors = match *self {
            Self::Sift { .. } => sift::describe(page),
            Self::Contour { cell, pen_share, points } => {
                let ink = ink()?;
                let size = ink.size(pen_share);
                contour::describe(ink, cell * size, 1, spaced(ink, size, points))
            }
            Self::StandardPen { cell, pen, points } => {
                let ink = ink()?;
                let size = ink.letter_size();
                let width = ink.stroke_width();
                let redrawn = ink.widened((pen * size - width).max(-MOST_THINNING * width));
                // A second pass of smoothing hides whether the outline was moved out or in.
                contour::describe(&redrawn, cell * size, 2, spaced(&redrawn, size, points))
            }
            Self::Network { size, pen_share, points, smooth, .. } => {
                let ink = ink()?;
                let ink = if smooth { &ink.smoothed() } else { ink };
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
            Self::Contour { points, .. } | Self::StandardPen { points, .. } => on_ink(points),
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

/// How many points suit the contour of writing of this `size`, up to the `most`.
fn spaced(ink: &Ink, size: f32, most: usize) -> usize {
    most.min((POINTS_PER_SIZE * ink.contour_length() / size) as usize)
}
