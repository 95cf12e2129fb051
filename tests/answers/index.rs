//! The index on disk, for an archive that is large enough to have one.

use std::{fs, path::Path};

use ductus_archive::{Location, Row, Shard};
use serde_json::{Value, json as value};

use super::{ids, with_archive};
use crate::support::{assert_says, json, succeed, vectors};

/// Elements of ±1 that depend on the seed alone.
fn noise(seed: &str, dimensions: usize) -> Vec<f32> {
    let digits: String = (0..dimensions / 64)
        .map(|at| ductus_archive::checksum(format!("{seed}/{at}").as_bytes()))
        .collect();
    digits.bytes().map(|digit| if digit < b'8' { 1.0 } else { -1.0 }).collect()
}

fn best_match(dir: &Path, id: &str) -> String {
    ids(&json(dir, &format!("search out {id}"))[0])[0].to_owned()
}

/// Adds a shard of made-up vectors, whose pages `NAME-0` and `NAME-1` are alike, and so on.
fn add_shard(archive: &Path, name: &str, pages: usize) {
    let file = archive.join("manifest.json");
    let mut manifest: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
    let dimensions = manifest["dimensions"].as_u64().unwrap() as usize;
    let mut rows = Vec::new();
    let mut values = Vec::new();
    for page in 0..pages {
        let hand = noise(&format!("{name}hand {}", page / 2), dimensions);
        let own = noise(&format!("{name}{page}"), dimensions);
        let mut vector: Vec<f32> =
            hand.iter().zip(own).map(|(hand, own)| hand + 0.9 * own).collect();
        ductus_numeric::normalise(&mut vector);
        values.extend(vector);
        let id = format!("{name}-{page}");
        rows.push(Row { id, file: "gone.png".into(), index: 0, descriptors: 1, turn: 0, print: 0 });
    }
    let shard = Shard::write(&Location::new(archive.join("shards")), &rows, &values).unwrap();
    manifest["pages"] = value!(manifest["pages"].as_u64().unwrap() + pages as u64);
    manifest["shards"].as_array_mut().unwrap().push(value!(shard));
    fs::write(file, manifest.to_string()).unwrap();
}

#[test]
fn the_index_follows_the_archive_and_is_never_required() {
    let dir = with_archive(2);
    let dir = dir.path();
    let archive = dir.join("out");
    let index = Location::new(archive.join("index"));
    add_shard(&archive, "old", 1600);

    assert_says(&succeed(dir, "search out old-0").1, "indexing");
    assert_eq!(succeed(dir, "search out old-0").1, "");
    let stored = vectors(&archive);
    let mut others: Vec<&String> = stored.keys().filter(|id| *id != "old-7").collect();
    others.sort_by_cached_key(|id| {
        (-1e7 * ductus_numeric::dot(&stored["old-7"], &stored[*id])) as i64
    });
    assert_eq!(ids(&json(dir, "search out old-7 --top 3")[0]), others[..3]);

    let before = index.names().unwrap();
    add_shard(&archive, "new", 10);
    assert_eq!([best_match(dir, "new-4"), best_match(dir, "old-4")], ["new-5", "old-5"]);
    let after = index.names().unwrap();
    assert!(after != before && after.len() <= before.len() + 1, "{before:?} {after:?}");

    after.iter().for_each(|name| index.join(name).write(b"cut off").unwrap());
    assert_eq!(best_match(dir, "new-2"), "new-3");

    // A file in the folder's place stops even root from writing there.
    fs::remove_dir_all(archive.join("index")).unwrap();
    fs::write(archive.join("index"), "").unwrap();
    assert_says(&succeed(dir, "search out new-2").1, "Searches will be slow");
    assert_eq!(best_match(dir, "new-2"), "new-3");
}
