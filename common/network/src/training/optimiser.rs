//! From a gradient g to new weights.
//!
//! Both rules keep a running mean m of g, and shrink the weights a little at every step.
//!
//! - **AdamW** (Loshchilov and Hutter, 2019) steps along m / √v, where v is the running mean of g².
//! - **Muon** (Jordan et al., 2024) steps along U Vᵀ, where U Σ Vᵀ is the singular value
//!   decomposition of m. After a ReLU all inputs are positive, so one direction, their mean,
//!   dwarfs the others in g. Dropping Σ lets the rest be learnt as quickly. It trains the two large
//!   matrices.

use ductus_numeric::normalise;

use super::classifier::Classifier;
use crate::matrix::Matrix;

/// The learning rate at the peak of the [`schedule`].
const RATE: f32 = 0.005;
/// The share of a weight that it loses, for each unit of the learning rate.
const DECAY: f32 = 0.3;
/// The root mean square of a step of Muon, before the learning rate: twice that of AdamW.
const MUON_STEP: f32 = 0.4;
/// Adam's β₁ and β₂: the running means reach back about 10 and 100 steps.
const MOMENTUM: f32 = 0.9;
const SQUARES_MOMENTUM: f32 = 0.99;
/// Adam's ε, which keeps the step of a weight without a gradient finite.
const EPSILON: f32 = 1e-6;
/// The places of the two large matrices among [`Classifier::tensors`].
const SECOND_WEIGHTS: usize = 2;
const HIDDEN_WEIGHTS: usize = 4;

/// The running means of the gradient and of its square.
pub(super) struct Optimiser {
    pub means: Classifier,
    pub squares: Classifier,
}

/// The share of the full learning rate when `progress` of the training is done: a short rise, and
/// then a straight fall to zero.
pub(super) fn schedule(progress: f32) -> f32 {
    const WARM_UP: f32 = 0.03;
    (progress / WARM_UP).min((1.0 - progress) / (1.0 - WARM_UP))
}

impl Optimiser {
    /// Takes the step of this `number`, counted from 1, at `share` of the full learning rate.
    pub fn step(
        &mut self,
        weights: &mut Classifier,
        gradient: &Classifier,
        number: u64,
        share: f32,
    ) {
        let states = self.means.tensors_mut().zip(self.squares.tensors_mut());
        let tensors = weights.tensors_mut().zip(gradient.tensors()).zip(states);
        for (index, ((weights, gradient), (means, squares))) in tensors.enumerate() {
            for (mean, &g) in means.values_mut().iter_mut().zip(gradient.values()) {
                *mean = flush_to_zero(MOMENTUM * *mean + (1.0 - MOMENTUM) * g);
            }
            let is_large = matches!(index, SECOND_WEIGHTS | HIDDEN_WEIGHTS);
            let direction = if is_large {
                muon(gradient, means)
            } else {
                adam(gradient, means, squares, number)
            };
            let rate = share * RATE;
            // Weights and biases alternate, and only weights decay.
            let decay = if index % 2 == 0 { DECAY } else { 0.0 };
            for (weight, step) in weights.values_mut().iter_mut().zip(direction.values()) {
                *weight = flush_to_zero(*weight - rate * (step + decay * *weight));
            }
        }
    }
}

/// What only decays would end as a subnormal number, which some processors are very slow at.
fn flush_to_zero(value: f32) -> f32 {
    if value.abs() < 1e-18 { 0.0 } else { value }
}

/// A running mean starts from zero, so after `steps` it is too small by this factor.
fn bias_correction(momentum: f32, steps: u64) -> f32 {
    (1.0 - momentum.powf(steps as f32)).recip()
}

fn adam(gradient: &Matrix, means: &Matrix, squares: &mut Matrix, number: u64) -> Matrix {
    let mean_scale = bias_correction(MOMENTUM, number);
    let square_scale = bias_correction(SQUARES_MOMENTUM, number);
    let mut direction = means.clone();
    let values = direction.values_mut().iter_mut().zip(squares.values_mut());
    for ((step, square), g) in values.zip(gradient.values()) {
        *square = flush_to_zero(SQUARES_MOMENTUM * *square + (1.0 - SQUARES_MOMENTUM) * g * g);
        *step *= mean_scale / ((*square * square_scale).sqrt() + EPSILON);
    }
    direction
}

fn muon(gradient: &Matrix, means: &Matrix) -> Matrix {
    // Nesterov's look ahead.
    let mut direction = means.clone();
    for (mean, g) in direction.values_mut().iter_mut().zip(gradient.values()) {
        *mean = MOMENTUM * *mean + (1.0 - MOMENTUM) * g;
    }
    orthogonalise(&mut direction);
    // The rows now have about unit length, so their root mean square is 1 / √columns.
    let size = MUON_STEP * (direction.columns() as f32).sqrt();
    scaled(direction, size)
}

fn scaled(mut matrix: Matrix, factor: f32) -> Matrix {
    matrix.values_mut().iter_mut().for_each(|value| *value *= factor);
    matrix
}

/// Brings the singular values of a wide matrix near 1, by the Newton–Schulz iteration
/// X ← a X + (b S + c S²) X with S = X Xᵀ.
fn orthogonalise(x: &mut Matrix) {
    const COEFFICIENTS: [f32; 3] = [3.4445, -4.775, 2.0315];
    let [a, b, c] = COEFFICIENTS;
    // At unit length no singular value is above 1, which the iteration requires.
    normalise(x.values_mut());
    for _ in 0..5 {
        let mut gram = Matrix::zeros(x.rows(), x.rows());
        gram.par_add_product(x, &x.transposed());
        let mut polynomial = scaled(gram.clone(), b / c);
        polynomial.par_add_product(&gram, &gram);
        let mut next = scaled(x.clone(), a);
        next.par_add_product(&scaled(polynomial, c), x);
        *x = next;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn orthogonalising_evens_out_singular_values_and_keeps_directions() {
        // Rows of a Hadamard matrix are orthogonal, so their lengths are the singular values.
        let sign = |row: usize, column: usize| 1.0 - 2.0 * ((row & column).count_ones() % 2) as f32;
        let mut matrix = Matrix::zeros(16, 64);
        for (i, value) in matrix.values_mut().iter_mut().enumerate() {
            *value = sign(i / 64, i % 64) * 0.8f32.powi(i as i32 / 64);
        }
        orthogonalise(&mut matrix);
        for (i, value) in matrix.values().iter().enumerate() {
            let singular_value = 8.0 * value * sign(i / 64, i % 64);
            assert!((0.6..1.25).contains(&singular_value), "{singular_value} in row {}", i / 64);
        }
    }
}
