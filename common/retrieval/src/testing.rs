//! Seeded vectors with a known truth, for this crate's tests.

use rand::SeedableRng;
use rand_distr::{Distribution, StandardNormal};
use rand_pcg::Pcg64;

/// Unit vectors scattered about one centre for each writer.
pub(crate) struct Population {
    pub(crate) vectors: Vec<Vec<f32>>,
    pub(crate) writers: Vec<u32>,
}

impl Population {
    /// Writer `w` has `pages[w]` pages, any two of which score about `likeness`.
    pub(crate) fn new(seed: u64, pages: &[usize], dimensions: usize, likeness: f32) -> Self {
        let mut rng = Pcg64::seed_from_u64(seed);
        let mut population = Self { vectors: Vec::new(), writers: Vec::new() };
        for (writer, &count) in (0..).zip(pages) {
            let centre = normal_vector(&mut rng, dimensions);
            for _ in 0..count {
                let noise = normal_vector(&mut rng, dimensions);
                let mut vector = mix(&noise, (1.0 - likeness).sqrt(), &centre, likeness.sqrt());
                ductus_numeric::normalise(&mut vector);
                population.vectors.push(vector);
                population.writers.push(writer);
            }
        }
        population
    }
}

fn normal_vector(rng: &mut Pcg64, dimensions: usize) -> Vec<f32> {
    StandardNormal.sample_iter(rng).take(dimensions).collect()
}

pub(crate) fn mix(a: &[f32], a_weight: f32, b: &[f32], b_weight: f32) -> Vec<f32> {
    a.iter().zip(b).map(|(a, b)| a_weight * a + b_weight * b).collect()
}

pub(crate) fn exact_dot(a: &[f32], b: &[f32]) -> f64 {
    a.iter().zip(b).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum()
}
