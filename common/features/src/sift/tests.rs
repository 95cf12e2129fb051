use image::{GrayImage, Luma, imageops};
use proptest::prelude::*;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

use super::*;

type Features = (Vec<Keypoint>, Descriptors);

fn page() -> GrayImage {
    image::load_from_memory(include_bytes!("fixtures/page.png")).unwrap().into_luma8()
}

fn opencv() -> Features {
    let (mut keypoints, mut bytes) = (Vec::new(), Vec::new());
    for record in include_bytes!("fixtures/opencv.bin").chunks_exact(16 + DIM) {
        let [x, y, size, angle] = [0, 1, 2, 3].map(|i| f32::from_le_bytes(record.as_chunks().0[i]));
        keypoints.push(Keypoint { x, y, size, angle });
        bytes.extend_from_slice(&record[16..]);
    }
    (keypoints, Descriptors::new(DIM, bytes))
}

/// The share of features that have a twin: within 0.05 pixels in place and size and one degree in
/// angle, with no byte of the descriptor more than 2 apart.
fn agreement(a: &Features, b: &Features) -> f32 {
    let twins = a.0.iter().zip(a.1.rows()).filter(|(p, left)| {
        b.0.iter().zip(b.1.rows()).any(|(q, right)| {
            [p.x - q.x, p.y - q.y, p.size - q.size].iter().all(|error| error.abs() < 0.05)
                && ((p.angle - q.angle).abs() - 180.0).abs() > 179.0
                && left.iter().zip(right).all(|(a, b)| a.abs_diff(*b) <= 2)
        })
    });
    twins.count() as f32 / a.0.len().max(b.0.len()) as f32
}

#[test]
fn every_level_agrees_with_opencv_and_with_the_others() {
    let (theirs, widest) = (opencv(), detect_and_describe(&page()));
    assert!(theirs.0.len() > 200);
    for (name, level) in ductus_numeric::available_levels() {
        let ours = dispatch!(level, simd => Pyramid::new().extract(simd, &page()));
        let shares = (agreement(&ours, &theirs), agreement(&ours, &widest));
        assert!(shares.0 >= 0.98 && shares.1 >= 0.99, "{name}: {shares:?}");
    }
}

/// The features of `page` on a larger sheet, in the coordinates of `page`. Those of the coarse
/// octaves are left out: they see the sheet's edge, and halving samples them differently.
fn on_sheet(page: &GrayImage, (width, height): (u32, u32), (x, y): (u32, u32)) -> Features {
    let mut sheet = GrayImage::from_pixel(width, height, Luma([235]));
    imageops::replace(&mut sheet, page, x.into(), y.into());
    let (keypoints, descriptors) = detect_and_describe(&sheet);
    let fine: Vec<usize> = (0..keypoints.len()).filter(|&i| keypoints[i].size < 7.0).collect();
    let moved = |key: Keypoint| Keypoint { x: key.x - x as f32, y: key.y - y as f32, ..key };
    (fine.iter().map(|&i| moved(keypoints[i])).collect(), descriptors.select(fine))
}

#[test]
fn the_seams_of_blocks_and_strips_leave_no_trace() {
    let reference = on_sheet(&page(), (480, 300), (64, 64));
    for corner in [(65, 67), (69, 61), (83, 74)] {
        let share = agreement(&on_sheet(&page(), (480, 300), corner), &reference);
        assert!(share >= 0.98, "{corner:?}: {share}");
    }
}

#[test]
fn a_very_wide_page_is_described_to_its_end() {
    let width = WIDEST as u32 + 480;
    let far = on_sheet(&page(), (width, 300), (WIDEST as u32 + 64, 64));
    assert!(agreement(&far, &on_sheet(&page(), (480, 300), (64, 64))) >= 0.99);
}

#[test]
fn skipping_blank_paper_changes_nothing() {
    // On a sheet that is mostly darker, our page's paper is not taken for blank.
    let mut sheet = GrayImage::from_pixel(480, 1200, Luma([235]));
    imageops::replace(&mut sheet, &page(), 64, 64);
    let skipped = on_sheet(&sheet, sheet.dimensions(), (0, 0));
    imageops::replace(&mut sheet, &GrayImage::from_pixel(480, 800, Luma([232])), 0, 400);
    assert!(agreement(&on_sheet(&sheet, sheet.dimensions(), (0, 0)), &skipped) >= 0.98);
}

#[test]
fn a_page_does_not_depend_on_the_one_before() {
    let first = detect_and_describe(&page());
    for (width, height) in [(500, 300), (40, 30)] {
        describe(&blotches(1, width, height, 1));
        assert_eq!(detect_and_describe(&page()), first);
    }
}

#[test]
fn blank_pages_have_no_keypoints() {
    for grey in [0, 128, 255] {
        assert!(describe(&GrayImage::from_pixel(200, 100, Luma([grey]))).is_empty());
    }
}

#[test]
fn a_keypoint_without_gradient_gets_no_descriptor() {
    let mut describer = descriptor::Describer::new();
    let flat = [gradients::Span::default()];
    let row = dispatch!(ductus_numeric::level(), simd => describer.describe(simd, &flat, 2.0, 0.0));
    assert_eq!(row, None);
}

/// Black and white squares of this side, which are rich in exact ties.
fn blotches(seed: u64, width: u32, height: u32, side: u32) -> GrayImage {
    let mut rng = Pcg64::seed_from_u64(seed);
    let small = GrayImage::from_fn(width / side + 1, height / side + 1, |_, _| {
        Luma([255 * u8::from(rng.random::<bool>())])
    });
    GrayImage::from_fn(width, height, |x, y| small[(x / side, y / side)])
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200,
        rng_seed: proptest::test_runner::RngSeed::Fixed(0),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn pages_of_any_size_give_sound_features(
        seed: u64,
        width in prop_oneof![0..20_u32, 20..140_u32],
        height in prop_oneof![0..20_u32, 20..140_u32],
        side in 1..12_u32,
    ) {
        let (keypoints, descriptors) = detect_and_describe(&blotches(seed, width, height, side));
        prop_assert_eq!(keypoints.len(), descriptors.len());
        for (key, row) in keypoints.iter().zip(descriptors.rows()) {
            prop_assert!((0.0..width as f32).contains(&key.x) && (0.0..height as f32).contains(&key.y));
            prop_assert!((0.0..360.0).contains(&key.angle));
            let length = row.iter().map(|&byte| f32::from(byte).powi(2)).sum::<f32>().sqrt();
            prop_assert!((500.0..520.0).contains(&length), "a length of {}", length);
        }
    }
}
