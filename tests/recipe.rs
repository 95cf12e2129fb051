//! End-to-end tests: recipe.
