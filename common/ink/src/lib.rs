//! Finds the writing on a page, and its size.
