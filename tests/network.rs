//! Training a network on synthetic writers, and using it in jobs.

use std::fs;

use crate::process::Process;
use crate::support::{SMALL, assert_says, fail, fingerprint, json, succeed, with_scans};

const TRAIN: &str = "train-network scans --labels scans/labels.csv --hidden 64";

#[test]
fn a_trained_network_travels_to_workers_and_queries_inside_the_model() {
    let scans = with_scans(5);
    let dir = scans.path();
    fs::write(dir.join("scans/torn.png"), b"\x89PNG\r\n\x1a\n").unwrap();
    let summary = json(dir, &format!("{TRAIN} --patches 12000 --out network"));
    assert_eq!([&summary["classes"], &summary["pages"], &summary["held_back_pages"]], [5, 19, 1]);
    assert!(summary["accuracy"].as_f64().unwrap() > 0.4, "{summary}");
    assert!(!dir.join("network.checkpoint").exists());

    let run = format!("run scans --network network {SMALL}");
    succeed(dir, &format!("{run} --preset gcpr15 --out alone"));
    let serve = "--listen 127.0.0.1:0 --join-file join.json --local-workers 0";
    let mut coordinator = Process::start(dir, &format!("{run} --preset gcpr15 --out many {serve}"));
    coordinator.wait_for("Listening");
    fs::rename(dir.join("network"), dir.join("moved")).unwrap();
    let _workers =
        [(); 3].map(|()| Process::start(dir, "worker --join-file join.json --threads 1"));
    coordinator.exits(0);
    assert_eq!(fingerprint(&dir.join("alone")), fingerprint(&dir.join("many")));
    let found = json(dir, "search many scans/w002_1.png --top 2");
    assert_says(found[0]["matches"][1]["id"].as_str().unwrap(), "w002_");

    succeed(dir, &format!("run scans --network moved {SMALL} --preset best --out best"));
    // A rerun inherits the network, and knows it by its contents.
    for more in ["", "--preset best", "--network moved"] {
        assert_eq!(json(dir, &format!("run scans --out best {more}"))["unchanged"], 20);
    }
    succeed(dir, "train-network scans --patches 1 --hidden 64 --out other");
    assert_says(&fail(dir, "run scans --out best --network other"), "--network was");
    for archive in ["many", "best"] {
        let scores = json(dir, &format!("evaluate {archive} --labels scans/labels.csv"));
        assert!(scores["top1"].as_f64().unwrap() >= 0.9, "{archive}: {scores}");
    }
}

#[test]
fn a_killed_training_resumes_to_the_same_network() {
    let scans = with_scans(2);
    let dir = scans.path();
    let train = format!("{TRAIN} --patches 6000");
    succeed(dir, &format!("{train} --out whole"));
    let mut training = Process::start(dir, &format!("{train} --out resumed --threads 1"));
    training.wait_for("After");
    training.kill();
    assert_says(&fail(dir, &format!("{train} --out resumed --seed 1")), "other pages or settings");
    assert_says(&succeed(dir, &format!("{train} --out resumed")).1, "Resuming after");
    assert!(fs::read(dir.join("whole")).unwrap() == fs::read(dir.join("resumed")).unwrap());
}

#[test]
fn it_trains_without_labels_and_bad_networks_are_refused() {
    let scans = with_scans(1);
    let dir = scans.path();
    assert_says(&fail(dir, &format!("{TRAIN} --out network")), "at least two writers");
    assert_says(&fail(dir, "train-network scans --out scans"), "is a folder");
    fs::write(dir.join("network.checkpoint"), "cut off").unwrap();
    let (_, log) =
        succeed(dir, "train-network scans --patches 700 --configuration a --out network");
    assert_says(&log, "starting afresh");
    succeed(dir, &format!("run scans --preset gcpr15 --network network {SMALL} --out good"));

    let mut bytes = fs::read(dir.join("network")).unwrap();
    fs::write(dir.join("short"), &bytes[..5000]).unwrap();
    bytes[5000] ^= 1;
    fs::write(dir.join("flipped"), bytes).unwrap();
    for (option, cause) in [
        ("--network absent", "absent"),
        ("--network short", "cut off"),
        ("--network flipped", "checksum"),
        ("--network good/model.safetensors", "something else"),
    ] {
        assert_says(&fail(dir, &format!("run scans --preset best --out bad {option}")), cause);
    }
}
