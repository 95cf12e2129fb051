//! What else did this hand write?

use std::cell::LazyCell;

use ductus_model::Model;
use ductus_retrieval::same_writing::SameWriting;
use ductus_retrieval::strangers::StrangerScores;
use ductus_retrieval::{Hit, VectorStore, hits, rerank};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::layout::Layout;
use crate::{AnswerError, Archive, Query, Sample};

/// Pages to leave out of a search, because they are filed with the query and so are no discovery.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Exclude {
    /// The other pages of its file.
    File,
    /// The pages directly in its folder.
    Folder,
}

/// How to search.
#[derive(Clone, Copy, Debug)]
pub struct SearchOptions {
    /// The most matches for a query.
    pub top: usize,
    /// Whether to re-rank them.
    pub rerank: bool,
    /// What to leave out, beside the query's own page.
    pub exclude: Option<Exclude>,
}

impl Default for SearchOptions {
    fn default() -> Self {
        Self { top: 10, rerank: false, exclude: None }
    }
}

/// One query's answer.
#[derive(Debug, Serialize)]
pub struct Matches {
    /// The query's name.
    pub query: String,
    /// The pages most like it, best first.
    pub matches: Vec<Match>,
}

/// A page that is like a query.
#[derive(Debug, Serialize)]
pub struct Match {
    /// The page's id.
    pub id: String,
    /// The cosine of the two vectors, or the re-ranked score.
    pub score: f32,
    /// Whether it is probably another scan of the query's page.
    pub duplicate: bool,
}

impl Archive {
    /// The `top` pages whose hand is most like that of one page, best first.
    ///
    /// The `query` is a page's id, a scan or `scan#2`, perhaps with `@X,Y,WIDTH,HEIGHT` for a
    /// region. [`search_samples`](Self::search_samples) takes many pages, and more options.
    pub fn search(&self, query: &str, top: usize) -> Result<Vec<Match>, AnswerError> {
        let queries = self.queries(query)?;
        if let [first, _, ..] = &queries[..] {
            let first = first.name.clone();
            return Err(AnswerError::SeveralQuestioned { name: query.into(), first });
        }
        let options = SearchOptions { top, ..SearchOptions::default() };
        let answers = self.search_samples(&self.samples(queries)?, options)?;
        Ok(answers.into_iter().flat_map(|answer| answer.matches).collect())
    }

    /// The pages whose hand is most like each sample's.
    pub fn search_samples(
        &self,
        samples: &[Sample],
        options: SearchOptions,
    ) -> Result<Vec<Matches>, AnswerError> {
        let rankings = self.rank(samples, options)?;

        // Copies are told by the plain cosine, which a re-ranked score is not.
        let cosines: Vec<Vec<f32>> = samples
            .par_iter()
            .zip(&rankings)
            .map(|(sample, hits)| self.store.score(&sample.vector, &hits::rows(hits)))
            .collect::<Result<_, _>>()?;
        let same_writing = SameWriting::estimate(&self.store)?;
        // The model is large, so it is read only if some scans may have to be compared.
        let needs_model = cosines.iter().flatten().any(|&score| same_writing.needs_layouts(score));
        let model = needs_model.then(|| self.model()).transpose().unwrap_or_else(|error| {
            tracing::warn!("duplicates are told by their scores alone: {error}");
            None
        });

        let answers =
            (samples, rankings, cosines).into_par_iter().map(|(sample, hits, cosines)| {
                let matches = self.matches(&sample.query, &hits, &cosines, &same_writing, model);
                Matches { query: sample.query.name.clone(), matches }
            });
        Ok(answers.collect())
    }

    /// Each sample's best rows.
    fn rank(
        &self,
        samples: &[Sample],
        options: SearchOptions,
    ) -> Result<Vec<Vec<Hit>>, AnswerError> {
        let store = self.searchable()?;
        let filters: Vec<RowFilter> = samples
            .iter()
            .map(|sample| RowFilter::new(self, &sample.query, options.exclude))
            .collect();
        let vectors: Vec<&[f32]> = samples.iter().map(|sample| sample.vector.as_slice()).collect();
        if !options.rerank {
            return Ok(store.nearest(&vectors, options.top, &|at, row| filters[at].allows(row))?);
        }
        let strangers = StrangerScores::estimate(store)?;
        let mut rankings = Vec::with_capacity(samples.len());
        for (vector, filter) in vectors.into_iter().zip(&filters) {
            let hits =
                rerank::nearest(store, &strangers, vector, options.top, |row| filter.allows(row))?;
            rankings.push(hits);
        }
        Ok(rankings)
    }

    /// A query's hits by their ids, with the copies of its writing flagged.
    fn matches(
        &self,
        query: &Query,
        hits: &[Hit],
        cosines: &[f32],
        same_writing: &SameWriting,
        model: Option<&Model>,
    ) -> Vec<Match> {
        let query_layout = LazyCell::new(|| self.layout(model?, query));
        let mut matches = Vec::with_capacity(hits.len());
        // A layout costs the decoding of a scan. Copies lead the list, so none is read after the
        // first match that is other writing.
        let mut only_copies_so_far = true;
        for (hit, &cosine) in hits.iter().zip(cosines) {
            let duplicate = same_writing.decide(cosine, || {
                if !only_copies_so_far {
                    return None;
                }
                let query_layout = query_layout.as_ref()?;
                Some(query_layout.similarity(&self.layout(model?, &self.row_query(hit.row))?))
            });
            only_copies_so_far &= duplicate;
            matches.push(Match { id: self.id(hit.row).into(), score: hit.score, duplicate });
        }
        matches
    }

    /// Nothing, if the scan is out of reach: a search by id needs only the vectors.
    fn layout(&self, model: &Model, query: &Query) -> Option<Layout> {
        let pixels = self.pixels(model, query).ok()?;
        Some(Layout::of(&model.ink(&pixels).ok()?))
    }
}

/// Which of an archive's rows may answer one query.
struct RowFilter<'a> {
    archive: &'a Archive,
    own_row: Option<usize>,
    /// The path of the query's file below the archive's scans, if it lies there.
    own_file: Option<String>,
    exclude: Option<Exclude>,
}

impl<'a> RowFilter<'a> {
    fn new(archive: &'a Archive, query: &Query, exclude: Option<Exclude>) -> Self {
        let file = query.file();
        let own_file = file.and_then(|file| file.relative_to(&archive.scans));
        Self { archive, own_row: query.row(), own_file: own_file.map(String::from), exclude }
    }

    fn allows(&self, row: usize) -> bool {
        if self.own_row == Some(row) {
            return false;
        }
        let Some(own_file) = &self.own_file else { return true };
        let file = &self.archive.pages[row].file;
        match self.exclude {
            Some(Exclude::File) => file != own_file,
            Some(Exclude::Folder) => folder(file) != folder(own_file),
            None => true,
        }
    }
}

fn folder(file: &str) -> &str {
    file.rsplit_once('/').map_or("", |(folder, _)| folder)
}
