//! Running the real binary, and looking at what it wrote.

use std::{collections::BTreeMap, path::Path, process::Command};

use ductus_archive::{Archive, Location, checksum};

/// The binary, to be run in `dir`, with `line` split at spaces as its arguments.
pub fn ductus(dir: &Path, line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ductus"));
    command.current_dir(dir).args(line.split_whitespace());
    command
}

/// Runs a command that must succeed, and returns its standard output and standard error.
#[track_caller]
pub fn succeed(dir: &Path, line: &str) -> (String, String) {
    let output = ductus(dir, line).output().unwrap();
    let log = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "`ductus {line}` failed:\n{log}");
    (String::from_utf8(output.stdout).unwrap(), log)
}

/// Runs a command that must fail without a panic, and returns its standard error.
#[track_caller]
pub fn fail(dir: &Path, line: &str) -> String {
    let output = ductus(dir, line).output().unwrap();
    let log = String::from_utf8(output.stderr).unwrap();
    assert!(
        matches!(output.status.code(), Some(1 | 2)),
        "`ductus {line}`: {}\n{log}",
        output.status
    );
    log
}

/// Runs a command with `--json`, and parses what it prints.
#[track_caller]
pub fn json(dir: &Path, line: &str) -> serde_json::Value {
    serde_json::from_str(&succeed(dir, &format!("{line} --json")).0).unwrap()
}

/// Options that keep a job on a few dozen synthetic pages short.
pub const SMALL: &str = "--components 8 --train-sample 20000";

/// A scratch folder in which `scans` holds four pages by each of `writers` synthetic writers.
pub fn with_scans(writers: u32) -> tempfile::TempDir {
    let dir = tempfile::tempdir().unwrap();
    ductus_synth::write_archive(dir.path().join("scans"), 1, writers, 4).unwrap();
    dir
}

/// The checksum of the model and of every file in `shards/`, by name.
pub fn fingerprint(archive: &Path) -> BTreeMap<String, String> {
    let folder = Location::new(archive);
    let shards =
        folder.join("shards").names().unwrap().into_iter().map(|name| format!("shards/{name}"));
    let files = shards.chain(["model.safetensors".into(), "skipped.csv".into()]);
    files.map(|name| (name.clone(), checksum(&folder.join(&name).read().unwrap()))).collect()
}

/// Each page's vector, by id. It also checks that `shards/` has no other file, and no page twice.
pub fn vectors(archive: &Path) -> BTreeMap<String, Vec<f32>> {
    let archive = Archive::open(&Location::new(archive)).unwrap();
    let folder = archive.shard_folder();
    let shards = &archive.manifest().shards;
    assert_eq!(folder.names().unwrap().len(), 2 * shards.len());
    let mut all = BTreeMap::new();
    for shard in shards {
        let vectors = archive.vectors(shard).unwrap();
        for (row, page) in shard.pages(&folder).unwrap().into_iter().enumerate() {
            assert!(all.insert(page.id, vectors.row(row).to_vec()).is_none());
        }
    }
    all
}

/// Fails unless `text` has `part` in it.
#[track_caller]
pub fn assert_says(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
