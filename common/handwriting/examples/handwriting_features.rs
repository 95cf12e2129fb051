//! Gives `builtin/make.py` the classifier's view of the pages that it trains on.
//!
//! Reads grey pages from standard input: the width and the height as 32-bit numbers, and then the
//! pixels. For each it writes a 32-bit length and a safetensors file of that length, which holds
//! the page's [`Features`]. A page without writing gets the length 0.
//!
//! With a folder as its argument, it writes synthetic pages there instead.

use std::io::{self, Read, Write};

use anyhow::{Context, Result};
use bytemuck::cast_slice;
use ductus_handwriting::Features;
use ductus_ink::{Finder, Ink};
use image::GrayImage;
use safetensors::Dtype;
use safetensors::tensor::TensorView;

/// No test draws its pages from this seed.
const SYNTHETIC_SEED: u64 = 0x7261_696e;
const SYNTHETIC_WRITERS: u32 = 40;

fn main() -> Result<()> {
    if let Some(folder) = std::env::args_os().nth(1) {
        return Ok(ductus_synth::write_archive(folder, SYNTHETIC_SEED, SYNTHETIC_WRITERS, 1)?);
    }
    let mut input = io::stdin().lock();
    let mut output = io::stdout().lock();
    let mut size = [0u32; 2];
    while input.read_exact(bytemuck::cast_slice_mut(&mut size)).is_ok() {
        let mut page = GrayImage::new(size[0], size[1]);
        input.read_exact(&mut page).context("the page is cut short")?;
        let file = match Finder::V2.find(&page) {
            Ok(ink) => serialise(&ink)?,
            Err(_) => Vec::new(),
        };
        output.write_all(&(file.len() as u32).to_ne_bytes())?;
        output.write_all(&file)?;
        output.flush()?;
    }
    Ok(())
}

fn serialise(ink: &Ink) -> Result<Vec<u8>> {
    let marks = ink.marks();
    let features = Features::of(ink, &marks, 1.0);
    let point_positions: Vec<f32> =
        features.points.iter().flat_map(|point| point.position).collect();
    let point_marks: Vec<i32> = features.points.iter().map(|point| point.mark as i32).collect();
    let links: Vec<i32> = features.links.as_flattened().iter().map(|&mark| mark as i32).collect();
    // A mark that has no point is labelled by what lies under the middle one of its spans.
    let mut mark_positions = Vec::new();
    for mark in 0..marks.all().len() {
        let spans = marks.spans(mark);
        let span = spans[spans.len() / 2];
        mark_positions.extend([(span.left + span.right) / 2.0, span.y]);
    }
    let descriptors: Vec<u8> = features.descriptors.into_iter().collect();
    let mark_features: Vec<f32> = features.marks.into_iter().collect();
    let link_features: Vec<f32> = features.link_features.into_iter().collect();

    let points = features.points.len();
    let marks = features.links.len();
    let tensors = [
        ("descriptors", table(Dtype::U8, points, &descriptors)?),
        ("point_positions", table(Dtype::F32, points, &point_positions)?),
        ("point_marks", table(Dtype::I32, points, &point_marks)?),
        ("mark_features", table(Dtype::F32, marks, &mark_features)?),
        ("mark_positions", table(Dtype::F32, marks, &mark_positions)?),
        ("letters", table(Dtype::F32, marks, &features.letters)?),
        ("links", table(Dtype::I32, marks, &links)?),
        ("link_features", table(Dtype::F32, marks, &link_features)?),
    ];
    Ok(safetensors::serialize(tensors, None)?)
}

fn table<T: bytemuck::Pod>(dtype: Dtype, rows: usize, values: &[T]) -> Result<TensorView<'_>> {
    Ok(TensorView::new(dtype, vec![rows, values.len() / rows.max(1)], cast_slice(values))?)
}
