//! What the default recipe sees on a scan.

use ductus_archive::Location;
use ductus_model::{Ink, Model, NoWriting, Preset, Recipe};
use ductus_scan::Scan;
use image::{GrayImage, Rgb, RgbImage};

use crate::error::Error;

/// The drawing brings small letters to this height, so that the dots do not hide them.
const TEXT_SIZE: f32 = 32.0;
/// It never has a longer side than this, which keeps it within 75 MB.
const LONGEST_SIDE: f32 = 5000.0;
/// Blue and orange, which colour-blind people tell apart too.
const INK: [f32; 3] = [0.0, 90.0, 200.0];
const SAMPLE: Rgb<u8> = Rgb([255, 110, 0]);
/// The side of a sample's dot, in pixels: the least that has a centre and can be seen.
const DOT: u32 = 3;

/// What the default recipe sees on a page.
#[derive(Clone, Debug)]
pub struct Inspection {
    /// The page's width in pixels.
    pub width: u32,
    /// Its height.
    pub height: u32,
    /// Its writing, or why a job would skip the page.
    pub writing: Result<Writing, NoWriting>,
}

/// The writing on a page.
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
    /// The page, made pale, with its ink in blue and those points in orange.
    pub drawing: RgbImage,
}

/// Looks at page `number` of a scan, counted from 1.
pub fn inspect(scan: &Location, number: usize) -> Result<Inspection, Error> {
    let model = Model::untrained(Recipe::preset(Preset::Default), None)?;
    let page = read_page(&model, scan, number)?;
    let writing = model.ink(&page).map(|ink| {
        let points = ink.contour(model.recipe().streams[0].features.points(&ink));
        Writing {
            is_light_on_dark: ink.is_light_on_dark(),
            text_size: ink.text_size(),
            stroke_width: ink.stroke_width(),
            samples: points.len(),
            drawing: draw(&page, &ink, &points),
        }
    });
    Ok(Inspection { width: page.width(), height: page.height(), writing })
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

/// The page, made pale, under its ink and a dot at each of `points`.
fn draw(page: &GrayImage, ink: &Ink, points: &[[f32; 2]]) -> RgbImage {
    let longest = page.width().max(page.height()) as f32;
    let scale = (TEXT_SIZE / ink.text_size()).max(1.0).min(LONGEST_SIDE / longest);
    let coverage = ink.render(scale);
    let mut drawing = RgbImage::from_fn(coverage.width(), coverage.height(), |x, y| {
        let grey = page[(unscale(x, scale, page.width()), unscale(y, scale, page.height()))][0];
        let paper = 127.0 + f32::from(grey) / 2.0;
        let share = f32::from(coverage[(x, y)][0]) / 255.0;
        Rgb(INK.map(|colour| (paper + share * (colour - paper)) as u8))
    });
    for point in points {
        let [left, top] = point.map(|place| (place * scale - (DOT / 2) as f32) as u32);
        for y in top..(top + DOT).min(drawing.height()) {
            for x in left..(left + DOT).min(drawing.width()) {
                drawing[(x, y)] = SAMPLE;
            }
        }
    }
    drawing
}

/// The page's pixel under a pixel of the drawing, along a side of the page that is `length` long.
fn unscale(place: u32, scale: f32, length: u32) -> u32 {
    (((place as f32 + 0.5) / scale) as u32).min(length - 1)
}
