use rand::{RngExt, SeedableRng};

use super::*;
use crate::Configuration;
use crate::naive::{self, dot, widened};

const CLASSES: usize = 21;

fn naive_loss(architecture: Architecture, tensors: &[Vec<f64>], patch: &(Vec<u8>, usize)) -> f64 {
    let hidden = naive::hidden(architecture, tensors, &patch.0);
    let rows = tensors[6].chunks(hidden.len()).zip(&tensors[7]);
    let output: Vec<f64> = rows.map(|(weights, bias)| dot(weights, &hidden) + bias).collect();
    output.iter().map(|value| value.exp()).sum::<f64>().ln() - output[patch.1]
}

/// Along a random direction in each tensor, the gradient must give the naive loss's slope.
fn check_gradient(configuration: Configuration) {
    const STEP: f64 = 1e-7;
    let mut rng = Pcg64Mcg::seed_from_u64(3);
    let architecture = Architecture::new(configuration, 64).unwrap();
    let mut classifier = Classifier::random(architecture, CLASSES, &mut rng);
    // Not the last biases: their padding must stay zero.
    for bias in classifier.tensors_mut().skip(1).step_by(2).take(3) {
        bias.values_mut().fill_with(|| rng.random_range(-0.3..0.3));
    }
    // One patch is all noise, and the other half blank, as the kernels skip paper.
    let patches = [(0, 2), (PATCH * PATCH / 2, 20)].map(|(blank, class)| {
        let pixel = |i| if i < blank { 0 } else { rng.random() };
        ((0..PATCH * PATCH).map(pixel).collect::<Vec<u8>>(), class)
    });
    let tensors = widened(classifier.tensors());
    let loss = |tensors: &[Vec<f64>]| {
        patches.iter().map(|patch| naive_loss(architecture, tensors, patch)).sum::<f64>() / 2.0
    };
    let here = loss(&tensors);
    let slopes: Vec<(Vec<f64>, f64)> = (0..tensors.len())
        .map(|index| {
            let mut moved = tensors.clone();
            let direction: Vec<f64> =
                moved[index].iter().map(|_| rng.random_range(-1.0..1.0)).collect();
            moved[index].iter_mut().zip(&direction).for_each(|(value, d)| *value += STEP * d);
            (direction, (loss(&moved) - here) / STEP)
        })
        .collect();

    for (name, level) in ductus_numeric::available_levels() {
        let mut stack = Stack { level, ..Stack::new(&classifier) };
        let mut gradient = Classifier::zeros(architecture, CLASSES);
        let mut next = patches.iter().cycle().cloned();
        // The second pass would show anything that the first left behind.
        for _ in 0..2 {
            stack.fill(|| next.next().unwrap());
            assert!((stack.forward(&classifier.prepare()).loss() - here).abs() < 1e-4, "{name}");
            stack.backward(&classifier, &mut gradient);
        }
        for (index, (ours, (direction, slope))) in
            widened(gradient.tensors()).iter().zip(&slopes).enumerate()
        {
            let ours = dot(ours, direction) / (2 * STACK) as f64;
            assert!(
                (ours / slope - 1.0).abs() < 2e-3,
                "{name}, tensor {index}: {ours} for {slope}"
            );
        }
    }
}

#[test]
fn the_gradient_of_configuration_a_matches_finite_differences() {
    check_gradient(Configuration::A);
}

#[test]
fn the_gradient_of_configuration_b_matches_finite_differences() {
    check_gradient(Configuration::B);
}
