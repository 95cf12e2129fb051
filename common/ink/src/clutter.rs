//! Keeps the marks that can be writing.
//!
//! Ruled lines, blots and slivers go by their own shape. Dots and straight bars cannot: they belong
//! to writing as well as to dirt and to the scale of a ruler. So every mark is judged by its
//! company, and stays if the outline around it is at least a third that of letters.

use crate::components::{self, Component};
use crate::runs::Runs;
use crate::{Finder, dashes, rules, size};

/// The side of the squares in which marks keep each other company, in stroke widths.
const SQUARE: f32 = 10.0;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// A letter, a word or a good part of one.
    Letter,
    /// A dot or a straight bar.
    Plain,
    /// No part of any writing.
    Dirt,
}

/// One image of marks by both its axes.
pub(crate) struct Image {
    pub rows: Runs,
    pub columns: Runs,
    /// The stroke width by which its marks are judged.
    pen: f32,
}

/// The `marks` without ruled lines. `pen` is a first estimate of their stroke width.
pub(crate) fn without_ruling(marks: &Runs, pen: f32, finder: Finder) -> Image {
    let image = Image::unruled(marks, pen, finder);
    // A fine grid passes for the pen at first, and then the writing's strokes pass for rules. So if
    // an eighth of the ink was ruling, and the rest has a clearly wider pen, all is done again.
    if 8 * image.rows.area() < 7 * marks.area()
        && let Some(truer) = size::pen_width(&image.rows).filter(|&truer| truer > 1.25 * pen)
    {
        return Image::unruled(marks, truer, finder);
    }
    image
}

impl Image {
    fn unruled(marks: &Runs, pen: f32, finder: Finder) -> Self {
        let mut image = Self { rows: marks.clone(), columns: marks.transposed(), pen };
        // Rules across the page first, and then, with the axes swapped, rules down it.
        for _ in 0..2 {
            if finder >= Finder::V2
                && let Some(ruled) = dashes::find(&image.columns, pen)
            {
                rub_out(&ruled, &mut image.columns, &mut image.rows);
            }
            if let Some(ruled) = rules::find(&image.rows, &image.columns, pen) {
                rub_out(&ruled, &mut image.columns, &mut image.rows);
            }
            std::mem::swap(&mut image.rows, &mut image.columns);
        }
        image
    }

    /// Removes dirt, and marks that have few letters around them.
    pub fn remove_strays(&mut self) {
        rub_out(&in_bad_company(&self.rows, self.pen), &mut self.rows, &mut self.columns);
    }
}

/// Takes a `part` of `along` out of both axes of an image.
fn rub_out(part: &Runs, along: &mut Runs, across: &mut Runs) {
    *along = along.without(part);
    *across = across.without(&part.transposed());
}

fn kind(mark: &Component, pen: f32) -> Kind {
    let area = mark.area as f32;
    let runs = mark.runs as f32;
    let width = mark.width() as f32;
    let height = mark.height() as f32;
    let short = width.min(height);
    let long = width.max(height);
    // A blot is thick on average, or mostly lies in wide runs however ragged its rim is.
    let blot = area > 3.0 * pen * (runs + width)
        || (mark.squares > 12.0 * pen * area && area > 3.5 * pen * width);
    let sliver = long > (14.0 * short).max(15.0 * pen);
    let bar = short < area / long + 0.06 * long + 1.0;
    if blot || sliver || area < 0.25 * pen * pen {
        Kind::Dirt
    } else if long < (3.0 * pen).max(7.0) || bar {
        Kind::Plain
    } else {
        Kind::Letter
    }
}

/// The runs of dirt, and of marks that have few letters around them.
fn in_bad_company(rows: &Runs, pen: f32) -> Runs {
    let (marks, labels) = components::label(rows);
    let kinds: Vec<Kind> = marks.iter().map(|mark| kind(mark, pen)).collect();
    let side = (SQUARE * pen).max(16.0) as u32;
    // A rim of empty squares gives every square eight neighbours.
    let width = (rows.line_length() / side) as usize + 3;
    let mut squares = Vec::with_capacity(rows.len());
    for line in 0..rows.lines() {
        let first = (line / side as usize + 1) * width + 1;
        squares.extend(rows.line(line).iter().map(|run| first + (run.start / side) as usize));
    }

    let mut votes = vec![0i32; (rows.lines() / side as usize + 3) * width];
    for (&square, &mark) in squares.iter().zip(&labels) {
        votes[square] += if kinds[mark as usize] == Kind::Letter { 2 } else { -1 };
    }
    let mut around = vec![0; votes.len()];
    for (sum, block) in around.iter_mut().skip(width + 1).zip(votes.windows(2 * width + 3)) {
        *sum = (0..3).flat_map(|row| &block[row * width..][..3]).sum::<i32>();
    }
    let mut support = vec![0; marks.len()];
    for (&square, &mark) in squares.iter().zip(&labels) {
        support[mark as usize] += around[square].signum();
    }
    rows.filter(|_, index, _| {
        let mark = labels[index] as usize;
        kinds[mark] == Kind::Dirt || support[mark] <= 0
    })
}
