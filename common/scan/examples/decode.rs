//! Decodes a scan, and prints its pixels, the memory foretold and the seconds that decoding took.
//!
//! `decode SCAN [OUT.pgm]` is the side of `benchmarks/scans.py` that times this crate.

use std::error::Error;
use std::time::Instant;

use ductus_scan::Scan;

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args_os().skip(1);
    let bytes = std::fs::read(arguments.next().ok_or("usage: decode SCAN [OUT.pgm]")?)?;
    let start = Instant::now();
    let scan = Scan::open(&bytes)?;
    let page = scan.page(0)?;
    println!("{} {} {}", page.len(), scan.memory(0), start.elapsed().as_secs_f64());
    Ok(arguments.next().map_or(Ok(()), |path| page.save(path))?)
}
