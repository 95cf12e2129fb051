//! How well does the archive find the writers that are known?

use std::io::{self, Write};

use ductus_labels::Labels;
use ductus_model::Membership;
use ductus_retrieval::VectorStore;
use ductus_retrieval::evaluate::{Metrics, Outcome, evaluate};
use ductus_retrieval::index::indexed_if_large;
use ductus_retrieval::rerank::Reranker;
use ductus_retrieval::store::{self, Subset};
use serde::Serialize;

use crate::{AnswerError, Archive};

/// The labelled pages that are tested for having been learnt by the model. Each test undoes the
/// whitening, and learnt pages that so many miss are too few to flatter the figures much.
const PAGES_TESTED_FOR_LEARNING: usize = 64;
/// The least distance between two pages, so that only a page's distance from itself is 0.
const LEAST_DISTANCE: f32 = 1e-7;

/// How an archive did on its labelled pages. The other pages take no part: any of them might be a
/// right match that would be counted as a wrong one.
#[derive(Serialize)]
pub struct Evaluation<'a> {
    /// The figures. Their rows are the labelled pages, in the order of their ids.
    #[serde(flatten)]
    pub metrics: Metrics,
    /// Whether the rankings were re-ranked.
    pub reranked: bool,
    /// The pages that were left out for want of a label.
    pub unlabelled_pages: usize,
    /// The labels that name no page.
    pub unmatched_labels: usize,
    /// The pages that the job gave no vector.
    pub skipped_pages: usize,
    #[serde(skip)]
    archive: &'a Archive,
    /// The archive's row of each labelled page.
    #[serde(skip)]
    rows: Vec<usize>,
    /// The name of each labelled page's writer.
    #[serde(skip)]
    writer_names: Vec<&'a str>,
    #[serde(skip)]
    reranker: Option<Reranker>,
}

impl Archive {
    /// Takes each labelled page as a query against the other labelled pages.
    pub fn evaluate<'a>(
        &'a self,
        labels: &'a Labels,
        rerank: bool,
    ) -> Result<Evaluation<'a>, AnswerError> {
        self.store.check(|row| labels.of_page[row].is_some())?;
        let (rows, writers): (Vec<usize>, Vec<u32>) =
            self.rows_by_id.iter().filter_map(|&row| Some((row, labels.of_page[row]?))).unzip();
        let labelled = Subset { store: &self.store, rows: &rows };
        self.warn_if_learnt(&labelled)?;
        let reranker =
            if rerank { Some(Reranker::new(&*indexed_if_large(labelled)?)?) } else { None };
        Ok(Evaluation {
            metrics: evaluate(&labelled, &writers, reranker.as_ref())?,
            reranked: rerank,
            unlabelled_pages: self.pages.len() - rows.len(),
            unmatched_labels: labels.unmatched.len(),
            skipped_pages: self.manifest().skipped,
            archive: self,
            rows,
            writer_names: writers.iter().map(|&at| labels.writers[at as usize].as_str()).collect(),
            reranker,
        })
    }

    fn warn_if_learnt(&self, labelled: &dyn VectorStore) -> Result<(), AnswerError> {
        let model = self.model()?;
        if !model.learnt_from_labels() {
            return Ok(());
        }
        let sample = store::sample(labelled, PAGES_TESTED_FOR_LEARNING)?;
        if sample.iter().any(|vector| model.membership(vector) == Membership::Labelled) {
            tracing::warn!(
                "the job that made the archive was given labels that told the model who wrote some \
                 of these pages, so the figures flatter it"
            );
        }
        Ok(())
    }
}

impl Evaluation<'_> {
    /// The id of the page in that row of the [metrics](Self::metrics).
    pub fn id(&self, row: usize) -> &str {
        self.archive.id(self.rows[row])
    }

    /// The name of that page's writer.
    pub fn writer(&self, row: usize) -> &str {
        self.writer_names[row]
    }

    /// The queries that ranked a wrong page above a right one, the worst first.
    pub fn worst_queries(&self) -> impl Iterator<Item = &Outcome> {
        self.metrics.outcomes.iter().filter(|outcome| outcome.ranks.average_precision < 1.0)
    }

    /// What was measured, and what was left out, in a few lines.
    pub fn protocol(&self) -> String {
        let Metrics { queries, writers, gallery_only, .. } = self.metrics;
        let order = if self.reranked { "re-ranked" } else { "by cosine" };
        let mut lines = vec![format!(
            "Leave-one-out, {order}: {queries} queries among the pages of {writers} writers."
        )];
        for (count, what) in [
            (gallery_only, "In the gallery but no query, as their writer's only page"),
            (self.unlabelled_pages, "Left out, as they have no label"),
            (self.skipped_pages, "Left out, as the job skipped them"),
        ] {
            if count > 0 {
                lines.push(format!("{what}: {count}."));
            }
        }
        lines.join("\n")
    }

    /// Writes the ICDAR competitions' matrix: a line `name,d1,…,dN` for each page, where the
    /// distance is 1 − score and a page's distance from itself is the strictly smallest.
    pub fn write_distances(&self, out: impl Write) -> io::Result<()> {
        let mut out = io::BufWriter::new(out);
        let labelled = Subset { store: &self.archive.store, rows: &self.rows };
        for queries in store::blocks(labelled.row_count()) {
            let mut scores = store::score_rows(&labelled, &queries).map_err(io::Error::other)?;
            if let Some(reranker) = &self.reranker {
                reranker.rescore(&labelled, &queries, &mut scores).map_err(io::Error::other)?;
            }
            for (&query, scores) in queries.iter().zip(&scores) {
                // The format has no quotes.
                let name = self.id(query).replace([',', '"', '\n', '\r'], "_");
                write!(out, "{}", ductus_archive::inert(&name))?;
                for (row, score) in scores.iter().enumerate() {
                    let distance =
                        if row == query { 0.0 } else { (1.0 - score).max(LEAST_DISTANCE) };
                    write!(out, ",{distance}")?;
                }
                writeln!(out)?;
            }
        }
        out.flush()
    }
}
