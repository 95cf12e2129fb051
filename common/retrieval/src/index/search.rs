//! A store that finds the nearest rows through its index.
//!
//! The index gives each row a ceiling: its estimated score plus a few deviations of the error. Rows
//! are scored exactly in the order of their ceilings, until the next ceiling is below the worst
//! score that is kept. A query with clear matches thus costs a few hundred rows, and a hard one as
//! many as it needs. Every score that is returned is exact.

use rayon::prelude::*;

use super::Index;
use crate::hits::{self, Hit, keep_best, score_to_beat};
use crate::store::{Filter, StoreError, Vector, VectorStore};

/// The signs that a search reads of each row, and the deviations in its ceiling. Together they give
/// the recall and the time in `docs/search.md`.
const SEARCH_PLANES: usize = 3072;
const SEARCH_DEVIATIONS: f32 = 2.0;
/// The graph asks once for every row, and needs only the neighbours that stand out.
const GRAPH_PLANES: usize = 1536;
/// Rows that are always scored. Real vectors are not quite normal, and the estimates of a query's
/// nearest strangers run about a deviation low.
const FIRST_BATCH: usize = 250;
/// Rows that are scored between two looks at the worst kept score.
const BATCH: usize = 24;

/// From this many rows on, searches go through an index. Fewer are quicker to score outright.
pub const INDEXED_ROWS: usize = 1500;

/// The store, with an index in memory if it has enough rows to need one.
pub fn indexed_if_large<'a>(
    store: impl VectorStore + 'a,
) -> Result<Box<dyn VectorStore + 'a>, StoreError> {
    if store.row_count() < INDEXED_ROWS {
        return Ok(Box::new(store));
    }
    Ok(Box::new(Indexed::in_memory(store)?))
}

/// A store with an index.
pub struct Indexed<S> {
    store: S,
    index: Index,
}

impl<S: VectorStore> Indexed<S> {
    /// Joins a store with the index of exactly its rows.
    pub fn new(store: S, index: Index) -> Self {
        Self { store, index }
    }

    /// Gives the store an index that is saved nowhere.
    pub fn in_memory(store: S) -> Result<Self, StoreError> {
        let index = Index::in_memory(&store)?;
        Ok(Self { store, index })
    }

    fn search(
        &self,
        query: &[f32],
        count: usize,
        wanted: impl Fn(usize) -> bool,
    ) -> Result<Vec<Hit>, StoreError> {
        let mut ceilings = self.index.estimates(query, SEARCH_PLANES, SEARCH_DEVIATIONS);
        let first_batch = hits::best(&ceilings, count.saturating_add(FIRST_BATCH), &wanted);
        let mut best = self.with_exact_scores(query, &first_batch)?;
        keep_best(&mut best, count);
        // No row is to be scored twice.
        for hit in first_batch {
            ceilings[hit.row] = f32::NEG_INFINITY;
        }

        let floor = score_to_beat(&best);
        let mut hopeful = Vec::new();
        for (row, &ceiling) in ceilings.iter().enumerate() {
            if ceiling > floor && wanted(row) {
                hopeful.push(Hit { row, score: ceiling });
            }
        }
        keep_best(&mut hopeful, usize::MAX);
        for batch in hopeful.chunks(BATCH) {
            if batch[0].score <= score_to_beat(&best) {
                break;
            }
            best.extend(self.with_exact_scores(query, batch)?);
            keep_best(&mut best, count);
        }
        Ok(best)
    }

    /// A row's neighbours, from among the half as many again that have the best estimates.
    fn neighbours_of(
        &self,
        row: usize,
        vector: &[f32],
        count: usize,
    ) -> Result<Vec<Hit>, StoreError> {
        let estimates = self.index.estimates(vector, GRAPH_PLANES, 0.0);
        let candidates = hits::best(&estimates, count + count / 2, |other| other != row);
        let mut best = self.with_exact_scores(vector, &candidates)?;
        keep_best(&mut best, count);
        Ok(best)
    }

    fn with_exact_scores(&self, query: &[f32], hits: &[Hit]) -> Result<Vec<Hit>, StoreError> {
        let scores = self.store.score(query, &hits::rows(hits))?;
        Ok(hits.iter().zip(scores).map(|(hit, score)| Hit { row: hit.row, score }).collect())
    }
}

impl<S: VectorStore> VectorStore for Indexed<S> {
    fn row_count(&self) -> usize {
        self.store.row_count()
    }

    fn fetch(&self, rows: &[usize]) -> Result<Vec<Vector<'_>>, StoreError> {
        self.store.fetch(rows)
    }

    fn score(&self, query: &[f32], rows: &[usize]) -> Result<Vec<f32>, StoreError> {
        self.store.score(query, rows)
    }

    fn score_all(&self, queries: &[&[f32]]) -> Result<Vec<Vec<f32>>, StoreError> {
        self.store.score_all(queries)
    }

    fn nearest(
        &self,
        queries: &[&[f32]],
        count: usize,
        filter: Filter,
    ) -> Result<Vec<Vec<Hit>>, StoreError> {
        let queries = queries.par_iter().enumerate();
        queries.map(|(at, query)| self.search(query, count, |row| filter(at, row))).collect()
    }

    fn neighbours(&self, count: usize) -> Result<Vec<Vec<Hit>>, StoreError> {
        let rows = (0..self.row_count()).into_par_iter();
        rows.map(|row| self.neighbours_of(row, &self.fetch(&[row])?[0], count)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::slices;
    use crate::store::ANY_ROW;
    use crate::testing::Population;

    #[test]
    fn the_index_finds_what_scoring_every_row_finds() {
        let plain = Population::new(13, &[4; 500], 1024, 0.4).vectors;
        let indexed = Indexed::in_memory(slices(&plain)).unwrap();
        let queries = slices(&plain[..100]);
        let filter: Filter = &|query, row| row != query && row % 7 != 0;
        let truth = plain.nearest(&queries, 10, filter).unwrap();
        let mut found = 0;
        for (truth, got) in truth.iter().zip(indexed.nearest(&queries, 10, filter).unwrap()) {
            found += got.iter().filter(|hit| hits::rows(truth).contains(&hit.row)).count();
        }
        assert!(found >= 990);

        for (row, hits) in indexed.neighbours(3).unwrap().iter().enumerate() {
            assert!(hits.iter().all(|hit| hit.row != row && hit.row / 4 == row / 4));
        }
    }

    #[test]
    fn equal_vectors_and_odd_counts_are_answered() {
        let plain = vec![[0.6, 0.8]; 40];
        let indexed = Indexed::in_memory(plain.clone()).unwrap();
        for store in [&plain as &dyn VectorStore, &indexed] {
            let lengths = [0, 5, usize::MAX]
                .map(|count| store.nearest(&[&plain[0]], count, ANY_ROW).unwrap()[0].len());
            assert_eq!(lengths, [0, 5, 40]);
        }
    }
}
