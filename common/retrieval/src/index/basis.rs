//! What an index's signs are taken from: a centre, and the dimensions that vary most about it.

use crate::{spread, weighted_sum};

/// The pages that a basis is estimated from.
const SAMPLE: usize = 512;

/// Any basis gives right answers, and one that fits the pages quick ones. So an archive keeps its
/// first as it grows.
pub struct Basis {
    pub(super) centre: Vec<f32>,
    variances: Vec<f32>,
    /// The dimensions that get a plane, in order. A query's largest elements are seldom elsewhere.
    pub(super) planes: Vec<usize>,
}

impl Basis {
    /// Estimates it from a sample of `rows`.
    pub fn of(rows: &[&[f32]]) -> Self {
        let sample: Vec<&[f32]> = spread(rows.len(), SAMPLE).map(|page| rows[page]).collect();
        let weight = 1.0 / sample.len() as f32;
        let centre = weighted_sum(sample.iter().map(|&row| (row, weight)));
        let mut variances = vec![0.0; centre.len()];
        for row in sample {
            for ((variance, value), mean) in variances.iter_mut().zip(row).zip(&centre) {
                *variance += weight * (value - mean).powi(2);
            }
        }
        Self::new(centre, variances)
    }

    fn new(centre: Vec<f32>, variances: Vec<f32>) -> Self {
        let count = centre.len() - centre.len() / 4;
        Self { planes: super::largest(&variances, count), centre, variances }
    }

    /// The centre and the variances, little-endian.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.centre.iter().chain(&self.variances).flat_map(|value| value.to_le_bytes()).collect()
    }

    /// Reads [`to_bytes`](Self::to_bytes). Nothing, if they are no basis of unit vectors that long.
    pub fn from_bytes(bytes: &[u8], dimensions: usize) -> Option<Self> {
        let mut centre: Vec<f32> =
            bytes.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect();
        let is_sound =
            bytes.len() == 8 * dimensions && centre.iter().all(|value| value.abs() <= 1.0);
        let variances = is_sound.then(|| centre.split_off(dimensions))?;
        Some(Self::new(centre, variances))
    }
}
