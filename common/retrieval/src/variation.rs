//! The ways in which one writer's pages differ: script, text, pen.
//!
//! The labelled pages' differences from their writers' means have principal directions uᵢ with
//! scatter eᵢ. What two pages share along those says little about the hand, so it is discounted:
//!
//! ```text
//! score = a·b − Σ eᵢ / (eᵢ + λ) (uᵢ·a)(uᵢ·b)
//! ```
//!
//! The damped vectors are not scaled back to unit length. That would magnify the scores of the
//! labelled pages themselves, which lose more than others do.

use base64::prelude::{BASE64_STANDARD, Engine};
use ductus_numeric::dot;
use serde::{Deserialize, Serialize};

use crate::{spread, weighted_sum};

const MOST_DIRECTIONS: usize = 32;
/// The differences that it takes to estimate one direction.
const DIFFERENCES_EACH: usize = 4;
const MOST_WRITERS: usize = 250;
/// λ, in units of one difference's squared length.
const RIDGE: f64 = 0.15;

/// The directions to damp. It is saved as Base64 of little-endian floats.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Variation {
    /// Rows dᵢ along uᵢ, such that x − (dᵢ·x)dᵢ scales that direction by √(λ / (eᵢ + λ)).
    directions: Vec<f32>,
}

impl Variation {
    /// Learns from each writer's pages.
    pub fn fit(writers: &[&[&[f32]]]) -> Self {
        let several: Vec<_> = writers.iter().filter(|pages| pages.len() > 1).collect();
        let (mut differences, mut count, mut freedom) = (Vec::new(), 0, 0);
        for pages in spread(several.len(), MOST_WRITERS).map(|at| several[at]) {
            let mean = weighted_sum(pages.iter().map(|&page| (page, 1.0 / pages.len() as f32)));
            differences.extend(
                pages.iter().flat_map(|page| page.iter().zip(&mean).map(|(x, mean)| x - mean)),
            );
            (count, freedom) = (count + pages.len(), freedom + pages.len() - 1);
        }
        let wanted = MOST_DIRECTIONS.min(freedom / DIFFERENCES_EACH);
        if wanted == 0 {
            return Self::default();
        }
        let gram = ductus_linalg::gram(&differences, differences.len() / count);
        let Some(eigen) = ductus_linalg::leading_eigen(&gram, count, wanted) else {
            return Self::default();
        };
        let ridge =
            RIDGE * f64::from(gram.iter().step_by(count + 1).sum::<f32>()) / count as f64 + 1e-12;
        let mix = |(vector, &scatter): (&[f64], &f64)| -> Vec<f32> {
            let scatter = scatter.max(1e-12);
            let scale = ((1.0 - (ridge / (scatter + ridge)).sqrt()) / scatter).sqrt();
            vector.iter().map(|value| (value * scale) as f32).collect()
        };
        let mixes: Vec<f32> =
            eigen.vectors.chunks(count).zip(&eigen.values).take(wanted).flat_map(mix).collect();
        Self { directions: ductus_linalg::product(&mixes, &differences, count) }
    }

    /// The vector whose dot product with another damped one is their score.
    pub fn damp(&self, vector: &[f32]) -> Vec<f32> {
        let along = self.directions.chunks_exact(vector.len()).map(|row| (row, -dot(row, vector)));
        weighted_sum(along.chain([(vector, 1.0)]))
    }
}

impl From<Variation> for String {
    fn from(Variation { directions }: Variation) -> Self {
        BASE64_STANDARD
            .encode(directions.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>())
    }
}

impl TryFrom<String> for Variation {
    type Error = base64::DecodeError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let bytes = BASE64_STANDARD.decode(text)?;
        Ok(Self {
            directions: bytes
                .as_chunks()
                .0
                .iter()
                .map(|&bytes| f32::from_le_bytes(bytes))
                .collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Population;

    #[test]
    fn a_script_that_every_writer_switches_is_discounted_for_other_writers() {
        let hands = Population::new(67, &[2; 42], 2000, 0.8);
        let script = Population::new(71, &[1], 2000, 0.0).vectors.concat();
        let sign = [0.6, -0.6].into_iter().cycle();
        let mixed = hands
            .rows()
            .into_iter()
            .zip(sign)
            .map(|(hand, sign)| weighted_sum([(hand, 0.8), (&script, sign)].into_iter()));
        let pages: Vec<Vec<f32>> = mixed.collect();
        let rows = crate::slices(&pages);
        let variation = Variation::fit(&rows[4..].chunks(2).collect::<Vec<_>>());
        let variation = Variation::try_from(String::from(variation)).unwrap();
        let score = |a: usize, b: usize| dot(&variation.damp(rows[a]), &variation.damp(rows[b]));
        assert!(dot(rows[0], rows[1]) < dot(rows[0], rows[2]));
        assert!((score(0, 1) - 0.64 * 0.8).abs() < 0.05 && score(0, 2).abs() < 0.05);
    }
}
