//! Connected marks, by union-find over runs. Runs that meet at a corner are connected.

use crate::runs::Runs;

/// The measures of one connected mark.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Component {
    start: u32,
    end: u32,
    first_line: u32,
    last_line: u32,
    pub area: u32,
    pub runs: u32,
    /// The sum of its runs' squared lengths.
    pub squares: f32,
}

impl Component {
    /// The left, top, right and bottom of its box, if the lines are rows.
    pub fn bounds(&self) -> [u32; 4] {
        [self.start, self.first_line, self.end, self.last_line + 1]
    }

    /// Its extent along the lines.
    pub fn width(&self) -> u32 {
        self.end - self.start
    }

    /// Its extent across the lines.
    pub fn height(&self) -> u32 {
        self.last_line - self.first_line + 1
    }
}

/// The components, and for each run the number of the one that it belongs to.
pub(crate) fn label(runs: &Runs) -> (Vec<Component>, Vec<u32>) {
    let mut labels = join(runs);
    let mut components: Vec<Component> = Vec::new();
    for line in 0..runs.lines() {
        for index in runs.indices(line) {
            let run = runs.all()[index];
            let line = line as u32;
            // A parent comes before its children, so it already holds its final label.
            let parent = labels[index] as usize;
            if parent == index {
                labels[index] = components.len() as u32;
                let start = run.start;
                let end = run.end;
                let first_line = line;
                let last_line = line;
                components.push(Component {
                    start,
                    end,
                    first_line,
                    last_line,
                    area: 0,
                    runs: 0,
                    squares: 0.0,
                });
            } else {
                labels[index] = labels[parent];
            }
            let component = &mut components[labels[index] as usize];
            component.start = component.start.min(run.start);
            component.end = component.end.max(run.end);
            component.last_line = line;
            component.area = component.area.saturating_add(run.len());
            component.runs += 1;
            component.squares += (run.len() as f32).powi(2);
        }
    }
    (components, labels)
}

/// For each run an earlier run of its component, or itself if it is the first.
fn join(runs: &Runs) -> Vec<u32> {
    let mut parents: Vec<u32> = (0..runs.len() as u32).collect();
    for line in 1..runs.lines() {
        let mut above = runs.indices(line - 1);
        let mut below = runs.indices(line);
        while !above.is_empty() && !below.is_empty() {
            let a = runs.all()[above.start];
            let b = runs.all()[below.start];
            if a.start <= b.end && b.start <= a.end {
                let a = root(&mut parents, above.start);
                let b = root(&mut parents, below.start);
                parents[a.max(b)] = a.min(b) as u32;
            }
            above.start += usize::from(a.end <= b.end);
            below.start += usize::from(a.end >= b.end);
        }
    }
    parents
}

fn root(parents: &mut [u32], mut index: usize) -> usize {
    while parents[index] as usize != index {
        parents[index] = parents[parents[index] as usize];
        index = parents[index] as usize;
    }
    index
}
