//! An open archive. What only some questions need is loaded when the first of them comes.

use std::ops::Range;
use std::sync::{Mutex, OnceLock, PoisonError};

use ductus_archive::{Archive, ArchiveError, Location, Row, Shard, Vectors, Volumes};
use ductus_labels::{self as labels, Labels};
use ductus_model::Model;
use ductus_retrieval::gallery::{Gallery, INDEXED_PAGES};
use ductus_retrieval::index::Index;
use rayon::prelude::*;

use crate::{AnswerError, index};

/// An archive, ready for questions.
pub struct Collection {
    pub(crate) archive: Archive,
    /// The folder that the pages' files are in now.
    pub(crate) scans: Location,
    pub(crate) pages: Vec<Row>,
    /// The pages' numbers, in the order of their ids.
    by_id: Vec<usize>,
    vectors: Vec<Vectors>,
    pub(crate) volumes: Volumes,
    model: Lazy<Model>,
    index: Lazy<Index>,
}

impl Collection {
    /// Opens the archive in `location`. `scans` is the folder of its scans, if they have moved.
    pub fn open(location: &Location, scans: Option<Location>) -> Result<Self, AnswerError> {
        let archive = Archive::open(location)?;
        let (manifest, folder) = (archive.manifest(), archive.shard_folder());
        // A large archive's shards are checked as they are indexed; a search reads few rows.
        let read =
            if manifest.pages < INDEXED_PAGES { Shard::vectors } else { Shard::vectors_unchecked };
        let vectors = manifest
            .shards
            .par_iter()
            .map(|shard| read(shard, &folder))
            .collect::<Result<_, _>>()?;
        let pages = archive.pages()?;
        let mut by_id: Vec<usize> = (0..pages.len()).collect();
        by_id.sort_by_key(|&page| &pages[page].id);
        let scans = scans.unwrap_or_else(|| manifest.root.clone());
        let (volumes, model, index) = (Volumes::default(), Lazy::new(), Lazy::new());
        Ok(Self { archive, scans, pages, by_id, vectors, volumes, model, index })
    }

    /// Reads now what would be read on demand, so that a later job may replace the archive.
    pub fn preload(&self) -> Result<(), AnswerError> {
        Ok(self.model().map(drop)?)
    }

    /// The archive.
    pub fn archive(&self) -> &Archive {
        &self.archive
    }

    /// The id of the page with that number.
    pub fn id(&self, page: usize) -> &str {
        &self.pages[page].id
    }

    /// Every page's id, by number.
    pub fn ids(&self) -> Vec<&str> {
        self.pages.iter().map(|page| page.id.as_str()).collect()
    }

    /// The pages' numbers, in the order of their ids.
    pub fn in_order(&self) -> &[usize] {
        &self.by_id
    }

    /// The pages whose ids start with `prefix`, in order.
    pub(crate) fn starting_with<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = usize> + 'a {
        let first = self.by_id.partition_point(|&page| self.id(page) < prefix);
        self.by_id[first..]
            .iter()
            .copied()
            .take_while(move |&page| self.id(page).starts_with(prefix))
    }

    /// The pages' writers. Labels without a page, and pages without a label, are logged.
    pub fn labels(&self, source: &labels::Source) -> Result<Labels, AnswerError> {
        let ids = self.ids();
        let labels = labels::read(source, &ids)?;
        labels.warnings(&ids).iter().for_each(|warning| tracing::warn!("{warning}"));
        Ok(labels)
    }

    /// The pages of each hand, in order. The largest hand comes first.
    pub fn hands(&self) -> Result<Vec<Vec<usize>>, AnswerError> {
        self.check(|_| true)?;
        let rows = self.rows();
        let hand_of = ductus_retrieval::cluster::hands(self.gallery(&rows)?);
        let mut pages = self.by_id.clone();
        pages.sort_by_key(|&page| hand_of[page]);
        Ok(pages.chunk_by(|&a, &b| hand_of[a] == hand_of[b]).map(<[usize]>::to_vec).collect())
    }

    pub(crate) fn rows(&self) -> Vec<&[f32]> {
        self.vectors.iter().flat_map(|shard| shard.as_slice().chunks(shard.dimensions())).collect()
    }

    /// Checks the shards that hold a `used` page, for work that reads much of them anyway.
    pub(crate) fn check(&self, used: impl Fn(usize) -> bool) -> Result<(), ArchiveError> {
        if self.pages.len() < INDEXED_PAGES {
            return Ok(());
        }
        let mut end = 0;
        let mut shards: Vec<_> = self.archive.manifest().shards.iter().zip(&self.vectors).collect();
        shards.retain(|(shard, _)| {
            end += shard.rows;
            (end - shard.rows..end).any(&used)
        });
        let folder = self.archive.shard_folder();
        shards.par_iter().try_for_each(|(shard, vectors)| shard.check(vectors, &folder))
    }

    /// All the [`rows`](Self::rows), with their index if they need one.
    pub(crate) fn gallery<'a>(
        &'a self,
        rows: &'a [&'a [f32]],
    ) -> Result<Gallery<'a>, ArchiveError> {
        let check = |pages: Range<usize>| self.check(|page| pages.contains(&page));
        let open = || self.index.get(|| index::open(&self.archive, rows, check));
        Ok(Gallery { rows, index: (rows.len() >= INDEXED_PAGES).then(open).transpose()? })
    }

    pub(crate) fn model(&self) -> Result<&Model, ArchiveError> {
        self.model.get(|| self.archive.model())
    }
}

/// A value that is made once, and tried again after a failure. Never ask for it from a rayon task:
/// making it may use the pool, and a thread that steals such a task would wait for itself.
struct Lazy<T> {
    value: OnceLock<T>,
    making: Mutex<()>,
}

impl<T> Lazy<T> {
    fn new() -> Self {
        Self { value: OnceLock::new(), making: Mutex::new(()) }
    }

    fn get<E>(&self, make: impl FnOnce() -> Result<T, E>) -> Result<&T, E> {
        let _turn = self.making.lock().unwrap_or_else(PoisonError::into_inner);
        match self.value.get() {
            Some(value) => Ok(value),
            None => make().map(|value| self.value.get_or_init(|| value)),
        }
    }
}
