//! The default recipe and `ductus inspect`, on pages as archives hold them.

use std::collections::BTreeMap;
use std::fs;

use ductus_numeric::dot;
use ductus_synth::page;
use image::imageops::{self, FilterType};
use image::{GrayImage, Luma};

use crate::support::{assert_says, fail, json, succeed, vectors, with_scans};

/// The page that is most like `query` among those whose names begin with `w`.
fn best_match<'a>(vectors: &'a BTreeMap<String, Vec<f32>>, query: &str) -> &'a str {
    let others = vectors.iter().filter(|(id, _)| id.starts_with('w') && *id != query);
    let score = |vector: &[f32]| dot(vector, &vectors[query]);
    others.max_by(|a, b| score(a.1).total_cmp(&score(b.1))).unwrap().0
}

fn resized(page: &GrayImage, factor: f32) -> GrayImage {
    let [width, height] = [page.width(), page.height()].map(|side| (side as f32 * factor) as u32);
    imageops::resize(page, width, height, FilterType::Triangle)
}

#[test]
fn twenty_pages_find_their_writers_and_altered_copies_find_their_original() {
    let dir = with_scans(5);
    let dir = dir.path();
    succeed(dir, "run scans --out archive");
    let mut all = vectors(&dir.join("archive"));
    for id in all.keys() {
        assert_eq!(best_match(&all, id)[..4], id[..4]);
    }

    let original = page(1, 3, 2);
    let (mut negative, mut framed) = (original.clone(), GrayImage::new(1200, 800));
    imageops::invert(&mut negative);
    imageops::overlay(&mut framed, &original, 130, 170);
    let copies = [
        ("negative.png", negative),
        ("framed.png", framed),
        ("coarse.png", resized(&original, 0.7)),
        ("fine.png", resized(&original, 2.5)),
        ("lines.png", imageops::crop_imm(&original, 0, 0, 900, 200).to_image()),
    ];
    fs::create_dir(dir.join("copies")).unwrap();
    for (name, copy) in &copies {
        copy.save(dir.join("copies").join(name)).unwrap();
    }
    succeed(dir, "run copies --model archive/model.safetensors --out encoded");
    all.extend(vectors(&dir.join("encoded")));
    assert_eq!(all["negative.png"], all["w003_2.png"]);
    for (name, _) in copies {
        assert_eq!(best_match(&all, name), "w003_2.png", "{name}");
    }
}

#[test]
fn inspect_draws_the_ink_and_prints_a_size_that_follows_the_resolution() {
    let dir = tempfile::tempdir().unwrap();
    let dir = dir.path();
    page(1, 1, 1).save(dir.join("a.png")).unwrap();
    resized(&page(1, 1, 1), 2.0).save(dir.join("b.png")).unwrap();
    let size = |line| json(dir, line)["text_size"].as_f64().unwrap();
    assert!((size("inspect b.png --out c.png") / size("inspect a.png") - 2.0).abs() < 0.2);
    assert_says(&succeed(dir, "inspect a.png").0, "Text size");

    let drawing = image::open(dir.join("a.inspect.png")).unwrap().into_rgb8();
    let count = |is: fn([u8; 3]) -> bool| drawing.pixels().filter(|pixel| is(pixel.0)).count();
    assert!(count(|[red, _, blue]| red < 50 && blue > 150) > 1000, "no ink");
    assert!(count(|[red, _, blue]| red > 200 && blue < 50) > 1000, "no samples");
}

#[test]
fn inspect_explains_what_it_cannot_draw() {
    let dir = tempfile::tempdir().unwrap();
    let dir = dir.path();
    let grain = |x: u32, y: u32| Luma([200 + ((x * x + y * y * y) % 17) as u8]);
    GrayImage::from_fn(400, 300, grain).save(dir.join("blank.png")).unwrap();
    assert_says(json(dir, "inspect blank.png")["reason"].as_str().unwrap(), "no writing");

    page(1, 1, 1).save(dir.join("a.png")).unwrap();
    let before = fs::read(dir.join("a.png")).unwrap();
    assert_says(&fail(dir, "inspect a.png --out ./a.png"), "overwritten");
    assert_eq!(fs::read(dir.join("a.png")).unwrap(), before);
    assert_says(&fail(dir, "inspect a.png --page 2"), "no page 2");
    assert_says(&fail(dir, "inspect missing.png"), "missing.png");
}
