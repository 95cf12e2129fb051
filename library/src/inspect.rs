//! What the default recipe sees on a scan.

use ductus_archive::Location;
use ductus_model::{Corrections, Model, NoWriting, Prepared, Preset, Recipe};
use ductus_scan::Scan;
use image::{GrayImage, RgbImage};

use crate::drawing::{Drawing, Layer};
use crate::error::Error;

/// What the default recipe sees on a page.
#[derive(Clone, Debug)]
pub struct Inspection {
    /// The page's width in pixels.
    pub width: u32,
    /// Its height.
    pub height: u32,
    /// Its handwriting, or why a job would skip the page.
    pub writing: Result<Writing, NoWriting>,
    /// How it was turned and levelled, and how much of its ink was print.
    pub corrections: Corrections,
    /// The page as it was scanned, made pale, under its layers. A blank page has none.
    pub drawing: Option<RgbImage>,
    /// The layers that the drawing shows.
    pub layers: Vec<Layer>,
}

/// The handwriting on a page.
#[derive(Clone, Debug)]
pub struct Writing {
    /// Whether the ink is lighter than its ground, as on a negative.
    pub is_light_on_dark: bool,
    /// The size of the letters, in pixels.
    pub text_size: f32,
    /// The width of the pen's strokes, in pixels.
    pub stroke_width: f32,
    /// How many points the recipe's first stream describes.
    pub samples: usize,
}

/// Looks at page `number` of a scan, counted from 1.
pub fn inspect(scan: &Location, number: usize) -> Result<Inspection, Error> {
    let model = Model::untrained(Recipe::preset(Preset::Default), None)?;
    let page = read_page(&model, scan, number)?;
    let Prepared { handwriting, print, corrections } = model.prepare(&page);

    let mut inks = Vec::new();
    if let Some(left_out) = model.recipe().steps.ink.left_out(&page) {
        inks.extend([(Layer::Ruling, left_out.ruling), (Layer::Clutter, left_out.clutter)]);
    }
    inks.extend(print.map(|ink| (Layer::Print, ink)));
    inks.extend(handwriting.clone().map(|ink| (Layer::Handwriting, ink)));
    inks.retain(|(_, ink)| ink.area() > 0.0);
    let mut layers: Vec<Layer> = inks.iter().map(|(layer, _)| *layer).collect();
    // The last layer is the most important, and sets the scale.
    let mut drawing = inks.last().map(|(_, ink)| Drawing::new(&page, ink.text_size()));
    if let Some(drawing) = &mut drawing {
        inks.iter().for_each(|(layer, ink)| drawing.paint(ink, *layer));
    }

    let writing = handwriting.map(|ink| {
        let points = model.recipe().streams[0].features.points(&ink);
        if let Some(drawing) = &mut drawing {
            points.iter().for_each(|&point| drawing.dot(ink.to_scan(point), Layer::Samples));
        }
        Writing {
            is_light_on_dark: ink.is_light_on_dark(),
            text_size: ink.text_size(),
            stroke_width: ink.stroke_width(),
            samples: points.len(),
        }
    });
    layers.reverse();
    if writing.is_ok() {
        layers.insert(1, Layer::Samples);
    }
    let (width, height) = page.dimensions();
    let drawing = drawing.map(Drawing::into_image);
    Ok(Inspection { width, height, writing, corrections, drawing, layers })
}

fn read_page(model: &Model, file: &Location, number: usize) -> Result<GrayImage, Error> {
    let scan = Scan::open(file.read()?);
    let scan = scan.map_err(|cause| Error::Unreadable { scan: file.clone(), cause })?;
    let pages = scan.pages();
    if !(1..=pages).contains(&number) {
        return Err(Error::NoSuchPage { scan: file.clone(), number, pages });
    }
    model.page(&scan, number - 1).map_err(|cause| Error::Unreadable { scan: file.clone(), cause })
}
