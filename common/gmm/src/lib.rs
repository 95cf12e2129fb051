//! Diagonal Gaussian mixtures: statistics, EM, MAP adaptation and encodings.
