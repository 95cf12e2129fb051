//! Within-writer variation: the ways in which one writer's pages differ, such as script and pen.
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
use ductus_numeric::{dot, spread};
use serde::{Deserialize, Serialize};

use crate::{add_scaled, mean};

/// Each direction is as long as a vector and is stored in the calibration, so they are few.
const MOST_DIRECTIONS: usize = 32;
/// The degrees of freedom that it takes to estimate one direction.
const FREEDOM_PER_DIRECTION: usize = 4;
/// Bounds the eigenproblem, which has a row for each of these writers' pages.
const MOST_WRITERS: usize = 250;
/// λ, in units of one difference's squared length. It keeps a direction that only one pair of pages
/// shows from being damped fully.
const RIDGE: f64 = 0.15;
/// Keeps the divisions finite when a writer's pages are all equal.
const TINY: f64 = 1e-12;

/// The directions to damp. It is saved as Base64 of little-endian floats.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Variation {
    /// Rows dᵢ along uᵢ, such that x − (dᵢ·x)dᵢ scales that direction by √(λ / (eᵢ + λ)).
    directions: Vec<f32>,
}

impl Variation {
    /// Learns from the vectors of each writer's pages.
    pub fn fit(writers: &[&[impl AsRef<[f32]>]]) -> Self {
        let with_several: Vec<_> = writers.iter().filter(|pages| pages.len() > 1).collect();
        let mut differences = Vec::new();
        let mut count = 0;
        let mut freedom = 0;
        for writer in spread(with_several.len(), MOST_WRITERS) {
            let pages = *with_several[writer];
            let mean = mean(pages);
            for page in pages {
                differences.extend(page.as_ref().iter().zip(&mean).map(|(x, mean)| x - mean));
            }
            count += pages.len();
            freedom += pages.len() - 1;
        }
        let wanted = MOST_DIRECTIONS.min(freedom / FREEDOM_PER_DIRECTION);
        if wanted == 0 {
            return Self::default();
        }

        // There are far fewer differences than dimensions, so the eigenvectors are those of the
        // Gram matrix. Each holds the coefficients that combine the differences into a direction.
        let gram = ductus_linalg::gram(&differences, differences.len() / count);
        let Some(eigen) = ductus_linalg::leading_eigen(&gram, count, wanted) else {
            return Self::default();
        };
        let trace: f32 = gram.iter().step_by(count + 1).sum();
        let ridge = RIDGE * f64::from(trace) / count as f64 + TINY;
        let mut coefficients = Vec::with_capacity(wanted * count);
        for (vector, scatter) in eigen.vectors.chunks(count).zip(&eigen.values).take(wanted) {
            let scatter = scatter.max(TINY);
            let kept_share = (ridge / (scatter + ridge)).sqrt();
            let scale = ((1.0 - kept_share) / scatter).sqrt();
            coefficients.extend(vector.iter().map(|value| (value * scale) as f32));
        }
        Self { directions: ductus_linalg::product(&coefficients, &differences, count) }
    }

    /// The vector whose dot product with another damped one is their score.
    pub fn damp(&self, vector: &[f32]) -> Vec<f32> {
        let mut damped = Vec::new();
        for direction in self.directions.chunks_exact(vector.len()) {
            add_scaled(&mut damped, direction, -dot(direction, vector));
        }
        add_scaled(&mut damped, vector, 1.0);
        damped
    }
}

impl From<Variation> for String {
    fn from(Variation { directions }: Variation) -> Self {
        let bytes: Vec<u8> = directions.iter().flat_map(|value| value.to_le_bytes()).collect();
        BASE64_STANDARD.encode(bytes)
    }
}

impl TryFrom<String> for Variation {
    type Error = base64::DecodeError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Ok(Self { directions: crate::read_floats(&BASE64_STANDARD.decode(text)?) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Population, mix};

    #[test]
    fn a_script_that_every_writer_switches_is_discounted_for_other_writers() {
        let hands = Population::new(67, &[2; 42], 2000, 0.8).vectors;
        let script = Population::new(71, &[1], 2000, 0.0).vectors.concat();
        let signs = [0.6, -0.6].into_iter().cycle();
        let pages: Vec<Vec<f32>> =
            hands.iter().zip(signs).map(|(hand, sign)| mix(hand, 0.8, &script, sign)).collect();
        // Pages 0 and 1 share a writer, and pages 0 and 2 a script.
        assert!(dot(&pages[0], &pages[1]) < dot(&pages[0], &pages[2]));

        let variation = Variation::fit(&pages[4..].chunks(2).collect::<Vec<_>>());
        let variation = Variation::try_from(String::from(variation)).unwrap();
        let damped: Vec<_> = pages[..3].iter().map(|page| variation.damp(page)).collect();
        assert!((dot(&damped[0], &damped[1]) - 0.64 * 0.8).abs() < 0.05);
        assert!(dot(&damped[0], &damped[2]).abs() < 0.05);
    }
}
