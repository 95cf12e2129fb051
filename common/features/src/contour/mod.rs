//! Gradient histograms along the contour of the ink.
