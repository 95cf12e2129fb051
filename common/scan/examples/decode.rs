//! Decodes the first page of each scan named, and prints the memory that its header foretold.
//!
//! This is the side of `benchmarks/scans.py` that times this crate.

use std::error::Error;

use ductus_scan::Scan;

fn main() -> Result<(), Box<dyn Error>> {
    for path in std::env::args_os().skip(1) {
        let scan = Scan::open(std::fs::read(path)?)?;
        std::hint::black_box(scan.page(0)?);
        println!("{}", scan.memory(0));
    }
    Ok(())
}
