//! End-to-end tests: answers.
