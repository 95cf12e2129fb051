//! From what a user names to the pages that are meant, and to their pixels.

use std::sync::Arc;

use ductus_archive::{Location, Part, Volumes};
use ductus_model::{Model, NoWriting};
use ductus_scan::{Scan, ScanError};
use image::GrayImage;

use crate::region::Place;
use crate::{AnswerError, Archive, Region};

/// One page, or a region of one, to ask about.
#[derive(Clone, Debug)]
pub struct Query {
    /// What to call it in answers.
    pub name: String,
    /// The part of the page that is meant.
    pub region: Option<Region>,
    origin: Origin,
    /// The archive's row for the page that this is, or is part of.
    row: Option<usize>,
    /// Which page of its file it is, from 0.
    index: usize,
    /// The folder or file that was named, if this is only one of its pages.
    pub(crate) one_of: Option<Arc<str>>,
}

#[derive(Clone, Debug)]
enum Origin {
    File { file: Location, is_volume: bool },
    Memory(Arc<Scan>),
}

impl Query {
    /// Each page of a scan that is held in memory.
    pub fn from_bytes(name: &str, bytes: Vec<u8>) -> Result<Vec<Self>, AnswerError> {
        let scan = Scan::open(bytes)
            .map_err(|cause| AnswerError::Unreadable { name: name.into(), cause })?;
        let pages = scan.pages();
        Ok(Self::each_page(name, Origin::Memory(Arc::new(scan)), pages))
    }

    /// The pages that `text` names on disk: a scan, `scan#2` or a folder, perhaps with `@REGION`.
    pub fn from_disk(text: &str) -> Result<Vec<Self>, AnswerError> {
        resolve(text, on_disk, |name| AnswerError::NoSuchFile(name.into()))
    }

    fn whole_page(name: String, origin: Origin, index: usize) -> Self {
        Self { name, region: None, origin, row: None, index, one_of: None }
    }

    /// A query for each of a file's `pages`. A file without any gets one, which reports the fault.
    fn each_page(name: &str, origin: Origin, pages: usize) -> Vec<Self> {
        if pages <= 1 {
            return vec![Self::whole_page(name.into(), origin, 0)];
        }
        (0..pages)
            .map(|index| Self::whole_page(format!("{name}#{}", index + 1), origin.clone(), index))
            .collect()
    }

    /// The archive's row for the page that this is, or is part of.
    pub(crate) fn row(&self) -> Option<usize> {
        self.row
    }

    /// Where the query's file is, unless it is held in memory.
    pub(crate) fn file(&self) -> Option<&Location> {
        match &self.origin {
            Origin::File { file, .. } => Some(file),
            Origin::Memory(_) => None,
        }
    }

    /// The query's file, opened.
    pub(crate) fn open(&self, volumes: &Volumes) -> Result<Arc<Scan>, AnswerError> {
        match &self.origin {
            Origin::File { file, is_volume } => match volumes.open(file, *is_volume) {
                Err(error) if error.is_not_found() && self.row.is_some() => {
                    Err(AnswerError::Moved(file.clone()))
                }
                opened => opened?.map_err(|cause| self.unreadable(cause)),
            },
            Origin::Memory(scan) => Ok(Arc::clone(scan)),
        }
    }

    /// The pixels that are meant, from the query's file, and where in that file they lie.
    pub(crate) fn decode(
        &self,
        model: &Model,
        scan: &Scan,
    ) -> Result<(GrayImage, Place), AnswerError> {
        if self.index >= scan.pages() {
            return Err(AnswerError::NoSuchPage { name: self.name.clone(), pages: scan.pages() });
        }
        let page = model.page(scan, self.index).map_err(|cause| self.unreadable(cause))?;
        let Some(region) = self.region else {
            let place = Place::new(self.index, [0, 0], &page);
            return Ok((page, place));
        };
        let part = region.crop(&page).ok_or_else(|| AnswerError::Outside {
            name: self.name.clone(),
            size: page.dimensions(),
        })?;
        let [x, y, ..] = region.on(&page);
        let place = Place::new(self.index, [x, y], &part);
        Ok((part, place))
    }

    pub(crate) fn blank(&self, cause: NoWriting) -> AnswerError {
        AnswerError::Blank { name: self.name.clone(), cause }
    }

    fn unreadable(&self, cause: ScanError) -> AnswerError {
        AnswerError::Unreadable { name: self.name.clone(), cause }
    }
}

impl Archive {
    /// The archive's page with this id.
    pub fn page_query(&self, id: &str) -> Result<Query, AnswerError> {
        match self.starting_with(id).next() {
            Some(row) if self.id(row) == id => Ok(self.row_query(row)),
            _ => Err(self.unknown(id)),
        }
    }

    pub(crate) fn row_query(&self, row: usize) -> Query {
        let page = &self.pages[row];
        // Only a page of several has a `#2` in its id.
        let origin =
            Origin::File { file: self.scans.join(&page.file), is_volume: page.id != page.file };
        Query { row: Some(row), ..Query::whole_page(page.id.clone(), origin, page.index as usize) }
    }

    /// The pages that `text` names: an id, a scan, `scan#2` or a folder, perhaps with `@REGION`.
    pub fn queries(&self, text: &str) -> Result<Vec<Query>, AnswerError> {
        resolve(text, |name| self.whole_pages(name), |name| self.unknown(name))
    }

    /// The pages that all of `texts` name, in order.
    pub(crate) fn all_queries(&self, texts: &[impl AsRef<str>]) -> Result<Vec<Query>, AnswerError> {
        let mut queries = Vec::new();
        for text in texts {
            queries.extend(self.queries(text.as_ref())?);
        }
        Ok(queries)
    }

    /// The pages that `name` names in the archive, or else on disk. There may be none.
    fn whole_pages(&self, name: &str) -> Result<Vec<Query>, AnswerError> {
        let id = name.strip_prefix("id:").unwrap_or(name);
        let mut pages: Vec<Query> = self
            .starting_with(id)
            .filter(|&row| self.id(row) == id || self.pages[row].file == id)
            .map(|row| self.row_query(row))
            .collect();
        pages.sort_by_key(|query| query.index);
        let Some(first) = pages.first() else { return on_disk(name) };
        // Training and test sets often number their files alike.
        if self.is_another_file(&Location::new(name), first)? {
            return Err(AnswerError::Ambiguous(name.into()));
        }
        Ok(pages)
    }

    /// Whether `file` exists, and is neither the file of the archive's `page` nor equal to it.
    fn is_another_file(&self, file: &Location, page: &Query) -> Result<bool, AnswerError> {
        if Some(file) == page.file() || file.entry()?.is_none() {
            return Ok(false);
        }
        let (Ok(scan), Ok(bytes)) = (page.open(&self.volumes), file.map()) else { return Ok(true) };
        Ok(*scan.bytes() != *bytes)
    }

    /// The error for a name that has no vector. It shows an id that the user may have meant.
    fn unknown(&self, name: &str) -> AnswerError {
        let skipped = self.skipped().unwrap_or_default();
        if let Some(page) = skipped.into_iter().find(|page| page.id == name) {
            return AnswerError::Skipped { id: page.id, reason: page.reason };
        }
        let file_name = name.rsplit(['/', '\\']).next().unwrap_or(name).to_lowercase();
        let like = self.pages.iter().find(|page| page.id.to_lowercase().contains(&file_name));
        AnswerError::Unknown { name: name.into(), like: like.unwrap_or(&self.pages[0]).id.clone() }
    }

    /// The pixels that the query means.
    pub(crate) fn pixels(&self, model: &Model, query: &Query) -> Result<GrayImage, AnswerError> {
        Ok(query.decode(model, &*query.open(&self.volumes)?)?.0)
    }
}

/// The pages, or the regions of pages, that `text` names: at least one. `whole_pages` looks a name
/// up, and `unknown` gives the error for one that has none.
fn resolve(
    text: &str,
    whole_pages: impl Fn(&str) -> Result<Vec<Query>, AnswerError>,
    unknown: impl Fn(&str) -> AnswerError,
) -> Result<Vec<Query>, AnswerError> {
    // A file's name may itself hold an `@`, so the whole text is tried first.
    let mut queries = whole_pages(text)?;
    if queries.is_empty() {
        let (name, region) = text.rsplit_once('@').ok_or_else(|| unknown(text))?;
        queries = whole_pages(name)?;
        if queries.is_empty() {
            let looks_like_region = region.contains(',');
            return Err(unknown(if looks_like_region { name } else { text }));
        }
        for query in &mut queries {
            query.name = format!("{}@{region}", query.name);
            query.region = Some(region.parse()?);
        }
    }
    if queries.len() > 1 {
        let whole = Arc::from(text);
        for query in &mut queries {
            query.one_of = Some(Arc::clone(&whole));
        }
    }
    Ok(queries)
}

/// The pages of a file or a folder, or the one page of `file#2`. There may be none.
fn on_disk(name: &str) -> Result<Vec<Query>, AnswerError> {
    let location = Location::new(name);
    if let Some(entry) = location.entry()? {
        return pages_of_file(name, location, entry.bytes);
    }
    if !name.is_empty() && location.exists()? {
        return pages_of_folder(name, location);
    }
    let Some((file, number)) = name.rsplit_once('#') else { return Ok(Vec::new()) };
    let file = Location::new(file);
    match number.parse::<usize>() {
        Ok(number) if file.entry()?.is_some() => {
            // Page 0 wraps to a page that no file has, and is refused like one.
            let index = number.wrapping_sub(1);
            Ok(vec![Query::whole_page(name.into(), Origin::File { file, is_volume: true }, index)])
        }
        _ => Ok(Vec::new()),
    }
}

fn pages_of_file(name: &str, file: Location, bytes: u64) -> Result<Vec<Query>, AnswerError> {
    let pages = file.count_pages(bytes)? as usize;
    Ok(Query::each_page(name, Origin::File { file, is_volume: pages > 1 }, pages))
}

fn pages_of_folder(name: &str, folder: Location) -> Result<Vec<Query>, AnswerError> {
    let listing = ductus_archive::list(&[folder], None, Part::WHOLE)?;
    let mut queries = Vec::new();
    for page in &listing.files {
        let file_name = format!("{}/{}", name.trim_end_matches('/'), page.file);
        queries.extend(pages_of_file(&file_name, listing.root.join(&page.file), page.bytes)?);
    }
    if queries.is_empty() {
        return Err(AnswerError::Empty(name.into()));
    }
    Ok(queries)
}
