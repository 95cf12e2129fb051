//! A bilevel image as the runs of ink along each of its lines, be they rows or columns.

use std::ops::Range;

/// The pixels from `start` up to, but without, `end`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Run {
    pub start: u32,
    pub end: u32,
}

impl Run {
    pub fn len(self) -> u32 {
        self.end - self.start
    }
}

/// Within a line the runs are in order, and neither overlap nor touch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Runs {
    line_length: u32,
    runs: Vec<Run>,
    /// Where each line begins in `runs`, and where the last one ends.
    starts: Vec<usize>,
}

impl Runs {
    /// An image without lines, to be filled by `push` and `end_line`.
    pub fn new(line_length: u32) -> Self {
        Self { line_length, runs: Vec::new(), starts: vec![0] }
    }

    pub fn push(&mut self, run: Run) {
        self.runs.push(run);
    }

    /// Adds a run that starts no earlier than the line's last one, and joins them if they meet.
    pub fn push_joining(&mut self, run: Run) {
        let line_start = self.starts[self.lines()];
        match self.runs[line_start..].last_mut() {
            Some(last) if last.end >= run.start => last.end = last.end.max(run.end),
            _ => self.runs.push(run),
        }
    }

    pub fn end_line(&mut self) {
        self.starts.push(self.runs.len());
    }

    pub fn line_length(&self) -> u32 {
        self.line_length
    }

    pub fn lines(&self) -> usize {
        self.starts.len() - 1
    }

    /// The number of runs.
    pub fn len(&self) -> usize {
        self.runs.len()
    }

    pub fn all(&self) -> &[Run] {
        &self.runs
    }

    /// The places of a line's runs in `all`.
    pub fn indices(&self, line: usize) -> Range<usize> {
        self.starts[line]..self.starts[line + 1]
    }

    pub fn line(&self, line: usize) -> &[Run] {
        &self.runs[self.indices(line)]
    }

    /// The number of ink pixels.
    pub fn area(&self) -> u64 {
        self.runs.iter().map(|run| u64::from(run.len())).sum()
    }

    /// The number of runs that touch none in the line before: where marks and their branches begin.
    pub fn tips(&self) -> usize {
        let mut tips = 0;
        for line in 0..self.lines() {
            let mut before = if line == 0 { &[] } else { self.line(line - 1) };
            for run in self.line(line) {
                before = &before[before.iter().take_while(|other| other.end < run.start).count()..];
                tips += usize::from(before.first().is_none_or(|other| other.start > run.end));
            }
        }
        tips
    }

    /// The runs that `keep` accepts. It is given each one's line and its place in `all`.
    pub fn filter(&self, keep: impl Fn(usize, usize, Run) -> bool) -> Self {
        let mut kept = Self::new(self.line_length);
        for line in 0..self.lines() {
            for index in self.indices(line) {
                if keep(line, index, self.runs[index]) {
                    kept.push(self.runs[index]);
                }
            }
            kept.end_line();
        }
        kept
    }

    /// The image without the ink of `part`, which has the same size and lies within it.
    pub fn without(&self, part: &Self) -> Self {
        let mut rest = Self::new(self.line_length);
        rest.runs.reserve(self.len());
        for line in 0..self.lines() {
            let mut holes = part.line(line);
            for &Run { mut start, end } in self.line(line) {
                while let [hole, others @ ..] = holes
                    && hole.end <= end
                {
                    rest.runs
                        .extend((start < hole.start).then_some(Run { start, end: hole.start }));
                    (start, holes) = (hole.end, others);
                }
                if start < end {
                    rest.push(Run { start, end });
                }
            }
            rest.end_line();
        }
        rest
    }

    /// The image with each line running backwards.
    pub fn mirrored(&self) -> Self {
        let mut mirrored = self.clone();
        for run in &mut mirrored.runs {
            *run = Run { start: self.line_length - run.end, end: self.line_length - run.start };
        }
        for line in 0..self.lines() {
            mirrored.runs[self.indices(line)].reverse();
        }
        mirrored
    }

    /// The image with its last line first.
    pub fn with_lines_reversed(&self) -> Self {
        let mut reversed = Self::new(self.line_length);
        reversed.runs.reserve(self.len());
        for line in (0..self.lines()).rev() {
            reversed.runs.extend_from_slice(self.line(line));
            reversed.end_line();
        }
        reversed
    }

    /// The same image along the other axis, in time proportional to its outline.
    pub fn transposed(&self) -> Self {
        let length = self.line_length as usize;
        // A crossing run opens or closes wherever a line differs from the one before it.
        let mut changes: Vec<(u32, Run)> = Vec::with_capacity(2 * self.len());
        let mut before = vec![u32::MAX];
        let mut after = Vec::new();
        let mut counts = vec![0isize; length + 1];
        for line in 0..=self.lines() {
            after.clear();
            if line < self.lines() {
                after.extend(self.line(line).iter().flat_map(|run| [run.start, run.end]));
            }
            after.push(u32::MAX);
            let mut i = 0;
            let mut j = 0;
            let mut next_edge = || {
                let a = before[i];
                let b = after[j];
                i += usize::from(a < b);
                j += usize::from(a >= b);
                a.min(b)
            };
            for _ in 0..(before.len() + after.len()) / 2 - 1 {
                let change = Run { start: next_edge(), end: next_edge() };
                if change.start < change.end {
                    changes.push((line as u32, change));
                    counts[change.start as usize] += 1;
                    counts[change.end as usize] -= 1;
                }
            }
            std::mem::swap(&mut before, &mut after);
        }

        let mut next = Vec::with_capacity(length + 1);
        let mut total = 0;
        let mut count = 0;
        for step in counts {
            next.push(total);
            count += step;
            total += count as usize;
        }
        let starts = next.iter().map(|edge| edge / 2).collect();
        let mut edges = vec![0; total];
        for (line, change) in changes {
            for next in &mut next[change.start as usize..change.end as usize] {
                edges[*next] = line;
                *next += 1;
            }
        }
        let runs = edges.as_chunks().0.iter().map(|&[start, end]| Run { start, end }).collect();
        Self { line_length: self.lines() as u32, runs, starts }
    }

    /// The ends of the runs in an evenly spaced `share` of the lines, as (place in the line, middle
    /// of the line).
    pub fn ends(&self, share: f64) -> impl Iterator<Item = [f32; 2]> {
        let taken = move |lines: usize| (lines as f64 * share + 0.5) as usize;
        (0..self.lines()).filter(move |&line| taken(line + 1) > taken(line)).flat_map(|line| {
            let ends = self.line(line).iter().flat_map(|run| [run.start, run.end]);
            ends.map(move |end| [end as f32, line as f32 + 0.5])
        })
    }
}
