//! The flow of rows through the octaves.
//!
//! Each strip that enters an octave moves every layer on by one strip. A layer trails the one
//! below it by its kernel's reach, and the search for keypoints trails them all by a descriptor's.

use std::collections::HashSet;

use fearless_simd::prelude::*;

use super::blur::{self, Kernel};
use super::descriptor::Describer;
use super::extrema::{BORDER, DRIFT, Sample, ScaleSpace};
use super::gradients::{Gradients, RADIUS};
use super::plane::{COLUMNS, MARGIN, Plane, ROWS};
use super::rows::{self, Inlet};
use super::{Keypoint, LAYERS, SIGMA, STEPS, orientation};

/// The blur that a page is taken to have, in pixels of its doubled copy.
const SCANNER_SIGMA: f32 = 1.0;
/// How many strips below its candidate a keypoint may read.
const LOOKAHEAD: usize = (DRIFT + RADIUS + 1).div_ceil(ROWS);

/// What the octaves share: their working memory, and what they have found.
pub struct Workspace {
    scratch: Box<blur::Scratch>,
    gradients: Gradients,
    describer: Describer,
    pub keypoints: Vec<Keypoint>,
    pub descriptors: Vec<u8>,
}

impl Workspace {
    pub fn new() -> Self {
        Self {
            scratch: blur::Scratch::new(),
            gradients: Gradients::new(),
            describer: Describer::new(),
            keypoints: Vec::new(),
            descriptors: Vec::new(),
        }
    }
}

/// The scale space at one resolution.
pub struct Octave {
    inlet: Inlet,
    /// The doubled page and the kernel to the first layer. Later octaves arrive blurred.
    sharp: Option<(Plane, Kernel)>,
    kernels: [Kernel; LAYERS - 1],
    space: ScaleSpace,
    /// The size of a pixel, in the page's.
    pixel: f32,
    /// The next strip to search.
    searched: usize,
    /// Where fits have ended. Several candidates may lead to one extremum.
    fitted: HashSet<Sample>,
}

impl Octave {
    /// The octaves of a doubled page of this size, down to the last with room for a keypoint.
    pub fn all(width: usize, height: usize) -> Vec<Self> {
        let sigma = |layer: usize| SIGMA * (layer as f32 / STEPS as f32).exp2();
        (0..)
            .map(|index| (index, width >> index, height >> index))
            .take_while(|&(_, width, height)| width.min(height) > 2 * BORDER)
            .map(|(index, width, height)| Self {
                inlet: Inlet::new(width, height),
                sharp: (index == 0)
                    .then(|| (Plane::new(width), Kernel::between(SCANNER_SIGMA, SIGMA))),
                kernels: std::array::from_fn(|layer| {
                    Kernel::between(sigma(layer), sigma(layer + 1))
                }),
                space: ScaleSpace {
                    layers: std::array::from_fn(|_| Plane::new(width)),
                    width,
                    height,
                },
                pixel: 2.0_f32.powi(index - 1),
                searched: MARGIN / ROWS,
                fitted: HashSet::new(),
            })
            .collect()
    }

    /// Takes in one more strip and blurs it onwards, unless it has not come or is not needed.
    fn advance<S: Simd>(&mut self, simd: S, scratch: &mut blur::Scratch) -> bool {
        let layers = &mut self.space.layers;
        let input = self.sharp.as_mut().map_or(&mut layers[0], |(plane, _)| plane);
        if !self.inlet.has(input.len()) || self.searched * ROWS >= MARGIN + self.space.height {
            return false;
        }
        self.inlet.fill(simd, input.len(), input.push());
        if let Some((plane, kernel)) = &self.sharp {
            blur::advance(simd, kernel, plane, &mut layers[0], scratch);
        }
        for (layer, kernel) in self.kernels.iter().enumerate() {
            let (finer, coarser) = layers.split_at_mut(layer + 1);
            blur::advance(simd, kernel, &finer[layer], &mut coarser[0], scratch);
        }
        true
    }

    /// Describes the keypoints of the next strip.
    fn search<S: Simd>(&mut self, simd: S, work: &mut Workspace) {
        for extremum in self.space.extrema(simd, self.searched) {
            if !self.fitted.insert(extremum.sample) {
                continue;
            }
            let spans = work.gradients.around(simd, &self.space, &extremum);
            for direction in orientation::dominant(simd, spans, extremum.sigma) {
                if let Some(descriptor) =
                    work.describer.describe(simd, spans, extremum.sigma, direction)
                {
                    work.descriptors.extend_from_slice(&descriptor);
                    work.keypoints.push(Keypoint {
                        x: ((extremum.sample.x - MARGIN) as f32 + extremum.offset[0]) * self.pixel,
                        y: ((extremum.sample.y - MARGIN) as f32 + extremum.offset[1]) * self.pixel,
                        size: 2.0 * extremum.sigma * self.pixel,
                        angle: 360.0 * (1.0 - direction).fract(),
                    });
                }
            }
        }
        self.searched += 1;
    }
}

/// Gives the first of `octaves` its next row, and does all the work that this makes possible.
pub fn push<S: Simd>(simd: S, octaves: &mut [Octave], row: &[f32], work: &mut Workspace) {
    let Some((octave, smaller)) = octaves.split_first_mut() else { return };
    octave.inlet.push(row);
    while octave.advance(simd, &mut work.scratch) {
        let twice_blurred = &octave.space.layers[STEPS];
        let Some(newest) = twice_blurred.len().checked_sub(1) else { continue };
        let mut half = vec![[0.0; COLUMNS]; octave.space.width.div_ceil(2 * COLUMNS)];
        for line in (0..ROWS).step_by(2) {
            if (MARGIN..MARGIN + octave.space.height - 1).contains(&(newest * ROWS + line)) {
                rows::halve(simd, twice_blurred.strip(newest), line, &mut half);
                push(simd, smaller, half.as_flattened(), work);
            }
        }
        if newest >= octave.searched + LOOKAHEAD {
            octave.search(simd, work);
        }
    }
}
