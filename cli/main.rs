//! The `ductus` command.

fn main() {}
