//! Decodes a scan's first page, and prints the bytes of memory that its header foretold.
//!
//! `decode SCAN [OUT.pgm]` is the side of `benchmarks/scans.py` that times this crate.

use std::error::Error;

use ductus_scan::Scan;

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args_os().skip(1);
    let bytes = std::fs::read(arguments.next().ok_or("usage: decode SCAN [OUT.pgm]")?)?;
    let scan = Scan::open(&bytes)?;
    let page = scan.page(0)?;
    println!("{}", scan.memory(0));
    Ok(arguments.next().map_or(Ok(()), |path| page.save(path))?)
}
