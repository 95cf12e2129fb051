//! Runs a coordinator's tasks.
