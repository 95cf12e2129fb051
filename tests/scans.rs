//! End-to-end tests: scans.
