//! A first `ductus run`, as users meet it.

use std::fs;

use crate::support::{SMALL, assert_says, fail, fingerprint, json, succeed, vectors, with_scans};

#[test]
fn each_encoding_finds_the_synthetic_writers() {
    let dir = with_scans(6);
    for (out, options) in [
        ("default", ""),
        ("wacv14", "--preset wacv14"),
        ("fisher", "--preset wacv14 --encoding fisher"),
        ("vlad", "--preset wacv14 --encoding vlad"),
    ] {
        succeed(dir.path(), &format!("run scans --out {out} {SMALL} {options}"));
        let vectors = vectors(&dir.path().join(out));
        let right = vectors.iter().filter(|&(id, vector)| {
            assert!((ductus_numeric::dot(vector, vector) - 1.0).abs() < 1e-4);
            let scores = vectors
                .iter()
                .filter(|other| other.0 != id)
                .map(|(id, v)| (ductus_numeric::dot(vector, v), id));
            scores.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap().1[..4] == id[..4]
        });
        assert!(right.count() >= 20, "{out}");
    }
}

#[test]
fn the_log_and_the_summary_say_how_em_went() {
    let dir = with_scans(2);
    let (summary, log) = succeed(dir.path(), &format!("run scans --out text {SMALL}"));
    for text in [&summary, &log] {
        assert_says(text, "Mixture 2: log-likelihood");
    }
    // This preset's floor is so high that it always raises some variances.
    let summary = json(dir.path(), &format!("run scans --out json {SMALL} --preset wacv14"));
    let [mixture] = &summary["mixtures"].as_array().unwrap()[..] else { panic!("{summary}") };
    assert_eq!(mixture["passes"], 25);
    assert!(mixture["log_likelihood"].as_f64() > mixture["first_log_likelihood"].as_f64());
    assert!(mixture["floored"].as_u64() > Some(0), "{mixture}");
    assert_eq!(json(dir.path(), "run scans --out json")["mixtures"], serde_json::json!([]));
}

#[test]
fn a_refused_setting_is_named_by_its_option_and_makes_no_folder() {
    let dir = with_scans(1);
    for (options, named) in [
        ("--components 0", "--components"),
        ("--relevance 0", "--relevance"),
        ("--train-sample 0", "--train-sample"),
        ("--encoding vlad --relevance 8", "--relevance"),
        ("--encoding vlad --parts means", "--parts"),
        ("--encoding vlad --normalisation l2", "--normalisation"),
        ("--plain-sift", "--plain-sift"),
        ("--preset wacv14 --labels prefix", "--labels"),
        ("--preset wacv14 --whiten-on scans", "--whiten-on"),
        ("--threads 5000", "--threads"),
    ] {
        assert_says(&fail(dir.path(), &format!("run scans --out out {options}")), named);
        assert!(!dir.path().join("out").exists(), "{options}");
    }
}

#[test]
fn blank_and_unreadable_pages_are_listed_while_the_job_goes_on() {
    let dir = with_scans(2);
    let scans = dir.path().join("scans");
    for name in ["blank-1.png", "blank-2.png"] {
        image::GrayImage::from_pixel(400, 300, [255].into()).save(scans.join(name)).unwrap();
    }
    fs::write(scans.join("=cut.png"), &fs::read(scans.join("w001_1.png")).unwrap()[..900]).unwrap();
    for preset in ["default", "wacv14"] {
        let line = format!("run scans --out {preset} --preset {preset} {SMALL}");
        assert_says(&succeed(dir.path(), &line).0, "Skipped 3 pages");
        assert_eq!(vectors(&dir.path().join(preset)).len(), 8);
        let skipped = fs::read_to_string(dir.path().join(preset).join("skipped.csv")).unwrap();
        let ids: Vec<_> = skipped.lines().map(|line| line.split_once(',').unwrap().0).collect();
        assert_eq!(ids, ["id", "'=cut.png", "blank-1.png", "blank-2.png"]);
        assert_says(&fail(dir.path(), &format!("{line} --strict")), "3 skipped");
    }
}

#[test]
fn slips_get_a_clear_error_and_overwrite_nothing() {
    let dir = with_scans(1);
    let path = dir.path();
    assert_says(&fail(path, "run scnas --out out"), "scnas does not exist");
    assert!(!path.join("out").exists());

    fs::create_dir(path.join("thesis")).unwrap();
    fs::write(path.join("thesis/manifest.json"), "{}").unwrap();
    assert_says(&fail(path, "run scans --out thesis"), "holds other files");
    assert_eq!(fs::read_dir(path.join("thesis")).unwrap().count(), 1);
    assert_says(&fail(path, "run thesis --out out"), "no scans in");
    fs::write(path.join("thesis/page.png"), "<html>").unwrap();
    assert_says(&fail(path, "run thesis --out out"), "no usable page");
    assert_says(
        &fail(path, "run scans --out out --model thesis/manifest.json"),
        "not a ductus model",
    );
    assert_says(&fail(path, "run scans --out out --model m --components 3"), "cannot be used with");

    // The remedy that the message names works at once.
    assert_says(
        &fail(path, "run scans --out out --train-sample 28 --components 32"),
        "32 components on 28",
    );
    succeed(path, &format!("run scans --out out {SMALL}"));
}

#[test]
fn a_model_trained_apart_gives_the_same_archive() {
    let dir = with_scans(4);
    let path = dir.path();
    // Other pages under the same names.
    ductus_synth::write_archive(path.join("train"), 2, 4, 4).unwrap();
    succeed(path, &format!("run scans --train-on train --out whole {SMALL}"));
    succeed(path, &format!("run train --model-only --out model {SMALL}"));
    assert_eq!(json(path, "status model")["state"], "model-only");
    succeed(path, "run scans --model whole/model.safetensors --out given");
    assert_eq!(fingerprint(&path.join("given")), fingerprint(&path.join("whole")));

    // With --train-on, the archive's own pages shape nothing.
    succeed(path, &format!("run scans/w001_1.png --train-on train --out single {SMALL}"));
    assert_eq!(
        vectors(&path.join("single"))["w001_1.png"],
        vectors(&path.join("whole"))["w001_1.png"]
    );
    succeed(path, &format!("run scans --train-on train --whiten-on scans --out own {SMALL}"));
    assert_ne!(vectors(&path.join("own")), vectors(&path.join("whole")));
}

#[test]
fn parts_and_a_merge_give_the_same_vectors() {
    let dir = with_scans(5);
    let path = dir.path();
    succeed(path, &format!("run scans --out whole {SMALL}"));
    let line = "run scans --model whole/model.safetensors --out parts";
    std::thread::scope(|scope| {
        for part in [1, 3] {
            scope.spawn(move || succeed(path, &format!("{line} --part {part}/3")));
        }
    });
    assert_says(&fail(path, &format!("{line} --merge")), "7 pages have not been encoded");
    succeed(path, &format!("{line} --part 2/3"));
    assert!(!succeed(path, &format!("{line} --merge")).1.contains("Encoding"));
    assert_eq!(vectors(&path.join("parts")), vectors(&path.join("whole")));
}

#[test]
fn a_list_names_the_inputs_and_the_output_may_lie_among_them() {
    let dir = with_scans(1);
    fs::write(dir.path().join("list.txt"), "scans/w001_2.png\r\n\r\nscans/w001_1.png\r\n").unwrap();
    succeed(dir.path(), &format!("run --list list.txt --out scans/out {SMALL}"));
    assert!(vectors(&dir.path().join("scans/out")).keys().eq(["w001_1.png", "w001_2.png"]));
    let summary = json(dir.path(), &format!("run scans --out scans/out {SMALL}"));
    assert_eq!([&summary["pages"], &summary["skipped"]], [4, 0]);
}

#[test]
fn the_demo_says_that_it_is_synthetic_and_keeps_out_of_other_folders() {
    let dir = with_scans(1);
    assert_says(&fail(dir.path(), "demo --out scans"), "holds other files");
    let (shown, _) = succeed(dir.path(), "demo");
    for part in ["synthetic", "w007_2.png", "w007_3.png", "w007_4.png"] {
        assert_says(&shown, part);
    }
    assert_eq!(succeed(dir.path(), "demo").0, shown);
}
