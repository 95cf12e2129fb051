//! Rotates ink by any angle, in time proportional to its outline.
//!
//! Rotating pixels would add a second staircase to the one that the scanner made, and descriptors
//! would see the ragged edge. So the outline is taken as a polygon through the ends of the rows'
//! runs, its staircase is smoothed away, and the polygon is rotated and filled anew.

use crate::Ink;
use crate::frame::Motion;
use crate::runs::{Run, Runs};

impl Ink {
    /// The ink rotated anticlockwise by `degrees`, which undoes a [`skew`](Self::skew) of as many.
    /// Its frame grows to hold the whole page. Its sizes stay as they were measured.
    pub fn levelled(&self, degrees: f32) -> Self {
        if degrees == 0.0 || !degrees.is_finite() {
            return self.clone();
        }
        // On a finer grid, levelled pages would be smoother than the others and match each other,
        // which costs `icdar2013-train` half a point of mAP.
        self.redrawn(degrees, 1)
    }

    /// The ink without the staircase that a coarse bilevel scan gives its outline.
    pub fn smoothed(&self) -> Self {
        if self.fineness() == 1 { self.clone() } else { self.redrawn(0.0, self.fineness()) }
    }

    /// The ink rotated anticlockwise, on a grid with `fineness` pixels to each of its own.
    fn redrawn(&self, degrees: f32, fineness: u32) -> Self {
        let (sin, cos) = f64::from(-degrees).to_radians().sin_cos();
        let (width, height) = self.dimensions();
        let [width, height] = [width, height].map(f64::from);
        let shift = [
            -(cos * width).min(0.0) - (-sin * height).min(0.0),
            -(sin * width).min(0.0) - (cos * height).min(0.0),
        ];
        let extent =
            [cos.abs() * width + sin.abs() * height, sin.abs() * width + cos.abs() * height];

        let fineness = f64::from(fineness);
        let step = f64::from(self.step) / fineness;
        // It takes the old grid to the new one, and so enlarges as well.
        let shift_on_grid = shift.map(|length| length / step);
        let on_grid = Motion { cos: fineness * cos, sin: fineness * sin, shift: shift_on_grid };
        let grid = extent.map(|length| (length / step).round().max(1.0) as u32);
        let rows = rotated(&self.rows, on_grid, grid);
        let columns = rows.transposed();
        let dimensions = grid.map(|length| (f64::from(length) * step).ceil() as u32).into();
        let frame = self.frame.moved(Motion { cos, sin, shift }, dimensions);
        Self { rows, columns, frame, step: step as f32, ..*self }
    }
}

/// A side of the outline: it joins two ends of runs. The start of run i is end number 2i.
#[derive(Clone, Copy)]
struct Side {
    ends: [u32; 2],
    /// The border between two lines along which it passes.
    border: u32,
    /// Whether both ends are in one line, so that it is the top or bottom of a mark or a gap.
    is_cap: bool,
}

/// The image after a `motion`, on a grid of this width and height.
fn rotated(rows: &Runs, motion: Motion, [width, height]: [u32; 2]) -> Runs {
    let sides = sides(rows);
    let corners = smoothed_ends(rows, &sides);
    let mut crossings = Crossings { points: Vec::with_capacity(3 * rows.len()), width, height };
    for side in sides {
        let [from, to] = side.ends.map(|end| corners[end as usize].map(f64::from));
        if side.is_cap {
            // A curve turns back somewhere before the next line: on average at the border.
            let inset = (to[0] - from[0]) / 4.0;
            let border = f64::from(side.border);
            let path = [from, [from[0] + inset, border], [to[0] - inset, border], to];
            for pair in path.map(|point| motion.apply(point)).windows(2) {
                crossings.add(pair[0], pair[1]);
            }
        } else {
            crossings.add(motion.apply(from), motion.apply(to));
        }
    }
    crossings.filled()
}

/// The place in its line of the end with this number.
fn place(rows: &Runs, end: usize) -> u32 {
    let run = rows.all()[end / 2];
    if end.is_multiple_of(2) { run.start } else { run.end }
}

/// All the sides of the outline. Each end of a run has two.
fn sides(rows: &Runs) -> Vec<Side> {
    // A start comes before an end at the same place, which joins runs that meet at a corner.
    let order = |end: usize| 2 * u64::from(place(rows, end)) + end as u64 % 2;
    let mut sides = Vec::with_capacity(2 * rows.len());
    let mut upper_line = 0..0;
    for border in 0..=rows.lines() {
        let lower_line = if border < rows.lines() { rows.indices(border) } else { 0..0 };
        let mut above = 2 * upper_line.start..2 * upper_line.end;
        let mut below = 2 * lower_line.start..2 * lower_line.end;
        // From left to right, the ends of the two lines pair off.
        for _ in 0..upper_line.len() + lower_line.len() {
            let [first, second] = [(); 2].map(|()| {
                let is_above = below.is_empty()
                    || (!above.is_empty() && order(above.start) <= order(below.start));
                let ends = if is_above { &mut above } else { &mut below };
                ends.start += 1;
                (ends.start as u32 - 1, is_above)
            });
            let is_cap = first.1 == second.1;
            sides.push(Side { ends: [first.0, second.0], border: border as u32, is_cap });
        }
        upper_line = lower_line;
    }
    sides
}

/// The point (x, y) of each end, averaged with its two neighbours where the outline is steep.
/// Where it is flat, the straight sides between the ends already cut across the staircase.
fn smoothed_ends(rows: &Runs, sides: &[Side]) -> Vec<[f32; 2]> {
    let mut points = Vec::with_capacity(2 * rows.len());
    for line in 0..rows.lines() {
        for run in rows.line(line) {
            points.extend([run.start, run.end].map(|x| [x as f32, line as f32 + 0.5]));
        }
    }
    for side in sides.iter().filter(|side| !side.is_cap) {
        let [from, to] = side.ends.map(|end| end as usize);
        let pull = (place(rows, to) as f32 - place(rows, from) as f32).clamp(-1.0, 1.0) / 4.0;
        points[from][0] += pull;
        points[to][0] -= pull;
    }
    points
}

/// Where a closed outline crosses the middles of a grid's rows, as (x, row).
struct Crossings {
    points: Vec<[u32; 2]>,
    width: u32,
    height: u32,
}

impl Crossings {
    fn add(&mut self, from: [f64; 2], to: [f64; 2]) {
        // Sides that share a corner round it alike, so each row is crossed an even number of times.
        let [first, last] = [from[1], to[1]].map(|y| ((y + 0.5) as u32).min(self.height));
        let slope = (to[0] - from[0]) / (to[1] - from[1]);
        for row in first.min(last)..first.max(last) {
            let x = from[0] + slope * (f64::from(row) + 0.5 - from[1]);
            self.points.push([((x + 0.5) as u32).min(self.width), row]);
        }
    }

    /// What the outline encloses.
    fn filled(self) -> Runs {
        // A counting sort by row.
        let mut row_ends = vec![0; self.height as usize + 1];
        for &[_, row] in &self.points {
            row_ends[row as usize + 1] += 1;
        }
        for row in 1..row_ends.len() {
            row_ends[row] += row_ends[row - 1];
        }
        let mut places = vec![0; self.points.len()];
        for [x, row] in self.points {
            places[row_ends[row as usize]] = x;
            row_ends[row as usize] += 1;
        }

        let mut rows = Runs::new(self.width);
        let mut row_start = 0;
        for &row_end in &row_ends[..self.height as usize] {
            let row = &mut places[row_start..row_end];
            row.sort_unstable();
            for &[start, end] in row.as_chunks().0 {
                if start < end {
                    rows.push_joining(Run { start, end });
                }
            }
            rows.end_line();
            row_start = row_end;
        }
        rows
    }
}
