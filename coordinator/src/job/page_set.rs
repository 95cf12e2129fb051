//! Sorted pages, and samples of them.

use ductus_archive::{Location, Page};
use serde::{Deserialize, Serialize};

/// Pages below one folder, sorted by file and index. A page's position is its index in `pages`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct PageSet {
    pub root: Location,
    pub pages: Vec<Page>,
}

/// A key that sorts names into a random order. It depends on `name` and `seed` alone.
pub(super) fn shuffle_key(name: &[u8], seed: u64) -> [u8; 8] {
    let hash = blake3::Hasher::new().update(name).update(&seed.to_le_bytes()).finalize();
    *hash.as_bytes().first_chunk().expect("a hash is longer")
}

impl PageSet {
    /// At most `limit` pages, in order, decided by the seed and each page's own id. A smaller
    /// sample lies within a larger one.
    pub fn sample(&self, limit: usize, seed: u64) -> Self {
        self.stratified_sample(limit, seed, |_| ())
    }

    /// A [`sample`](Self::sample) that uses up the lowest stratum first, then the next, and so on.
    /// `stratum` is given a page's position.
    pub fn stratified_sample<T: Ord>(
        &self,
        limit: usize,
        seed: u64,
        stratum: impl Fn(usize) -> T,
    ) -> Self {
        let mut ranked = Vec::with_capacity(self.pages.len());
        for (position, page) in self.pages.iter().enumerate() {
            ranked.push((stratum(position), shuffle_key(page.id().as_bytes(), seed), position));
        }
        if limit < ranked.len() {
            ranked.select_nth_unstable(limit);
            ranked.truncate(limit);
        }
        ranked.sort_unstable_by_key(|&(.., position)| position);
        let pages = ranked.iter().map(|&(.., position)| self.pages[position].clone());
        Self { root: self.root.clone(), pages: pages.collect() }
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
