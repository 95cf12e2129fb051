//! SIFT keypoints and descriptors.
