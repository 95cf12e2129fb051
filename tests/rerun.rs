//! The same command again, on a finished archive.

use std::{collections::BTreeMap, fs, path::Path, time::SystemTime};

use ductus::{
    CancellationToken, Job, Learning, Location, ModelSource, RecipeSource, RunOptions,
    model::{Model, Preset, Recipe},
};

use crate::support::{SMALL, assert_says, fail, fingerprint, json, succeed, vectors, with_scans};

fn line(more: &str) -> String {
    format!("run scans --out out {SMALL} {more}")
}

fn finished(writers: u32) -> tempfile::TempDir {
    let dir = with_scans(writers);
    succeed(dir.path(), &line(""));
    dir
}

/// Pages encoded, kept, changed and removed.
fn counts(dir: &Path, line: &str) -> [u64; 4] {
    let summary = json(dir, line);
    assert_eq!(summary["trained"], false);
    ["encoded", "unchanged", "changed", "removed"].map(|name| summary[name].as_u64().unwrap())
}

/// When each file in an archive's folder, and each of its folders, was last written.
fn write_times(archive: &Path) -> BTreeMap<String, SystemTime> {
    let entries = fs::read_dir(archive).unwrap().map(Result::unwrap);
    let times = entries.map(|entry| {
        (entry.file_name().into_string().unwrap(), entry.metadata().unwrap().modified().unwrap())
    });
    times.collect()
}

fn manifest(archive: &Path) -> serde_json::Value {
    serde_json::from_slice(&fs::read(archive.join("manifest.json")).unwrap()).unwrap()
}

#[test]
fn nothing_is_written_when_nothing_has_changed() {
    let dir = finished(2);
    let before = write_times(&dir.path().join("out"));
    assert_says(&succeed(dir.path(), &line("")).0, "up to date");
    succeed(dir.path(), &line("--model-only"));
    succeed(dir.path(), "run scans --out out --model out/model.safetensors");
    succeed(dir.path(), "run scans --out out");
    assert_eq!(write_times(&dir.path().join("out")), before);
}

#[test]
fn only_new_and_changed_pages_are_encoded() {
    let dir = finished(6);
    let path = dir.path();
    ductus_synth::page(1, 9, 1).save(path.join("scans/new.png")).unwrap();
    ductus_synth::page(1, 9, 2).save(path.join("scans/w002_1.png")).unwrap();
    fs::remove_file(path.join("scans/w001_3.png")).unwrap();
    let before = fingerprint(&path.join("out"));
    assert_eq!(counts(path, &line("")), [2, 22, 1, 1]);

    succeed(path, "run scans --out fresh --model out/model.safetensors");
    assert_eq!(vectors(&path.join("out")), vectors(&path.join("fresh")));
    // The model, the skipped list and the two untouched shards.
    assert_eq!(
        fingerprint(&path.join("out"))
            .iter()
            .filter(|(name, sum)| before.get(*name) == Some(sum))
            .count(),
        6
    );
}

#[test]
fn many_vanished_pages_stop_the_run_unless_pruned() {
    let dir = finished(5);
    let path = dir.path();
    let out = path.join("out");
    let before = fingerprint(&out);
    for name in ["w001_1.png", "w005_4.png"] {
        fs::remove_file(path.join("scans").join(name)).unwrap();
    }
    for more in ["", "--retrain"] {
        assert_says(&fail(path, &line(more)), "2 of the archive's 20 pages");
    }
    assert_says(&fail(path, &line("")), "--prune");
    assert_eq!(fingerprint(&out), before);
    assert_eq!(counts(path, &line("--prune")), [0, 18, 0, 2]);
    assert_eq!(vectors(&out).len(), 18);
}

#[test]
fn vectors_follow_scans_that_move_or_gain_a_sibling_folder() {
    let dir = finished(2);
    let path = dir.path();
    let before = vectors(&path.join("out"));
    fs::rename(path.join("scans"), path.join("moved")).unwrap();
    assert_eq!(counts(path, &format!("run moved --out out {SMALL}")), [0, 8, 0, 0]);
    ductus_synth::write_archive(path.join("more"), 2, 1, 2).unwrap();
    assert_eq!(counts(path, &format!("run moved more --out out {SMALL}")), [2, 8, 0, 0]);
    assert_eq!(vectors(&path.join("out"))["moved/w001_1.png"], before["w001_1.png"]);
}

#[test]
fn another_folder_with_the_same_names_does_not_replace_the_archive() {
    let dir = finished(2);
    let path = dir.path();
    let before = fingerprint(&path.join("out"));
    ductus_synth::write_archive(path.join("other"), 2, 2, 4).unwrap();
    assert_says(&fail(path, &format!("run other --out out {SMALL}")), "8 of the archive's 8 pages");
    assert_eq!(fingerprint(&path.join("out")), before);
}

#[test]
fn a_new_model_alone_never_costs_the_vectors_of_a_damaged_archive() {
    let dir = finished(2);
    let out = dir.path().join("out");
    let before = fingerprint(&out);
    let mut files = fs::read_dir(&out).unwrap().map(|entry| entry.unwrap().path());
    fs::write(files.find(|file| file.to_str().unwrap().contains("pages-")).unwrap(), "").unwrap();
    assert_says(&fail(dir.path(), &line("--retrain --model-only")), "damaged");
    assert_eq!(fingerprint(&out), before);
}

#[test]
fn skipped_pages_are_read_again_only_when_asked() {
    let dir = with_scans(2);
    let page = dir.path().join("scans/w001_1.png");
    let bytes = fs::read(&page).unwrap();
    let time = fs::metadata(&page).unwrap().modified().unwrap();
    let replace = |bytes: &[u8]| {
        fs::write(&page, bytes).unwrap();
        fs::File::options().write(true).open(&page).unwrap().set_modified(time).unwrap();
    };
    replace(&vec![0; bytes.len()]);
    succeed(dir.path(), &line(""));
    replace(&bytes);
    assert_eq!(counts(dir.path(), &line("")), [0, 7, 0, 0]);
    assert_eq!(counts(dir.path(), &line("--retry-skipped")), [1, 7, 0, 0]);
}

#[test]
fn other_settings_are_refused_by_name_and_retraining_is_explicit() {
    let dir = finished(2);
    let path = dir.path();
    assert_says(&fail(path, &line("--seed 3")), "seed was 0 and is now 3");
    assert_says(&fail(path, &line("--preset wacv14")), "another --preset");
    assert_says(&fail(path, &line("--train-on scans")), "--train-on was not set");
    assert_says(&fail(path, &line("--seed 3 --retrain --model-only")), "without its vectors");
    succeed(path, &format!("run scans --out fresh {SMALL} --seed 3"));
    assert_says(
        &fail(path, "run scans --out out --model fresh/model.safetensors"),
        "not the one given",
    );

    fs::write(path.join("out/shards/notes.txt"), "mine").unwrap();
    succeed(path, &line("--seed 3 --retrain"));
    fs::remove_file(path.join("out/shards/notes.txt")).unwrap();
    assert_eq!(fingerprint(&path.join("out")), fingerprint(&path.join("fresh")));
}

#[test]
fn a_rerun_inherits_all_that_decided_the_model_and_retraining_none_of_it() {
    let dir = with_scans(2);
    let path = dir.path();
    ductus_synth::write_archive(path.join("train"), 2, 2, 4).unwrap();
    let settings = "--seed 3 --train-on train --whiten-on scans --labels train/labels.csv";
    succeed(path, &line(settings));
    succeed(path, "run scans --out given --model out/model.safetensors");
    let stored = manifest(&path.join("out"))["settings"].take();
    for more in settings.split("--").skip(1) {
        assert_eq!(counts(path, &format!("run scans --out out --{more}")), [0, 8, 0, 0]);
    }
    assert_says(&fail(path, "run scans --out out --labels prefix"), "is now prefix");
    assert_says(&fail(path, "run scans --out out --whiten-on train"), "--whiten-on was");
    assert_says(&fail(path, "run scans --out given --seed 4"), "--seed was 3 and is now 4");

    fs::remove_dir_all(path.join("train")).unwrap();
    ductus_synth::page(1, 9, 1).save(path.join("scans/new.png")).unwrap();
    for out in ["out", "given"] {
        assert_eq!(counts(path, &format!("run scans --out {out}")), [1, 8, 0, 0]);
    }
    assert_eq!(vectors(&path.join("out")), vectors(&path.join("given")));
    assert_eq!(manifest(&path.join("out"))["settings"], stored);

    succeed(path, &line("--retrain"));
    succeed(path, &format!("run scans --out fresh {SMALL}"));
    assert_eq!(fingerprint(&path.join("out")), fingerprint(&path.join("fresh")));
}

#[test]
fn an_archive_outlives_a_change_of_its_preset() {
    let dir = with_scans(2);
    let path = dir.path();
    // The default preset as another release might have had it. No option gives this recipe.
    let mut recipe = Recipe::preset(Preset::Default);
    recipe.streams.truncate(1);
    recipe.streams[0].components = 8;
    recipe.streams[0].local_whitening = Some(20);
    recipe.training.passes = 2;
    let source = Some(RecipeSource::Exact(Box::new(recipe.clone())));
    let job = Job {
        model: ModelSource::Learn(Learning { recipe: source, ..Learning::default() }),
        ..Job::new(vec![Location::new(path.join("scans"))], Location::new(path.join("out")))
    };
    ductus::run(job, &RunOptions::default(), &CancellationToken::new(), |_| ()).unwrap();

    ductus_synth::page(1, 9, 1).save(path.join("scans/new.png")).unwrap();
    assert_eq!(counts(path, "run scans --out out"), [1, 8, 0, 0]);
    assert_eq!(counts(path, "run scans --out out --preset default --components 8"), [0, 9, 0, 0]);
    let model = Model::from_bytes(&fs::read(path.join("out/model.safetensors")).unwrap());
    assert_eq!(*model.unwrap().recipe(), recipe);
}

#[test]
fn a_model_of_format_1_keeps_its_bytes_and_its_archive_its_format() {
    let dir = with_scans(1);
    let path = dir.path();
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/format-1/archive");
    let model = fs::read(fixture.join("model.safetensors")).unwrap();
    fs::write(path.join("model"), &model).unwrap();
    succeed(path, "run scans --out out --model model");
    ductus_synth::page(1, 9, 1).save(path.join("scans/new.png")).unwrap();
    assert_eq!(counts(path, "run scans --out out --preset default"), [1, 4, 0, 0]);
    assert!(fs::read(path.join("out/model.safetensors")).unwrap() == model);
    assert_eq!(manifest(&path.join("out"))["model_hash"], manifest(&fixture)["model_hash"]);
    assert_eq!(manifest(&path.join("out"))["format_version"], 1);

    succeed(path, &line("--retrain"));
    assert_eq!(manifest(&path.join("out"))["format_version"], 2);
}

#[test]
fn damage_is_noticed_and_mended() {
    let dir = finished(4);
    let path = dir.path();
    let out = path.join("out");
    let before = fingerprint(&out);
    fs::write(out.join(before.keys().find(|name| name.ends_with(".npy")).unwrap()), "cut").unwrap();
    assert_eq!(counts(path, &line("")), [8, 8, 0, 0]);
    assert_eq!(fingerprint(&out), before);

    let mut model = fs::read(out.join("model.safetensors")).unwrap();
    *model.last_mut().unwrap() ^= 1;
    fs::write(out.join("model.safetensors"), model).unwrap();
    assert_says(&fail(path, &line("")), "model.safetensors is damaged");
    succeed(path, &line("--retrain"));
    assert_eq!(fingerprint(&out), before);

    let manifest = fs::read_to_string(out.join("manifest.json")).unwrap();
    fs::write(
        out.join("manifest.json"),
        manifest.replace("\"format_version\": 2", "\"format_version\": 99"),
    )
    .unwrap();
    assert_says(&fail(path, &line("--retrain")), "upgrade ductus");
}
