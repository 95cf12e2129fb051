//! A small convolutional network whose hidden layer describes patches of handwriting, after
//! Christlein, Bernecker, Maier and Angelopoulou (GCPR 2015), and its [`training`].
//!
//! The layers are written for this one network, because its speed comes from what a framework
//! cannot know: that patches overlap, and that few errors get back through a max-pool.

mod architecture;
mod describe;
mod file;
mod layers;
mod matrix;
#[cfg(test)]
mod naive;
mod parameters;
pub mod training;

use fearless_simd::dispatch;

pub use crate::architecture::{Architecture, Configuration, PATCH};
pub use crate::file::FileError;
use crate::layers::winograd::{self, Filters};
use crate::matrix::Matrix;
use crate::parameters::Trunk;

/// A trained network, without the layer that named the classes.
#[derive(Clone, Debug)]
pub struct Network {
    trunk: Trunk,
    /// Of each hidden unit, over the training patches.
    mean: Vec<f32>,
    deviation: Vec<f32>,
    /// The second and the hidden layer's weights, as the forward kernels read them.
    filters: Vec<Filters>,
    by_window: Matrix,
}

impl Network {
    fn new(trunk: Trunk, mean: Vec<f32>, deviation: Vec<f32>) -> Self {
        let filters =
            dispatch!(ductus_numeric::level(), simd => winograd::filters(simd, &trunk.second));
        let by_window = trunk.hidden.weight.transposed();
        Self { trunk, mean, deviation, filters, by_window }
    }

    /// The shapes of the layers.
    pub fn architecture(&self) -> Architecture {
        self.trunk.architecture
    }

    /// The length of a descriptor.
    pub fn dimensions(&self) -> usize {
        self.architecture().hidden()
    }
}
