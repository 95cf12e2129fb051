//! The forward pass as the textbook has it, in f64, for the tests to compare with.

use crate::architecture::{Architecture, FILTERS, KERNEL, PATCH};
use crate::matrix::{LANES, Matrix};

pub(crate) fn widened<'a>(tensors: impl IntoIterator<Item = &'a Matrix>) -> Vec<Vec<f64>> {
    let widen = |tensor: &Matrix| tensor.values().iter().map(|&value| value.into()).collect();
    tensors.into_iter().map(widen).collect()
}

pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn square(side: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..side * side).map(move |i| (i % side, i / side))
}

/// The ReLU of the greatest `response` in the pool of this `side` at (x, y).
fn pooled(side: usize, (x, y): (usize, usize), response: impl Fn(usize, usize) -> f64) -> f64 {
    square(side).map(|(i, j)| response(side * x + i, side * y + j)).fold(0.0, f64::max)
}

/// The hidden layer. `tensors` are each layer's weights and then its biases.
pub(crate) fn hidden(architecture: Architecture, tensors: &[Vec<f64>], patch: &[u8]) -> Vec<f64> {
    let side = architecture.cells();
    let kernel = architecture.first_kernel();
    let mut cells = Vec::new();
    for cell in square(side) {
        cells.extend((0..LANES).map(|filter| {
            pooled(2, cell, |x, y| {
                let weight = |u, v| tensors[0][(v * kernel + u) * LANES + filter];
                let pixel = |u, v| f64::from(patch[(y + v) * PATCH + x + u]) / 255.0;
                tensors[1][filter]
                    + square(kernel).map(|(u, v)| weight(u, v) * pixel(u, v)).sum::<f64>()
            })
        }));
    }
    let count = architecture.windows();
    let mut windows = vec![0.0; FILTERS * count];
    for (filter, weights) in tensors[2].chunks(KERNEL * KERNEL * LANES).enumerate() {
        for (index, window) in square(count.isqrt()).enumerate() {
            let place = (filter / LANES * count + index) * LANES + filter % LANES;
            windows[place] = pooled(architecture.pool(), window, |x, y| {
                let rows = weights.chunks(KERNEL * LANES).enumerate();
                let sums = rows.map(|(v, row)| dot(row, &cells[((y + v) * side + x) * LANES..]));
                tensors[3][filter] + sums.sum::<f64>()
            });
        }
    }
    let units = tensors[4].chunks(windows.len()).zip(&tensors[5]);
    units.map(|(weights, bias)| dot(weights, &windows) + bias).collect()
}
