//! The vectors that questions are asked of.
//!
//! A [`VectorStore`] holds unit vectors of one length, in rows that are numbered from 0. The score
//! of two vectors is their dot product. What a row stands for, be it a page or a part of one, is the
//! business of whoever made the store.
//!
//! A store need only count and fetch its rows. Every other method has a default that scores them
//! all, and a store that knows a quicker way replaces it, as [`Indexed`](crate::index::Indexed) does.

use std::borrow::Cow;

use ductus_numeric::{dot, spread};
use rayon::prelude::*;

use crate::hits::{self, Hit};
use crate::{add_scaled, kernel, slices};

/// The most scores that are held at once: 64 MB of them.
const BLOCK_SCORES: usize = 1 << 24;
/// The queries that share one pass over the store. Both are multiples of the kernel's tiles of 4
/// and 6 queries.
const FEWEST_BLOCK_QUERIES: usize = 12;
const MOST_BLOCK_QUERIES: usize = 384;

/// A fetched vector: borrowed if the store holds it as floats, and owned if it had to be decoded.
pub type Vector<'a> = Cow<'a, [f32]>;

/// Says whether a row may be an answer to a query. It is given the query's place among the
/// queries, and then the row.
pub type Filter<'a> = &'a (dyn Fn(usize, usize) -> bool + Sync);

/// The filter that lets every row through.
pub const ANY_ROW: Filter<'static> = &|_, _| true;

/// Why a store could not read its vectors.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct StoreError(pub Box<dyn std::error::Error + Send + Sync>);

/// Unit vectors that can be fetched, scored, and searched through a filter.
pub trait VectorStore: Sync {
    /// How many vectors there are.
    fn row_count(&self) -> usize;

    /// The vectors of these rows, in that order. Callers ask for many at once where they can, so
    /// that a store on slow storage can read them together.
    fn fetch(&self, rows: &[usize]) -> Result<Vec<Vector<'_>>, StoreError>;

    /// The query's score against each of these rows.
    fn score(&self, query: &[f32], rows: &[usize]) -> Result<Vec<f32>, StoreError> {
        Ok(self.fetch(rows)?.iter().map(|vector| dot(query, vector)).collect())
    }

    /// For each query, its score against every row.
    fn score_all(&self, queries: &[&[f32]]) -> Result<Vec<Vec<f32>>, StoreError> {
        let row_count = self.row_count();
        let panels = (0..row_count)
            .into_par_iter()
            .chunks(kernel::PANEL_ROWS)
            .map(|rows| Ok(kernel::score_panel(queries, &slices(&self.fetch(&rows)?))))
            .collect::<Result<Vec<_>, StoreError>>()?;
        let mut scores: Vec<Vec<f32>> =
            queries.iter().map(|_| Vec::with_capacity(row_count)).collect();
        for panel in panels {
            for (scores, part) in scores.iter_mut().zip(panel.rows()) {
                scores.extend_from_slice(part.as_slice().expect("a panel is in row-major order"));
            }
        }
        Ok(scores)
    }

    /// For each query, its `count` best rows, best first. The filter comes before the ranking, so
    /// there are fewer only if fewer rows pass it.
    fn nearest(
        &self,
        queries: &[&[f32]],
        count: usize,
        filter: Filter,
    ) -> Result<Vec<Vec<Hit>>, StoreError> {
        let height = block_height(self.row_count());
        let mut nearest = Vec::with_capacity(queries.len());
        for block in queries.chunks(height) {
            let first = nearest.len();
            let scores = self.score_all(block)?;
            nearest.par_extend(scores.par_iter().enumerate().map(|(offset, scores)| {
                hits::best(scores, count, |row| filter(first + offset, row))
            }));
        }
        Ok(nearest)
    }

    /// For each row, its `count` best other rows, best first: the nearest-neighbour graph. A store
    /// may miss neighbours that do not stand out from the rest.
    fn neighbours(&self, count: usize) -> Result<Vec<Vec<Hit>>, StoreError> {
        let mut neighbours = Vec::with_capacity(self.row_count());
        for rows in blocks(self.row_count()) {
            let vectors = self.fetch(&rows)?;
            let is_other: Filter = &|query, row| rows[query] != row;
            neighbours.extend(self.nearest(&slices(&vectors), count, is_other)?);
        }
        Ok(neighbours)
    }
}

/// Plain vectors in memory.
impl<V: AsRef<[f32]> + Sync> VectorStore for Vec<V> {
    fn row_count(&self) -> usize {
        self.len()
    }

    fn fetch(&self, rows: &[usize]) -> Result<Vec<Vector<'_>>, StoreError> {
        Ok(rows.iter().map(|&row| Cow::Borrowed(self[row].as_ref())).collect())
    }
}

/// Some rows of a store, as a store of their own.
#[derive(Clone, Copy)]
pub struct Subset<'a> {
    /// The whole store.
    pub store: &'a dyn VectorStore,
    /// For each row of the subset, its row in the whole store.
    pub rows: &'a [usize],
}

impl VectorStore for Subset<'_> {
    fn row_count(&self) -> usize {
        self.rows.len()
    }

    fn fetch(&self, rows: &[usize]) -> Result<Vec<Vector<'_>>, StoreError> {
        let rows: Vec<usize> = rows.iter().map(|&row| self.rows[row]).collect();
        self.store.fetch(&rows)
    }
}

/// How many queries can be scored at once against so many rows.
pub(crate) fn block_height(row_count: usize) -> usize {
    (BLOCK_SCORES / row_count.max(1)).clamp(FEWEST_BLOCK_QUERIES, MOST_BLOCK_QUERIES)
}

/// All the rows of a store, in runs that are short enough to be scored at once against all rows.
pub fn blocks(row_count: usize) -> impl Iterator<Item = Vec<usize>> {
    let height = block_height(row_count);
    (0..row_count)
        .step_by(height)
        .map(move |first| (first..row_count.min(first + height)).collect())
}

/// For each of these rows, its score against every row of the same store.
pub fn score_rows(store: &dyn VectorStore, rows: &[usize]) -> Result<Vec<Vec<f32>>, StoreError> {
    store.score_all(&slices(&store.fetch(rows)?))
}

/// At most `most` vectors, evenly spread over the store.
pub fn sample(store: &dyn VectorStore, most: usize) -> Result<Vec<Vector<'_>>, StoreError> {
    store.fetch(&spread(store.row_count(), most).collect::<Vec<_>>())
}

/// The sum of some rows' vectors, each times its weight. It is empty if there are no terms.
pub(crate) fn weighted_sum(
    store: &dyn VectorStore,
    terms: &[(usize, f32)],
) -> Result<Vec<f32>, StoreError> {
    let rows: Vec<usize> = terms.iter().map(|&(row, _)| row).collect();
    let mut sum = Vec::new();
    for (vector, &(_, weight)) in store.fetch(&rows)?.iter().zip(terms) {
        add_scaled(&mut sum, vector, weight);
    }
    Ok(sum)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::identify::Enrolment;
    use crate::index::Indexed;
    use crate::testing::{Population, exact_dot};
    use crate::{cluster, evaluate, rerank};

    #[test]
    fn a_filtered_search_of_a_subset_equals_a_full_sort() {
        let vectors = Population::new(3, &[500], 40, 0.2).vectors;
        let rows: Vec<usize> = (0..500).rev().step_by(2).collect();
        let subset = Subset { store: &vectors, rows: &rows };
        // More queries than one block holds.
        let queries = slices(&vectors[..400]);
        let found = subset.nearest(&queries, 3, &|query, row| (query + row) % 3 != 0).unwrap();
        for (query, hits) in found.iter().enumerate() {
            let mut expected: Vec<usize> = (0..250).filter(|row| (query + row) % 3 != 0).collect();
            expected.sort_by_cached_key(|&row| {
                (-1e12 * exact_dot(queries[query], &vectors[rows[row]])) as i64
            });
            assert_eq!(hits::rows(hits), expected[..3]);
        }
    }

    #[test]
    fn equal_vectors_tie_wherever_they_lie() {
        let vectors = Population::new(2, &[2], 1500, 0.5).vectors;
        let store = vec![vectors[1].as_slice(); 101];
        let scores = store.score_all(&[vectors[0].as_slice(); 201]).unwrap();
        assert_eq!(scores, vec![vec![scores[0][0]; 101]; 201]);
    }

    /// A store that hands out copies, as one that decodes would, and may have an unreadable row.
    struct Decoding {
        vectors: Vec<Vec<f32>>,
        unreadable: Option<usize>,
    }

    impl VectorStore for Decoding {
        fn row_count(&self) -> usize {
            self.vectors.len()
        }

        fn fetch(&self, rows: &[usize]) -> Result<Vec<Vector<'_>>, StoreError> {
            if self.unreadable.is_some_and(|row| rows.contains(&row)) {
                return Err(StoreError("unreadable".into()));
            }
            Ok(rows.iter().map(|&row| Cow::Owned(self.vectors[row].clone())).collect())
        }
    }

    #[test]
    fn a_store_that_only_fetches_answers_questions_or_passes_its_error_on() {
        let Population { vectors, writers } = Population::new(7, &[3; 20], 600, 0.5);
        let writer_of: Vec<_> = writers.iter().copied().map(Some).collect();
        let mut store = Decoding { vectors, unreadable: None };
        assert_eq!(cluster::hands(&store).unwrap(), writers);
        assert_eq!(evaluate::evaluate(&store, &writers, None).unwrap().map, 1.0);

        store.unreadable = Some(31);
        assert!(cluster::hands(&store).is_err());
        assert!(evaluate::evaluate(&store, &writers, None).is_err());
        assert!(rerank::Reranker::new(&store).is_err());
        assert!(Enrolment::new(&store, &writer_of).is_err());
        assert!(Indexed::in_memory(store).is_err());
    }
}
