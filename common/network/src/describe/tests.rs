use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::*;
use crate::parameters::Trunk;
use crate::{Architecture, Configuration, file, naive};

/// The hidden layers of patches of a picture whose `pixel` is known everywhere.
fn hidden_layers(
    network: &Network,
    level: Level,
    corners: &[[i32; 2]],
    pixel: impl Fn(i32, i32) -> u8,
) -> Vec<([i32; 2], Vec<f32>)> {
    let mut rows = Vec::new();
    let render = |corner, size| window(&pixel, corner, size);
    network
        .for_each_patch(level, corners.to_vec(), render, |at, row| rows.push((at, row.to_vec())));
    rows
}

fn window(pixel: impl Fn(i32, i32) -> u8, [left, top]: [i32; 2], size: [u32; 2]) -> Vec<u8> {
    let [width, height] = size.map(|length| length as i32);
    (0..width * height).map(|i| pixel(left + i % width, top + i / width)).collect()
}

/// Numbers from −1 to 1 that `benchmarks/network_torch.py` computes too.
fn noise(index: usize) -> f32 {
    let mixed = (index as u32).wrapping_mul(2_654_435_761);
    ((mixed ^ mixed >> 15).wrapping_mul(2_246_822_519) >> 16) as f32 / 32768.0 - 1.0
}

/// Grey noise, with stripes of paper.
fn picture(x: i32, y: i32) -> u8 {
    let ink = (x + 2 * y).rem_euclid(48) < 16;
    if ink { (128.0 + 127.0 * noise((1000 * y + x) as usize)) as u8 } else { 0 }
}

/// `benchmarks/network_torch.py fixture` wrote a line for each configuration, A and then B.
#[test]
fn the_forward_pass_matches_pytorch() {
    let lines = include_str!("pytorch.txt").lines();
    for (line, (side, windows)) in lines.zip([(5, 25), (7, 9)]) {
        let shapes = [
            ("first.weight", vec![16, 1, side, side]),
            ("first.bias", vec![16]),
            ("second.weight", vec![256, 16, 5, 5]),
            ("second.bias", vec![256]),
            ("hidden.weight", vec![64, 256 * windows]),
            ("hidden.bias", vec![64]),
            ("mean", vec![64]),
        ];
        let mut tensors = vec![file::Tensor::flat("deviation", vec![1.0; 64])];
        for (name, shape) in shapes {
            let values = (0..shape.iter().product()).map(|i: usize| noise(i + name.len()) / 8.0);
            tensors.push(file::Tensor::new(name, shape, values));
        }
        let network = Network::from_bytes(&file::write(file::KIND, &tensors)).unwrap();
        let expected: Vec<f32> = line.split(' ').map(|word| word.parse().unwrap()).collect();
        let [(_, ours)] = &hidden_layers(&network, Level::new(), &[[0, 0]], picture)[..] else {
            panic!("one patch has one descriptor");
        };
        assert_eq!(ours.len(), expected.len());
        for (ours, expected) in ours.iter().zip(expected) {
            assert!((ours - expected).abs() < 1e-4, "{ours} for {expected}");
        }
    }
}

#[test]
fn shared_convolutions_give_what_each_patch_gives_alone() {
    let mut rng = Pcg64Mcg::seed_from_u64(5);
    for (configuration, units) in [(Configuration::A, 64), (Configuration::B, 128)] {
        let architecture = Architecture::new(configuration, units).unwrap();
        let trunk = Trunk::random(architecture, &mut rng);
        let layers = [&trunk.first, &trunk.second, &trunk.hidden];
        let tensors = naive::widened(layers.into_iter().flat_map(|l| [&l.weight, &l.bias]));
        let network = Network::new(trunk, vec![0.0; units], vec![1.0; units]);
        // The edges of regions, a repeat, and a crowd that fills more than one group.
        let last = REGION as i32 - 1;
        let mut corners = vec![[-1, -1], [0, 0], [last, last], [last + 1, 5], [0, 0]];
        corners.extend(
            (0..GROUP + 9)
                .map(|i| [20 + 2 * (i as i32 % 11) + rng.random_range(0..2), i as i32 / 11]),
        );
        let checked = [0, 1, 2, 3, 9, GROUP + 9].map(|index| {
            let patch = window(picture, corners[index].map(|cell| 2 * cell), [PATCH as u32; 2]);
            (corners[index], naive::hidden(architecture, &tensors, &patch))
        });
        for (name, level) in ductus_numeric::available_levels() {
            let rows = hidden_layers(&network, level, &corners, picture);
            assert_eq!(rows.len(), corners.len() - 1);
            for (corner, expected) in &checked {
                let (_, ours) = rows.iter().find(|(at, _)| at == corner).unwrap();
                let close = |(&a, b): (&f32, &f64)| (f64::from(a) - b).abs() < 1e-4;
                assert!(ours.iter().zip(expected).all(close), "{name}, at {corner:?}");
            }
        }
    }
}
