//! Questions asked through the library, as a program asks them.

use std::fs;

use ductus::{AnswerError, Archive, Declined, Location};
use serde_json::json as value;

use super::with_archive;
use crate::support::{assert_says, json};

#[track_caller]
fn assert_names_no_option(message: &str) {
    assert!(!message.contains("--") && !message.contains("`ductus"), "{message}");
}

#[test]
fn the_library_answers_as_the_command_does_and_names_no_option() {
    let dir = with_archive(3);
    let dir = dir.path();
    let archive = Archive::open(dir.join("out")).unwrap();

    let found = archive.search("w002_1.png", 3).unwrap();
    let printed = json(dir, "search out w002_1.png --top 3");
    assert_eq!(
        serde_json::to_string(&found).unwrap().parse::<serde_json::Value>().unwrap(),
        printed[0]["matches"]
    );
    assert!(found.len() == 3 && found.iter().all(|page| page.id.starts_with("w002")));
    let folder = archive.search(dir.join("scans").to_str().unwrap(), 3);
    assert!(matches!(folder, Err(AnswerError::SeveralQuestioned { .. })));

    let verification = archive.verify("w001_1.png", &["w001_2.png"], None).unwrap();
    assert_eq!(verification.reason.as_ref().unwrap().cause, Declined::NotCalibrated);
    assert_says(value!(verification)["reason"].as_str().unwrap(), "calibrate it");
    assert_names_no_option(&verification.statement());
    let no_pages: [&str; 0] = [];
    assert!(matches!(archive.verify("w001_1.png", &no_pages, None), Err(AnswerError::NoKnownPage)));

    assert!(archive.calibration(None).unwrap().is_none());
    let absent = archive.calibration(Some(&Location::new(dir.join("absent.json"))));
    assert!(matches!(absent, Err(AnswerError::NoCalibration(_))));
    fs::write(dir.join("out/calibration.json"), "{").unwrap();
    assert_names_no_option(&archive.calibration(None).unwrap_err().to_string());

    fs::rename(dir.join("scans"), dir.join("moved")).unwrap();
    let region = "w003_1.png@0,0,100%,60%";
    assert_names_no_option(&archive.search(region, 1).unwrap_err().to_string());
    let archive = archive.with_scans(Location::new(dir.join("moved")));
    assert!(archive.search(region, 1).unwrap()[0].id.starts_with("w003"));
}
