//! Untidy pages: print, turns, skew and pens. And what the built-in model makes possible.

use std::fs;
use std::path::Path;

use ductus_numeric::dot;
use ductus_synth::page;
use image::imageops::{self, FilterType};
use image::{GrayImage, Luma};
use serde_json::Value;

use crate::support::{assert_says, fail, json, succeed, vectors, with_scans};

fn form() -> GrayImage {
    image::load_from_memory(include_bytes!("fixtures/print/form.png")).unwrap().into_luma8()
}

/// One picture above the other.
fn stacked(upper: &GrayImage, lower: &GrayImage) -> GrayImage {
    let mut sheet = GrayImage::new(upper.width(), upper.height() + lower.height());
    imageops::overlay(&mut sheet, upper, 0, 0);
    imageops::overlay(&mut sheet, lower, 0, upper.height().into());
    sheet
}

/// The page rotated clockwise, on a larger white sheet.
fn skewed(page: &GrayImage, degrees: f32) -> GrayImage {
    const MARGIN: u32 = 80;
    let (sin, cos) = degrees.to_radians().sin_cos();
    let middle = [page.width(), page.height()].map(|side| side as f32 / 2.0);
    GrayImage::from_fn(page.width() + 2 * MARGIN, page.height() + 2 * MARGIN, |x, y| {
        let x = x as f32 - MARGIN as f32 - middle[0];
        let y = y as f32 - MARGIN as f32 - middle[1];
        let source = [cos * x + sin * y + middle[0], cos * y - sin * x + middle[1]];
        imageops::interpolate_bilinear(page, source[0], source[1]).unwrap_or(Luma([255]))
    })
}

/// The page with each stroke a pixel wider.
fn in_broad_pen(page: &GrayImage) -> GrayImage {
    GrayImage::from_fn(page.width() - 1, page.height() - 1, |x, y| {
        let square = [(x, y), (x + 1, y), (x, y + 1), (x + 1, y + 1)];
        Luma([square.into_iter().map(|at| page[at][0]).min().unwrap()])
    })
}

fn median_score(archive: &Path) -> f32 {
    let all: Vec<Vec<f32>> = vectors(archive).into_values().collect();
    let pairs = (0..all.len()).flat_map(|i| (0..i).map(move |j| (i, j)));
    let mut scores: Vec<f32> = pairs.map(|(i, j)| dot(&all[i], &all[j])).collect();
    scores.sort_by(f32::total_cmp);
    scores[scores.len() / 2]
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[test]
fn untidy_pages_match_their_hand_and_not_each_other() {
    let scans = with_scans(6);
    let dir = scans.path();
    for writer in 1..=6 {
        let more = |number| page(1, writer, number);
        let untidy = [
            ("turned", imageops::rotate270(&more(5))),
            ("inverted", imageops::rotate180(&more(6))),
            ("skewed", skewed(&more(7), 7.0)),
            ("form", stacked(&form(), &more(8))),
            ("pen", in_broad_pen(&more(9))),
        ];
        for (name, page) in untidy {
            page.save(dir.join(format!("scans/w{writer:03}_{name}.png"))).unwrap();
        }
    }
    form().save(dir.join("scans/unfilled.png")).unwrap();

    let summary = json(dir, "run scans --out archive");
    assert_eq!([&summary["turned"], &summary["with_print"], &summary["skipped"]], [12, 6, 1]);
    let skipped = fs::read_to_string(dir.join("archive/skipped.csv")).unwrap();
    assert_says(&skipped, "unfilled.png,no handwriting");
    let report = json(dir, "evaluate archive --labels prefix");
    assert!(number(&report["map"]) > 0.97, "{report}");

    // Only the new pages are counted.
    imageops::rotate90(&page(1, 1, 10)).save(dir.join("scans/w001_late.png")).unwrap();
    let (said, _) = succeed(dir, "run scans --out archive");
    assert_says(&said, "Turned 1 page upright");
    assert!(!said.contains("Left out print"), "{said}");
}

#[test]
fn print_is_kept_on_request_and_a_rerun_inherits_that() {
    let scans = with_scans(1);
    let dir = scans.path();
    form().save(dir.join("scans/form.png")).unwrap();
    let kept = json(dir, "run scans --out kept --keep-print");
    assert_eq!([&kept["pages"], &kept["with_print"]], [5, 0]);
    form().save(dir.join("scans/again.png")).unwrap();
    assert_eq!(json(dir, "run scans --out kept")["pages"], 6);

    assert_eq!(json(dir, "run scans --out usual")["pages"], 4);
    assert_says(&fail(dir, "run scans --out usual --keep-print"), "--keep-print was not set");
    assert_says(&fail(dir, "search usual ./scans/form.png"), "no handwriting");
}

#[test]
fn handwriting_that_stands_twice_on_a_page_is_no_print() {
    let dir = tempfile::tempdir().unwrap();
    stacked(&page(1, 2, 1), &page(1, 2, 1)).save(dir.path().join("twice.png")).unwrap();
    let found = json(dir.path(), "inspect twice.png");
    assert!(number(&found["print_share"]) < 0.05, "{found}");
}

#[test]
fn inspect_gives_the_turn_and_the_skew_and_draws_print_where_it_is_on_the_scan() {
    let dir = tempfile::tempdir().unwrap();
    let dir = dir.path();
    // The print is now on the right.
    let scan = imageops::rotate90(&skewed(&stacked(&form(), &page(1, 1, 1)), -5.0));
    scan.save(dir.join("a.png")).unwrap();
    let found = json(dir, "inspect a.png");
    assert_eq!(found["turn"], 270);
    assert!((number(&found["skew"]) + 5.0).abs() < 1.5, "{found}");
    assert!((0.1..0.7).contains(&number(&found["print_share"])), "{found}");
    assert_says(&succeed(dir, "inspect a.png").0, "left out as print");

    let drawing = image::open(dir.join("a.inspect.png")).unwrap().into_rgb8();
    let print =
        drawing.enumerate_pixels().filter(|(.., pixel)| pixel.0 == ductus::Layer::Print.colour().1);
    let places: Vec<f32> = print.map(|(x, ..)| x as f32 / drawing.width() as f32).collect();
    assert!(places.len() > 5000 && places.iter().all(|&place| place > 0.6));
}

#[test]
fn scores_mean_the_same_among_one_hand_two_pages_and_strangers() {
    let dir = tempfile::tempdir().unwrap();
    let dir = dir.path();
    let median = |name: &str, pages: Vec<GrayImage>| {
        fs::create_dir(dir.join(name)).unwrap();
        for (number, page) in pages.iter().enumerate() {
            page.save(dir.join(format!("{name}/{number}.png"))).unwrap();
        }
        let summary = json(dir, &format!("run {name} --out {name}-archive"));
        (median_score(&dir.join(format!("{name}-archive"))), number(&summary["own_share"]))
    };
    let (clerk, own_share) = median("clerk", (0..12).map(|number| page(1, 3, number)).collect());
    assert!(clerk > 0.3 && own_share < 0.2, "{clerk}, {own_share}");
    let (pair, _) = median("pair", vec![page(1, 3, 0), page(1, 3, 1)]);
    assert!((pair - clerk).abs() < 0.1, "{pair}, {clerk}");
    let (strangers, own_share) =
        median("strangers", (0..20).map(|writer| page(1, writer, 0)).collect());
    assert!(strangers.abs() < 0.1 && own_share > 0.8, "{strangers}, {own_share}");

    // Pages that are named for the whitening count, however few hands the archive has. These hold
    // the clerk's own, so what the pair shares is taken off.
    succeed(dir, "run pair --whiten-on clerk --out whitened");
    assert!(median_score(&dir.join("whitened")) < pair - 0.1);
}

#[test]
fn compare_needs_no_archive_and_says_when_it_cannot_tell() {
    let scans = with_scans(3);
    let dir = &scans.path().join("scans");
    let compare = |pages: &str| json(dir, &format!("compare {pages}"));
    let one_writer = compare("w001_1.png w001_2.png");
    assert_eq!(one_writer["leaning"], "one_writer");
    for stranger in ["w002_1.png", "w003_1.png"] {
        let two_writers = compare(&format!("w001_1.png {stranger}"));
        assert!(number(&two_writers["score"]) < number(&one_writer["score"]) - 0.1);
    }
    assert_says(&succeed(dir, "compare w001_1.png w001_2.png").0, "usual for one writer");

    // A folder gets the mean of its pages' scores.
    fs::create_dir(dir.join("known")).unwrap();
    for name in ["w001_2.png", "w001_3.png"] {
        fs::copy(dir.join(name), dir.join("known").join(name)).unwrap();
    }
    let mean =
        (number(&one_writer["score"]) + number(&compare("w001_3.png w001_1.png")["score"])) / 2.0;
    assert!((number(&compare("w001_1.png known")["score"]) - mean).abs() < 1e-4);

    let copy = imageops::resize(&page(1, 1, 1), 1170, 650, FilterType::Triangle);
    imageops::rotate90(&copy).save(dir.join("copy.png")).unwrap();
    assert_eq!(compare("w001_1.png copy.png")["leaning"], "same_writing");
    assert_eq!(compare("w001_1.png@0,0,250,130 w001_2.png")["leaning"], "too_little_writing");
    assert_eq!(compare("w001_1.png w001_1.png@0,0,100%,50%")["leaning"], "same_writing");
    assert_eq!(
        compare("w001_1.png@0,50%,100%,50% w001_1.png@0,0,100%,52%")["leaning"],
        "one_writer"
    );
    form().save(dir.join("form.png")).unwrap();
    assert_says(&fail(dir, "compare w001_1.png form.png"), "no handwriting");
    assert_says(&fail(dir, "compare absent.png w001_1.png"), "absent.png");
}

#[test]
fn the_best_preset_has_a_network_of_its_own() {
    let scans = with_scans(3);
    succeed(scans.path(), "run scans --out archive --preset best");
    assert_eq!(json(scans.path(), "evaluate archive --labels prefix")["top1"], 1.0);
}
