//! Seeded pages of synthetic handwriting.
//!
//! All writers learnt one alphabet of joined letters. Each has their own form of every letter, and
//! their own slant, size and pen. Every page bears a different text, so that two pages resemble
//! each other only through the hand that wrote them.

mod alphabet;
mod hand;
mod pen;

use std::fmt::Write;
use std::path::Path;
use std::{fs, io};

use image::GrayImage;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

use hand::Hand;

const WIDTH: u32 = 900;
const HEIGHT: u32 = 500;
const MARGIN: f32 = 30.0;

/// Draws one page of one writer: dark, anti-aliased ink on white, 900 by 500 pixels.
pub fn page(seed: u64, writer: u32, page: u32) -> GrayImage {
    let hand = Hand::new(&mut generator(seed, writer, None));
    let rng = &mut generator(seed, writer, Some(page));
    let mut sheet = GrayImage::from_pixel(WIDTH, HEIGHT, [255].into());

    let mut baseline = MARGIN + 2.0 * hand.x_height;
    while baseline + hand.x_height < HEIGHT as f32 - MARGIN {
        // Lines are never quite level, and never start at quite the same place.
        let drift = rng.random_range(-0.008..0.008);
        let mut left = MARGIN + rng.random_range(0.0..hand.x_height);
        loop {
            let word = hand.word(&alphabet::random_word(rng), [left, baseline + drift * left], rng);
            if word.right > WIDTH as f32 - MARGIN {
                break;
            }
            word.strokes.iter().for_each(|stroke| hand.pen.draw(&mut sheet, stroke));
            left = word.right + hand.x_height * rng.random_range(0.7..1.2);
        }
        baseline += 3.4 * hand.x_height;
    }
    sheet
}

/// Writes `pages_each` pages for each of `writers` writers into `dir`, which is made if need be.
///
/// Writers and pages count from 1: `w001_2.png` is `page(seed, 1, 2)`. Beside the pages goes
/// `labels.csv`, with the columns `file` and `writer`.
pub fn write_archive(
    dir: impl AsRef<Path>,
    seed: u64,
    writers: u32,
    pages_each: u32,
) -> io::Result<()> {
    let dir = dir.as_ref();
    fs::create_dir_all(dir)?;
    let mut labels = String::from("file,writer\n");
    for writer in 1..=writers {
        for number in 1..=pages_each {
            let name = format!("w{writer:03}_{number}.png");
            page(seed, writer, number).save(dir.join(&name)).map_err(io::Error::other)?;
            writeln!(labels, "{name},w{writer:03}").map_err(io::Error::other)?;
        }
    }
    fs::write(dir.join("labels.csv"), labels)
}

/// The random numbers behind a writer's hand, or behind one of their pages.
fn generator(seed: u64, writer: u32, page: Option<u32>) -> Pcg64 {
    let writer_key = mix(seed, writer.into());
    // No page has the number that stands for the hand itself.
    Pcg64::seed_from_u64(mix(writer_key, page.map_or(u64::MAX, u64::from)))
}

/// The key goes through a generator, so that neighbouring numbers give unrelated results.
fn mix(key: u64, value: u64) -> u64 {
    Pcg64::seed_from_u64(key).random::<u64>() ^ value
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_depends_on_all_three_numbers_and_nothing_else() {
        let first = page(1, 2, 3);
        assert!(first == page(1, 2, 3));
        assert!([page(2, 2, 3), page(1, 3, 3), page(1, 2, 4)].iter().all(|other| *other != first));
    }

    #[test]
    fn every_hand_fills_its_page_with_a_likely_share_of_ink() {
        for writer in 0..50 {
            let sheet = page(0, writer, 0);
            let share =
                sheet.iter().filter(|&&grey| grey < 128).count() as f32 / sheet.len() as f32;
            assert!((0.03..0.25).contains(&share), "writer {writer} covers {share}");
        }
    }

    #[test]
    fn an_archive_holds_its_pages_and_their_labels() {
        let dir = tempfile::tempdir().unwrap();
        write_archive(dir.path(), 7, 2, 1).unwrap();
        let labels = fs::read_to_string(dir.path().join("labels.csv")).unwrap();
        assert_eq!(labels, "file,writer\nw001_1.png,w001\nw002_1.png,w002\n");
        assert!(image::open(dir.path().join("w002_1.png")).unwrap().into_luma8() == page(7, 2, 1));
    }
}
