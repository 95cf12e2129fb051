//! What else did this hand write?

use std::cell::LazyCell;

use ductus_archive::Location;
use ductus_model::Model;
use ductus_numeric::dot;
use ductus_retrieval::background::Background;
use ductus_retrieval::rerank;
use ductus_retrieval::scores::Hit;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::layout::Layout;
use crate::{AnswerError, Collection, Query, Sample};

/// The pages beside a query that are no discovery.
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

impl Collection {
    /// The pages whose hand is most like each sample's.
    pub fn search(
        &self,
        samples: &[Sample],
        options: SearchOptions,
    ) -> Result<Vec<Matches>, AnswerError> {
        let rows = self.rows();
        let gallery = self.gallery(&rows)?;
        let files: Vec<Option<Location>> =
            samples.iter().map(|sample| self.file(&sample.query)).collect();
        let homes: Vec<Option<&str>> =
            files.iter().map(|file| file.as_ref()?.relative_to(&self.scans)).collect();
        let wanted = |at: usize, page: usize| {
            let file = self.pages[page].file.as_str();
            let is_excluded = match (options.exclude, homes[at]) {
                (Some(Exclude::File), Some(home)) => file == home,
                (Some(Exclude::Folder), Some(home)) => folder(file) == folder(home),
                _ => false,
            };
            !is_excluded && samples[at].query.page() != Some(page)
        };

        let vectors: Vec<&[f32]> = samples.iter().map(|sample| sample.vector.as_slice()).collect();
        let found: Vec<Vec<Hit>> = if options.rerank {
            let background = Background::of(&rows);
            let nearest = |(at, vector): (usize, &&[f32])| {
                rerank::nearest(gallery, &background, vector, options.top, |page| wanted(at, page))
            };
            vectors.iter().enumerate().map(nearest).collect()
        } else {
            gallery.nearest(&vectors, options.top, wanted)
        };

        let background = Background::rough(&rows);
        // The model is read only if some page may have to be looked at, and not from a rayon task.
        let may_have_copies = samples.iter().zip(&found).any(|(sample, hits)| {
            hits.iter().any(|hit| background.may_be_duplicate(dot(&sample.vector, rows[hit.page])))
        });
        let model = may_have_copies.then(|| self.model().ok()).flatten();
        let answer = |(sample, hits): (&Sample, Vec<Hit>)| {
            let layout = LazyCell::new(|| self.layout(model?, &sample.query));
            let looks_the_same = |page| {
                let other = || self.layout(model?, &self.query_of(page));
                layout
                    .as_ref()
                    .is_some_and(|ours| other().is_some_and(|other| ours.is_same_page(&other)))
            };
            // Looking takes a scan's decoding, so it stops at the first match that is another page.
            let mut looking = true;
            let matched = |Hit { page, score }| {
                let cosine = dot(&sample.vector, rows[page]);
                let is_sure = background.is_duplicate(cosine);
                looking = looking
                    && (is_sure || background.may_be_duplicate(cosine) && looks_the_same(page));
                Match { id: self.id(page).into(), score, duplicate: is_sure || looking }
            };
            Matches {
                query: sample.query.name.clone(),
                matches: hits.into_iter().map(matched).collect(),
            }
        };
        Ok(samples.par_iter().zip(found).map(answer).collect())
    }

    /// Nothing, if the scan is out of reach: a search by id needs only the vectors.
    fn layout(&self, model: &Model, query: &Query) -> Option<Layout> {
        let pixels = self.pixels(model, query).ok()?;
        Some(Layout::of(&model.ink(&pixels).ok()?))
    }
}

fn folder(file: &str) -> &str {
    file.rsplit_once('/').map_or("", |(folder, _)| folder)
}
