//! Search, identification, verification, clustering and their metrics.
//!
//! Everything here reads its vectors from a [`VectorStore`], and so does not know how or where they
//! are kept. No result depends on the number of threads.

pub mod calibrate;
pub mod cluster;
pub mod evaluate;
pub mod hits;
pub mod identify;
pub mod index;
mod kernel;
pub mod likelihood;
pub mod metrics;
pub mod rerank;
pub mod same_writing;
pub mod store;
pub mod strangers;
#[cfg(test)]
mod testing;
pub mod variation;

pub use hits::Hit;
pub use store::{StoreError, VectorStore};

/// Borrows each vector as a plain slice.
pub fn slices(vectors: &[impl AsRef<[f32]>]) -> Vec<&[f32]> {
    vectors.iter().map(AsRef::as_ref).collect()
}

/// Adds `weight` times `vector` to `sum`. An empty sum counts as zero.
fn add_scaled(sum: &mut Vec<f32>, vector: &[f32], weight: f32) {
    sum.resize(vector.len(), 0.0);
    for (sum, value) in sum.iter_mut().zip(vector) {
        *sum += weight * value;
    }
}

/// The mean of vectors of one length.
fn mean(vectors: &[impl AsRef<[f32]>]) -> Vec<f32> {
    let weight = 1.0 / vectors.len() as f32;
    let mut sum = Vec::new();
    for vector in vectors {
        add_scaled(&mut sum, vector.as_ref(), weight);
    }
    sum
}

/// Each writer's rows, from each row's writer.
fn rows_by_writer(writer_of: &[Option<u32>]) -> Vec<Vec<usize>> {
    let writers = writer_of.iter().flatten().max().map_or(0, |&last| last as usize + 1);
    let mut rows_of = vec![Vec::new(); writers];
    for (row, writer) in writer_of.iter().enumerate() {
        if let Some(writer) = writer {
            rows_of[*writer as usize].push(row);
        }
    }
    rows_of
}

/// The little-endian floats in `bytes`.
fn read_floats(bytes: &[u8]) -> Vec<f32> {
    let (floats, _) = bytes.as_chunks();
    floats.iter().map(|&float| f32::from_le_bytes(float)).collect()
}
