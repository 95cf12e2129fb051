//! A perceptron that judges one point by its descriptors: is it print, and which way is up?
//!
//! Its weights are tied so that each hidden unit exists once for each quarter turn. Turning the
//! page therefore only permutes the scores of the turns, and leaves that of print alone.

use ndarray::{Array2, ArrayView2, Axis};
use safetensors::SafeTensors;

use crate::file::{self, ClassifierError};
use crate::layer::{Layer, TILE_WIDTH};
use crate::points::POINT_FEATURES;

const FIRST_WIDTH: usize = 160;
const SECOND_WIDTH: usize = 96;
/// This many points go through all layers together, and stay in the cache meanwhile.
const BATCH: usize = 64;

/// What one point looks like. Both scores are logits.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PointScores {
    /// That so many quarter turns clockwise would set it upright.
    pub turns: [f32; 4],
    /// That it is print.
    pub print: f32,
}

#[derive(Clone, Debug)]
pub(crate) struct PointNetwork {
    first: Layer,
    second: Layer,
    output: Layer,
}

impl PointNetwork {
    pub fn read(file: &SafeTensors) -> Result<Self, ClassifierError> {
        Ok(Self {
            first: file::layer(file, "point.first", POINT_FEATURES, FIRST_WIDTH)?,
            second: file::layer(file, "point.second", FIRST_WIDTH, SECOND_WIDTH)?,
            output: file::layer(file, "point.output", SECOND_WIDTH, TILE_WIDTH)?,
        })
    }

    /// The scores for each row of `descriptors`.
    pub fn score(&self, descriptors: ArrayView2<u8>) -> Vec<PointScores> {
        let mut scores = Vec::with_capacity(descriptors.nrows());
        for batch in descriptors.axis_chunks_iter(Axis(0), BATCH) {
            let input: Array2<f32> = batch.mapv(f32::from);
            let first = self.first.apply_rectified(input.view());
            let second = self.second.apply_rectified(first.view());
            for row in self.output.apply(second.view()).rows() {
                scores.push(PointScores { turns: [row[0], row[1], row[2], row[3]], print: row[4] });
            }
        }
        scores
    }
}
