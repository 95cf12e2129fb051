//! Whole jobs and commands, through the libraries and through the real binary.

mod answers;
mod cluster;
#[cfg(unix)]
mod faults;
mod formats;
mod handwriting;
mod network;
#[cfg(unix)]
mod process;
mod recipe;
mod rerun;
mod run;
mod scans;
#[cfg(unix)]
mod security;
mod support;
