//! From queries to their vectors.

use ductus_retrieval::VectorStore;
use rayon::prelude::*;

use crate::{AnswerError, Archive, Query};

/// A query with its vector.
#[derive(Debug)]
pub struct Sample {
    /// The query.
    pub query: Query,
    pub(crate) vector: Vec<f32>,
}

impl Archive {
    /// The vectors of everything that `texts` name; see [`queries`](Self::queries).
    pub fn samples_of(&self, texts: &[impl AsRef<str>]) -> Result<Vec<Sample>, AnswerError> {
        self.samples(self.all_queries(texts)?)
    }

    /// The queries' vectors: stored ones for whole pages of the archive, and otherwise new ones.
    pub fn samples(&self, queries: Vec<Query>) -> Result<Vec<Sample>, AnswerError> {
        // The model is large, so it is read only if some query needs it.
        let needs_model = queries.iter().any(|query| stored_row(query).is_none());
        let model = if needs_model { Some(self.model()?) } else { None };
        each_usable(queries, |query| {
            let vector = match stored_row(&query) {
                Some(row) => self.store.fetch(&[row])?.remove(0).into_owned(),
                None => {
                    let model = model.expect("the model was read for this query");
                    let pixels = self.pixels(model, &query)?;
                    model.vector(&pixels).map_err(|cause| query.blank(cause))?
                }
            };
            Ok(Sample { query, vector })
        })
    }
}

/// The row that holds the query's vector, if it is a whole page of the archive.
fn stored_row(query: &Query) -> Option<usize> {
    query.row().filter(|_| query.region.is_none())
}

/// Does `work` for every query. A blank or damaged page is an error only if it was itself named.
/// The empty backs in a folder or a PDF are logged and passed over, unless no page is left.
pub(crate) fn each_usable<T: Send>(
    queries: Vec<Query>,
    work: impl Fn(Query) -> Result<T, AnswerError> + Sync,
) -> Result<Vec<T>, AnswerError> {
    let outcomes: Vec<_> =
        queries.into_par_iter().map(|query| (query.one_of.clone(), work(query))).collect();
    let mut done = Vec::new();
    let mut passed_over_in = None;
    for (one_of, outcome) in outcomes {
        match outcome {
            Err(error @ (AnswerError::Blank { .. } | AnswerError::Unreadable { .. }))
                if one_of.is_some() =>
            {
                tracing::warn!("{error}");
                passed_over_in = one_of;
            }
            other => done.push(other?),
        }
    }
    match passed_over_in {
        Some(whole) if done.is_empty() => Err(AnswerError::Empty(whole.to_string())),
        _ => Ok(done),
    }
}
