//! What is learnt, laid out for the kernels.

use rand::RngExt;
use rand_pcg::Pcg64Mcg;

use crate::architecture::{Architecture, FILTERS, KERNEL};
use crate::matrix::{LANES, Matrix};

/// The weights and biases of one layer, or their gradients.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Layer {
    pub weight: Matrix,
    /// One row.
    pub bias: Matrix,
}

impl Layer {
    /// A layer with a row of weights for each output.
    pub fn zeros(outputs: usize, inputs: usize) -> Self {
        Self { weight: Matrix::zeros(outputs, inputs), bias: Matrix::zeros(1, outputs) }
    }

    /// Draws the weights evenly, with a variance of `gain` / `inputs` (He et al., 2015).
    pub fn randomise(&mut self, inputs: usize, gain: f32, rng: &mut Pcg64Mcg) {
        let bound = (3.0 * gain / inputs as f32).sqrt();
        self.weight.values_mut().fill_with(|| rng.random_range(-bound..bound));
    }
}

/// The layers from a patch to its descriptor.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Trunk {
    pub architecture: Architecture,
    /// Weights by y, x and filter.
    pub first: Layer,
    /// Weights by filter, y, x and input channel.
    pub second: Layer,
    /// Weights by unit, block of filters, window and filter within the block.
    pub hidden: Layer,
}

impl Trunk {
    pub fn zeros(architecture: Architecture) -> Self {
        let weight = Matrix::zeros(architecture.first_kernel().pow(2), LANES);
        Self {
            architecture,
            first: Layer { weight, bias: Matrix::zeros(1, LANES) },
            second: Layer::zeros(FILTERS, KERNEL * KERNEL * LANES),
            hidden: Layer::zeros(architecture.hidden(), FILTERS * architecture.windows()),
        }
    }

    pub fn random(architecture: Architecture, rng: &mut Pcg64Mcg) -> Self {
        let mut trunk = Self::zeros(architecture);
        trunk.first.randomise(trunk.first.weight.rows(), 2.0, rng);
        trunk.second.randomise(trunk.second.weight.columns(), 1.0, rng);
        trunk.hidden.randomise(trunk.hidden.weight.columns(), 1.0, rng);
        trunk
    }
}
