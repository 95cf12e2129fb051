//! What a release stored opens in every later one, and gives the same vectors and scores.
//!
//! Never make these fixtures again; add new ones. The tests use only the binary and the documented
//! files, so that no change to a library can change what they check.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    time::{Duration, UNIX_EPOCH},
};

use serde::Deserialize;
use serde_json::Value;
use tempfile::TempDir;

use crate::support::{json, succeed};

/// The folders in `archives`, each with the most that a vector may lie from its record. That also
/// bounds the change in a score. The fixtures' README says what each archive is for.
const ARCHIVES: [(&str, f32); 8] = [
    ("default", CONTOUR_TOLERANCE),
    ("wacv14", SIFT_TOLERANCE),
    ("best", NETWORK_TOLERANCE),
    ("gcpr15", NETWORK_TOLERANCE),
    ("fisher", CONTOUR_TOLERANCE),
    ("vlad", CONTOUR_TOLERANCE),
    ("plain-sift", SIFT_TOLERANCE),
    ("indexed", CONTOUR_TOLERANCE),
];
/// The first so many of them have a calibration.
const CALIBRATED: usize = 3;
/// Where the archives were recorded, and the age that their scans had, in seconds since 1970.
const RECORDED_ROOT: &str = "/tmp/ductus-fixture";
const RECORDED_AGE: Duration = Duration::from_secs(1_700_000_000);

// Processors round differently. The records are from AVX2, and with `DUCTUS_SIMD=sse4.2` vectors lie
// up to 2e-6, 1.3e-4 and 2.7e-3 from them. In the last two, a descriptor's byte may round the other
// way, and a keypoint may come or go.
const CONTOUR_TOLERANCE: f32 = 2e-5;
const NETWORK_TOLERANCE: f32 = 5e-4;
const SIFT_TOLERANCE: f32 = 5e-3;

type Vectors = BTreeMap<String, Vec<f32>>;

/// What the release said about one archive.
#[derive(Deserialize)]
struct Answers {
    /// The input folder and the options that made the archive.
    options: String,
    searches: Vec<Search>,
    /// The vectors of the scans in `new`, which the archive does not hold.
    new_vectors: Vectors,
}

#[derive(Deserialize)]
struct Search {
    query: String,
    matches: Vec<Match>,
}

#[derive(Deserialize)]
struct Match {
    id: String,
    score: f32,
}

/// A scratch copy of one recorded archive, as `archive`, with all the scans beside it.
struct Fixture {
    name: &'static str,
    tolerance: f32,
    dir: TempDir,
    answers: Answers,
}

impl Fixture {
    fn new((name, tolerance): (&'static str, f32)) -> Self {
        let dir = tempfile::tempdir().unwrap();
        for scans in ["pages", "words", "scans", "new"] {
            copy_folder(&fixtures().join(scans), &dir.path().join(scans));
        }
        copy_folder(&fixtures().join("archives").join(name), &dir.path().join("archive"));

        // The copy must look like an archive that never moved, since moving has rules of its own.
        let manifest = dir.path().join("archive/manifest.json");
        let root = dir.path().canonicalize().unwrap();
        let text = fs::read_to_string(&manifest).unwrap();
        fs::write(manifest, text.replace(RECORDED_ROOT, root.to_str().unwrap())).unwrap();

        let answers = fs::read(fixtures().join(format!("answers/{name}.json"))).unwrap();
        Self { name, tolerance, dir, answers: serde_json::from_slice(&answers).unwrap() }
    }

    fn path(&self) -> &Path {
        self.dir.path()
    }

    /// The archive as it was recorded, which no command touches.
    fn original(&self) -> PathBuf {
        fixtures().join("archives").join(self.name)
    }

    /// The folder of scans that the archive holds.
    fn input(&self) -> &str {
        self.answers.options.split(' ').next().unwrap()
    }

    /// Writes the file that `--network` named, if any. The model holds its very bytes.
    fn restore_network(&self) {
        let model = fs::read(self.original().join("model.safetensors")).unwrap();
        let tensors = safetensors::SafeTensors::deserialize(&model).unwrap();
        if let Ok(network) = tensors.tensor("network") {
            fs::write(self.path().join("network"), network.data()).unwrap();
        }
    }

    /// Adds a scan, runs the job on `arguments`, and checks that nothing else has changed.
    fn assert_run_adds_one_page(&self, arguments: &str) {
        const ADDED: &str = "w007_3_colour.png";
        let name = self.name;
        let scans = self.path().join(self.input());
        fs::copy(self.path().join("new").join(ADDED), scans.join(ADDED)).unwrap();
        let summary = json(self.path(), &format!("run {arguments} --out archive"));

        let before = read_vectors(&self.original());
        assert_eq!(summary["encoded"], 1, "{name}: {summary}");
        assert_eq!(summary["unchanged"], before.len(), "{name}: {summary}");
        assert_eq!(summary["trained"], false, "{name}: {summary}");

        let archive = self.path().join("archive");
        let mut after = read_vectors(&archive);
        let added = after.remove(ADDED).unwrap();
        assert_near(&added, &self.answers.new_vectors[ADDED], self.tolerance, name);
        assert!(after == before, "{name}: the stored vectors have changed");
        assert_same_model(&archive, &self.original());
    }
}

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/format-1")
}

/// Copies a folder, and gives its files the recorded age, which a checkout does not keep.
fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir(to).unwrap();
    for entry in fs::read_dir(from).unwrap() {
        let entry = entry.unwrap();
        let target = to.join(entry.file_name());
        if entry.path().is_dir() {
            copy_folder(&entry.path(), &target);
        } else {
            fs::write(&target, fs::read(entry.path()).unwrap()).unwrap();
            let file = fs::File::options().write(true).open(target).unwrap();
            file.set_modified(UNIX_EPOCH + RECORDED_AGE).unwrap();
        }
    }
}

fn read_manifest(archive: &Path) -> Value {
    serde_json::from_slice(&fs::read(archive.join("manifest.json")).unwrap()).unwrap()
}

/// Each page's vector, read as `docs/formats.md` tells other programs to, without our libraries.
fn read_vectors(archive: &Path) -> Vectors {
    let manifest = read_manifest(archive);
    let dimensions = manifest["dimensions"].as_u64().unwrap() as usize;
    let mut vectors = Vectors::new();
    for shard in manifest["shards"].as_array().unwrap() {
        let stem = archive.join("shards").join(shard["name"].as_str().unwrap());
        let npy = fs::read(stem.with_extension("npy")).unwrap();
        // The first ten bytes of a NumPy file end with the length of the header that follows.
        let start = 10 + usize::from(u16::from_le_bytes([npy[8], npy[9]]));
        let values: Vec<f32> =
            npy[start..].as_chunks().0.iter().copied().map(f32::from_le_bytes).collect();
        let mut table = csv::Reader::from_path(stem.with_extension("csv")).unwrap();
        for (row, vector) in table.records().zip(values.chunks(dimensions)) {
            vectors.insert(row.unwrap()[0].to_owned(), vector.to_vec());
        }
    }
    assert_eq!(manifest["pages"], vectors.len());
    vectors
}

#[track_caller]
fn assert_near(vector: &[f32], recorded: &[f32], tolerance: f32, what: &str) {
    assert_eq!(vector.len(), recorded.len(), "{what}");
    let distance = vector.iter().zip(recorded).map(|(a, b)| (a - b).powi(2)).sum::<f32>().sqrt();
    assert!(distance <= tolerance, "{what} lies {distance} from its recorded vector");
}

#[track_caller]
fn assert_same_model(archive: &Path, original: &Path) {
    let name = original.display();
    let hash = &read_manifest(original)["model_hash"];
    assert_eq!(&read_manifest(archive)["model_hash"], hash, "{name}");
    let file = fs::read(original.join("model.safetensors")).unwrap();
    assert!(fs::read(archive.join("model.safetensors")).unwrap() == file, "{name}");
}

/// Encodes the folder `scans` in `dir` with the model of `original`, and expects `recorded`.
fn assert_model_gives(
    dir: &Path,
    scans: &str,
    original: &Path,
    recorded: &Vectors,
    tolerance: f32,
) {
    succeed(dir, &format!("run {scans} --model archive/model.safetensors --out {scans}-again"));
    let archive = dir.join(format!("{scans}-again"));
    let vectors = read_vectors(&archive);
    assert!(vectors.keys().eq(recorded.keys()), "{}: other pages", original.display());
    for (id, vector) in &vectors {
        assert_near(vector, &recorded[id], tolerance, &format!("{}: {id}", original.display()));
    }
    assert_same_model(&archive, original);
}

#[test]
fn an_archive_whose_scans_have_gone_opens_and_its_model_gives_the_same_vectors() {
    let dir = tempfile::tempdir().unwrap();
    let original = fixtures().join("archive");
    copy_folder(&original, &dir.path().join("archive"));
    let found = json(dir.path(), "search archive w002_1.png");
    assert_eq!(found[0]["matches"][0]["id"], "w002_2.png");

    copy_folder(&fixtures().join("scans"), &dir.path().join("scans"));
    assert_model_gives(dir.path(), "scans", &original, &read_vectors(&original), CONTOUR_TOLERANCE);
}

#[test]
fn stored_models_give_the_recorded_vectors() {
    for fixture in ARCHIVES.map(Fixture::new) {
        let original = fixture.original();
        let stored = read_vectors(&original);
        for (scans, recorded) in [(fixture.input(), &stored), ("new", &fixture.answers.new_vectors)]
        {
            assert_model_gives(fixture.path(), scans, &original, recorded, fixture.tolerance);
        }
    }
}

#[test]
fn searches_by_id_and_by_new_scan_give_the_recorded_scores() {
    const TOP: usize = 10;
    for fixture in ARCHIVES.map(Fixture::new) {
        let recorded = &fixture.answers.searches;
        let queries: Vec<&str> = recorded.iter().map(|search| search.query.as_str()).collect();
        let command = format!("search archive {} --top {TOP}", queries.join(" "));
        let found: Vec<Search> = serde_json::from_value(json(fixture.path(), &command)).unwrap();
        assert_eq!(found.len(), recorded.len());

        for (found, recorded) in found.iter().zip(recorded) {
            let what = format!("{}: {}", fixture.name, recorded.query);
            assert_eq!(found.matches.len(), TOP, "{what}");
            // Nearly equal scores may change places, so ranks and ids are checked apart.
            for (hit, same_rank) in found.matches.iter().zip(&recorded.matches) {
                let same_id = recorded.matches.iter().find(|other| other.id == hit.id);
                let same_id = same_id.unwrap_or_else(|| panic!("{what} now finds {}", hit.id));
                for expected in [same_id.score, same_rank.score] {
                    let error = (hit.score - expected).abs();
                    assert!(error <= fixture.tolerance, "{what}: {} is off by {error}", hit.id);
                }
            }
        }
        assert_same_model(&fixture.path().join("archive"), &fixture.original());
    }
}

#[test]
fn stored_calibrations_open_and_apply_to_their_models() {
    for fixture in ARCHIVES.into_iter().take(CALIBRATED).map(Fixture::new) {
        let command = "verify archive --questioned w001_1_grey.png --known w001_2_grey.png";
        let answer = json(fixture.path(), command);
        // Ratios may improve, so none is pinned. This rate can only have come from the stored file.
        assert_eq!(answer["false_accept"], 0.07, "{}: {answer}", fixture.name);
    }
}

#[test]
fn a_rerun_with_the_same_options_encodes_only_the_added_page() {
    for fixture in ARCHIVES.map(Fixture::new) {
        fixture.restore_network();
        fixture.assert_run_adds_one_page(&fixture.answers.options);
    }
}

#[test]
fn a_rerun_without_options_inherits_them_and_encodes_only_the_added_page() {
    for fixture in ARCHIVES.map(Fixture::new) {
        fixture.assert_run_adds_one_page(fixture.input());
    }
}
