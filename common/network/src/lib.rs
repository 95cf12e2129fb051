//! A small convolutional network for ink patches, and its training.
