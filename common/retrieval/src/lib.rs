//! Search, identification, verification, clustering and their metrics.
//!
//! Everything here works on rows: a slice for each page, all of one length and of unit norm,
//! wherever they are stored. No result depends on the number of threads.

pub mod background;
pub mod calibrate;
pub mod cluster;
pub mod evaluate;
pub mod gallery;
pub mod identify;
pub mod index;
pub mod likelihood;
pub mod metrics;
pub mod rerank;
pub mod scores;
#[cfg(test)]
mod testing;
pub mod variation;

use ductus_numeric::spread;

/// Vectors as the rows that this crate works on.
pub fn slices(vectors: &[Vec<f32>]) -> Vec<&[f32]> {
    vectors.iter().map(Vec::as_slice).collect()
}

fn weighted_sum<'a>(terms: impl Iterator<Item = (&'a [f32], f32)>) -> Vec<f32> {
    let mut sum = Vec::new();
    for (row, weight) in terms {
        sum.resize(row.len(), 0.0);
        sum.iter_mut().zip(row).for_each(|(sum, value)| *sum += weight * value);
    }
    sum
}

/// Each writer's pages, from each page's writer.
fn pages_by_writer(writer_of: &[Option<u32>]) -> Vec<Vec<usize>> {
    let writers = writer_of.iter().flatten().max().map_or(0, |&last| last as usize + 1);
    let mut pages_of = vec![Vec::new(); writers];
    for (page, writer) in writer_of.iter().enumerate() {
        if let Some(writer) = writer {
            pages_of[*writer as usize].push(page);
        }
    }
    pages_of
}
