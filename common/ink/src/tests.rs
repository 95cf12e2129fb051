//! Each step against a naive version, on random images.

use image::{GrayImage, Luma};
use proptest::prelude::*;

use crate::blocks::{Blocks, Grid};
use crate::cut::{self, Grain};
use crate::runs::{Run, Runs};
use crate::{components, render};

type Bitmap = Vec<Vec<bool>>;

fn bitmaps() -> impl Strategy<Value = Bitmap> {
    (1..40usize, 1..20usize, 0.05..0.95).prop_flat_map(|(width, height, share)| {
        prop::collection::vec(prop::collection::vec(prop::bool::weighted(share), width), height)
    })
}

fn greys() -> impl Strategy<Value = GrayImage> {
    (1..100u32, 1..30u32).prop_flat_map(|(width, height)| {
        let pixels = prop::collection::vec(any::<u8>(), (width * height) as usize);
        pixels.prop_map(move |pixels| GrayImage::from_raw(width, height, pixels).unwrap())
    })
}

fn bitmap(width: usize, height: usize, is_ink: impl Fn(usize, usize) -> bool) -> Bitmap {
    (0..height).map(|y| (0..width).map(|x| is_ink(x, y)).collect()).collect()
}

fn runs_of(bitmap: &Bitmap) -> Runs {
    let mut runs = Runs::new(bitmap[0].len() as u32);
    for row in bitmap {
        let mut start = 0;
        for stretch in row.chunk_by(|a, b| a == b) {
            let end = start + stretch.len() as u32;
            if stretch[0] {
                runs.push(Run { start, end });
            }
            start = end;
        }
        runs.end_line();
    }
    runs
}

/// The areas of the components, in the order of their first pixels.
fn flood_fill(mut bitmap: Bitmap) -> Vec<u32> {
    let (width, mut areas) = (bitmap[0].len(), Vec::new());
    for start in 0..width * bitmap.len() {
        let (mut area, mut stack) = (0, vec![(start % width, start / width)]);
        while let Some((x, y)) = stack.pop() {
            if bitmap.get_mut(y).and_then(|row| row.get_mut(x)).is_some_and(std::mem::take) {
                area += 1;
                stack.extend(
                    (0..9).map(|i| ((x + i % 3).wrapping_sub(1), (y + i / 3).wrapping_sub(1))),
                );
            }
        }
        areas.extend((area > 0).then_some(area));
    }
    areas
}

fn seeded() -> ProptestConfig {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    ProptestConfig { cases: 64, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn runs_transpose_and_subtract_as_pixels_do(image in bitmaps()) {
        let (width, height) = (image[0].len(), image.len());
        let runs = runs_of(&image);
        assert_eq!(runs.transposed(), runs_of(&bitmap(height, width, |x, y| image[x][y])));
        let part = |wanted| runs_of(&bitmap(width, height, |x, y| image[y][x] && ((x + y) % 5 < 2) == wanted));
        assert_eq!(runs.without(&part(true)), part(false));
    }

    #[test]
    fn components_match_a_flood_fill(image in bitmaps()) {
        let (marks, _) = components::label(&runs_of(&image));
        assert_eq!(marks.iter().map(|mark| mark.area).collect::<Vec<_>>(), flood_fill(image));
    }

    #[test]
    fn a_drawing_holds_the_share_of_each_pixel_that_ink_covers(
        image in bitmaps(), scale in 0.3..3.0f32, corner in [-5..9, -5..9],
    ) {
        let overlap = |source: usize, output: u32, origin: i32| {
            let start = source as f32 * scale - origin as f32 - output as f32;
            ((start + scale).min(1.0) - start.max(0.0)).max(0.0)
        };
        for (name, level) in ductus_numeric::available_levels() {
            let drawing = render::coverage(level, &runs_of(&image), scale, corner, [37, 9]);
            for (x, y, Luma([got])) in drawing.enumerate_pixels() {
                let row = |row: &[bool]| {
                    (0..row.len()).filter(|&i| row[i]).map(|i| overlap(i, x, corner[0])).sum::<f32>()
                };
                let share: f32 = image.iter().enumerate().map(|(j, r)| overlap(j, y, corner[1]) * row(r)).sum();
                assert!((f32::from(*got) - 255.0 * share).abs() < 7.0, "{name} at {x}, {y}");
            }
        }
    }

    #[test]
    fn cutting_matches_smoothing_each_pixel(page in greys()) {
        let blocks = Blocks::of(&page);
        let values = blocks.darkest.values.iter().map(|value| [0, 120, 200][usize::from(value % 3)]);
        let limits = Grid { width: blocks.darkest.width, values: values.collect() };
        let (width, height) = (page.width() as usize, page.height() as usize);
        let grains: [(_, &[[u32; 3]]); 2] =
            [(Grain::Same, &[[3, 10, 3]]), (Grain::Double, &[[5, 10, 1], [1, 10, 5]])];
        for (grain, phases) in grains {
            let n = phases.len();
            let expected = bitmap(n * width, n * height, |x, y| {
                let near = |place: usize, i: usize, length: usize| (place / n + i).clamp(1, length) as u32 - 1;
                let term = |i: usize| {
                    let pixel = page[(near(x, i % 3, width), near(y, i / 3, height))][0];
                    let pixel = if blocks.light_on_dark { !pixel } else { pixel };
                    u32::from(pixel) * phases[x % n][i % 3] * phases[y % n][i / 3]
                };
                let limit = limits.values[y / n / blocks.side * limits.width + x / n / blocks.side];
                (0..9).map(term).sum::<u32>() < 256 * u32::from(limit)
            });
            for (name, level) in ductus_numeric::available_levels() {
                assert_eq!(cut::runs(level, &page, &blocks, &limits, grain), Some(runs_of(&expected)), "{name}");
            }
        }
    }

    #[test]
    fn any_page_is_refused_or_has_a_contour_inside_it(page in greys()) {
        let Ok(ink) = crate::find(&page) else { return Ok(()) };
        let (points, (width, height)) = (ink.contour(50), page.dimensions());
        assert!((1..=50).contains(&points.len()) && ink.size(0.5).is_finite());
        assert!(points.iter().all(|&[x, y]| x <= width as f32 && y <= height as f32));
    }
}
