//! What an index's signs are taken from: a centre, and the dimensions that vary most about it.

use crate::store::{self, StoreError, VectorStore};

/// The rows that a basis is estimated from. A rough estimate costs only speed.
const SAMPLE: usize = 512;

/// The centre that is taken off every vector, and the dimensions whose signs are kept.
///
/// Any basis gives right answers, and one that fits the vectors gives them sooner. So an archive
/// keeps its first basis as it grows.
pub struct Basis {
    pub(super) centre: Vec<f32>,
    variances: Vec<f32>,
    /// The dimensions that get a plane, in order. A query's largest elements are seldom elsewhere.
    pub(super) planes: Vec<usize>,
}

impl Basis {
    /// Estimates it from a sample of the store.
    pub fn estimate(store: &dyn VectorStore) -> Result<Self, StoreError> {
        let sample = store::sample(store, SAMPLE)?;
        let centre = crate::mean(&sample);
        let weight = 1.0 / sample.len() as f32;
        let mut variances = vec![0.0; centre.len()];
        for vector in &sample {
            for ((variance, value), mean) in variances.iter_mut().zip(vector.iter()).zip(&centre) {
                *variance += weight * (value - mean).powi(2);
            }
        }
        Ok(Self::new(centre, variances))
    }

    fn new(centre: Vec<f32>, variances: Vec<f32>) -> Self {
        // The quarter of the dimensions that vary least get no plane.
        let count = centre.len() - centre.len() / 4;
        Self { planes: super::largest(&variances, count), centre, variances }
    }

    /// The centre and the variances, little-endian.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.centre.iter().chain(&self.variances).flat_map(|value| value.to_le_bytes()).collect()
    }

    /// Reads [`to_bytes`](Self::to_bytes). Nothing, if they are no basis of unit vectors that long.
    pub fn from_bytes(bytes: &[u8], dimensions: usize) -> Option<Self> {
        let mut values = crate::read_floats(bytes);
        if bytes.len() != 8 * dimensions || !values.iter().all(|value| value.abs() <= 1.0) {
            return None;
        }
        let variances = values.split_off(dimensions);
        Some(Self::new(values, variances))
    }
}
