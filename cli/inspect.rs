//! `ductus inspect`: shows what the default recipe sees on a scan.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use ductus_ink::Ink;
use ductus_model::{Model, Preset, Recipe};
use ductus_scan::Scan;
use image::{GrayImage, ImageFormat, Rgb, RgbImage};
use serde_json::json;

/// The drawing brings small letters to this height, so that the dots do not hide them.
const TEXT_SIZE: f32 = 32.0;
const LONGEST_SIDE: f32 = 5000.0;
const INK: [f32; 3] = [0.0, 90.0, 200.0];
const SAMPLE: Rgb<u8> = Rgb([255, 110, 0]);

#[derive(clap::Args)]
pub struct Args {
    /// The scan to look at
    scan: PathBuf,
    /// Which page of a file that has several, counted from 1
    #[arg(long, value_name = "N", default_value_t = 1)]
    page: usize,
    /// Where to write the drawing, a PNG [default: NAME.inspect.png in the current folder]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let model = Model::untrained(Recipe::preset(Preset::Default), None)?;
    let page = read(&model, &args.scan, args.page)
        .with_context(|| format!("cannot read {}", args.scan.display()))?;
    let (width, height) = page.dimensions();
    let mut findings = json!({"width": width, "height": height, "text_size": null});
    let mut text = format!("Page          {width} × {height} pixels\n");
    match model.ink(&page) {
        Ok(ink) => {
            let (points, out) = (sampled_points(&ink), drawing_path(&args)?);
            draw(&page, &ink, &points)
                .save_with_format(&out, ImageFormat::Png)
                .with_context(|| format!("cannot write {}", out.display()))?;
            let polarity = if ink.is_light_on_dark() { "light on dark" } else { "dark on light" };
            findings = json!({
                "width": width,
                "height": height,
                "polarity": polarity,
                "text_size": ink.text_size(),
                "stroke_width": ink.stroke_width(),
                "samples": points.len(),
                "drawing": out.to_string_lossy(),
            });
            text += &format!(
                "Ink           {polarity}\n\
                 Text size     {:.1} pixels\n\
                 Stroke width  {:.1} pixels\n\
                 Samples       {}\n\
                 Drawing       {} (ink in blue, samples in orange)\n",
                ink.text_size(),
                ink.stroke_width(),
                points.len(),
                out.display(),
            );
        }
        Err(cause) => {
            findings["reason"] = cause.to_string().into();
            text += &format!("Ink           {cause}; a job would skip this page\n");
        }
    }
    let output = if args.json { format!("{findings}\n") } else { text };
    Ok(std::io::stdout().write_all(output.as_bytes())?)
}

fn read(model: &Model, path: &Path, number: usize) -> anyhow::Result<GrayImage> {
    let scan = Scan::open(std::fs::read(path)?)?;
    let pages = scan.pages();
    ensure!(
        (1..=pages).contains(&number),
        "it has no page {number}: --page goes from 1 to {pages}"
    );
    Ok(model.page(&scan, number - 1)?)
}

fn drawing_path(args: &Args) -> anyhow::Result<PathBuf> {
    let Some(out) = &args.out else {
        let name = args.scan.file_name().unwrap_or_default();
        return Ok(Path::new(name).with_extension("inspect.png"));
    };
    let is_scan =
        out.canonicalize().is_ok_and(|out| args.scan.canonicalize().is_ok_and(|scan| scan == out));
    ensure!(!is_scan, "--out names the scan itself, which would be overwritten");
    Ok(out.clone())
}

/// The points that the default recipe's first stream describes.
fn sampled_points(ink: &Ink) -> Vec<[f32; 2]> {
    ink.contour(Recipe::preset(Preset::Default).streams[0].features.points(ink))
}

/// The page, made pale, under its ink and a dot at each of `points`.
fn draw(page: &GrayImage, ink: &Ink, points: &[[f32; 2]]) -> RgbImage {
    let longest = page.width().max(page.height()) as f32;
    let scale = (TEXT_SIZE / ink.text_size()).max(1.0).min(LONGEST_SIDE / longest);
    let coverage = ink.render(scale);
    let mut drawing = RgbImage::from_fn(coverage.width(), coverage.height(), |x, y| {
        let source =
            |place: u32, length: u32| (((place as f32 + 0.5) / scale) as u32).min(length - 1);
        let paper =
            127.0 + f32::from(page[(source(x, page.width()), source(y, page.height()))][0]) / 2.0;
        let share = f32::from(coverage[(x, y)][0]) / 255.0;
        Rgb(INK.map(|colour| (paper + share * (colour - paper)) as u8))
    });
    for point in points {
        let [left, top] = point.map(|place| (place * scale - 1.0) as u32);
        for (x, y) in (0..9).map(|index| (left + index % 3, top + index / 3)) {
            if let Some(pixel) = drawing.get_pixel_mut_checked(x, y) {
                *pixel = SAMPLE;
            }
        }
    }
    drawing
}
