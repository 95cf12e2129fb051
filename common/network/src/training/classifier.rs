//! The network with its output layer: the loss of a stack of patches, and its gradient.
//!
//! The loss is the cross-entropy −ln pₜ, where p is the softmax of the output layer and t the true
//! class. Its derivative by the output is p − eₜ, and each layer hands that *error* back to the
//! one before it.

use std::iter::Sum;

use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;
use rand_pcg::Pcg64Mcg;

use crate::architecture::{Architecture, PATCH};
use crate::layers::first::{self, FIELD, Pixels};
use crate::layers::winograd::{self, Filters, STEP, TILE, Tiles};
use crate::layers::{pool, second};
use crate::matrix::{Lanes, Matrix, PANEL};
use crate::parameters::{Layer, Trunk};

/// The patches that go through the layers together: few enough for their cells to stay in cache.
pub(super) const STACK: usize = 4 * PANEL;

/// How well some patches were classified.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Score {
    pub(super) patches: usize,
    pub(super) right: usize,
    pub(super) total_loss: f64,
}

impl Score {
    /// The share of the patches whose likeliest class was the true one.
    pub fn accuracy(self) -> f64 {
        self.right as f64 / self.patches as f64
    }

    /// The mean cross-entropy, in nats.
    pub fn loss(self) -> f64 {
        self.total_loss / self.patches as f64
    }
}

impl Sum for Score {
    fn sum<I: Iterator<Item = Self>>(scores: I) -> Self {
        scores.fold(Self::default(), |a, b| Self {
            patches: a.patches + b.patches,
            right: a.right + b.right,
            total_loss: a.total_loss + b.total_loss,
        })
    }
}

/// All the weights that are trained, or anything of their shape.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Classifier {
    pub trunk: Trunk,
    pub output: Layer,
}

impl Classifier {
    pub fn zeros(architecture: Architecture, classes: usize) -> Self {
        let output = Layer::zeros(classes, architecture.hidden());
        Self { trunk: Trunk::zeros(architecture), output }
    }

    pub fn random(architecture: Architecture, classes: usize, rng: &mut Pcg64Mcg) -> Self {
        let mut output = Layer::zeros(classes, architecture.hidden());
        output.randomise(architecture.hidden(), 1.0, rng);
        Self { trunk: Trunk::random(architecture, rng), output }
    }

    /// Each layer's weights and then its biases, from the first layer to the last.
    pub fn tensors(&self) -> impl Iterator<Item = &Matrix> {
        let Trunk { first, second, hidden, .. } = &self.trunk;
        [first, second, hidden, &self.output].into_iter().flat_map(|l| [&l.weight, &l.bias])
    }

    pub fn tensors_mut(&mut self) -> impl Iterator<Item = &mut Matrix> {
        let Trunk { first, second, hidden, .. } = &mut self.trunk;
        let layers = [first, second, hidden, &mut self.output];
        layers.into_iter().flat_map(|layer| [&mut layer.weight, &mut layer.bias])
    }

    /// Lays the weights out for the forward pass.
    pub fn prepare(&self) -> Prepared<'_> {
        let (filters, [hidden, output]) = rayon::join(
            || dispatch!(ductus_numeric::level(), simd => winograd::filters(simd, &self.trunk.second)),
            || [&self.trunk.hidden, &self.output].map(|layer| layer.weight.transposed()),
        );
        Prepared { classifier: self, filters, hidden, output }
    }
}

pub(super) struct Prepared<'a> {
    classifier: &'a Classifier,
    filters: Vec<Filters>,
    hidden: Matrix,
    output: Matrix,
}

/// A stack of patches at every stage. In its maps they lie one below another.
pub(super) struct Stack {
    level: Level,
    architecture: Architecture,
    classes: [usize; STACK],
    pixels: Vec<f32>,
    /// A patch's side in the maps: its cells, and any more that its last tiles read.
    stride: usize,
    cells: Vec<Lanes>,
    tiles: Tiles,
    /// The responses to one block of filters, and on the way back one patch's cells' errors.
    scratch: Vec<Lanes>,
    windows: Matrix,
    window_errors: Matrix,
    errors: second::Errors,
    pub hidden: Matrix,
    /// The output, which the loss replaces by its error.
    output: Matrix,
}

impl Stack {
    pub fn new(classifier: &Classifier) -> Self {
        let architecture = classifier.trunk.architecture;
        let across = architecture.responses().div_ceil(STEP);
        let stride = (across - 1) * STEP + TILE;
        let mut tiles = Tiles::default();
        for patch in 0..STACK {
            for y in 0..across {
                for x in 0..across {
                    tiles.corners.push(patch * stride * stride + STEP * (y * stride + x));
                }
            }
        }
        let map = vec![Lanes::default(); STACK * stride * stride];
        let windows = Matrix::zeros(STACK, classifier.trunk.hidden.weight.columns());
        let hidden = Matrix::zeros(STACK, architecture.hidden());
        Self {
            level: ductus_numeric::level(),
            architecture,
            classes: [0; STACK],
            // Whole fields are read even where the filters are smaller.
            pixels: vec![0.0; (STACK * PATCH + FIELD) * PATCH],
            stride,
            cells: map.clone(),
            tiles,
            scratch: map,
            window_errors: windows.clone(),
            windows,
            errors: second::Errors::new(architecture, stride),
            hidden,
            output: Matrix::zeros(STACK, classifier.output.weight.rows()),
        }
    }

    /// Takes its patches, each as rendered ink and a class, from `next`.
    pub fn fill(&mut self, mut next: impl FnMut() -> (Vec<u8>, usize)) {
        for (pixels, class) in self.pixels.chunks_exact_mut(PATCH * PATCH).zip(&mut self.classes) {
            let (ink, its_class) = next();
            *class = its_class;
            first::read_ink(&ink, pixels);
        }
    }

    pub fn forward(&mut self, prepared: &Prepared<'_>) -> Score {
        let Classifier { trunk, output } = prepared.classifier;
        dispatch!(self.level, simd => convolve(simd, self, prepared));
        self.hidden.fill_rows(&trunk.hidden.bias);
        self.hidden.add_product(&self.windows, &prepared.hidden);
        self.output.fill_rows(&output.bias);
        self.output.add_product(&self.hidden, &prepared.output);
        // The rows are padded to whole vectors, and the padding is no class.
        let classes = output.weight.rows();
        let patches = self.classes.into_iter().enumerate();
        patches.map(|(i, class)| cross_entropy(&mut self.output.row_mut(i)[..classes], class)).sum()
    }

    /// Adds the gradient of the last forward pass's summed loss to `gradient`.
    pub fn backward(&mut self, classifier: &Classifier, gradient: &mut Classifier) {
        let mut errors = Matrix::zeros(STACK, self.architecture.hidden());
        errors.add_product(&self.output, &classifier.output.weight);
        add_dense_gradient(&mut gradient.output, &self.hidden, &self.output);
        self.window_errors.clear();
        self.window_errors.add_product(&errors, &classifier.trunk.hidden.weight);
        add_dense_gradient(&mut gradient.trunk.hidden, &self.windows, &errors);
        dispatch!(self.level, simd => {
            convolve_back(simd, self, &classifier.trunk, &mut gradient.trunk);
        });
    }
}

fn patch_pixels(pixels: &[f32], patch: usize) -> Pixels<'_> {
    Pixels { values: &pixels[patch * PATCH * PATCH..], stride: PATCH }
}

/// From the pixels to the windows.
#[simd]
fn convolve<S: Simd>(simd: S, stack: &mut Stack, prepared: &Prepared<'_>) {
    let Stack { architecture, stride, .. } = *stack;
    let side = architecture.cells();
    let count = architecture.windows();
    let area = stride * stride;
    for (patch, cells) in stack.cells.chunks_exact_mut(area).enumerate() {
        for (y, row) in cells.chunks_exact_mut(stride).take(side).enumerate() {
            let pixels = patch_pixels(&stack.pixels, patch).at_cell(0, y);
            first::forward(simd, &prepared.classifier.trunk.first, pixels, &mut row[..side]);
        }
    }
    winograd::transform_tiles(simd, &stack.cells, stride, &mut stack.tiles);
    for (block, filters) in prepared.filters.iter().enumerate() {
        winograd::forward(simd, filters, &stack.tiles, &mut stack.scratch, stride);
        let rows = stack.windows.lanes.chunks_exact_mut(stack.windows.width);
        for (responses, row) in stack.scratch.chunks_exact(area).zip(rows) {
            pool::forward(
                simd,
                architecture,
                responses,
                stride,
                &mut row[block * count..][..count],
            );
        }
    }
}

/// From the windows' errors to the gradients of both convolutions.
#[simd]
fn convolve_back<S: Simd>(simd: S, stack: &mut Stack, trunk: &Trunk, gradient: &mut Trunk) {
    let Stack { cells, scratch, errors, windows, window_errors, .. } = stack;
    let side = stack.architecture.cells();
    let area = stack.stride.pow(2);
    let cell_errors = &mut scratch[..area];
    let [windows, window_errors] =
        [windows, window_errors].map(|matrix| matrix.lanes.chunks_exact(matrix.width));
    for (patch, (windows, window_errors)) in windows.zip(window_errors).enumerate() {
        second::unpool(simd, patch, windows, window_errors, errors);
        second::backward(simd, &trunk.second, errors, cell_errors);
        let pixels = patch_pixels(&stack.pixels, patch);
        let cells = &cells[patch * area..];
        first::backward(simd, pixels, cells, cell_errors, side, stack.stride, &mut gradient.first);
    }
    second::add_gradient(simd, cells, errors, &mut gradient.second);
}

/// Adds errorsᵀ · inputs to a dense layer's weights, and the errors' sum to its biases.
fn add_dense_gradient(gradient: &mut Layer, inputs: &Matrix, errors: &Matrix) {
    gradient.weight.add_product(&errors.transposed(), inputs);
    for patch in 0..STACK {
        let biases = gradient.bias.values_mut().iter_mut();
        biases.zip(errors.row(patch)).for_each(|(bias, error)| *bias += error);
    }
}

/// Scores one patch, and replaces its `output` by the loss's derivative.
fn cross_entropy(output: &mut [f32], class: usize) -> Score {
    // Classes this far below the best are as good as impossible, and would only bring subnormal
    // numbers into the gradient, which some processors are very slow at.
    const NEGLIGIBLE: f32 = -16.0;
    let own = output[class];
    // The softmax is taken relative to the best class, so that no exponential overflows.
    let best = output.iter().copied().fold(f32::MIN, f32::max);
    let mut total = 0.0;
    for value in output.iter_mut() {
        *value = if *value - best > NEGLIGIBLE { (*value - best).exp() } else { 0.0 };
        total += *value;
    }
    output.iter_mut().for_each(|value| *value /= total);
    output[class] -= 1.0;
    Score {
        patches: 1,
        right: usize::from(own == best),
        total_loss: (total.ln() + best - own).into(),
    }
}

#[cfg(test)]
mod tests;
