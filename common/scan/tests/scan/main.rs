//! The crate as its callers see it, on one page saved in the many ways that archives save pages.

mod damage;
mod outcomes;
mod refusals;

use std::path::Path;

use ductus_scan::{Scan, ScanError};
use image::GrayImage;

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name))
        .expect(name)
}

/// Each fixture's name, and what is expected of it.
fn expectations() -> Vec<(String, String)> {
    csv::Reader::from_reader(&fixture("expected.csv")[..])
        .deserialize()
        .map(Result::unwrap)
        .collect()
}

/// A reference page, decoded by the `image` crate.
fn reference(name: &str) -> GrayImage {
    image::load_from_memory(&fixture(name)).unwrap().into_luma8()
}

fn decode(bytes: &[u8]) -> Result<Vec<GrayImage>, ScanError> {
    let scan = Scan::open(bytes.to_vec())?;
    (0..scan.pages()).map(|index| scan.page(index)).collect()
}

/// The mean absolute difference between two pages; infinite if their sizes differ.
fn distance(a: &GrayImage, b: &GrayImage) -> f64 {
    let sum: f64 = a.iter().zip(b.iter()).map(|(a, b)| f64::from(a.abs_diff(*b))).sum();
    if a.dimensions() == b.dimensions() { sum / a.len() as f64 } else { f64::INFINITY }
}
