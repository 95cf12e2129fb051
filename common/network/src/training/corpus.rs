//! The pages that a training draws its patches from, and their classes.
//!
//! Pages are held as runs of ink, and a patch is drawn only when it is needed. So a training never
//! repeats a fixed set of patches, and its memory does not depend on its length.

use std::collections::BTreeMap;
use std::ops::Range;

use ductus_ink::Ink;
use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};
use rand_pcg::Pcg64Mcg;
use rayon::prelude::*;

use super::{Purpose, generator};
use crate::PATCH;

/// The sample's bound, which keeps the time for reading independent of the archive's size.
const MOST_PAGES: usize = 4000;
/// Leaves each writer four pages.
const MOST_WRITERS: usize = MOST_PAGES / 4;
/// The most pixels of outline that all pages may have together. Each takes about 5 bytes.
const MOST_CONTOUR: f64 = 1.5e8;
/// The most points of a page's contour that patches are centred near.
const POINTS: usize = 10_000;
/// The size of ordinary handwriting at 300 dpi, in pixels, and the pen's share in measuring it.
const WRITING_SIZE: f32 = 28.0;
const PEN_SHARE: f32 = 0.4;
/// Writing of these sizes is learnt as it was scanned, since size is part of a hand. Other sizes
/// come from other resolutions.
const USUAL_SIZES: Range<f32> = 18.0..42.0;
/// The logarithm of the most that a patch is enlarged or shrunk by, at random.
const ZOOM: f32 = 0.08;
/// Pages are read this many at a time, until there are enough.
const READ_TOGETHER: usize = 64;
/// One class in this many gives up some of its writing, to measure the network on.
const HOLD_BACK_EVERY: usize = 5;

/// There is nothing to tell apart.
#[derive(Debug, thiserror::Error)]
#[error("training needs at least two {unit} with writing, and found {found}")]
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
    /// What the ink is drawn at.
    scale: f32,
    /// Points of its contour, from top to bottom.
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
        // Only a writer with several pages can give one up and still be learnt.
        let mut writers_with_several = 0;
        for (class, inks) in by_writer.into_values().enumerate() {
            let mut pages: Vec<Page> =
                inks.into_par_iter().map(|ink| Page::new(ink, class)).collect();
            if pages.len() > 1 {
                if writers_with_several % HOLD_BACK_EVERY == 0 {
                    corpus.parts[Part::HeldBack as usize].extend(pages.pop());
                }
                writers_with_several += 1;
            }
            corpus.parts[Part::Training as usize].append(&mut pages);
        }
        if corpus.classes < 2 {
            return Err(TooFewClasses { unit: "writers", found: corpus.classes }.into());
        }
        Ok(corpus)
    }

    /// Samples from `count` pages for a network that learns to tell which page a patch is from.
    /// What sets a page apart is mostly its writer's hand. A network cannot name a page that it has
    /// never seen, so what is held back is the last lines of some.
    pub fn unlabelled<E: From<TooFewClasses> + Send>(
        count: usize,
        seed: u64,
        read: impl Fn(usize) -> Result<Option<Ink>, E> + Sync,
    ) -> Result<Self, E> {
        let mut order: Vec<usize> = (0..count).collect();
        order.shuffle(&mut generator(seed, Purpose::Pages, 0));
        let inks = read_enough(&order, read)?.into_par_iter().enumerate();
        let mut pages: Vec<Page> = inks.map(|(class, (_, ink))| Page::new(ink, class)).collect();
        if pages.len() < 2 {
            return Err(TooFewClasses { unit: "pages", found: pages.len() }.into());
        }
        let held_back =
            pages.iter_mut().step_by(HOLD_BACK_EVERY).map(Page::split_off_last_lines).collect();
        Ok(Self { classes: pages.len(), parts: [pages, held_back] })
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
    pub(super) fn patch(&self, part: Part, rng: &mut Pcg64Mcg) -> (Vec<u8>, usize) {
        let page = self.parts[part as usize].choose(rng).expect("the part has pages");
        let point = page.points.choose(rng).expect("ink has a contour");
        let scale = page.scale * rng.random_range(-ZOOM..ZOOM).exp();
        // Description moves a patch by up to a pixel, to share its convolutions.
        let corner = point.map(|place| {
            (scale * place - PATCH as f32 / 2.0 + rng.random_range(-1.0..1.0)).round() as i32
        });
        (page.ink.render_window(scale, corner, [PATCH as u32; 2]).into_raw(), page.class)
    }

    /// Adds what tells this corpus from another: every page's points and class.
    pub(super) fn hash(&self, hasher: &mut blake3::Hasher) {
        for page in self.parts.iter().flatten() {
            let words =
                page.points.iter().flat_map(|[x, y]| [x.to_bits(), y.to_bits(), page.class as u32]);
            hasher.update(bytemuck::cast_slice(&words.collect::<Vec<_>>()));
        }
    }
}

impl Page {
    fn new(ink: Ink, class: usize) -> Self {
        let size = ink.size(PEN_SHARE);
        let scale = if USUAL_SIZES.contains(&size) { 1.0 } else { WRITING_SIZE / size };
        Self { points: ink.contour(POINTS), ink, scale, class }
    }

    /// Gives up the lowest quarter of its points.
    fn split_off_last_lines(&mut self) -> Self {
        let points = self.points.split_off(self.points.len() * 3 / 4);
        Self { ink: self.ink.clone(), points, ..*self }
    }
}

/// The labelled pages in random order, but with the writers taking turns, so that the first so
/// many are spread evenly over them. Writers with the most pages are preferred.
fn in_turns(writers: &[Option<u32>], rng: &mut Pcg64Mcg) -> Vec<usize> {
    let mut by_writer = BTreeMap::<u32, Vec<usize>>::new();
    for (index, writer) in writers.iter().enumerate() {
        if let Some(writer) = *writer {
            by_writer.entry(writer).or_default().push(index);
        }
    }
    let mut groups: Vec<Vec<usize>> = by_writer.into_values().collect();
    groups.shuffle(rng);
    // The sort is stable and the count is capped, so writers with enough pages stay in random order.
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
    let mut pages = Vec::new();
    let mut contour = 0.0;
    // Pages are read side by side but taken in order, so the sample is the same on any threads.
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

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    #[test]
    fn a_huge_archive_gives_a_bounded_sample_spread_over_its_writers() {
        // One writer has nine pages in ten, and 20,000 others have five each.
        let writer = |page: u32| Some(if page.is_multiple_of(10) { 1 + page / 50 } else { 0 });
        let writers: Vec<_> = (0..1_000_000).map(writer).collect();
        let ink = ductus_ink::Finder::V2.find(
            &image::imageops::crop_imm(&ductus_synth::page(1, 1, 1), 0, 0, 400, 200).to_image(),
        );
        let reads = AtomicUsize::new(0);
        let read = |_| {
            reads.fetch_add(1, Ordering::Relaxed);
            ink.clone().map(Some)
        };
        let pages =
            read_enough(&in_turns(&writers, &mut generator(0, Purpose::Pages, 0)), read).unwrap();
        assert!(reads.into_inner() < MOST_PAGES + READ_TOGETHER);
        let mut counts = BTreeMap::new();
        pages.iter().for_each(|(index, _)| *counts.entry(writers[*index]).or_insert(0) += 1);
        assert_eq!(counts.into_values().collect::<Vec<_>>(), [4; MOST_WRITERS]);
    }
}
