//! Picking the best of many scores.

/// A row of a store, with its score against a query.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hit {
    /// The row.
    pub row: usize,
    /// Its score; higher is more alike.
    pub score: f32,
}

/// The hits' rows, in the same order.
pub fn rows(hits: &[Hit]) -> Vec<usize> {
    hits.iter().map(|hit| hit.row).collect()
}

/// Keeps the `count` best hits, best first. Of equal scores the earlier row comes first.
pub fn keep_best(hits: &mut Vec<Hit>, count: usize) {
    if count < hits.len() {
        hits.select_nth_unstable_by(count, best_first);
        hits.truncate(count);
    }
    hits.sort_unstable_by(best_first);
}

fn best_first(a: &Hit, b: &Hit) -> std::cmp::Ordering {
    b.score.total_cmp(&a.score).then(a.row.cmp(&b.row))
}

/// The score that a further hit must beat to join those that [`keep_best`] has kept.
pub(crate) fn score_to_beat(kept: &[Hit]) -> f32 {
    kept.last().map_or(f32::INFINITY, |hit| hit.score)
}

/// The `count` best of one query's scores, among the rows that are `wanted`.
pub fn best(scores: &[f32], count: usize, wanted: impl Fn(usize) -> bool) -> Vec<Hit> {
    let mut hits = Vec::new();
    let mut floor = f32::NEG_INFINITY;
    for (row, &score) in scores.iter().enumerate() {
        if score > floor && wanted(row) {
            hits.push(Hit { row, score });
            // Pruning only when the list has doubled keeps the work linear in the scores.
            if hits.len() / 2 > count {
                keep_best(&mut hits, count);
                floor = score_to_beat(&hits);
            }
        }
    }
    keep_best(&mut hits, count);
    hits.shrink_to_fit();
    hits
}
