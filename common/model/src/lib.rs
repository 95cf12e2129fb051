//! Recipes and learnt models: from a page to its vector.
