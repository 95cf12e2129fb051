//! All that the classifier is told about a page.

use ductus_ink::{Ink, Marks};
use ndarray::Array2;

use crate::graph::{self, LINKS};
use crate::points::{self, Point};
use crate::shape::Shape;

/// The classifier's input. It is public so that training sees exactly what an examination sees.
#[derive(Clone, Debug)]
pub struct Features {
    /// The points that were described.
    pub points: Vec<Point>,
    /// A row for each point: its contour descriptors, from fine to coarse.
    pub descriptors: Array2<u8>,
    /// A row for each mark: its proportions.
    pub marks: Array2<f32>,
    /// About how many letters each mark holds.
    pub letters: Vec<f32>,
    /// For each mark the numbers of the marks nearest to it, and then of those most like it.
    pub links: Vec<[usize; LINKS]>,
    /// A row for each of those links: how its marks line up, and how alike they are.
    pub link_features: Array2<f32>,
}

impl Features {
    /// Measures some `ink`, whose `marks` these are. `effort` multiplies the usual number of points.
    pub fn of(ink: &Ink, marks: &Marks, effort: f32) -> Self {
        let shapes: Vec<Shape> = (marks.all().iter().enumerate())
            .map(|(number, mark)| Shape::new(mark, marks.spans(number), ink.pixel_size()))
            .collect();
        let links = graph::links(&shapes, ink.text_size());
        let log_sizes = graph::local_log_sizes(&shapes, &links);
        let points = points::choose(marks, &shapes, effort);
        Self {
            descriptors: points::describe(ink, &points, &log_sizes),
            points,
            marks: graph::mark_features(&shapes, &log_sizes),
            letters: shapes.iter().map(Shape::letters).collect(),
            link_features: graph::link_features(&shapes, &links),
            links,
        }
    }
}
