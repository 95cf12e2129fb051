//! From inputs to the pages that they hold, and to samples of those.

use ductus_archive::{Listing, Location, Page, Part};
use ductus_numeric::spread;
use ductus_proto::{Product, Work};

use super::{driver::Driver, earlier::Earlier, page_stage::PageStage};
use crate::JobError;

/// Pages below one folder, sorted by file and index.
#[derive(Clone, Debug)]
pub(super) struct PageSet {
    pub root: Location,
    pub pages: Vec<Page>,
}

/// A place in a random order, which depends on `name` and `seed` alone.
pub(super) fn lot(name: &[u8], seed: u64) -> [u8; 8] {
    let hash = blake3::Hasher::new().update(name).update(&seed.to_le_bytes()).finalize();
    *hash.as_bytes().first_chunk().expect("a hash is longer")
}

impl PageSet {
    /// At most `limit` pages, in order, decided by the seed and each page's own id. Those of the
    /// lowest `tier`, by position, come first. A smaller sample lies within a larger one.
    pub fn sample<T: Ord + Copy>(
        &self,
        limit: usize,
        seed: u64,
        tier: impl Fn(usize) -> T,
    ) -> Self {
        let rank = |(position, page): (usize, &Page)| {
            (tier(position), lot(page.id().as_bytes(), seed), position)
        };
        let mut ranked: Vec<_> = self.pages.iter().enumerate().map(rank).collect();
        if limit < ranked.len() {
            ranked.select_nth_unstable(limit);
            ranked.truncate(limit);
        }
        ranked.sort_unstable_by_key(|&(.., position)| position);
        Self {
            root: self.root.clone(),
            pages: ranked.iter().map(|&(.., at)| self.pages[at].clone()).collect(),
        }
    }

    /// The position here of `page`, which is below `root`.
    pub fn position(&self, root: &Location, page: &Page) -> Option<usize> {
        let location = root.join(&page.file);
        let key = (location.relative_to(&self.root)?, page.index);
        let found = self.pages.binary_search_by(|page| (&*page.file, page.index).cmp(&key)).ok()?;
        self.pages[found].is_unchanged(page).then_some(found)
    }

    /// Whether most of `sample` is among these pages.
    pub fn holds_most_of(&self, sample: &Self) -> bool {
        let held = sample.pages.iter().filter_map(|page| self.position(&sample.root, page));
        2 * held.count() > sample.pages.len()
    }
}

impl Driver<'_> {
    /// The files in `inputs`, or this part's share of them.
    pub fn list(&self, inputs: &[Location]) -> Result<Listing, JobError> {
        self.pool.announce_serial("Listing the scans");
        let listing = ductus_archive::list(
            inputs,
            Some(&self.job.out),
            self.job.part().unwrap_or(Part::WHOLE),
        )?;
        if listing.files.is_empty() && self.job.part().is_none() {
            return Err(JobError::NoScans(listing.root));
        }
        let some = spread(listing.files.len(), 8).map(|at| &listing.files[at].file);
        self.pool.require_visible(some.map(|file| listing.root.join(file)).collect());
        Ok(listing)
    }

    /// The pages in `inputs`, of which nothing is known yet.
    pub fn find_pages(&self, inputs: &[Location]) -> Result<PageSet, JobError> {
        self.count_pages(self.list(inputs)?, &Earlier::default())
    }

    /// Has the workers count the pages of each file that is new.
    pub fn count_pages(
        &self,
        Listing { root, files }: Listing,
        earlier: &Earlier,
    ) -> Result<PageSet, JobError> {
        let known = |file| earlier.count(&root, file, self.job.retry_skipped);
        let mut counts: Vec<Option<u32>> = files.iter().map(known).collect();
        let set = PageSet { root, pages: files };
        let unknown: Vec<usize> = (0..counts.len()).filter(|&at| counts[at].is_none()).collect();
        let stage = PageStage {
            title: "Counting pages",
            unit: "files",
            model: None,
            set: &set,
            task_size: (unknown.len() / 64).clamp(128, 1024),
            work: &|_| Work::Count,
        };
        for done in self.run_stage(&stage, unknown)? {
            if let Product::Counts(found) = &done.outcome.product {
                done.kept().zip(found).for_each(|(at, &count)| counts[at] = Some(count));
            }
        }
        // A file that could not be counted is one page, which will be skipped with its cause.
        let pages =
            set.pages.into_iter().zip(counts).flat_map(|(file, n)| file.siblings(n.unwrap_or(1)));
        let pages: Vec<Page> = pages.collect();
        let mut numbered = pages.iter().filter(|page| page.count > 1).map(Page::id);
        let is_a_file = |id: &String| pages.binary_search_by(|page| page.file.cmp(id)).is_ok();
        match numbered.find(is_a_file) {
            Some(id) => Err(JobError::SameId(id)),
            None => Ok(PageSet { root: set.root, pages }),
        }
    }
}
