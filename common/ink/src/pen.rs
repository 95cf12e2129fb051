//! Redraws ink as another pen would have left it, by moving its outline out or in.

use crate::Ink;
use crate::cut::MOST_RUNS;
use crate::runs::{Run, Runs};

/// Strokes that are narrower than this many of their own pixels are redrawn on a grid twice as
/// fine, so that the outline can move by less than a pixel.
const COARSE_PEN: f32 = 8.0;

impl Ink {
    /// The ink with its strokes wider by `growth`, or narrower if that is negative. Its sizes stay
    /// as they were measured.
    pub fn widened(&self, growth: f32) -> Self {
        let fineness = self.fineness();
        let rows = offset(&self.rows, growth / 2.0 / self.step, fineness);
        let columns = rows.transposed();
        Self { rows, columns, step: self.step / fineness as f32, ..*self }
    }

    /// The pixels, along each axis, that one of ours becomes when the outline is moved.
    pub(crate) fn fineness(&self) -> u32 {
        let has_room = 2 * self.rows.len().max(self.columns.len()) <= MOST_RUNS;
        if self.stroke_width < COARSE_PEN * self.step && has_room { 2 } else { 1 }
    }
}

/// The image dilated by a disc of this `radius`, or eroded if that is negative, on a grid with
/// `fineness` pixels to each of its own.
pub(crate) fn offset(image: &Runs, radius: f32, fineness: u32) -> Runs {
    if radius >= 0.0 {
        dilated(image, radius, fineness)
    } else {
        complement(&dilated(&complement(image), -radius, fineness))
    }
}

/// A pixel is ink if its middle lies within `radius` of any of the image's squares of ink.
fn dilated(image: &Runs, radius: f32, fineness: u32) -> Runs {
    let length = fineness * image.line_length();
    let mut result = Runs::new(length);
    let mut line = Vec::new();
    let mut merged = Vec::new();
    for fine_line in 0..fineness as usize * image.lines() {
        let y = (fine_line as f32 + 0.5) / fineness as f32;
        line.clear();
        for source in (y - radius) as usize..image.lines().min((y + radius) as usize + 1) {
            let distance = ((y - source as f32 - 0.5).abs() - 0.5).max(0.0);
            let half_chord = (radius * radius - distance * distance).max(0.0).sqrt();
            let reach = (half_chord * fineness as f32 + 0.5) as u32;
            let grown = image.line(source).iter().map(|run| Run {
                start: (fineness * run.start).saturating_sub(reach),
                end: (fineness * run.end + reach).min(length),
            });
            unite(&line, grown, &mut merged);
            std::mem::swap(&mut line, &mut merged);
        }
        line.iter().for_each(|&run| result.push(run));
        result.end_line();
    }
    result
}

/// The `union` of two lines, each in the order of its runs' starts.
fn unite(mut first: &[Run], second: impl Iterator<Item = Run>, union: &mut Vec<Run>) {
    fn join(union: &mut Vec<Run>, run: Run) {
        match union.last_mut() {
            Some(last) if last.end >= run.start => last.end = last.end.max(run.end),
            _ => union.push(run),
        }
    }
    union.clear();
    for run in second {
        while let [earlier, rest @ ..] = first
            && earlier.start <= run.start
        {
            join(union, *earlier);
            first = rest;
        }
        join(union, run);
    }
    first.iter().for_each(|&run| join(union, run));
}

/// The paper between the runs.
fn complement(image: &Runs) -> Runs {
    let edge = Run { start: image.line_length(), end: image.line_length() };
    let mut gaps = Runs::new(image.line_length());
    for line in 0..image.lines() {
        let mut start = 0;
        for run in image.line(line).iter().chain([&edge]) {
            if start < run.start {
                gaps.push(Run { start, end: run.start });
            }
            start = run.end;
        }
        gaps.end_line();
    }
    gaps
}
