//! Chooses points in the marks, and describes each at the size of the text around it.

use ductus_features::contour;
use ductus_ink::{Ink, Marks, Span};
use ndarray::Array2;

use crate::shape::Shape;

/// A point is described at three scales, an octave apart. Their patches show a letter's strokes, a
/// letter with its neighbours, and a part of the line.
const SCALES: usize = 3;
/// The length of a point's descriptor.
pub(crate) const POINT_FEATURES: usize = SCALES * contour::DIM;
/// The finest cell, as a share of the text size.
const FINEST_CELL: f32 = 0.17;
/// Text is described at most this many octaves finer or coarser than the page's usual text.
const OCTAVES: i32 = 2;

const POINTS_PER_LETTER: f32 = 1.5;
/// A word or a line gets up to this many points a letter, to come near [`FEW_POINTS`].
const MOST_POINTS_PER_LETTER: f32 = 8.0;
const FEW_POINTS: f32 = 300.0;
/// This bounds the time. A mark that gets no point is judged by its links.
const MOST_POINTS: f32 = 3000.0;

/// A point in the ink.
#[derive(Clone, Copy, Debug)]
pub struct Point {
    /// Its (x, y).
    pub position: [f32; 2],
    /// The number of the mark that it lies in.
    pub mark: usize,
}

/// Points in proportion to each mark's letters, from top to bottom. `effort` multiplies their number.
pub(crate) fn choose(marks: &Marks, shapes: &[Shape], effort: f32) -> Vec<Point> {
    let letters: f32 = shapes.iter().map(Shape::letters).sum();
    let wanted = (effort * (POINTS_PER_LETTER * letters).max(FEW_POINTS)).min(MOST_POINTS);
    let per_letter = (wanted / letters).min(MOST_POINTS_PER_LETTER);
    let mut points = Vec::new();
    // What rounding takes from one mark goes to the next.
    let mut owed = 0.5;
    for (mark, shape) in shapes.iter().enumerate() {
        owed += per_letter * shape.letters();
        let positions = spread(marks.spans(mark), owed as usize);
        points.extend(positions.into_iter().map(|position| Point { position, mark }));
        owed = owed.fract();
    }
    points.sort_by(|a, b| a.position[1].total_cmp(&b.position[1]));
    points
}

/// `count` points at even steps through the ink of the spans.
fn spread(spans: &[Span], count: usize) -> Vec<[f32; 2]> {
    let length: f32 = spans.iter().map(|span| span.right - span.left).sum();
    let step = length / count as f32;
    let mut positions = Vec::with_capacity(count);
    let mut ahead = step / 2.0;
    for span in spans {
        while ahead < span.right - span.left && positions.len() < count {
            positions.push([span.left + ahead, span.y]);
            ahead += step;
        }
        ahead -= span.right - span.left;
    }
    positions
}

/// A row for each point, given the logarithm of the text size around each mark.
///
/// Sizes are rounded to octaves from the page's usual one, so that few drawings of the ink serve
/// all points.
pub(crate) fn describe(ink: &Ink, points: &[Point], log_sizes: &[f32]) -> Array2<u8> {
    let usual = points.iter().map(|point| log_sizes[point.mark]).sum::<f32>() / points.len() as f32;
    let finest_octaves: Vec<i32> = points
        .iter()
        .map(|point| ((log_sizes[point.mark] - usual).round() as i32).clamp(-OCTAVES, OCTAVES))
        .collect();

    let mut rows = vec![[[0; contour::DIM]; SCALES]; points.len()];
    for octave in -OCTAVES..OCTAVES + SCALES as i32 {
        let users: Vec<usize> = (0..points.len())
            .filter(|&point| (0..SCALES as i32).contains(&(octave - finest_octaves[point])))
            .collect();
        let positions: Vec<[f32; 2]> = users.iter().map(|&point| points[point].position).collect();
        let cell = FINEST_CELL * (usual + octave as f32).exp2();
        let descriptors = contour::describe_centred(ink, cell, &positions);
        for (&point, descriptor) in users.iter().zip(descriptors.rows()) {
            rows[point][(octave - finest_octaves[point]) as usize].copy_from_slice(descriptor);
        }
    }
    let bytes = rows.into_flattened().into_flattened();
    Array2::from_shape_vec((points.len(), POINT_FEATURES), bytes).expect("a row for each point")
}
