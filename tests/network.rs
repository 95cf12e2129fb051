//! End-to-end tests: network.
