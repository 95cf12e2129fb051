//! Whole jobs and commands, through the libraries and through the real binary.

mod answers;
mod network;
mod recipe;
mod scans;
mod support;
