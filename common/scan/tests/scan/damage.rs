//! Cut-off and bit-flipped copies of every fixture.

use std::io::Cursor;

use ductus_scan::{Scan, count_pages};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

use crate::{decode, distance, expectations, fixture};

/// The copies of each fixture that each test makes; `DUCTUS_DAMAGE_ROUNDS` asks for more.
fn rounds() -> usize {
    std::env::var("DUCTUS_DAMAGE_ROUNDS").map_or(8, |rounds| rounds.parse().unwrap())
}

#[test]
fn a_cut_off_copy_fails_or_has_lost_nothing() {
    let mut rng = Pcg64::seed_from_u64(1);
    for (name, _) in expectations() {
        let bytes = fixture(&name);
        let Ok(whole) = decode(&bytes) else { continue };
        for _ in 0..rounds() {
            let length = rng.random_range(0..bytes.len());
            let Ok(pages) = decode(&bytes[..length]) else { continue };
            let is_whole = pages.len() == whole.len()
                && pages.iter().zip(&whole).all(|(a, b)| distance(a, b) < 0.1);
            assert!(
                is_whole,
                "the first {length} of {} bytes of {name} pass as a whole scan",
                bytes.len()
            );
        }
    }
}

#[test]
fn a_bit_flipped_copy_is_answered_as_its_headers_foretell() {
    let mut rng = Pcg64::seed_from_u64(2);
    for (name, _) in expectations() {
        let whole = fixture(&name);
        for _ in (0..rounds()).filter(|_| !whole.is_empty()) {
            let mut bytes = whole.clone();
            for _ in 0..rng.random_range(1..4) {
                // Headers lie at either end, and do the most harm.
                let near = rng.random_range(0..bytes.len().min(400));
                let place = [near, bytes.len() - 1 - near, rng.random_range(0..bytes.len())]
                    [rng.random_range(0..3)];
                bytes[place] ^= 1 << rng.random_range(0..8);
            }
            let counted = count_pages(Cursor::new(&bytes)).unwrap();
            let Ok(scan) = Scan::open(bytes) else { continue };
            assert_eq!(scan.pages(), counted, "{name}");
            for index in 0..counted {
                match scan.page(index) {
                    Ok(page) => assert!(page.len() as u64 <= scan.memory(index), "{name}"),
                    Err(error) => assert!(
                        !error.to_string().contains("gave up"),
                        "a decoder panicked on {name}"
                    ),
                }
            }
        }
    }
}
