//! Tells a second scan of a page from another page by the same hand.
//!
//! Vectors cannot always: a dense page is described from a sample of its strokes, and two scans of
//! it may score no higher than two leaves of one book. Where the words lie tells them apart. The
//! ink is counted on a grid that is laid by its own centroid and spread, so margins and resolution
//! do not matter. Differences along both axes then drop what two pages of one ruling share.

use ductus_ink::Ink;
use ductus_numeric::{dot, normalise};

/// The grid's cells along each axis, which covers two deviations either way.
const CELLS: usize = 28;
/// The longer side of the picture that the ink is counted from.
const SIDE: f32 = 384.0;
/// Shifted, turned and shrunk copies mostly reach 0.6 to 0.9, and other pages stay below 0.45.
const SAME_PAGE: f32 = 0.5;

/// Where the ink lies on a page, as a unit vector.
#[derive(Debug)]
pub(crate) struct Layout(Vec<f32>);

impl Layout {
    pub(crate) fn of(ink: &Ink) -> Self {
        let (width, height) = ink.dimensions();
        let picture = ink.render(SIDE / width.max(height) as f32);
        let inked = picture.enumerate_pixels().filter(|(.., pixel)| pixel[0] > 0);
        let points: Vec<([f32; 2], f32)> =
            inked.map(|(x, y, pixel)| ([x as f32, y as f32], pixel[0].into())).collect();
        let mass: f32 = points.iter().map(|(_, weight)| weight).sum();
        let mean = |value: &dyn Fn([f32; 2]) -> f32| {
            points.iter().map(|&(at, weight)| value(at) * weight / mass).sum::<f32>()
        };
        let centre = [0, 1].map(|axis| mean(&|at| at[axis]));
        let spread =
            [0, 1].map(|axis| mean(&|at| (at[axis] - centre[axis]).powi(2)).sqrt().max(1.0));

        let mut grid = [[0.0; CELLS + 1]; CELLS + 1];
        for (at, weight) in &points {
            let [x, y] = [0, 1].map(|axis| {
                let across = (at[axis] - centre[axis]) / (4.0 * spread[axis]) + 0.5;
                let place = across.clamp(0.0, 0.999) * CELLS as f32;
                [(place as usize, 1.0 - place.fract()), (place as usize + 1, place.fract())]
            });
            for (row, down) in y {
                x.iter().for_each(|&(column, across)| grid[row][column] += weight * down * across);
            }
        }
        let twist = |(y, x): (usize, usize)| {
            grid[y][x] - grid[y][x + 1] - grid[y + 1][x] + grid[y + 1][x + 1]
        };
        let mut twists: Vec<f32> =
            (0..CELLS * CELLS).map(|at| twist((at / CELLS, at % CELLS))).collect();
        normalise(&mut twists);
        Self(twists)
    }

    pub(crate) fn is_same_page(&self, other: &Self) -> bool {
        dot(&self.0, &other.0) >= SAME_PAGE
    }
}
