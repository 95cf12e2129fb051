//! The ink's connected marks, and ways to keep only part of the ink.

use crate::runs::{Run, Runs};
use crate::{Finder, Ink, NoWriting, components, verdict};

/// One connected piece of ink. Pieces that meet at a corner are one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mark {
    /// The left, top, right and bottom of its box.
    pub bounds: [f32; 4],
    /// The area that its ink covers.
    pub area: f32,
}

/// A stretch of ink along a row. The row is [`Ink::pixel_size`] high.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span {
    /// Where the ink begins.
    pub left: f32,
    /// Where the ink ends.
    pub right: f32,
    /// The middle of the row.
    pub y: f32,
}

/// All the marks of some ink, numbered in the order of their topmost pixels.
#[derive(Clone, Debug)]
pub struct Marks<'a> {
    ink: &'a Ink,
    marks: Vec<Mark>,
    /// The number of the mark that each of the rows' runs belongs to.
    labels: Vec<u32>,
    /// The rows' runs, mark after mark.
    spans: Vec<Span>,
    /// Where each mark begins in `spans`, and where the last one ends.
    starts: Vec<usize>,
}

/// Ink in two parts, both in the frame of the whole.
#[derive(Clone, Debug)]
pub struct Split {
    /// The part that was kept, measured anew, if it is still enough to be writing.
    pub kept: Result<Ink, NoWriting>,
    /// The rest, to be drawn or counted. It may be empty, and then its sizes are not numbers.
    pub left_out: Ink,
}

impl Marks<'_> {
    /// The ink that they make up.
    pub fn ink(&self) -> &Ink {
        self.ink
    }

    /// The marks, by their numbers.
    pub fn all(&self) -> &[Mark] {
        &self.marks
    }

    /// The ink of the mark with this number, from top to bottom and from left to right.
    pub fn spans(&self, mark: usize) -> &[Span] {
        &self.spans[self.starts[mark]..self.starts[mark + 1]]
    }

    /// The points (x, y) at which rows cross the outline of the mark with this number.
    pub fn outline(&self, mark: usize) -> impl Iterator<Item = [f32; 2]> {
        self.spans(mark).iter().flat_map(|span| [[span.left, span.y], [span.right, span.y]])
    }

    /// The number of the mark that a point lies in or on. Each point of [`Ink::contour`] has one.
    pub fn at(&self, point: [f32; 2]) -> Option<usize> {
        let rows = &self.ink.rows;
        let [x, y] = point.map(|place| place / self.ink.step);
        // A point on the outline lies between two pixels, and rounding may put it in either.
        const SLACK: f32 = 0.25;
        [y - SLACK, y + SLACK].into_iter().find_map(|y| {
            let line = (0.0..rows.lines() as f32).contains(&y).then_some(y as usize)?;
            let place = rows.line(line).partition_point(|run| run.end as f32 + SLACK < x);
            let run = rows.line(line).get(place)?;
            let index = rows.indices(line).start + place;
            (run.start as f32 - SLACK <= x).then(|| self.labels[index] as usize)
        })
    }

    /// Keeps the marks whose numbers `keep` accepts.
    pub fn split(&self, keep: impl FnMut(usize) -> bool) -> Split {
        let kept: Vec<bool> = (0..self.marks.len()).map(keep).collect();
        self.ink.split_off(self.ink.rows.filter(|_, index, _| !kept[self.labels[index] as usize]))
    }
}

impl Ink {
    /// The connected marks.
    pub fn marks(&self) -> Marks<'_> {
        let (components, labels) = components::label(&self.rows);
        let mut marks = Vec::with_capacity(components.len());
        let mut starts = vec![0];
        for (number, component) in components.iter().enumerate() {
            marks.push(Mark {
                bounds: component.bounds().map(|place| place as f32 * self.step),
                area: component.area as f32 * self.step * self.step,
            });
            starts.push(starts[number] + component.runs as usize);
        }

        let mut spans = vec![Span { left: 0.0, right: 0.0, y: 0.0 }; self.rows.len()];
        let mut free_places = starts.clone();
        for line in 0..self.rows.lines() {
            for (run, &mark) in self.rows.line(line).iter().zip(&labels[self.rows.indices(line)]) {
                spans[free_places[mark as usize]] = Span {
                    left: run.start as f32 * self.step,
                    right: run.end as f32 * self.step,
                    y: (line as f32 + 0.5) * self.step,
                };
                free_places[mark as usize] += 1;
            }
        }
        Marks { ink: self, marks, labels, spans, starts }
    }

    /// Keeps the ink at the points (x, y) that `keep` accepts, cutting through marks if need be.
    /// It is asked about the middle of each pixel of ink, row by row.
    pub fn split_where(&self, mut keep: impl FnMut([f32; 2]) -> bool) -> Split {
        let mut left_out = Runs::new(self.rows.line_length());
        for line in 0..self.rows.lines() {
            let y = (line as f32 + 0.5) * self.step;
            for x in self.rows.line(line).iter().flat_map(|run| run.start..run.end) {
                if !keep([(x as f32 + 0.5) * self.step, y]) {
                    left_out.push_joining(Run { start: x, end: x + 1 });
                }
            }
            left_out.end_line();
        }
        self.split_off(left_out)
    }

    /// Takes out a part of the rows.
    fn split_off(&self, part: Runs) -> Split {
        let left_out = self.with_rows(part);
        if left_out.rows.len() == 0 {
            return Split { kept: Ok(self.clone()), left_out };
        }
        let rows = self.rows.without(&left_out.rows);
        let columns = self.columns.without(&left_out.columns);
        let kept = Self::measured(rows, columns, self.step, self.frame, self.light_on_dark);
        let is_writing = verdict::is_enough(&kept, Finder::V2);
        Split { kept: if is_writing { Ok(kept) } else { Err(NoWriting::Clutter) }, left_out }
    }
}
