//! SIFT keypoints and descriptors (Lowe 2004), with OpenCV's default parameters and conventions.
//!
//! The page is doubled in size and blurred to layers of growing scale, σᵢ = 1.6 · 2^(i/3). Every
//! third layer is halved, which starts the next octave. Keypoints are the extrema of the differences
//! between neighbouring layers; each takes the dominant directions of the gradient around it, and
//! is described once for each direction by histograms of that gradient.
//!
//! No layer is ever held whole. The page flows through all octaves at once, a few rows at a time,
//! so memory grows with its width alone, and blank paper is neither stored nor blurred.

mod blur;
mod descriptor;
mod extrema;
mod gradients;
mod orientation;
mod plane;
mod pyramid;
mod rows;
#[cfg(test)]
mod tests;

use std::cell::Cell;

use fearless_simd::dispatch;
use image::GrayImage;

use crate::Descriptors;
use pyramid::Pyramid;

/// The length of a descriptor: 4 × 4 cells of 8 directions.
pub const DIM: usize = 128;

/// The blur of an octave's first layer, in its own pixels.
const SIGMA: f32 = 1.6;
/// The steps in which the blur doubles.
const STEPS: usize = 3;
/// An octave's layers: each step needs a difference of layers above it and one below.
const LAYERS: usize = STEPS + 3;
/// Wider pages are described in parts, side by side, which bounds the working memory.
const WIDEST: usize = 1 << 14;
/// A thread keeps the working memory of a page up to this wide for its next page.
const WIDEST_SPARE: u32 = 3000;

/// Where a descriptor was taken.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Keypoint {
    /// The column, in pixels of the page.
    pub x: f32,
    /// The row, in pixels of the page.
    pub y: f32,
    /// Twice the scale σ, in pixels of the page.
    pub size: f32,
    /// The dominant direction of the gradient, in degrees clockwise from the x axis.
    pub angle: f32,
}

/// The descriptors of a page: rows of [`DIM`] bytes, with a length of about 512 and never zero.
pub fn describe(page: &GrayImage) -> Descriptors {
    detect_and_describe(page).1
}

/// The keypoints of a page, and a descriptor for each.
pub fn detect_and_describe(page: &GrayImage) -> (Vec<Keypoint>, Descriptors) {
    // Asking the system for fresh memory would take a fifth of a small page's time.
    thread_local!(static SPARE: Cell<Option<Pyramid>> = const { Cell::new(None) });
    let mut pyramid = SPARE.take().unwrap_or_else(Pyramid::new);
    let features = dispatch!(ductus_numeric::level(), simd => pyramid.extract(simd, page));
    SPARE.set((page.width() <= WIDEST_SPARE).then_some(pyramid));
    features
}

/// The working memory, in bytes, that a page of this many pixels needs at most if it is no more
/// than 16 times as wide as it is tall. The page and its descriptors come on top.
pub fn memory(pixels: u64) -> u64 {
    let width = (4 * pixels.isqrt()).min(WIDEST as u64);
    // Every layer and the input at twice the page's width, and as much again for the other octaves.
    4 * width * ((LAYERS + 2) * plane::HELD_ROWS * size_of::<f32>()) as u64
}
