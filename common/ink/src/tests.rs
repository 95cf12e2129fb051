//! Each step against a naive version, on random images.

use std::sync::LazyLock;

use image::{GrayImage, Luma};
use proptest::prelude::*;

use crate::blocks::{Blocks, Grid};
use crate::cut::{self, Grain};
use crate::frame::Frame;
use crate::runs::{Run, Runs};
use crate::{Finder, Ink, components, pen, render};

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

/// Parts of a written page, of any size and contrast, with noise and black boxes on them.
fn blots() -> impl Strategy<Value = GrayImage> {
    static WRITTEN: LazyLock<GrayImage> = LazyLock::new(|| ductus_synth::page(1, 1, 1));
    let boxes = prop::collection::vec([0..500u32, 0..300, 1..60, 1..60], 0..6);
    (1..600u32, 1..300u32, 0.2..1.0f32, greys(), boxes).prop_map(
        |(width, height, contrast, noise, boxes)| {
            GrayImage::from_fn(width, height, |x, y| {
                let is_boxed = boxes.iter().any(|[left, top, width, height]| {
                    (*left..left + width).contains(&x) && (*top..top + height).contains(&y)
                });
                let depth = if is_boxed { 255 } else { !WRITTEN[(x + 100, y + 40)][0] };
                let grain = noise[(x % noise.width(), y % noise.height())][0] / 32;
                Luma([(255.0 - contrast * f32::from(depth) - f32::from(grain)) as u8])
            })
        },
    )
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

/// The bitmap as ink, each of its pixels covering `step` × `step` pixels of a scan.
fn ink_of(bitmap: &Bitmap, step: u32) -> Ink {
    let rows = runs_of(bitmap);
    let columns = rows.transposed();
    let scan = GrayImage::new(step * rows.line_length(), step * columns.line_length());
    Ink::measured(rows, columns, step as f32, Frame::of(&scan), false)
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
    fn ink_turns_as_its_pixels_do_and_knows_where_they_came_from(
        image in bitmaps(), step in 1..4u32, turns in [0..4u8, 0..6u8],
    ) {
        let ink = ink_of(&image, step);
        let turned = ink.turned(turns[0]).turned(turns[1]);
        let scan = ink.render(1.0);
        let expected = (0..turns[0] + turns[1]).fold(scan.clone(), |page, _| image::imageops::rotate90(&page));
        assert_eq!(turned.render(1.0), expected);
        assert_eq!(turned.columns, turned.rows.transposed());
        for (x, y, pixel) in expected.enumerate_pixels() {
            let middle = [x as f32 + 0.5, y as f32 + 0.5];
            let source = turned.to_scan(middle);
            assert_eq!(&scan[(source[0] as u32, source[1] as u32)], pixel);
            assert_eq!(turned.from_scan(source), middle);
        }
    }

    #[test]
    fn levelled_ink_has_the_pixels_of_the_places_it_came_from(
        image in bitmaps(), degrees in -180.0..180.0f32, quarters in 0..4u8,
    ) {
        // Squares of six pixels, so that most pixels are well inside ink or paper.
        let (width, height) = (6 * image[0].len(), 6 * image.len());
        let is_ink = |x: f32, y: f32| {
            let row = image.get(y as usize / 6).filter(|_| x >= 0.0 && y >= 0.0);
            row.and_then(|row| row.get(x as usize / 6)).is_some_and(|&ink| ink)
        };
        let ink = ink_of(&bitmap(width, height, |x, y| is_ink(x as f32, y as f32)), 1);
        let levelled = ink.levelled(degrees).turned(quarters);
        assert!((levelled.area() - ink.area()).abs() <= 0.1 * ink.area() + 4.0);
        for (x, y, pixel) in levelled.render(1.0).enumerate_pixels() {
            let [x, y] = levelled.to_scan([x as f32 + 0.5, y as f32 + 0.5]);
            let around = [[-1.0, -1.0], [-1.0, 1.0], [1.0, -1.0], [1.0, 1.0]];
            assert!(around.iter().any(|[dx, dy]| is_ink(x + dx, y + dy) == (pixel[0] > 0)), "{x}, {y}");
        }
    }

    #[test]
    fn marks_hold_their_own_pixels_and_outline(image in bitmaps(), step in 1..4u32) {
        let ink = ink_of(&image, step);
        let marks = ink.marks();
        let areas: Vec<u32> = marks.all().iter().map(|mark| mark.area as u32 / (step * step)).collect();
        assert_eq!(areas, flood_fill(image));
        for (number, mark) in marks.all().iter().enumerate().take(5) {
            let alone = marks.split(|other| other != number).left_out;
            assert_eq!(alone.area(), mark.area);
            assert!(alone.contour(usize::MAX).iter().all(|&point| marks.at(point) == Some(number)));
            assert!(marks.outline(number).all(|point| marks.at(point) == Some(number)));
            let mut bounds = [f32::MAX, f32::MAX, 0.0, 0.0];
            for (x, y, _) in alone.render(1.0).enumerate_pixels().filter(|pixel| pixel.2[0] > 0) {
                let [x, y] = [x as f32, y as f32];
                bounds = [bounds[0].min(x), bounds[1].min(y), bounds[2].max(x + 1.0), bounds[3].max(y + 1.0)];
            }
            assert_eq!(mark.bounds, bounds);
            let length: f32 = marks.spans(number).iter().map(|span| span.right - span.left).sum();
            assert_eq!(length * ink.pixel_size(), mark.area);
        }
        for (x, y, pixel) in ink.render(1.0 / step as f32).enumerate_pixels() {
            let middle = [x, y].map(|place| (place as f32 + 0.5) * step as f32);
            assert_eq!(marks.at(middle).is_some(), pixel[0] > 128);
        }
    }

    #[test]
    fn ink_splits_by_position_as_pixels_do(image in bitmaps()) {
        let split = ink_of(&image, 2).split_where(|[x, y]| (x + y) % 10.0 < 4.0);
        let expected = bitmap(image[0].len(), image.len(), |x, y| image[y][x] && (x + y + 1) % 5 >= 2);
        assert_eq!(split.left_out.rows, runs_of(&expected));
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
        let blocks = Blocks::of(&page, Finder::V1);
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
    fn an_outline_moves_as_far_as_a_disc_reaches(
        image in bitmaps(), radius in -2.9..2.9f32, fineness in 1..3u32,
    ) {
        let (width, height) = (image[0].len(), image.len());
        let moved = pen::offset(&runs_of(&image), radius, fineness);
        let fine = fineness as usize;
        for (x, y) in (0..fine * fine * width * height).map(|i| (i % (fine * width), i / (fine * width))) {
            let gap = |place: usize, square: usize| {
                (((place as f32 + 0.5) / fineness as f32 - square as f32 - 0.5).abs() - 0.5).max(0.0)
            };
            // To the nearest square of what spreads: ink if the radius is positive, or else paper.
            let spreading = (0..width * height).filter(|i| image[i / width][i % width] == (radius >= 0.0));
            let distance = spreading.map(|i| gap(x, i % width).hypot(gap(y, i / width))).fold(9.0, f32::min);
            let is_ink = moved.line(y).iter().any(|run| (run.start..run.end).contains(&(x as u32)));
            let is_reached = distance <= radius.abs();
            assert!(is_ink == (is_reached == (radius >= 0.0)) || (distance - radius.abs()).abs() < 1e-3, "{x}, {y}");
        }
    }

    #[test]
    fn any_page_is_refused_or_has_a_contour_inside_it(page in blots()) {
        for ink in [Finder::V1, Finder::V2].iter().filter_map(|finder| finder.find(&page).ok()) {
            let points = ink.contour(50);
            assert!((1..=50).contains(&points.len()));
            assert!(ink.size(0.5).is_finite() && ink.letter_size().is_finite());
            assert!(points.iter().all(|&[x, y]| x <= page.width() as f32 && y <= page.height() as f32));
        }
    }
}

#[test]
fn most_pages_of_blots_reach_the_checks_on_their_ink() {
    use proptest::strategy::ValueTree;

    let mut runner = proptest::test_runner::TestRunner::new(seeded());
    let pages: Vec<_> = (0..64).map(|_| blots().new_tree(&mut runner).unwrap().current()).collect();
    for finder in [Finder::V1, Finder::V2] {
        let with_ink = pages.iter().filter(|page| finder.find(page).is_ok()).count();
        assert!(with_ink >= 32, "{finder:?}: {with_ink}");
    }
}
