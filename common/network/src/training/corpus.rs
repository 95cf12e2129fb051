//! The pages that a training draws its patches from, and their classes.
//!
//! Pages are held as runs of ink, and a patch is drawn only when it is needed. So a training never
//! repeats a fixed set of patches, and its memory does not depend on its length.

use std::collections::BTreeMap;

use ductus_ink::Ink;
use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};
use rand_pcg::Pcg64Mcg;
use rayon::prelude::*;

use super::{Purpose, generator};
use crate::PATCH;

const MOST_PAGES: usize = 4000;
/// Leaves each writer four pages.
const MOST_WRITERS: usize = MOST_PAGES / 4;
/// The most pixels of outline that all pages may have together. Each takes about 5 bytes.
const MOST_CONTOUR: f64 = 1.5e8;
/// The most points of a page's contour that patches are centred near.
const POINTS: usize = 10_000;
/// Pages are read this many at a time, until there are enough.
const READ_TOGETHER: usize = 64;
/// One writer in this many gives up a page, to measure the network on.
const HOLD_BACK_EVERY: usize = 5;

/// There is nothing to tell apart.
#[derive(Debug, thiserror::Error)]
#[error("training needs writing of at least two {unit}, and there is writing of {found}")]
pub struct TooFewClasses {
    unit: &'static str,
    found: usize,
}

/// What a page is used for.
#[derive(Clone, Copy, Debug)]
pub enum Part {
    /// Learning.
    Training,
    /// Measuring what was learnt.
    HeldBack,
}

struct Page {
    ink: Ink,
    points: Vec<[f32; 2]>,
    class: usize,
}

/// A bounded sample of an archive's pages.
pub struct Corpus {
    parts: [Vec<Page>; 2],
    classes: usize,
}

impl Corpus {
    /// Samples pages for a network that learns to name their writers. `writers` has an entry for
    /// each page, and those without a writer are left out. `read` gives the ink of the page with
    /// an index, or `None` if it is to be skipped.
    pub fn labelled<E: From<TooFewClasses> + Send>(
        writers: &[Option<u32>],
        seed: u64,
        read: impl Fn(usize) -> Result<Option<Ink>, E> + Sync,
    ) -> Result<Self, E> {
        let order = in_turns(writers, &mut generator(seed, Purpose::Pages, 0));
        let mut by_writer = BTreeMap::<_, Vec<Ink>>::new();
        for (index, ink) in read_enough(&order, read)? {
            by_writer.entry(writers[index]).or_default().push(ink);
        }
        let mut corpus = Self { parts: Default::default(), classes: by_writer.len() };
        let mut spare = 0;
        for (class, inks) in by_writer.into_values().enumerate() {
            let mut pages: Vec<Page> =
                inks.into_par_iter().map(|ink| Page::new(ink, class)).collect();
            if pages.len() > 1 {
                if spare % HOLD_BACK_EVERY == 0 {
                    corpus.parts[Part::HeldBack as usize].extend(pages.pop());
                }
                spare += 1;
            }
            corpus.parts[Part::Training as usize].append(&mut pages);
        }
        if corpus.classes < 2 {
            return Err(TooFewClasses { unit: "writers", found: corpus.classes }.into());
        }
        Ok(corpus)
    }

    /// The number of classes that the network tells apart.
    pub fn classes(&self) -> usize {
        self.classes
    }

    /// The number of pages in a part.
    pub fn pages(&self, part: Part) -> usize {
        self.parts[part as usize].len()
    }

    /// A random patch and its class.
    pub(super) fn plain_patch(&self, part: Part, rng: &mut Pcg64Mcg) -> (Vec<u8>, usize) {
        let page = self.parts[part as usize].choose(rng).expect("the part has pages");
        let point = page.points.choose(rng).expect("ink has a contour");
        // Description moves a patch by up to a pixel, to share its convolutions.
        let corner = point.map(|place| place - PATCH as f32 / 2.0 + rng.random_range(-1.0..1.0));
        let patch =
            page.ink.render_window(1.0, corner.map(|c| c.round() as i32), [PATCH as u32; 2]);
        (patch.into_raw(), page.class)
    }

    pub(super) fn varied_patch(&self, rng: &mut Pcg64Mcg) -> (Vec<u8>, usize) {
        self.plain_patch(Part::Training, rng)
    }

    pub(super) fn hash(&self, hasher: &mut blake3::Hasher) {
        for page in self.parts.iter().flatten() {
            hasher.update(bytemuck::cast_slice(&page.points)).update(&page.class.to_le_bytes());
        }
    }
}

impl Page {
    fn new(ink: Ink, class: usize) -> Self {
        Self { points: ink.contour(POINTS), ink, class }
    }
}

/// The labelled pages in random order, but with the writers taking turns, so that the first so
/// many are spread evenly over them. Writers with the most pages are preferred.
fn in_turns(writers: &[Option<u32>], rng: &mut Pcg64Mcg) -> Vec<usize> {
    let mut by_writer = BTreeMap::<u32, Vec<usize>>::new();
    for (index, writer) in writers.iter().enumerate() {
        writer.inspect(|&writer| by_writer.entry(writer).or_default().push(index));
    }
    let mut groups: Vec<Vec<usize>> = by_writer.into_values().collect();
    groups.shuffle(rng);
    groups.sort_by_key(|pages| std::cmp::Reverse(pages.len().min(MOST_PAGES / MOST_WRITERS)));
    let mut turns = Vec::new();
    for mut pages in groups.into_iter().take(MOST_WRITERS) {
        pages.shuffle(rng);
        turns.extend(pages.into_iter().enumerate());
    }
    turns.sort_by_key(|&(turn, _)| turn);
    turns.into_iter().map(|(_, index)| index).collect()
}

/// Reads pages in the given `order` until a bound is reached.
fn read_enough<E: Send>(
    order: &[usize],
    read: impl Fn(usize) -> Result<Option<Ink>, E> + Sync,
) -> Result<Vec<(usize, Ink)>, E> {
    let (mut pages, mut contour) = (Vec::new(), 0.0);
    for indices in order.chunks(READ_TOGETHER) {
        let inks: Vec<_> = indices.par_iter().map(|&index| read(index)).collect();
        for (&index, ink) in indices.iter().zip(inks) {
            let Some(ink) = ink? else { continue };
            contour += f64::from(ink.contour_length());
            pages.push((index, ink));
            if pages.len() == MOST_PAGES || contour > MOST_CONTOUR {
                return Ok(pages);
            }
        }
    }
    Ok(pages)
}
