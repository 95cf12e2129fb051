//! Reads a classifier's layers from its safetensors file.
//!
//! Each tensor is a layer: a row of weights for each input, and then a row of biases.

use ndarray::Array2;
use safetensors::{Dtype, SafeTensorError, SafeTensors};

use crate::layer::Layer;

/// No trained weight comes near this, and with none beyond it no sum can reach infinity.
const LARGEST_WEIGHT: f32 = 100.0;

/// Why some bytes are not a classifier.
#[derive(Debug, thiserror::Error)]
pub enum ClassifierError {
    /// The file cannot be parsed, or lacks a layer.
    #[error("not a handwriting classifier: {0}")]
    Unreadable(#[from] SafeTensorError),
    /// A layer has the wrong type or shape, or absurd weights.
    #[error("the handwriting classifier's layer {0} is damaged")]
    DamagedLayer(String),
}

/// The layer of this name, which must have so many inputs and outputs.
pub(crate) fn layer(
    file: &SafeTensors,
    name: &str,
    inputs: usize,
    outputs: usize,
) -> Result<Layer, ClassifierError> {
    let tensor = file.tensor(name)?;
    let values = tensor.data().as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes));
    let is_sound = tensor.dtype() == Dtype::F32
        && tensor.shape() == [inputs + 1, outputs]
        && values.clone().all(|value| value.abs() <= LARGEST_WEIGHT);
    match Array2::from_shape_vec((inputs + 1, outputs), values.collect()) {
        Ok(matrix) if is_sound => Ok(Layer::new(matrix.view())),
        _ => Err(ClassifierError::DamagedLayer(name.to_owned())),
    }
}
