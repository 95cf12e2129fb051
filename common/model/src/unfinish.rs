//! The way back from a stored vector to its supervector, for fitting the page whitening again.
//!
//! Each step y ↦ y − (d·y)d of the whitening is undone by y ↦ y + (d·y)d / (1 − ‖d‖²). That gives
//! the direction v of x − m, and the supervector's unit length gives the rest: ‖m + s v‖ = 1.

use ductus_numeric::{dot, normalise};

use crate::Model;

/// A direction that was scaled by less than this is lost, and is left as it is.
const LEAST_FACTOR: f32 = 1e-3;

impl Model {
    /// The supervector that [`finish`](Self::finish) turns into `vector`.
    pub fn unfinish(&self, vector: &[f32]) -> Vec<f32> {
        let mut offset = vector.to_vec();
        let Some(whitening) = &self.page_whitening else { return offset };
        for direction in whitening.directions.chunks(offset.len()).rev() {
            let factor = 1.0 - dot(direction, direction);
            if factor > LEAST_FACTOR {
                let amount = dot(direction, &offset) / factor;
                offset.iter_mut().zip(direction).for_each(|(y, d)| *y += amount * d);
            }
        }
        normalise(&mut offset);
        let (mean, along) = (&whitening.mean, dot(&whitening.mean, &offset));
        let length = (along * along + 1.0 - dot(mean, mean)).max(0.0).sqrt() - along;
        mean.iter().zip(offset).map(|(mean, offset)| mean + length * offset).collect()
    }
}
