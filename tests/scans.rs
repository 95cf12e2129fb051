//! Scans as archives hold them, through the whole job.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use crate::support::{succeed, vectors};

/// A small model is enough: these tests are about which pixels reach it.
const RUN: &str = "run scans --out archive --components 4 --train-sample 5000";

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("common/scan/tests/fixtures")
}

fn pairs(file: &Path) -> Vec<(String, String)> {
    csv::Reader::from_path(file).unwrap().deserialize().map(Result::unwrap).collect()
}

/// Copies each fixture into `dir`, as `change` leaves its bytes.
fn copy_fixtures(dir: &Path, mut change: impl FnMut(&mut Vec<u8>)) -> Vec<(String, String)> {
    let expectations = pairs(&fixtures().join("expected.csv"));
    for (name, _) in &expectations {
        let mut bytes = fs::read(fixtures().join(name)).unwrap();
        change(&mut bytes);
        fs::create_dir_all(dir.join(name).parent().unwrap()).unwrap();
        fs::write(dir.join(name), bytes).unwrap();
    }
    expectations
}

/// What the job in `dir` made of each page.
struct Outcome {
    vectors: BTreeMap<String, Vec<f32>>,
    skipped: BTreeMap<String, String>,
}

impl Outcome {
    fn of_run(dir: &Path) -> Self {
        succeed(dir, RUN);
        Self {
            vectors: vectors(&dir.join("archive")),
            skipped: pairs(&dir.join("archive/skipped.csv")).into_iter().collect(),
        }
    }

    fn mentions(&self, id: &str) -> bool {
        self.vectors.contains_key(id) || self.skipped.contains_key(id)
    }
}

#[test]
fn equal_pixels_give_equal_vectors_and_the_rest_is_listed() {
    let dir = tempfile::tempdir().unwrap();
    let expectations = copy_fixtures(&dir.path().join("scans"), |_| {});
    let outcome = Outcome::of_run(dir.path());
    let vector = |id: &str| outcome.vectors.get(id).unwrap_or_else(|| panic!("{id} has no vector"));
    assert!(vector("grey/reference.png") != vector("multipage/reference-page-2.png"));

    for (name, expectation) in &expectations {
        match expectation.split_once(':').unwrap_or((expectation, "")) {
            ("same", reference) => assert!(vector(name) == vector(reference), "{name}"),
            ("close", _) => assert!(!vector(name).is_empty()),
            ("pages", references) => {
                for (number, reference) in (1..).zip(references.split('|')) {
                    assert!(vector(&format!("{name}#{number}")) == vector(reference), "{name}");
                }
            }
            ("ignore", _) => assert!(!outcome.mentions(name), "{name}"),
            (_, cause) => {
                let reason = outcome.skipped.get(name);
                assert!(reason.is_some_and(|reason| reason.contains(cause)), "{name}: {reason:?}");
                assert!(!outcome.vectors.contains_key(name), "{name}");
            }
        }
    }
}

#[test]
fn a_job_accounts_for_every_cut_off_or_bit_flipped_file() {
    let dir = tempfile::tempdir().unwrap();
    let scans = dir.path().join("scans");
    let expectations =
        copy_fixtures(&scans.join("cut"), |bytes| bytes.truncate(bytes.len() * 2 / 3));
    let mut step = 0;
    copy_fixtures(&scans.join("flipped"), |bytes| {
        step += 1;
        // Every other flip lands in the header.
        let reach = if step % 2 == 0 { bytes.len() } else { bytes.len().min(200) };
        if reach > 0 {
            bytes[step * 7919 % reach] ^= 1 << (step % 8);
        }
    });
    let outcome = Outcome::of_run(dir.path());

    assert!(outcome.skipped["cut/lossy/baseline.jpg"].contains("cut off"));
    for (name, _) in expectations.iter().filter(|(_, expectation)| expectation != "ignore") {
        for id in [format!("cut/{name}"), format!("flipped/{name}")] {
            assert!(outcome.mentions(&id) || outcome.mentions(&format!("{id}#1")), "{id} is lost");
        }
    }
}
