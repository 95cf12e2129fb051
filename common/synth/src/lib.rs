//! Seeded pages of synthetic handwriting.
