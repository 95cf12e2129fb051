//! Sorts scans' ink as the default recipe does, for `print_removal.py`.
//!
//! `sort_ink [--draw FOLDER] SCAN...` prints a line of JSON for each scan. With `--draw`, it writes
//! the n-th scan's ink to `FOLDER/n.png`: 255 where it was kept and 128 where it was taken for print.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use ductus::model::{Ink, Model, Prepared, Preset, Recipe};
use image::GrayImage;
use rayon::prelude::*;
use serde_json::{Value, json};

fn main() -> Result<()> {
    let mut arguments = std::env::args_os().skip(1).peekable();
    let folder = arguments.next_if_eq("--draw").and_then(|_| arguments.next()).map(PathBuf::from);
    let scans: Vec<PathBuf> = arguments.map(PathBuf::from).collect();
    let model = Model::untrained(Recipe::preset(Preset::Default), None)?;
    let lines = scans.par_iter().enumerate().map(|(number, scan)| {
        let drawing = folder.as_ref().map(|folder| folder.join(format!("{number}.png")));
        sort(&model, scan, drawing.as_deref()).with_context(|| scan.display().to_string())
    });
    lines.collect::<Result<Vec<_>>>()?.iter().for_each(|line| println!("{line}"));
    Ok(())
}

fn sort(model: &Model, scan: &Path, drawing: Option<&Path>) -> Result<Value> {
    let page = model.page(&ductus_scan::Scan::open(std::fs::read(scan)?)?, 0)?;
    let Prepared { handwriting, print, corrections } = model.prepare(&page);
    let handwriting = handwriting.ok();
    if let Some(path) = drawing {
        let mut picture = GrayImage::new(page.width(), page.height());
        handwriting.iter().for_each(|ink| draw(ink, 255, &mut picture));
        print.iter().for_each(|ink| draw(ink, 128, &mut picture));
        picture.save(path)?;
    }
    Ok(json!({
        "quarter_turns": corrections.quarter_turns,
        "kept": handwriting.as_ref().map_or(0.0, Ink::area),
        "left_out": print.as_ref().map_or(0.0, Ink::area),
    }))
}

/// Draws ink where it lies on the scan.
fn draw(ink: &Ink, grey: u8, picture: &mut GrayImage) {
    for (x, y, cover) in ink.render(1.0).enumerate_pixels() {
        let [x, y] = ink.to_scan([x as f32 + 0.5, y as f32 + 0.5]);
        if cover[0] >= 128
            && let Some(pixel) = picture.get_pixel_mut_checked(x as u32, y as u32)
        {
            pixel[0] = grey;
        }
    }
}
