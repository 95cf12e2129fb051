//! The pages nearest to a query: by scoring them all, or through the index.
//!
//! The index gives each page a ceiling, its estimate plus a few deviations. Pages are scored
//! exactly in the order of their ceilings, until the next ceiling is below the worst score that
//! is kept. A query with clear matches so costs a few hundred rows, and a hard one as many as it
//! needs. Every score that is returned is exact.

use ductus_numeric::dot;
use rayon::prelude::*;

use crate::index::Index;
use crate::scores::{self, Hit, keep_best};

/// The signs that a search reads of each page, and the deviations in its ceiling.
const SEARCH_PLANES: usize = 3072;
const SEARCH_DEVIATIONS: f32 = 2.0;
/// The graph asks every page, and needs only the neighbours that stand out.
const GRAPH_PLANES: usize = 1536;
/// Pages that are always scored. Real vectors are not quite normal, and the estimates of a query's
/// nearest strangers run about a deviation low.
const FIRST_BATCH: usize = 250;
/// Pages that are scored between two looks at the worst kept score.
const BATCH: usize = 24;

/// From this many pages on, searches go through an index. Fewer are quicker to score outright.
pub const INDEXED_PAGES: usize = 1500;

/// An index in memory, if the `rows` are many enough to need one.
pub fn index_for(rows: &[&[f32]]) -> Option<Index> {
    (rows.len() >= INDEXED_PAGES).then(|| Index::in_memory(rows))
}

/// The rows to search, with their index if they are many.
#[derive(Clone, Copy)]
pub struct Gallery<'a> {
    /// A unit vector for each page.
    pub rows: &'a [&'a [f32]],
    /// The index of exactly those rows.
    pub index: Option<&'a Index>,
}

impl Gallery<'_> {
    /// For each query, its `count` best pages among those `wanted` for the query of that number.
    pub fn nearest(
        &self,
        queries: &[&[f32]],
        count: usize,
        wanted: impl Fn(usize, usize) -> bool + Sync,
    ) -> Vec<Vec<Hit>> {
        match self.index {
            None => scores::map_rows(queries, self.rows, |query, scores| {
                scores::best(scores, count, |page| wanted(query, page))
            }),
            Some(index) => (queries.par_iter().enumerate())
                .map(|(at, query)| self.search(index, query, count, |page| wanted(at, page)))
                .collect(),
        }
    }

    /// The nearest other pages of every page. Through an index the last few are approximate.
    pub fn neighbours(&self, count: usize) -> Vec<Vec<Hit>> {
        let Some(index) = self.index else {
            return self.nearest(self.rows, count, |query, page| query != page);
        };
        let of_page = |(at, &query): (usize, &&[f32])| {
            let estimates = index.estimates(query, GRAPH_PLANES, 0.0);
            let mut hits =
                self.exact(query, &scores::best(&estimates, count + count / 2, |page| page != at));
            keep_best(&mut hits, count);
            hits
        };
        self.rows.par_iter().enumerate().map(of_page).collect()
    }

    fn search(
        &self,
        index: &Index,
        query: &[f32],
        count: usize,
        wanted: impl Fn(usize) -> bool,
    ) -> Vec<Hit> {
        let mut ceilings = index.estimates(query, SEARCH_PLANES, SEARCH_DEVIATIONS);
        let worst = |hits: &[Hit]| hits.last().map_or(f32::INFINITY, |hit| hit.score);
        let mut hits =
            self.exact(query, &scores::best(&ceilings, count.saturating_add(FIRST_BATCH), &wanted));
        hits.iter().for_each(|hit| ceilings[hit.page] = f32::NEG_INFINITY);
        keep_best(&mut hits, count);

        let floor = worst(&hits);
        let rest =
            ceilings.iter().enumerate().filter(|&(page, &ceiling)| ceiling > floor && wanted(page));
        let mut rest: Vec<Hit> = rest.map(|(page, &score)| Hit { page, score }).collect();
        keep_best(&mut rest, usize::MAX);
        for batch in rest.chunks(BATCH) {
            if batch[0].score <= worst(&hits) {
                break;
            }
            hits.extend(self.exact(query, batch));
            keep_best(&mut hits, count);
        }
        hits
    }

    fn exact(&self, query: &[f32], hits: &[Hit]) -> Vec<Hit> {
        hits.iter()
            .map(|&Hit { page, .. }| Hit { page, score: dot(query, self.rows[page]) })
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Population;

    #[test]
    fn the_index_finds_what_scoring_every_page_finds() {
        let population = Population::new(13, &[4; 500], 1024, 0.4);
        let rows = population.rows();
        let index = Index::in_memory(&rows);
        let [plain, indexed] = [None, Some(&index)].map(|index| Gallery { rows: &rows, index });
        let wanted = |query, page| page != query && page % 7 != 0;
        let [truth, got] =
            [plain, indexed].map(|gallery| gallery.nearest(&rows[..100], 10, wanted));
        let found = |(truth, got): (&Vec<Hit>, &Vec<Hit>)| {
            got.iter().filter(|hit| truth.iter().any(|t| t.page == hit.page)).count()
        };
        assert!(truth.iter().zip(&got).map(found).sum::<usize>() >= 990);

        for (page, hits) in indexed.neighbours(3).iter().enumerate() {
            assert!(hits.iter().all(|hit| hit.page != page && hit.page / 4 == page / 4));
        }
    }

    #[test]
    fn equal_pages_and_odd_counts_are_answered() {
        let rows = [[0.6, 0.8].as_slice(); 40];
        let index = Index::in_memory(&rows);
        for index in [None, Some(&index)] {
            let lengths = [0, 5, usize::MAX].map(|count| {
                Gallery { rows: &rows, index }.nearest(&rows[..1], count, |_, _| true)[0].len()
            });
            assert_eq!(lengths, [0, 5, 40]);
        }
    }
}
