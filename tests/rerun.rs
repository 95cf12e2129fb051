//! The same command again, on a finished archive.

use std::{fs, path::Path};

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

#[test]
fn nothing_is_written_when_nothing_has_changed() {
    let dir = finished(2);
    let written =
        || fs::metadata(dir.path().join("out/manifest.json")).unwrap().modified().unwrap();
    let before = written();
    assert_says(&succeed(dir.path(), &line("")).0, "up to date");
    succeed(dir.path(), &line("--model-only"));
    succeed(dir.path(), "run scans --out out --model out/model.safetensors");
    assert_eq!(written(), before);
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
    let (path, out) = (dir.path(), dir.path().join("out"));
    let before = fingerprint(&out);
    for name in ["w001_1.png", "w005_4.png"] {
        fs::remove_file(path.join("scans").join(name)).unwrap();
    }
    for more in ["", "--retrain"] {
        assert_says(&fail(path, &line(more)), "2 of the archive's 20 pages");
    }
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
    let (bytes, time) =
        (fs::read(&page).unwrap(), fs::metadata(&page).unwrap().modified().unwrap());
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
fn damage_is_noticed_and_mended() {
    let dir = finished(4);
    let (path, out) = (dir.path(), dir.path().join("out"));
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
        manifest.replace("\"format_version\": 1", "\"format_version\": 99"),
    )
    .unwrap();
    assert_says(&fail(path, &line("--retrain")), "upgrade ductus");
}
