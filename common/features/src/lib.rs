//! Local descriptors of handwriting: SIFT at keypoints, and gradient histograms along the contour.

pub mod contour;
mod descriptors;
pub mod sift;

pub use descriptors::Descriptors;
