//! How well does the archive find the writers that are known?

use std::io::{self, Write};

use ductus_labels::Labels;
use ductus_model::Membership;
use ductus_numeric::spread;
use ductus_retrieval::evaluate::{Evaluation, EvaluationError, evaluate};
use ductus_retrieval::gallery::{Gallery, index_for};
use ductus_retrieval::rerank::Reranker;
use ductus_retrieval::scores;

use crate::{AnswerError, Collection};

/// The labelled pages of an archive, in the order of their ids. The others take no part: any of
/// them might be a right match that would be counted as a wrong one.
pub struct Benchmark<'a> {
    /// The pages' ids. An evaluation refers to a page by its place here.
    pub ids: Vec<&'a str>,
    labels: &'a Labels,
    writers: Vec<u32>,
    rows: Vec<&'a [f32]>,
    reranker: Option<Reranker>,
    skipped: usize,
}

impl<'a> Benchmark<'a> {
    /// Gathers the labelled pages, and their contexts if they are to be re-ranked.
    pub fn new(
        collection: &'a Collection,
        labels: &'a Labels,
        rerank: bool,
    ) -> Result<Self, AnswerError> {
        collection.check(|page| labels.of_page[page].is_some())?;
        let all = collection.rows();
        let labelled =
            |&page: &usize| Some((collection.id(page), labels.of_page[page]?, all[page]));
        let (ids, writers, rows): (_, _, Vec<_>) =
            collection.in_order().iter().filter_map(labelled).collect();
        let model = collection.model()?;
        let is_taught = |at: usize| model.membership(rows[at]) == Membership::Labelled;
        if model.learnt_from_labels() && spread(rows.len(), 64).any(is_taught) {
            tracing::warn!(
                "`ductus run --labels` told the model who wrote some of these pages, so the figures \
                 flatter it"
            );
        }
        let reranker = rerank
            .then(|| Reranker::new(Gallery { rows: &rows, index: index_for(&rows).as_ref() }));
        Ok(Self {
            ids,
            labels,
            writers,
            rows,
            reranker,
            skipped: collection.archive.manifest().skipped,
        })
    }

    /// Takes each page as a query against the others.
    pub fn evaluate(&self) -> Result<Evaluation, EvaluationError> {
        evaluate(&self.rows, &self.writers, self.reranker.as_ref())
    }

    /// The name of a page's writer.
    pub fn writer(&self, page: usize) -> &str {
        &self.labels.writers[self.writers[page] as usize]
    }

    /// What was measured, and what was left out, in a few lines.
    pub fn protocol(&self, evaluation: &Evaluation) -> String {
        let Evaluation { queries, writers, gallery_only, .. } = *evaluation;
        let order = if self.reranker.is_some() { "re-ranked" } else { "by cosine" };
        let mut lines = vec![format!(
            "Leave-one-out, {order}: {queries} queries among the pages of {writers} writers."
        )];
        let counts = [
            (gallery_only, "In the gallery but no query, as their writer's only page"),
            (self.labels.of_page.len() - self.ids.len(), "Left out, as they have no label"),
            (self.skipped, "Left out, as the job skipped them"),
        ];
        lines.extend(
            counts
                .iter()
                .filter(|(count, _)| *count > 0)
                .map(|(count, what)| format!("{what}: {count}.")),
        );
        lines.join("\n")
    }

    /// Writes the ICDAR competitions' matrix: a line `name,d1,…,dN` for each page, where the
    /// distance is 1 − score and a page's distance from itself is the strictly smallest.
    pub fn write_distances(&self, out: impl Write) -> io::Result<()> {
        const LEAST: f32 = 1e-7;
        let mut out = io::BufWriter::new(out);
        for (first, mut block) in scores::blocks(&self.rows, &self.rows) {
            if let Some(reranker) = &self.reranker {
                reranker.rescore(&self.rows, first, &mut block);
            }
            for (query, scores) in (first..).zip(block.chunks(self.rows.len())) {
                // The format has no quotes.
                let name = self.ids[query].replace([',', '"', '\n', '\r'], "_");
                write!(out, "{}", ductus_archive::inert(&name))?;
                for (page, score) in scores.iter().enumerate() {
                    write!(out, ",{}", if page == query { 0.0 } else { (1.0 - score).max(LEAST) })?;
                }
                writeln!(out)?;
            }
        }
        out.flush()
    }
}
