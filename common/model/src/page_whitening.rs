//! Damps what pages have in common, such as their script, text and pen.
//!
//! With the mean m of a sample of supervectors and its principal directions uᵢ, a supervector x
//! becomes y − Σ (1 − fᵢ)(uᵢ·y)uᵢ, where y = x − m. Direction i is thus scaled by fᵢ, and all that
//! is orthogonal to the directions stays as it is.

use ductus_numeric::dot;

use crate::{ModelError, Whitening};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct PageWhitening {
    pub mean: Vec<f32>,
    /// The rows √(1 − fᵢ) uᵢ.
    pub directions: Vec<f32>,
}

impl PageWhitening {
    pub fn fit(
        settings: Whitening,
        mut rows: Vec<f32>,
        writers: &[Option<u32>],
        own_pages: bool,
    ) -> Result<Self, ModelError> {
        let count = writers.len();
        let dim = rows.len() / count;
        let mut mean = vec![0.0; dim];
        for row in rows.chunks(dim) {
            mean.iter_mut().zip(row).for_each(|(mean, x)| *mean += x / count as f32);
        }
        for row in rows.chunks_mut(dim) {
            row.iter_mut().zip(&mean).for_each(|(x, mean)| *x -= mean);
        }
        let eigen = ductus_linalg::eigen(&ductus_linalg::gram(&rows, dim), count)
            .ok_or(ModelError::Mismatched { part: "supervectors" })?;
        let (most, ridge) = if own_pages {
            (settings.own_directions, 3.0)
        } else {
            (settings.other_directions, 1.0)
        };
        let rank = most.min(count / if own_pages { 8 } else { 2 });
        let ridge = ridge * eigen.values.iter().sum::<f64>() / count as f64 + 1e-9;
        let last = eigen.values[rank].max(0.0);
        let mut mixes = Vec::new();
        for (vector, value) in eigen.vectors.chunks(count).zip(&eigen.values).take(rank) {
            let value = value.max(1e-9);
            let scale = ((1.0 - (last + ridge) / (value + ridge)).max(0.0) / value).sqrt();
            mixes.extend(vector.iter().map(|v| (v * scale) as f32));
        }
        let directions = ductus_linalg::product(&mixes, &rows, count);
        mean.iter_mut().for_each(|mean| *mean *= (count - 1) as f32 / count as f32);
        Ok(Self { mean, directions })
    }

    pub fn apply(&self, vector: &mut [f32]) {
        vector.iter_mut().zip(&self.mean).for_each(|(x, mean)| *x -= mean);
        for direction in self.directions.chunks(vector.len()) {
            let amount = dot(direction, vector);
            vector.iter_mut().zip(direction).for_each(|(x, u)| *x -= amount * u);
        }
    }
}
