//! Archives of made-up supervectors: a hand's direction, a shared topic's, and the page's own.

use ductus_numeric::{dot, normalise};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

use super::{Damping, Membership, PageWhitening, Prior};
use crate::Whitening;

const DIM: usize = 3001;
const SETTINGS: Whitening = Whitening { own_directions: 32, other_directions: 512 };

fn direction(kind: u64, number: u32) -> Vec<f32> {
    let mut random = Pcg64::seed_from_u64(kind << 32 | u64::from(number));
    (0..DIM).map(|_| random.random_range(-1.0..1.0)).collect()
}

/// A page for each of `writers`, on three topics in turn, which weigh `topic` beside the hand.
fn pages(writers: &[u32], topic: f32, first: u32) -> Vec<Vec<f32>> {
    let page = |(&writer, page): (&u32, u32)| {
        let [hand, shared, own] =
            [direction(0, writer), direction(1, page % 3), direction(2, page)];
        let mut row: Vec<f32> =
            (0..DIM).map(|i| hand[i] + topic * shared[i] + 1.2 * own[i]).collect();
        normalise(&mut row);
        row
    };
    writers.iter().zip(first..).map(page).collect()
}

fn hands(first: u32, count: u32, pages_each: u32) -> Vec<u32> {
    (0..count * pages_each).map(|page| first + page / pages_each).collect()
}

fn no_prior() -> Prior {
    Prior { damping: Damping::default(), own_share: 1.0 }
}

fn fit(pages: &[Vec<f32>], own_pages: bool) -> PageWhitening {
    PageWhitening::fit(SETTINGS, no_prior(), pages.concat(), &vec![None; pages.len()], own_pages)
        .unwrap()
}

fn finish(whitening: &PageWhitening, pages: &[Vec<f32>]) -> Vec<Vec<f32>> {
    let mut pages = pages.to_vec();
    for page in &mut pages {
        whitening.apply(page);
        normalise(page);
    }
    pages
}

/// The lowest score within a hand, less the highest between hands.
fn margin(pages: &[Vec<f32>], writers: &[u32]) -> f32 {
    let (mut lowest, mut highest) = (1.0f32, -1.0f32);
    for (i, j) in (0..pages.len()).flat_map(|i| (0..i).map(move |j| (i, j))) {
        let score = dot(&pages[i], &pages[j]);
        if writers[i] == writers[j] {
            lowest = lowest.min(score);
        } else {
            highest = highest.max(score);
        }
    }
    lowest - highest
}

#[test]
fn topics_are_damped_by_own_pages_by_others_and_by_known_writers() {
    let (writers, others) = (hands(0, 60, 4), hands(100, 30, 4));
    let (archive, training) = (pages(&writers, 1.1, 0), pages(&others, 1.1, 1000));
    assert!(margin(&archive, &writers) < 0.0);
    let known: Vec<_> = others.iter().copied().map(Some).collect();
    let by_writers =
        PageWhitening::fit(SETTINGS, no_prior(), training.concat(), &known, false).unwrap();
    for (name, whitening) in
        [("own", fit(&archive, true)), ("other", fit(&training, false)), ("known", by_writers)]
    {
        let margin = margin(&finish(&whitening, &archive), &writers);
        assert!(margin > 0.15, "{name}: {margin}");
    }
}

#[test]
fn prolific_hands_and_small_archives_keep_their_hands() {
    let half = [hands(0, 1, 100), hands(1, 50, 2)].concat();
    for (name, writers) in [("half", half), ("few", hands(0, 4, 50)), ("twenty", hands(0, 5, 4))] {
        let archive = pages(&writers, 0.3, 0);
        let margin = margin(&finish(&fit(&archive, true), &archive), &writers);
        assert!(margin > 0.15, "{name}: {margin}");
    }
}

#[test]
fn one_page_two_pages_and_copies_give_vectors_of_unit_length() {
    let two = pages(&[0, 1], 0.3, 0);
    for sample in [&two[..1], &two, &vec![two[0].clone(); 9]] {
        for own_pages in [true, false] {
            let finished = finish(&fit(sample, own_pages), &two);
            assert!(finished.iter().all(|page| (dot(page, page) - 1.0).abs() < 1e-4));
        }
    }
    assert!(
        PageWhitening::fit(SETTINGS, no_prior(), vec![f32::NAN; 2 * DIM], &[None; 2], true)
            .is_none()
    );
}

#[test]
fn the_sample_is_recognised_and_other_pages_of_its_hands_are_not() {
    let writers = hands(0, 20, 3);
    let (sample, others) = (pages(&writers, 1.0, 0), pages(&writers, 1.0, 600));
    let known: Vec<_> = writers.iter().map(|&writer| (writer < 5).then_some(writer)).collect();
    let whitening =
        PageWhitening::fit(SETTINGS, no_prior(), sample.concat(), &known, true).unwrap();
    let recognised = |pages: &[Vec<f32>]| -> Vec<_> {
        let vectors = finish(&whitening, pages);
        vectors.iter().map(|page| whitening.sample.recognise(&whitening.invert(page))).collect()
    };
    assert_eq!(recognised(&sample[..15]), [Membership::Labelled; 15]);
    assert_eq!(recognised(&sample[15..]), [Membership::Unlabelled; 45]);
    assert_eq!(recognised(&others), [Membership::Outside; 60]);

    let again = whitening.refit(SETTINGS, 1.0, sample[15..].concat()).unwrap();
    assert_eq!((again.damping, again.offset), (whitening.damping, whitening.offset));
}

#[test]
fn whitening_can_be_undone() {
    let sample = pages(&hands(0, 20, 3), 1.0, 0);
    let probes = [sample[0].clone(), pages(&[99], 1.0, 99).remove(0)];
    for own_pages in [true, false] {
        let whitening = fit(&sample, own_pages);
        for (page, finished) in probes.iter().zip(finish(&whitening, &probes)) {
            assert!(dot(page, &whitening.invert(&finished)) > 0.9999);
        }
    }
}
