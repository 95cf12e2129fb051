//! The flow of rows through the octaves.
//!
//! Each strip that enters an octave moves every layer on by one strip. A layer trails the one
//! below it by its kernel's reach, and the search for keypoints trails them all by a descriptor's.

use std::collections::HashSet;
use std::mem::take;

use fearless_simd::prelude::*;
use image::GrayImage;

use super::blur::{self, Kernel};
use super::descriptor::Describer;
use super::extrema::{BORDER, DRIFT, Extremum, Sample, ScaleSpace};
use super::gradients::{Gradients, RADIUS};
use super::plane::{MARGIN, Plane, ROWS};
use super::rows::{self, Doubled, InputRows};
use super::{DIM, Keypoint, LAYERS, SIGMA, STEPS, WIDEST, orientation};
use crate::Descriptors;

/// The blur that a page is taken to have, in pixels of its doubled copy.
const SCANNER_SIGMA: f32 = 1.0;
/// How many strips below its candidate a keypoint may read.
const LOOKAHEAD: usize = (DRIFT + RADIUS + 1).div_ceil(ROWS);

/// The working memory for a page, which can serve the next page too.
pub struct Pyramid {
    octaves: Vec<Octave>,
    work: Workspace,
}

/// What the octaves share: room to work in, and what they have found.
struct Workspace {
    scratch: Box<blur::Scratch>,
    gradients: Gradients,
    describer: Describer,
    keypoints: Vec<Keypoint>,
    descriptors: Vec<u8>,
}

impl Pyramid {
    pub fn new() -> Self {
        let work = Workspace {
            scratch: blur::Scratch::new(),
            gradients: Gradients::new(),
            describer: Describer::new(),
            keypoints: Vec::new(),
            descriptors: Vec::new(),
        };
        Self { octaves: Vec::new(), work }
    }

    /// The keypoints and descriptors of a page.
    pub fn extract<S: Simd>(&mut self, simd: S, page: &GrayImage) -> (Vec<Keypoint>, Descriptors) {
        let (width, height) = (page.width() as usize, page.height() as usize);
        for left in (0..width).step_by(WIDEST) {
            let columns = left..width.min(left + WIDEST);
            let count = self.reset_octaves(left, 2 * columns.len(), 2 * height);
            if count == 0 {
                break;
            }
            let mut doubled = Doubled::new(page, columns);
            for y in 0..2 * height {
                self.octaves[0].input.push(|row| doubled.write(simd, y, row));
                advance_octaves(simd, &mut self.octaves[..count], &mut self.work);
            }
        }
        (take(&mut self.work.keypoints), Descriptors::new(DIM, take(&mut self.work.descriptors)))
    }

    /// Readies the octaves for an image of this size, which starts at the page's column `left`.
    /// Returns how many of them have room for a keypoint inside their borders.
    fn reset_octaves(&mut self, left: usize, mut width: usize, mut height: usize) -> usize {
        let mut count = 0;
        while width.min(height) > 2 * BORDER {
            if count == self.octaves.len() {
                self.octaves.push(Octave::new(count));
            }
            self.octaves[count].reset(left, width, height);
            count += 1;
            width /= 2;
            height /= 2;
        }
        count
    }
}

/// The scale space at one resolution.
struct Octave {
    input: InputRows,
    /// The doubled page and the kernel to the first layer. Later octaves arrive blurred.
    sharp: Option<(Plane, Kernel)>,
    kernels: [Kernel; LAYERS - 1],
    space: ScaleSpace,
    /// The size of a pixel, in the page's.
    pixel: f32,
    /// The page's column at which the image starts.
    left: f32,
    /// The next strip to search.
    searched: usize,
    /// Where fits have ended. Several candidates may lead to one extremum.
    fitted: HashSet<Sample>,
}

impl Octave {
    fn new(index: usize) -> Self {
        Self {
            input: InputRows::default(),
            sharp: (index == 0).then(|| (Plane::default(), Kernel::between(SCANNER_SIGMA, SIGMA))),
            kernels: std::array::from_fn(|layer| Kernel::between(sigma(layer), sigma(layer + 1))),
            space: ScaleSpace::default(),
            pixel: 2.0_f32.powi(index as i32 - 1),
            left: 0.0,
            searched: 0,
            fitted: HashSet::new(),
        }
    }

    fn reset(&mut self, left: usize, width: usize, height: usize) {
        self.input.reset(width, height);
        let sharp = self.sharp.as_mut().map(|(plane, _)| plane);
        self.space.layers.iter_mut().chain(sharp).for_each(|plane| plane.reset(width));
        self.space.width = width;
        self.space.height = height;
        self.left = left as f32;
        // The strips of the upper margin hold no keypoint.
        self.searched = MARGIN / ROWS;
        self.fitted.clear();
    }

    /// Takes in one more strip and blurs it onwards, unless it has not come or is not needed.
    fn advance<S: Simd>(&mut self, simd: S, scratch: &mut blur::Scratch) -> bool {
        let layers = &mut self.space.layers;
        let first = self.sharp.as_mut().map_or(&mut layers[0], |(plane, _)| plane);
        if !self.input.has(first.len()) || self.searched * ROWS >= MARGIN + self.space.height {
            return false;
        }
        self.input.fill(simd, first.len(), first.push());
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
                    work.keypoints.push(self.keypoint(&extremum, direction));
                }
            }
        }
        self.searched += 1;
    }

    /// An extremum in the page's pixels. `direction` is anticlockwise, in turns.
    fn keypoint(&self, extremum: &Extremum, direction: f32) -> Keypoint {
        let x = (extremum.sample.x - MARGIN) as f32 + extremum.offset[0];
        let y = (extremum.sample.y - MARGIN) as f32 + extremum.offset[1];
        Keypoint {
            x: self.left + x * self.pixel,
            y: y * self.pixel,
            size: 2.0 * extremum.sigma * self.pixel,
            angle: 360.0 * (1.0 - direction).fract(),
        }
    }
}

/// The blur of a layer, in its octave's pixels.
fn sigma(layer: usize) -> f32 {
    SIGMA * (layer as f32 / STEPS as f32).exp2()
}

/// Does all the work that a new row in the first of `octaves` makes possible.
fn advance_octaves<S: Simd>(simd: S, octaves: &mut [Octave], work: &mut Workspace) {
    let Some((octave, smaller)) = octaves.split_first_mut() else { return };
    while octave.advance(simd, &mut work.scratch) {
        // This layer has twice the first one's blur, so halved it is the next octave's first.
        let twice_blurred = &octave.space.layers[STEPS];
        let Some(newest) = twice_blurred.len().checked_sub(1) else { continue };
        for line in (0..ROWS).step_by(2) {
            if let Some(next) = smaller.first_mut()
                && (MARGIN..MARGIN + octave.space.height - 1).contains(&(newest * ROWS + line))
            {
                next.input.push(|row| rows::halve(simd, twice_blurred.strip(newest), line, row));
                advance_octaves(simd, smaller, work);
            }
        }
        if newest >= octave.searched + LOOKAHEAD {
            octave.search(simd, work);
        }
    }
}
