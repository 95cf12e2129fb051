//! Whatever happens to its processes, a job ends with the bytes of an undisturbed run.

use std::{collections::BTreeMap, fs, path::Path};

use crate::{
    process::{Process, eventually},
    support::{SMALL, assert_says, fail, fingerprint, json, succeed, vectors, with_scans},
};

const SERVE: &str = "--listen 127.0.0.1:0 --join-file join.json --local-workers 0 --lease 2";
const WORKER: &str = "worker --join-file join.json --threads 1";

/// Scans, and what an undisturbed run makes of them.
struct Drill {
    dir: tempfile::TempDir,
    expected: BTreeMap<String, String>,
}

impl Drill {
    fn new() -> Self {
        let dir = with_scans(10);
        succeed(dir.path(), &format!("run scans --out calm {SMALL}"));
        Self { expected: fingerprint(&dir.path().join("calm")), dir }
    }

    fn path(&self) -> &Path {
        self.dir.path()
    }

    fn run(&self, options: &str) -> Process {
        Process::start(self.path(), &format!("run scans --out out {SMALL} {options}"))
    }

    fn coordinator(&self) -> Process {
        let mut coordinator = self.run(SERVE);
        coordinator.wait_for("Listening");
        coordinator
    }

    fn worker(&self) -> Process {
        Process::start(self.path(), WORKER)
    }

    /// A worker that is frozen while it holds a task of a stage after the counting.
    fn frozen_worker(&self) -> Process {
        let worker = self.worker();
        eventually(|| {
            worker.signal("CONT");
            worker.signal("STOP");
            // Twice, since a report may have been on its way.
            (self.holds_a_task(&worker) && self.holds_a_task(&worker)).then_some(())
        });
        worker
    }

    fn holds_a_task(&self, worker: &Process) -> bool {
        let status = json(self.path(), "status --join-file join.json");
        let process = format!(":{}", worker.id());
        let mut members = status["workers"].as_array().unwrap().iter();
        status["unit"] != "files"
            && members
                .any(|it| it["name"].as_str().unwrap().ends_with(&process) && it["tasks"] != 0)
    }

    #[track_caller]
    fn check(&self) {
        assert_eq!(fingerprint(&self.path().join("out")), self.expected);
        assert!(!self.path().join("out/work").exists());
    }
}

#[test]
fn a_killed_worker_loses_nothing() {
    let drill = Drill::new();
    let coordinator = drill.coordinator();
    drill.frozen_worker().kill();
    let survivor = drill.worker();
    coordinator.exits(0);
    survivor.exits(0);
    drill.check();
}

#[test]
fn a_frozen_workers_task_moves_on_and_it_may_come_back() {
    let drill = Drill::new();
    let mut coordinator = drill.coordinator();
    let sleeper = drill.frozen_worker();
    coordinator.wait_for("went silent");
    let _other = drill.worker();
    coordinator.wait_for("Training the mixtures");
    sleeper.signal("CONT");
    coordinator.exits(0);
    drill.check();
}

#[test]
fn every_worker_may_be_lost_and_replaced() {
    let drill = Drill::new();
    let mut coordinator = drill.coordinator();
    for worker in [drill.frozen_worker(), drill.frozen_worker()] {
        worker.kill();
    }
    coordinator.wait_for("there is no worker");
    let _replacements = [drill.worker(), drill.worker()];
    coordinator.exits(0);
    drill.check();
}

#[test]
fn the_coordinator_may_be_killed_in_each_stage() {
    let drill = Drill::new();
    let stages = [
        "Listing the scans",
        "Counting pages",
        "Sampling descriptors",
        "Initialising the mixtures",
        "Training the mixtures",
        "Adapting the whitening sample",
        "Fitting the whitening",
        "Encoding",
        "Writing the manifest",
    ];
    // The listing of a few files is over too soon to be hit, and has written nothing.
    for (index, stage) in stages.iter().enumerate().skip(1) {
        eventually(|| {
            let _ = fs::remove_dir_all(drill.path().join("out"));
            let mut coordinator = drill.run("");
            coordinator.wait_for(stage);
            let (status, log) = coordinator.kill();
            let overshot =
                status.success() || stages[index + 1..].iter().any(|later| log.contains(later));
            (!overshot).then_some(())
        });
        let log = drill.run("").exits(0);
        assert!(
            index < 4 || !log.contains("Sampling"),
            "killed in {stage}, it started over:\n{log}"
        );
        drill.check();
    }
}

/// Starts `line` afresh until it has been killed in the stage that logs `stage`, and before the
/// one that logs `next`.
fn kill_in_stage(dir: &Path, line: &str, stage: &str, next: &str) {
    eventually(|| {
        let _ = fs::remove_dir_all(dir.join("out"));
        let mut coordinator = Process::start(dir, line);
        coordinator.wait_for(stage);
        (!coordinator.kill().1.contains(next)).then_some(())
    });
}

#[test]
fn a_resumed_job_inherits_its_settings_from_the_checkpoint() {
    let dir = with_scans(3);
    let path = dir.path();
    ductus_synth::write_archive(path.join("train"), 2, 4, 4).unwrap();
    let settings = format!("{SMALL} --seed 3 --train-on train --labels train/labels.csv");
    succeed(path, &format!("run scans --out calm {settings}"));
    let expected = fingerprint(&path.join("calm"));

    let line = format!("run scans --out out {settings}");
    kill_in_stage(path, &line, "Training the mixtures", "Fitting the whitening");
    assert_says(&fail(path, "run scans --out out --seed 4"), "--seed was 3 and is now 4");
    let [labels, moved] = ["train/labels.csv", "moved.csv"].map(|name| path.join(name));
    fs::rename(&labels, &moved).unwrap();
    assert_says(&fail(path, "run scans --out out"), "labels that has moved or changed");
    fs::rename(&moved, &labels).unwrap();
    let (_, log) = succeed(path, "run scans --out out");
    assert!(!log.contains("Sampling"), "{log}");
    assert_eq!(fingerprint(&path.join("out")), expected);

    let line = "run scans --out out --model calm/model.safetensors";
    kill_in_stage(path, line, "Encoding", "Writing the manifest");
    assert_eq!(json(path, "run scans --out out")["trained"], false);
    assert_eq!(fingerprint(&path.join("out")), expected);
}

#[test]
fn an_interrupted_retraining_replaces_nothing_unasked() {
    let dir = with_scans(3);
    let path = dir.path();
    // With no other option, only `--retrain` tells it from the run below.
    let retrain = "run scans --out out --retrain";
    let before = eventually(|| {
        succeed(path, &format!("run scans --out out {SMALL} --retrain"));
        let before = vectors(&path.join("out"));
        let mut coordinator = Process::start(path, retrain);
        coordinator.wait_for("Training the mixtures");
        (!coordinator.kill().1.contains("Writing the manifest")).then_some(before)
    });
    assert_eq!(json(path, "run scans --out out")["trained"], false);
    assert_eq!(vectors(&path.join("out")), before);
}

#[test]
fn workers_find_a_restarted_coordinator_which_keeps_their_finished_tasks() {
    let drill = Drill::new();
    let coordinator = drill.coordinator();
    let worker = drill.frozen_worker();
    eventually(|| {
        worker.signal("CONT");
        worker.signal("STOP");
        (json(drill.path(), "status --join-file join.json")["done"] != 0).then_some(())
    });
    coordinator.kill();
    worker.signal("CONT");
    // On another port, which the join file now names.
    let log = drill.coordinator().exits(0);
    assert!(log.contains("done earlier") || !log.contains("Sampling"), "{log}");
    worker.exits(0);
    drill.check();
}

#[test]
fn sigterm_and_ctrl_c_stop_cleanly() {
    let drill = Drill::new();
    for signal in ["TERM", "INT"] {
        let mut coordinator = drill.coordinator();
        let worker = drill.frozen_worker();
        worker.signal(signal);
        worker.signal("CONT");
        assert_says(&worker.exits(1), "tasks went back");
        coordinator.wait_for("left");
        assert_eq!(json(drill.path(), "status out")["state"], "running");
        coordinator.signal(signal);
        assert_says(&coordinator.exits(1), "The same command goes on");
        assert_eq!(json(drill.path(), "status out")["state"], "unfinished");
    }
    drill.run("").exits(0);
    drill.check();
}

#[test]
fn a_folder_has_one_coordinator_and_one_without_workers_gives_up() {
    let drill = Drill::new();
    let first = drill.coordinator();
    assert_says(&drill.run("").exits(1), "another ductus job is writing to");
    first.kill();
    assert_says(&drill.run(&format!("{SERVE} --wait 1")).exits(1), "no worker for 1 s");
    drill.run("").exits(0);
    drill.check();
}

#[test]
fn a_disk_that_takes_no_more_is_named_and_the_next_run_goes_on() {
    let drill = Drill::new();
    let line = format!("run scans --out out {SMALL}");
    let log = Process::start_after("trap '' XFSZ; ulimit -f 16", drill.path(), &line).exits(1);
    assert_says(&log, "error: cannot write");
    drill.run("").exits(0);
    drill.check();
}

#[test]
fn a_lost_mount_blames_no_page() {
    let drill = Drill::new();
    let [scans, away] = ["scans", "away"].map(|name| drill.path().join(name));
    let mut coordinator = drill.coordinator();
    let worker = drill.frozen_worker();
    fs::rename(&scans, &away).unwrap();
    assert_says(&fail(drill.path(), WORKER), "cannot see the job's files");
    coordinator.wait_for("cannot see the job's files");
    worker.signal("CONT");
    // A worker that was given up meanwhile joins again, and finds itself blind.
    let (_, log) = worker.finish();
    assert!(log.contains("cannot read") || log.contains("cannot see"), "{log}");
    coordinator.kill();
    fs::rename(&away, &scans).unwrap();
    drill.run("").exits(0);
    drill.check();
}

#[test]
fn an_archive_stays_readable_until_its_replacement_is_whole() {
    let drill = Drill::new();
    let out = drill.path().join("out");
    succeed(drill.path(), &format!("run scans --out out {SMALL} --seed 5"));
    let old = vectors(&out);
    let mut coordinator = drill.run(&format!("{SERVE} --retrain"));
    coordinator.wait_for("Listening");
    let worker = drill.frozen_worker();
    coordinator.kill();
    drop(worker);
    assert_eq!(vectors(&out), old);
    drill.run("--retrain").exits(0);
    drill.check();
}

/// Under a limit on memory, a huge page really aborts whichever process decodes it.
#[cfg(target_os = "linux")]
#[test]
fn a_page_that_crashes_the_coordinators_own_worker_is_found_and_skipped() {
    use std::io::Write;

    let dir = with_scans(3);
    let mut huge = fs::File::create(dir.path().join("scans/w002_huge.pbm")).unwrap();
    huge.write_all(b"P4\n16000 16000\n").unwrap();
    huge.set_len(100 + 16_000 * 16_000 / 8).unwrap();
    let line = format!("run scans --out out {SMALL} --threads 1");
    let run = || Process::start_after("ulimit -c 0; ulimit -d 230000", dir.path(), &line);

    let (status, log) = run().finish();
    assert_eq!(status.code(), None, "{log}");
    run().exits(0);
    assert_eq!(vectors(&dir.path().join("out")).len(), 12);
    assert_says(
        &fs::read_to_string(dir.path().join("out/skipped.csv")).unwrap(),
        "w002_huge.pbm,crashed",
    );
}
