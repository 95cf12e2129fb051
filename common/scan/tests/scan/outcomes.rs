//! Every fixture has the outcome that `expected.csv` gives.

use std::io::Cursor;

use ductus_scan::{Scan, count_pages, is_candidate};

use crate::{decode, distance, expectations, fixture, reference};

fn check(name: &str, expectation: &str) -> Result<(), String> {
    let is_litter = !is_candidate(name.rsplit('/').next().unwrap());
    if is_litter || expectation == "ignore" {
        return (is_litter && expectation == "ignore")
            .then_some(())
            .ok_or("wrongly taken or passed over".into());
    }
    let (kind, references) = expectation.split_once(':').unwrap_or((expectation, ""));
    match (kind, decode(&fixture(name))) {
        ("error", Err(error)) if error.to_string().contains(references) => Ok(()),
        (_, Err(error)) => Err(error.to_string()),
        ("error", Ok(_)) => Err("was read".into()),
        ("no-features", Ok(_)) => Ok(()),
        (_, Ok(pages)) => {
            let references: Vec<_> = references.split('|').map(reference).collect();
            let distances: Vec<_> =
                pages.iter().zip(&references).map(|(a, b)| distance(a, b)).collect();
            let right =
                |&distance: &f64| if kind == "close" { distance < 2.0 } else { distance == 0.0 };
            let all_right = pages.len() == references.len() && distances.iter().all(right);
            all_right.then_some(()).ok_or(format!("{} pages, off by {distances:?}", pages.len()))
        }
    }
}

#[test]
fn every_fixture_has_its_expected_outcome() {
    let failure = |(name, expectation): &(String, String)| {
        Some(format!("{name}: {}", check(name, expectation).err()?))
    };
    let failures: Vec<_> = expectations().iter().filter_map(failure).collect();
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn headers_foretell_the_pages_and_their_sizes() {
    for (name, _) in expectations() {
        let bytes = fixture(&name);
        let scan = Scan::open(bytes.clone());
        assert_eq!(
            count_pages(Cursor::new(&bytes)).unwrap(),
            scan.as_ref().map_or(1, Scan::pages),
            "{name}"
        );
        let Ok(scan) = scan else { continue };
        if let Ok(page) = scan.page(0) {
            assert_eq!(scan.pixels(0), page.len() as u64, "{name}");
        }
        assert!(scan.page(scan.pages()).is_err(), "{name}");
    }
}

#[test]
fn a_lossless_jpeg_2000_keeps_every_pixel_however_large_it_is() {
    let page = decode(&fixture("large/lossless-90-megapixels.jp2")).unwrap().remove(0);
    assert_eq!(page.dimensions(), (9500, 9500));
    assert_eq!([9000, 9001, 9002].map(|x| page.get_pixel(x, 9002)[0]), [128, 0, 128]);
}
