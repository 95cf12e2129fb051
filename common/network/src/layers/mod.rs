//! The convolutions and pools, forwards and backwards.
//!
//! They work on *maps*: row-major images of one vector a position, where a position is an index. A
//! map may hold part of a page or a stack of separate patches, so description and training share
//! every kernel.

pub(crate) mod first;
pub(crate) mod pool;
pub(crate) mod second;
pub(crate) mod winograd;
