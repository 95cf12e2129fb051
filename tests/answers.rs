//! The commands that question an archive, through the real binary.

mod index;
mod library;
mod serve;

use std::{collections::HashMap, fs, path::Path, process::Stdio};

use image::{GrayImage, imageops};
use serde_json::{Value, json as value};

use crate::support::{SMALL, assert_says, ductus, fail, json, succeed, vectors, with_scans};

/// A folder with `scans` by that many writers, and their archive `out`.
fn with_archive(writers: u32) -> tempfile::TempDir {
    let dir = with_scans(writers);
    succeed(dir.path(), &format!("run scans --out out {SMALL}"));
    dir
}

/// Saves a page that is in no archive.
fn new_scan(dir: &Path, name: &str, writer: u32, page: u32) {
    ductus_synth::page(1, writer, page).save(dir.join(name)).unwrap();
}

fn ids(answer: &Value) -> Vec<&str> {
    answer["matches"].as_array().unwrap().iter().map(|hit| hit["id"].as_str().unwrap()).collect()
}

#[test]
fn search_takes_ids_scans_regions_and_folders() {
    let dir = with_scans(6);
    let dir = dir.path();
    fs::create_dir(dir.join("scans/volume")).unwrap();
    for (from, to) in
        [("w001_1.png", "volume/a.png"), ("w001_2.png", "volume/b.png"), ("w001_3.png", "=1+1.png")]
    {
        fs::rename(dir.join("scans").join(from), dir.join("scans").join(to)).unwrap();
    }
    succeed(dir, &format!("run scans --out out {SMALL}"));
    let [upper, lower] = [2, 3].map(|writer| ductus_synth::page(1, writer, 9));
    let mut both = GrayImage::new(upper.width(), 2 * upper.height());
    imageops::replace(&mut both, &upper, 0, 0);
    imageops::replace(&mut both, &lower, 0, upper.height().into());
    both.save(dir.join("both.png")).unwrap();

    let found =
        json(dir, "search out w004_1.png both.png@0,0,100%,50% both.png@0,50%,100%,50% --top 3");
    for (answer, writer) in found.as_array().unwrap().iter().zip(["w004", "w002", "w003"]) {
        assert!(
            ids(answer).iter().all(|id| id.starts_with(writer) && *id != "w004_1.png"),
            "{answer}"
        );
    }
    let stored = vectors(&dir.join("out"));
    let first = &found[0]["matches"][0];
    let cosine = ductus_numeric::dot(&stored["w004_1.png"], &stored[ids(&found[0])[0]]);
    assert!((first["score"].as_f64().unwrap() - f64::from(cosine)).abs() < 1e-5);
    assert_eq!(first["duplicate"], false);

    let copies = json(dir, "search out scans/volume --top 1");
    assert_eq!([ids(&copies[0]), ids(&copies[1])], [["volume/a.png"], ["volume/b.png"]]);
    assert_eq!(copies[0]["matches"][0]["duplicate"], true);

    let page = ductus_synth::page(1, 5, 2);
    let rescan = imageops::crop_imm(&page, 5, 3, page.width() - 9, page.height() - 4).to_image();
    imageops::thumbnail(&rescan, rescan.width() * 3 / 4, rescan.height() * 3 / 4)
        .save(dir.join("rescan.jpg"))
        .unwrap();
    let found = &json(dir, "search out rescan.jpg --top 2")[0];
    assert_eq!(ids(found)[0], "w005_2.png");
    assert_eq!([0, 1].map(|rank| found["matches"][rank]["duplicate"] == true), [true, false]);

    for options in ["", "--rerank"] {
        let found =
            json(dir, &format!("search out volume/a.png --exclude folder --top 2 {options}"));
        let mut found = ids(&found[0]);
        found.sort_unstable();
        assert_eq!(found, ["=1+1.png", "w001_4.png"]);
    }
    assert_says(&succeed(dir, "search out volume/a.png --csv").0, ",'=1+1.png,");

    let mut unread = ductus(dir, "search out scans").stdout(Stdio::piped()).spawn().unwrap();
    drop(unread.stdout.take());
    assert!(unread.wait().unwrap().success());
}

#[test]
fn bad_queries_say_what_to_do() {
    let dir = with_scans(2);
    let dir = dir.path();
    GrayImage::from_pixel(600, 400, [255].into()).save(dir.join("scans/blank.png")).unwrap();
    succeed(dir, &format!("run scans --out out {SMALL}"));
    fs::write(dir.join("torn.png"), "not an image").unwrap();
    new_scan(dir, "w002_2.png", 7, 1);
    for (query, message) in [
        ("w002_3", "ids look like \"w002_3.png\""),
        ("blank.png", "was skipped"),
        ("scans/blank.png", "no writing"),
        ("torn.png", "cannot read \"torn.png\""),
        ("w002_2.png", "write id:w002_2.png or ./w002_2.png"),
        ("scans/w001_1.png#2", "numbered 1 to 1"),
        ("w001_1.png@1,2,3", "is no region"),
        ("w001_1.png@5000,0,9,9", "outside the page"),
    ] {
        assert_says(&fail(dir, &format!("search out {query}")), message);
    }
    assert_says(&fail(dir, "search scans w001_1.png"), "ductus run");
    assert_says(&fail(dir, "calibrate out --labels prefix"), "the labels give 2");

    fs::rename(dir.join("scans"), dir.join("moved")).unwrap();
    succeed(dir, "search out id:w002_2.png");
    assert_says(&fail(dir, "search out w001_1.png@0,0,100%,60%"), "--scans");
    succeed(dir, "search out w001_1.png@0,0,100%,60% --scans moved");
}

#[test]
fn known_writers_are_measured_named_and_grouped() {
    let dir = with_scans(12);
    let dir = dir.path();
    // Two pairs of these writers are much alike, and a smaller mixture cannot tell them apart.
    succeed(dir, "run scans --out out --components 32 --train-sample 20000");
    let pages = (1..=9).flat_map(|writer| [(writer, 1), (writer, 2)]).chain([(10, 1), (77, 1)]);
    let labels = pages.map(|(writer, page)| format!("w{writer:03}_{page};Hand {writer}\n"));
    fs::write(dir.join("hands.csv"), labels.collect::<String>()).unwrap();

    let measured = json(dir, "evaluate out --labels hands.csv --distances d.csv");
    let counts = ["queries", "gallery_only", "unlabelled_pages", "unmatched_labels", "top1"];
    assert_eq!(value!(counts.map(|name| &measured[name])), value!([18, 1, 29, 1, 1.0]));
    let stored = vectors(&dir.join("out"));
    let matrix = fs::read_to_string(dir.join("d.csv")).unwrap();
    let rows: Vec<Vec<&str>> = matrix.lines().map(|line| line.split(',').collect()).collect();
    assert_eq!((rows.len(), rows[2].len(), rows[2][3]), (19, 20, "0"));
    let cosine = ductus_numeric::dot(&stored[rows[2][0]], &stored[rows[5][0]]);
    assert!((rows[2][6].parse::<f32>().unwrap() - (1.0 - cosine)).abs() < 1e-5);

    let mut unread = ductus(dir, "evaluate out --labels hands.csv --distances unread.csv");
    let mut unread = unread.stdout(Stdio::piped()).spawn().unwrap();
    drop(unread.stdout.take());
    assert!(unread.wait().unwrap().success());
    assert_eq!(fs::read_to_string(dir.join("unread.csv")).unwrap(), matrix);

    new_scan(dir, "known.png", 3, 9);
    let named = json(dir, "identify out w005_4.png known.png w012_1.png --labels hands.csv");
    assert_eq!(
        value!([0, 1, 2].map(|at| &named[at]["writer"])),
        value!(["Hand 5", "Hand 3", null])
    );

    let [by_id, by_path] = ["w010_1.png", "scans/w010_1.png"]
        .map(|query| json(dir, &format!("identify out {query} --labels hands.csv")));
    assert_eq!(by_id[0]["candidates"], by_path[0]["candidates"]);
    assert_ne!(by_path[0]["candidates"][0]["writer"], "Hand 10");

    let grouped = json(dir, "cluster out");
    let pages = grouped.as_array().unwrap();
    assert_eq!(pages.len(), 48);
    let mut hand_of_writer = HashMap::new();
    for page in pages {
        let writer = &page["id"].as_str().unwrap()[..4];
        let hand = hand_of_writer.entry(writer).or_insert(&page["hand"]);
        assert_eq!(*hand, &page["hand"], "{writer} is split in {grouped}");
    }
    assert!(pages[47]["hand"].as_u64() >= Some(10), "{grouped}");
}

/// Verifies a `case`, written as `QUESTIONED --known KNOWN…`.
fn verify(dir: &Path, case: &str) -> Value {
    json(dir, &format!("verify out --questioned {case}"))
}

#[track_caller]
fn assert_declined(dir: &Path, case: &str, reason: &str) {
    let answer = verify(dir, case);
    assert!(answer["score"].is_f64() && answer["log10_lr"].is_null());
    assert_says(answer["reason"].as_str().unwrap(), reason);
}

#[test]
fn verify_gives_a_bounded_ratio_or_a_reason() {
    let dir = with_archive(12);
    let dir = dir.path();
    let pair = "w001_1.png --known w001_2.png";
    assert_declined(dir, pair, "ductus calibrate");

    succeed(dir, "calibrate out --labels prefix");
    for (name, writer, page) in [("a.png", 40, 1), ("b.png", 40, 2), ("c.png", 41, 1)] {
        new_scan(dir, name, writer, page);
    }
    let bound = 12f64.log10() + 1e-9;
    for same in [pair, "w001_1.png --known w001_2.png w001_3.png", "a.png --known b.png"] {
        let ratio = verify(dir, same)["log10_lr"].as_f64().unwrap();
        assert!(0.0 < ratio && ratio <= bound, "{same}");
    }
    for different in ["w001_1.png --known w002_2.png", "a.png --known c.png"] {
        let ratio = verify(dir, different)["log10_lr"].as_f64().unwrap();
        assert!(-bound <= ratio && ratio < 0.0, "{different}");
    }
    assert_declined(
        dir,
        "w001_1.png@0,0,25%,25% --known w001_2.png",
        "too little questioned writing",
    );

    assert_declined(dir, "w001_1.png --known scans/w001_1.png", "the questioned page itself");
    assert_eq!(
        verify(dir, &format!("{pair} scans/w001_1.png"))["score"],
        verify(dir, pair)["score"]
    );
    assert_says(&fail(dir, "verify out --questioned scans --known a.png"), "\"scans/w001_1.png\"");

    // Pages that join the archive later are still new to its model.
    let outside = verify(dir, "a.png --known b.png");
    for name in ["a.png", "b.png"] {
        fs::rename(dir.join(name), dir.join("scans").join(name)).unwrap();
    }
    succeed(dir, &format!("run scans --out out {SMALL}"));
    let inside = verify(dir, "a.png --known b.png w001_2.png");
    let pages = [&inside["questioned"], &inside["known"][1]];
    let facts = pages.map(|page| [&page["in_archive"], &page["new_to_model"]]);
    assert_eq!(value!(facts), value!([[true, true], [true, false]]));
    assert_eq!(verify(dir, "a.png --known b.png")["log10_lr"], outside["log10_lr"]);

    let answer = verify(dir, &format!("{pair} --report case.html"));
    assert_says(
        &fs::read_to_string(dir.join("case.html")).unwrap(),
        answer["questioned"]["sha256"].as_str().unwrap(),
    );

    succeed(dir, &format!("run scans --out out {SMALL} --seed 5 --retrain"));
    assert_declined(dir, pair, "another model");
    fs::write(dir.join("out/calibration.json"), "{").unwrap();
    assert_says(&fail(dir, &format!("verify out --questioned {pair}")), "`ductus calibrate` again");
}

#[test]
fn writers_that_the_model_was_taught_calibrate_nothing() {
    let dir = with_scans(12);
    let dir = dir.path();
    succeed(dir, &format!("run scans --out all {SMALL} --labels prefix"));
    let refusal = fail(dir, "calibrate all --labels prefix");
    assert_says(&refusal, "taught the model 12 of these writers");
    assert_says(&refusal, "without --labels");
    assert_says(&succeed(dir, "evaluate all --labels prefix").1, "flatter");

    succeed(dir, &format!("run scans --out some {SMALL} --labels pattern:^(w00[12])"));
    assert_eq!(json(dir, "calibrate some --labels prefix")["writers"], 10);
}
