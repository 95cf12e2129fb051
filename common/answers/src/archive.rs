//! An open archive. What only some questions need is loaded when the first of them comes.

use std::path::Path;

use ductus_archive::{ArchiveError, Location, Manifest, Row, Skipped, Volumes};
use ductus_labels::{self as labels, Labels};
use ductus_model::Model;
use ductus_retrieval::VectorStore;
use ductus_retrieval::index::Indexed;

use crate::lazy::Lazy;
use crate::shards::Shards;
use crate::{AnswerError, Hand, index};

/// The result of a job, ready for questions.
pub struct Archive {
    pub(crate) files: ductus_archive::Archive,
    /// The folder that the pages' files are in now.
    pub(crate) scans: Location,
    /// The page of each row of the store.
    pub(crate) pages: Vec<Row>,
    /// The rows, in the order of their pages' ids.
    pub(crate) rows_by_id: Vec<usize>,
    /// The vectors. Whatever looks for the nearest rows takes [`Self::searchable`] instead.
    pub(crate) store: Shards,
    pub(crate) volumes: Volumes,
    model: Lazy<Model>,
    indexed: Lazy<Indexed<Shards>>,
}

impl Archive {
    /// Opens the archive in a folder, or at an `s3://` address.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self, AnswerError> {
        Self::open_at(&Location::new(folder))
    }

    /// Opens the archive at a [`Location`].
    pub fn open_at(location: &Location) -> Result<Self, AnswerError> {
        let files = ductus_archive::Archive::open(location)?;
        let store = Shards::open(&files)?;
        let pages = files.pages()?;
        let mut rows_by_id: Vec<usize> = (0..pages.len()).collect();
        rows_by_id.sort_by_key(|&row| &pages[row].id);
        Ok(Self {
            scans: files.manifest().root.clone(),
            files,
            pages,
            rows_by_id,
            store,
            volumes: Volumes::default(),
            model: Lazy::new(),
            indexed: Lazy::new(),
        })
    }

    /// Says which folder the scans are in now, if they have moved since the job read them.
    pub fn with_scans(self, scans: Location) -> Self {
        Self { scans, ..self }
    }

    /// Reads now what would be read on demand, so that a later job may replace the archive.
    pub fn preload(&self) -> Result<(), AnswerError> {
        self.model()?;
        Ok(())
    }

    /// The archive's folder.
    pub fn location(&self) -> &Location {
        self.files.location()
    }

    /// The archive's manifest, as it was when the archive was opened.
    pub fn manifest(&self) -> &Manifest {
        self.files.manifest()
    }

    /// The ids of the pages that have a vector, sorted.
    pub fn ids(&self) -> impl Iterator<Item = &str> {
        self.rows_by_id.iter().map(|&row| self.id(row))
    }

    /// The sorted ids that contain `text`, in either case: of one hand, or else of all pages.
    pub fn ids_containing<'a>(&'a self, text: &str, hand: Option<&'a Hand>) -> Vec<&'a str> {
        let mut ids: Vec<&str> = match hand {
            Some(hand) => hand.pages.iter().map(String::as_str).collect(),
            None => self.ids().collect(),
        };
        if !text.is_empty() {
            let text = text.to_lowercase();
            ids.retain(|id| id.to_lowercase().contains(&text));
        }
        ids
    }

    /// The pages that have no vector, and why.
    pub fn skipped(&self) -> Result<Vec<Skipped>, AnswerError> {
        // Listing them reads the table of all pages.
        if self.manifest().skipped == 0 {
            return Ok(Vec::new());
        }
        Ok(self.files.skipped()?)
    }

    /// The pages' writers. Labels without a page, and pages without a label, are logged.
    pub fn labels(&self, source: &labels::Source) -> Result<Labels, AnswerError> {
        let ids: Vec<&str> = self.pages.iter().map(|page| page.id.as_str()).collect();
        let labels = labels::read(source, &ids)?;
        for warning in labels.warnings(&ids) {
            tracing::warn!("{warning}");
        }
        Ok(labels)
    }

    pub(crate) fn id(&self, row: usize) -> &str {
        &self.pages[row].id
    }

    /// The rows whose ids start with `prefix`, in the order of their ids.
    pub(crate) fn starting_with<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = usize> + 'a {
        let first = self.rows_by_id.partition_point(|&row| self.id(row) < prefix);
        let rest = self.rows_by_id[first..].iter().copied();
        rest.take_while(move |&row| self.id(row).starts_with(prefix))
    }

    /// The store, with its index if it is large. Not to be called from a rayon task; see [`Lazy`].
    pub(crate) fn searchable(&self) -> Result<&dyn VectorStore, AnswerError> {
        if !self.store.needs_index() {
            return Ok(&self.store);
        }
        Ok(self.indexed.get(|| index::open(&self.files, &self.store))?)
    }

    /// The model that made the vectors. Not to be called from a rayon task; see [`Lazy`].
    pub(crate) fn model(&self) -> Result<&Model, ArchiveError> {
        self.model.get(|| self.files.model())
    }
}
