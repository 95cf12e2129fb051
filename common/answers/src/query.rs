//! From what a user names to the pages meant, and from those to vectors.

use std::sync::Arc;

use ductus_archive::{Location, Part, Row};
use ductus_ink::NoWriting;
use ductus_model::Model;
use ductus_scan::Scan;
use image::GrayImage;
use rayon::prelude::*;

use crate::{AnswerError, Collection, Region};

/// One page, or a region of one, to ask about.
#[derive(Clone, Debug)]
pub struct Query {
    /// What to call it in answers.
    pub name: String,
    /// The part of the page that is meant.
    pub region: Option<Region>,
    origin: Origin,
    /// Which page of its file it is, from 0.
    index: usize,
    /// The folder or file that was named, if this is only one of its pages.
    one_of: Option<Arc<str>>,
}

#[derive(Clone, Debug)]
enum Origin {
    Archive(usize),
    File { file: Location, is_volume: bool },
    Memory(Arc<Scan>),
}

/// A query with its vector.
#[derive(Debug)]
pub struct Sample {
    /// The query.
    pub query: Query,
    pub(crate) vector: Vec<f32>,
}

impl Query {
    /// Each page of a scan that is held in memory.
    pub fn from_bytes(name: &str, bytes: Vec<u8>) -> Result<Vec<Self>, AnswerError> {
        let scan = Scan::open(bytes)
            .map_err(|cause| AnswerError::Unreadable { name: name.into(), cause })?;
        let pages = scan.pages();
        Ok(Self::pages_of(name, Origin::Memory(Arc::new(scan)), pages))
    }

    fn pages_of(name: &str, origin: Origin, pages: usize) -> Vec<Self> {
        let page = |index: usize| {
            let name = if pages > 1 { format!("{name}#{}", index + 1) } else { name.into() };
            Self { name, region: None, origin: origin.clone(), index, one_of: None }
        };
        (0..pages.max(1)).map(page).collect()
    }

    /// The archive's page that this is, or is part of.
    pub(crate) fn page(&self) -> Option<usize> {
        match self.origin {
            Origin::Archive(page) => Some(page),
            _ => None,
        }
    }

    /// The pixels that are meant, from the query's file.
    pub(crate) fn decode(&self, model: &Model, scan: &Scan) -> Result<GrayImage, AnswerError> {
        let name = || self.name.clone();
        let unreadable = |cause| AnswerError::Unreadable { name: name(), cause };
        if self.index >= scan.pages() {
            return Err(AnswerError::NoSuchPage { name: name(), pages: scan.pages() });
        }
        let page = model.page(scan, self.index).map_err(unreadable)?;
        let Some(region) = self.region else { return Ok(page) };
        region
            .crop(&page)
            .ok_or_else(|| AnswerError::Outside { name: name(), size: page.dimensions() })
    }

    pub(crate) fn vector(
        &self,
        model: &Model,
        pixels: &GrayImage,
    ) -> Result<Vec<f32>, AnswerError> {
        model.vector(pixels).map_err(|cause| self.blank(cause))
    }

    pub(crate) fn blank(&self, cause: NoWriting) -> AnswerError {
        AnswerError::Blank { name: self.name.clone(), cause }
    }
}

impl Collection {
    /// The archive's page with this id.
    pub fn page_query(&self, id: &str) -> Result<Query, AnswerError> {
        let page = self.starting_with(id).next().filter(|&page| self.id(page) == id);
        page.map(|page| self.query_of(page)).ok_or_else(|| self.unknown(id))
    }

    pub(crate) fn query_of(&self, page: usize) -> Query {
        let (name, index) = (self.id(page).into(), self.pages[page].index as usize);
        Query { name, region: None, origin: Origin::Archive(page), index, one_of: None }
    }

    /// The pages that `text` names: an id, a scan, `scan#2` or a folder, perhaps with `@REGION`.
    pub fn queries(&self, text: &str) -> Result<Vec<Query>, AnswerError> {
        let mut queries = self.find(text)?;
        if let (true, Some((name, region))) = (queries.is_empty(), text.rsplit_once('@')) {
            queries = self.find(name)?;
            if queries.is_empty() {
                return Err(self.unknown(if region.contains(',') { name } else { text }));
            }
            for query in &mut queries {
                (query.name, query.region) =
                    (format!("{}@{region}", query.name), Some(region.parse()?));
            }
        }
        if queries.len() > 1 {
            let whole = Arc::from(text);
            queries.iter_mut().for_each(|query| query.one_of = Some(Arc::clone(&whole)));
        }
        if queries.is_empty() { Err(self.unknown(text)) } else { Ok(queries) }
    }

    fn find(&self, name: &str) -> Result<Vec<Query>, AnswerError> {
        let id = name.strip_prefix("id:").unwrap_or(name);
        let is_named = |&page: &usize| self.id(page) == id || self.pages[page].file == id;
        let mut pages: Vec<Query> =
            self.starting_with(id).filter(is_named).map(|page| self.query_of(page)).collect();
        pages.sort_by_key(|query| query.index);
        let Some(first) = pages.first() else { return on_disk(name) };
        // Training and test sets often number their files alike.
        let (file, source) = (Location::new(name), self.file(first));
        if Some(&file) != source.as_ref() && file.entry()?.is_some() {
            let is_copy = self
                .scan(first)
                .is_ok_and(|ours| file.map().is_ok_and(|theirs| *ours.bytes() == *theirs));
            if !is_copy {
                return Err(AnswerError::Ambiguous(name.into()));
            }
        }
        Ok(pages)
    }

    fn unknown(&self, name: &str) -> AnswerError {
        let skipped =
            self.archive.skipped().unwrap_or_default().into_iter().find(|page| page.id == name);
        if let Some(page) = skipped {
            return AnswerError::Skipped { id: page.id, reason: page.reason };
        }
        let part = name.rsplit(['/', '\\']).next().unwrap_or(name).to_lowercase();
        let like = self
            .pages
            .iter()
            .find(|page| page.id.to_lowercase().contains(&part))
            .unwrap_or(&self.pages[0]);
        AnswerError::Unknown { name: name.into(), like: like.id.clone() }
    }

    /// Where the query's file is, unless it is held in memory.
    pub(crate) fn file(&self, query: &Query) -> Option<Location> {
        match &query.origin {
            Origin::Archive(page) => Some(self.scans.join(&self.pages[*page].file)),
            Origin::File { file, .. } => Some(file.clone()),
            Origin::Memory(_) => None,
        }
    }

    /// The query's file, opened.
    pub(crate) fn scan(&self, query: &Query) -> Result<Arc<Scan>, AnswerError> {
        let opened = match &query.origin {
            Origin::Archive(page) => {
                let Row { id, file, .. } = &self.pages[*page];
                let (file, is_volume) = (self.scans.join(file), id != file);
                match self.volumes.open(&file, is_volume) {
                    Err(error) if error.is_not_found() => return Err(AnswerError::Moved(file)),
                    other => other?,
                }
            }
            Origin::File { file, is_volume } => self.volumes.open(file, *is_volume)?,
            Origin::Memory(scan) => Ok(Arc::clone(scan)),
        };
        opened.map_err(|cause| AnswerError::Unreadable { name: query.name.clone(), cause })
    }

    /// The pixels that the query means.
    pub(crate) fn pixels(&self, model: &Model, query: &Query) -> Result<GrayImage, AnswerError> {
        query.decode(model, &*self.scan(query)?)
    }

    /// The vectors of everything that `texts` name.
    pub fn samples_of(&self, texts: &[String]) -> Result<Vec<Sample>, AnswerError> {
        let queries: Result<Vec<_>, _> = texts.iter().map(|text| self.queries(text)).collect();
        self.samples(queries?.concat())
    }

    /// The queries' vectors: stored ones for whole pages of the archive, and otherwise new ones.
    pub fn samples(&self, queries: Vec<Query>) -> Result<Vec<Sample>, AnswerError> {
        let stored = |query: &Query| query.page().filter(|_| query.region.is_none());
        let needs_model = queries.iter().any(|query| stored(query).is_none());
        let (rows, model) = (self.rows(), needs_model.then(|| self.model()).transpose()?);
        each_usable(queries, |query| {
            let vector = match (stored(&query), model) {
                (Some(page), _) => rows[page].to_vec(),
                (None, model) => {
                    let model = model.expect("loaded for this query");
                    query.vector(model, &self.pixels(model, &query)?)?
                }
            };
            Ok(Sample { query, vector })
        })
    }
}

/// Does `work` for every query. A blank or damaged page fails the whole only if it was itself
/// named: the empty backs in a folder or a PDF are logged and passed over.
pub(crate) fn each_usable<T: Send>(
    queries: Vec<Query>,
    work: impl Fn(Query) -> Result<T, AnswerError> + Sync,
) -> Result<Vec<T>, AnswerError> {
    let outcomes: Vec<_> =
        queries.into_par_iter().map(|query| (query.one_of.clone(), work(query))).collect();
    let (mut done, mut passed_over) = (Vec::new(), None);
    for outcome in outcomes {
        match outcome {
            (
                Some(whole),
                Err(error @ (AnswerError::Blank { .. } | AnswerError::Unreadable { .. })),
            ) => {
                tracing::warn!("{error}");
                passed_over = Some(whole);
            }
            (_, result) => done.push(result?),
        }
    }
    match passed_over {
        Some(whole) if done.is_empty() => Err(AnswerError::Empty(whole.to_string())),
        _ => Ok(done),
    }
}

/// The pages of a file or a folder, or the one page of `file#2`.
fn on_disk(name: &str) -> Result<Vec<Query>, AnswerError> {
    let pages_of = |name: &str, file: Location, bytes: u64| {
        let pages = file.count_pages(bytes)? as usize;
        let origin = Origin::File { file, is_volume: pages > 1 };
        Ok::<_, AnswerError>(Query::pages_of(name, origin, pages))
    };
    let location = Location::new(name);
    if let Some(entry) = location.entry()? {
        return pages_of(name, location, entry.bytes);
    }
    if !name.is_empty() && location.exists()? {
        let listing = ductus_archive::list(&[location], None, Part::WHOLE)?;
        let files = listing.files.iter().map(|page| {
            pages_of(
                &format!("{}/{}", name.trim_end_matches('/'), page.file),
                listing.root.join(&page.file),
                page.bytes,
            )
        });
        let queries = files.collect::<Result<Vec<_>, _>>()?.concat();
        return if queries.is_empty() { Err(AnswerError::Empty(name.into())) } else { Ok(queries) };
    }
    match name.rsplit_once('#').map(|(file, number)| (Location::new(file), number.parse::<usize>()))
    {
        Some((file, Ok(number))) if file.entry()?.is_some() => {
            let (origin, index) = (Origin::File { file, is_volume: true }, number.wrapping_sub(1));
            Ok(vec![Query { name: name.into(), region: None, origin, index, one_of: None }])
        }
        _ => Ok(Vec::new()),
    }
}
