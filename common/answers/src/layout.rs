//! Where the ink lies on a page. Two scans of one page agree in that, and two pages by one hand do
//! not, which is what [`SameWriting`](ductus_retrieval::same_writing::SameWriting) needs to know.
//!
//! The ink is counted on a grid that is placed by the ink's own centroid and spread, so margins and
//! resolution do not matter. Any two pages of one ruling have their lines and margins in the same
//! places. A line is constant across and a margin is constant down, so the mixed second difference
//! of the grid is zero for both, and keeps only where the words are.

use ductus_model::Ink;
use ductus_numeric::{dot, normalise};

/// The grid's cells along each axis: about one for each line of a full page.
const CELLS: usize = 28;
/// The grid's width and height, in standard deviations of the ink's position.
const GRID_DEVIATIONS: f32 = 4.0;
/// The longer side of the picture that the ink is counted from. A cell is still many pixels wide.
const SIDE: f32 = 384.0;

/// The ink at each corner of the cells, row by row.
type Grid = [[f32; CELLS + 1]; CELLS + 1];

/// Where the ink lies on a page, as a unit vector.
#[derive(Debug)]
pub(crate) struct Layout(Vec<f32>);

impl Layout {
    pub(crate) fn of(ink: &Ink) -> Self {
        let grid = count_ink(ink);
        let mut differences = Vec::with_capacity(CELLS * CELLS);
        for y in 0..CELLS {
            for x in 0..CELLS {
                differences.push(grid[y][x] - grid[y][x + 1] - grid[y + 1][x] + grid[y + 1][x + 1]);
            }
        }
        normalise(&mut differences);
        Self(differences)
    }

    /// The cosine of the two layouts.
    pub(crate) fn similarity(&self, other: &Self) -> f32 {
        dot(&self.0, &other.0)
    }
}

fn count_ink(ink: &Ink) -> Grid {
    let (width, height) = ink.dimensions();
    let picture = ink.render(SIDE / width.max(height) as f32);
    let mut xs = Vec::new();
    let mut ys = Vec::new();
    let mut weights = Vec::new();
    for (x, y, pixel) in picture.enumerate_pixels().filter(|(.., pixel)| pixel[0] > 0) {
        xs.push(x as f32);
        ys.push(y as f32);
        weights.push(f32::from(pixel[0]));
    }
    let across = Axis::fit(&xs, &weights);
    let down = Axis::fit(&ys, &weights);

    let mut grid = [[0.0; CELLS + 1]; CELLS + 1];
    for ((&x, &y), weight) in xs.iter().zip(&ys).zip(weights) {
        for (row, row_share) in down.nearest_lines(y) {
            for (column, column_share) in across.nearest_lines(x) {
                grid[row][column] += weight * row_share * column_share;
            }
        }
    }
    grid
}

/// The mean and standard deviation of the ink's position along one axis, in pixels.
struct Axis {
    mean: f32,
    deviation: f32,
}

impl Axis {
    fn fit(positions: &[f32], weights: &[f32]) -> Self {
        let total: f32 = weights.iter().sum();
        let pixels = positions.iter().zip(weights);
        let mean: f32 = pixels.clone().map(|(at, weight)| at * weight / total).sum();
        let variance: f32 = pixels.map(|(at, weight)| (at - mean).powi(2) * weight / total).sum();
        Self { mean, deviation: variance.sqrt().max(1.0) }
    }

    /// The grid's lines on either side of a position, each with its share of the ink there. Sharing
    /// it keeps a small shift from moving ink abruptly. Ink beyond the grid counts at its edge.
    fn nearest_lines(&self, position: f32) -> [(usize, f32); 2] {
        let fraction = (position - self.mean) / (GRID_DEVIATIONS * self.deviation) + 0.5;
        let place = fraction.clamp(0.0, 0.999) * CELLS as f32;
        [(place as usize, 1.0 - place.fract()), (place as usize + 1, place.fract())]
    }
}
