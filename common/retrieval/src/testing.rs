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
        let mut draw =
            || StandardNormal.sample_iter(&mut rng).take(dimensions).collect::<Vec<f32>>();
        let (own, shared) = ((1.0 - likeness).sqrt(), likeness.sqrt());
        let mut population = Self { vectors: Vec::new(), writers: Vec::new() };
        for (writer, &count) in (0..).zip(pages) {
            let centre = draw();
            for _ in 0..count {
                let mut vector: Vec<f32> =
                    draw().iter().zip(&centre).map(|(x, c)| own * x + shared * c).collect();
                ductus_numeric::normalise(&mut vector);
                population.vectors.push(vector);
                population.writers.push(writer);
            }
        }
        population
    }

    pub(crate) fn rows(&self) -> Vec<&[f32]> {
        crate::slices(&self.vectors)
    }
}

pub(crate) fn exact_dot(a: &[f32], b: &[f32]) -> f64 {
    a.iter().zip(b).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum()
}
