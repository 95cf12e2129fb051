//! Search, identification, verification, clustering and their metrics.
//!
//! Everything here works on rows: a slice for each page, all of one length and of unit norm,
//! wherever they are stored. No result depends on the number of threads.

pub mod evaluate;
pub mod gallery;
pub mod index;
pub mod labels;
pub mod likelihood;
pub mod metrics;
pub mod scores;
#[cfg(test)]
mod testing;

/// At most `most` of the numbers below `count`, evenly spread.
fn spread(count: usize, most: usize) -> impl ExactSizeIterator<Item = usize> {
    let taken = count.min(most);
    (0..taken).map(move |at| at * count / taken)
}
