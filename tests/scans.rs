//! Scans as archives hold them, through the whole job.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use ductus_numeric::dot;

use crate::support::{succeed, vectors};

/// A small model is enough: these tests are about which pixels reach it.
const RUN: &str = "run scans --out archive --keep-print --components 4 --train-sample 5000";

/// The least score of a lossy copy with its original. They reach 0.98 or more.
const CLOSE: f32 = 0.97;
/// Pages with other words than the one that the fixtures copy.
const OTHER_PAGES: [&str; 2] = ["multipage/reference-page-2.png", "multipage/reference-page-3.png"];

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
    fn of_run(dir: &Path, options: &str) -> Self {
        succeed(dir, &format!("{RUN} {options}"));
        Self {
            vectors: vectors(&dir.join("archive")),
            skipped: pairs(&dir.join("archive/skipped.csv")).into_iter().collect(),
        }
    }

    fn vector(&self, id: &str) -> &[f32] {
        self.vectors.get(id).unwrap_or_else(|| panic!("{id} has no vector"))
    }

    /// Fails unless `copy` scores high with its `original`, and higher than with any other page.
    fn assert_close(&self, copy: &str, original: &str) {
        let score = dot(self.vector(copy), self.vector(original));
        assert!(score >= CLOSE, "{copy} scores {score} with its original");
        for other in OTHER_PAGES {
            let rival = dot(self.vector(copy), self.vector(other));
            assert!(
                score > rival,
                "{copy} scores {score} with its original, and {rival} with {other}"
            );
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
    // Scores are relative to the pages that the model learnt from. Were those these copies of one
    // page, the noise of compression would be all that it could see.
    ductus_synth::write_archive(dir.path().join("others"), 1, 3, 2).unwrap();
    let outcome = Outcome::of_run(dir.path(), "--train-on others");
    assert!(outcome.vector("grey/reference.png") != outcome.vector(OTHER_PAGES[0]));

    for (name, expectation) in &expectations {
        match expectation.split_once(':').unwrap_or((expectation, "")) {
            ("same", reference) => {
                assert!(outcome.vector(name) == outcome.vector(reference), "{name}")
            }
            ("close", reference) => outcome.assert_close(name, reference),
            ("pages", references) => {
                for (number, reference) in (1..).zip(references.split('|')) {
                    let page = format!("{name}#{number}");
                    assert!(outcome.vector(&page) == outcome.vector(reference), "{page}");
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
    let outcome = Outcome::of_run(dir.path(), "");

    assert!(outcome.skipped["cut/lossy/baseline.jpg"].contains("cut off"));
    for (name, _) in expectations.iter().filter(|(_, expectation)| expectation != "ignore") {
        for id in [format!("cut/{name}"), format!("flipped/{name}")] {
            assert!(outcome.mentions(&id) || outcome.mentions(&format!("{id}#1")), "{id} is lost");
        }
    }
}
