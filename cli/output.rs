//! Tables, CSV and JSON on standard output.
