//! The measures of one connected mark. None of them depends on which way up the page is.

use std::f32::consts::FRAC_PI_2;

use ductus_ink::{Mark, Span};

/// A thumbnail's side. It is enough to tell an e from a c, and fills one cache line.
const SIDE: usize = 8;
/// A small letter's height, as a multiple of its padded box's area over its outline.
const SIZE_PER_SPACING: f32 = 3.3;

/// A mark's box, strokes and picture.
#[derive(Clone, Debug)]
pub(crate) struct Shape {
    /// The left, top, right and bottom of its box.
    pub bounds: [f32; 4],
    pub area: f32,
    /// The length of its outline.
    pub outline: f32,
    /// The mean width of its strokes.
    pub pen: f32,
    /// The height of a small letter, were all the writing like this mark.
    pub size: f32,
    /// The share of each part of the box that ink covers, in 255ths.
    thumbnail: [u8; SIDE * SIDE],
}

impl Shape {
    /// Measures a mark, whose `spans` are `pixel` high.
    pub fn new(mark: &Mark, spans: &[Span], pixel: f32) -> Self {
        let [left, top, right, bottom] = mark.bounds;
        let outline = outline(spans, pixel);
        let pen = 2.0 * mark.area / outline;
        // The room that each length of stroke has is much the same for a letter and for a joined
        // word. Padding the box by the pen makes it so for dots and bars too.
        let padded_box = (right - left + 2.0 * pen) * (bottom - top + 2.0 * pen);
        Self {
            bounds: mark.bounds,
            area: mark.area,
            outline,
            pen,
            size: SIZE_PER_SPACING * padded_box / outline,
            thumbnail: thumbnail(mark, spans, pixel),
        }
    }

    /// The box's width for axis 0, and its height for axis 1.
    pub fn extent(&self, axis: usize) -> f32 {
        self.bounds[axis + 2] - self.bounds[axis]
    }

    /// The middle of the box along an axis.
    pub fn middle(&self, axis: usize) -> f32 {
        (self.bounds[axis] + self.bounds[axis + 2]) / 2.0
    }

    pub fn long_side(&self) -> f32 {
        self.extent(0).max(self.extent(1))
    }

    pub fn short_side(&self) -> f32 {
        self.extent(0).min(self.extent(1))
    }

    /// About how many letters the mark holds: a letter's outline is five times its height.
    pub fn letters(&self) -> f32 {
        self.outline / (5.0 * self.size)
    }

    /// The mean difference between two thumbnails, from 0 to 1.
    pub fn picture_difference(&self, other: &Self) -> f32 {
        let pairs = self.thumbnail.iter().zip(&other.thumbnail);
        let sum: u32 = pairs.map(|(&a, &b)| (i32::from(a) - i32::from(b)).unsigned_abs()).sum();
        sum as f32 / (255 * SIDE * SIDE) as f32
    }

    /// How much two boxes differ in width and height, from 0 to 1.
    pub fn box_difference(&self, other: &Self) -> f32 {
        let widths = (self.extent(0) - other.extent(0)).abs();
        let heights = (self.extent(1) - other.extent(1)).abs();
        (widths + heights) / (self.extent(0) + self.extent(1) + other.extent(0) + other.extent(1))
    }
}

/// Crofton's formula: the outline's length from its crossings with rows and columns. A column
/// enters the mark wherever ink has none above it.
fn outline(spans: &[Span], pixel: f32) -> f32 {
    let mut upper_edges = 0.0;
    let mut above: &[Span] = &[];
    for row in spans.chunk_by(|a, b| a.y == b.y) {
        for span in row {
            upper_edges += span.right - span.left;
            while above.first().is_some_and(|other| other.right <= span.left) {
                above = &above[1..];
            }
            for other in above.iter().take_while(|other| other.left < span.right) {
                upper_edges -= other.right.min(span.right) - other.left.max(span.left);
            }
        }
        above = row;
    }
    FRAC_PI_2 * (spans.len() as f32 * pixel + upper_edges)
}

fn thumbnail(mark: &Mark, spans: &[Span], pixel: f32) -> [u8; SIDE * SIDE] {
    let [left, top, right, bottom] = mark.bounds;
    let x_scale = SIDE as f32 / (right - left);
    let y_scale = SIDE as f32 / (bottom - top);
    let mut cover = [[0.0f32; SIDE]; SIDE];
    for row in spans.chunk_by(|a, b| a.y == b.y) {
        let mut row_cover = [0.0f32; SIDE];
        for span in row {
            let start = (span.left - left) * x_scale;
            let end = (span.right - left) * x_scale;
            for (column, cell) in row_cover.iter_mut().enumerate() {
                *cell += overlap(start, end, column);
            }
        }
        let start = (row[0].y - pixel / 2.0 - top) * y_scale;
        let end = start + pixel * y_scale;
        for (line, cells) in
            cover.iter_mut().enumerate().take(end as usize + 1).skip(start as usize)
        {
            let share = overlap(start, end, line);
            for (cell, covered) in cells.iter_mut().zip(row_cover) {
                *cell += share * covered;
            }
        }
    }
    std::array::from_fn(|cell| (255.0 * cover.as_flattened()[cell]) as u8)
}

/// How much of the stretch from `start` to `end` lies between `cell` and `cell` + 1.
fn overlap(start: f32, end: f32, cell: usize) -> f32 {
    (end - cell as f32).clamp(0.0, 1.0) - (start - cell as f32).clamp(0.0, 1.0)
}
