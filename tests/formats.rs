//! What a release stored opens in every later one. Never make these fixtures again; add new ones.

use std::path::Path;

use ductus_archive::{Archive, Location};

use crate::support::{json, vectors};

#[test]
fn an_archive_of_format_1_opens_whole_and_its_model_gives_the_same_vectors() {
    let dir = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/format-1");
    let archive = Archive::open(&Location::new(dir.join("archive"))).unwrap();
    assert_eq!(archive.skipped().unwrap()[0].id, "blank.png");
    let (model, stored) = (archive.model().unwrap(), vectors(&dir.join("archive")));
    assert_eq!(stored.len(), 6);
    for (id, vector) in &stored {
        let fresh = model.vector(&image::open(dir.join("scans").join(id)).unwrap().into_luma8());
        assert!(ductus_numeric::dot(&fresh.unwrap(), vector) > 0.999, "{id}");
    }
    assert_eq!(json(&dir, "search archive w002_1.png")[0]["matches"][0]["id"], "w002_2.png");
}
