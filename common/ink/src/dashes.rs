//! Finds thin rules at any skew, even if they are dashed, dotted or too faint to be whole.
//!
//! Where a rule lies in the open, each line that crosses it has one short run there. The middles of
//! those runs lie on a straight line to within a pixel, over a length that no hand keeps straight.
//! So they vote for lines, as in a Hough transform: stretch by stretch, since paper is not flat,
//! and only for slopes near that of the page's sharpest projection.
//!
//! The text here speaks of rules that run across the page, which are found in the runs of its
//! columns. For the other rules, swap the axes.

use crate::runs::{Run, Runs};
use crate::skew;

/// The thickest rule, in stroke widths. Thicker ones are found by their long runs.
const THICKEST: f32 = 1.3;
/// A run lies in the open if the paper on one side of it is this many stroke widths wide, and on
/// the other half as wide. The bars within letters do not.
const CLEARANCE: f32 = 3.0;
/// The length of a stretch, in stroke widths: about fifteen letters.
const STRETCH: f32 = 90.0;
/// The height of a bin of votes, in stroke widths. A rule lies within two bins.
const BIN: f32 = 0.2;
/// A stretch is tried at this many slopes to either side of the page's.
const SLOPES: i32 = 4;
/// The least share of a stretch at which a rule lies in the open.
const LEAST_COVER: f32 = 0.25;
/// A rule has this many times the votes of the lines just above and below it. The base line of
/// handwriting is blurred over those too.
const LEAST_PROMINENCE: f32 = 6.0;
/// Runs that stand out from a rule by no more than this many stroke widths go with it.
const SLACK: f32 = 0.35;

/// A short run in the open.
#[derive(Clone, Copy)]
struct Dot {
    x: f32,
    /// The run's middle.
    y: f32,
    thickness: f32,
}

/// A straight stretch of a rule.
struct Rule {
    /// Its middle.
    x: f32,
    y: f32,
    slope: f32,
    thickness: f32,
}

/// The runs of `columns` that belong to rules across them, if there are any.
pub(crate) fn find(columns: &Runs, pen: f32) -> Option<Runs> {
    let length = STRETCH * pen;
    let width = columns.lines() as f32;
    if width < length {
        return None;
    }
    let dots = dots(columns, pen);
    let extent = [columns.lines(), columns.line_length() as usize];
    let slope = skew::slope_of_rules(dots.iter().map(|dot| [dot.x, dot.y]), extent, pen)?;

    let mut is_ruled = vec![false; columns.len()];
    // Each stretch overlaps half of the next, and the last ends with the page.
    let stretches = (2.0 * (width - length) / length).ceil().max(1.0);
    for stretch in 0..=stretches as usize {
        let left = (width - length) * stretch as f32 / stretches;
        let [first, last] = [left, left + length].map(|x| dots.partition_point(|dot| dot.x < x));
        for rule in rules(&dots[first..last], left + length / 2.0, length, slope, pen) {
            // It is followed a little further, into writing too dense for it to be seen there.
            mark_runs(columns, &rule, 0.75 * length, pen, &mut is_ruled);
        }
    }
    is_ruled.contains(&true).then(|| columns.filter(|_, index, _| is_ruled[index]))
}

/// The short runs in the open, from left to right.
fn dots(columns: &Runs, pen: f32) -> Vec<Dot> {
    let thickest = (THICKEST * pen) as u32;
    let clearance = (CLEARANCE * pen) as u32;
    let mut dots = Vec::new();
    for x in 0..columns.lines() {
        let runs = columns.line(x);
        for (index, run) in runs.iter().enumerate().filter(|(_, run)| run.len() <= thickest) {
            let above = index.checked_sub(1).map_or(u32::MAX, |other| run.start - runs[other].end);
            let below = runs.get(index + 1).map_or(u32::MAX, |other| other.start - run.end);
            if above.max(below) >= clearance && above.min(below) >= clearance / 2 {
                let y = (run.start + run.end) as f32 / 2.0;
                dots.push(Dot { x: x as f32, y, thickness: run.len() as f32 });
            }
        }
    }
    dots
}

/// The rules among the `dots` of the stretch that has this `middle` and `length`.
fn rules(dots: &[Dot], middle: f32, length: f32, page_slope: f32, pen: f32) -> Vec<Rule> {
    /// The bins beside a rule's two that are its surroundings.
    const FLANK: usize = 6;
    let least_votes = (LEAST_COVER * length) as u16;
    if dots.len() < usize::from(least_votes) {
        return Vec::new();
    }
    let bin = (BIN * pen).max(1.0);
    // The dots are placed as if the page were level, with room for every slope and for the flanks.
    let heights: Vec<f32> =
        dots.iter().map(|dot| (dot.y - page_slope * (dot.x - middle)) / bin).collect();
    let margin = (FLANK as i32 + SLOPES + 2) as f32;
    let top = heights.iter().copied().fold(f32::MAX, f32::min).floor() - margin;
    let bottom = heights.iter().copied().fold(f32::MIN, f32::max) + margin;
    let mut votes = vec![0u16; (bottom - top) as usize + 1];
    let mut places = vec![0u32; dots.len()];
    let mut found: Vec<(u16, Rule)> = Vec::new();
    for step in -SLOPES..=SLOPES {
        // Each step moves the stretch's ends by one bin.
        let tilt = 2.0 * step as f32 / length;
        for ((place, dot), height) in places.iter_mut().zip(dots).zip(&heights) {
            *place = (height - top - tilt * (dot.x - middle)) as u32;
        }
        votes.fill(0);
        places.iter().for_each(|&place| votes[place as usize] += 1);
        if votes.iter().fold(0, |most, &count| count.max(most)) < least_votes / 2 {
            continue;
        }
        for (start, around) in votes.windows(2 * FLANK + 2).enumerate() {
            let own = around[FLANK] + around[FLANK + 1];
            if own < least_votes {
                continue;
            }
            // The bin next to the rule on each side may hold its own ragged edge.
            let flanks: u16 = around[..FLANK - 1].iter().chain(&around[FLANK + 3..]).sum();
            if f32::from(own) * (FLANK - 1) as f32 >= LEAST_PROMINENCE * f32::from(flanks) {
                let y = (top + (start + FLANK + 1) as f32) * bin;
                found.push((
                    own,
                    Rule { x: middle, y, slope: page_slope + tilt * bin, thickness: 0.0 },
                ));
            }
        }
    }

    // Neighbouring bins and slopes find the same rule. The one with the most votes stands for it.
    found.sort_by_key(|(votes, _)| std::cmp::Reverse(*votes));
    let mut rules: Vec<Rule> = Vec::new();
    for (_, rule) in found {
        if rules.iter().all(|other| (other.y - rule.y).abs() > pen) {
            rules.push(rule.fitted(dots, bin));
        }
    }
    rules
}

impl Rule {
    fn y_at(&self, x: f32) -> f32 {
        self.y + self.slope * (x - self.x)
    }

    /// The rule with the mean height and thickness of the `dots` within `reach` of it.
    fn fitted(self, dots: &[Dot], reach: f32) -> Self {
        let mut count = 0.0;
        let mut offset = 0.0;
        let mut thickness = 0.0;
        for dot in dots.iter().filter(|dot| (dot.y - self.y_at(dot.x)).abs() <= reach) {
            count += 1.0;
            offset += dot.y - self.y_at(dot.x);
            thickness += dot.thickness;
        }
        Self { y: self.y + offset / count, thickness: thickness / count, ..self }
    }
}

/// Marks the runs that lie within a rule, up to `reach` from its middle. The strokes that cross it
/// or stand on it have longer runs, and stay whole.
fn mark_runs(columns: &Runs, rule: &Rule, reach: f32, pen: f32, is_ruled: &mut [bool]) {
    let half = rule.thickness / 2.0 + (SLACK * pen).max(1.0);
    for x in (rule.x - reach) as usize..columns.lines().min((rule.x + reach) as usize) {
        let y = rule.y_at(x as f32);
        let runs = columns.line(x);
        let first = runs.partition_point(|run: &Run| (run.start as f32) < y - half);
        let inside = runs[first..].iter().take_while(|run| run.end as f32 <= y + half).count();
        is_ruled[columns.indices(x).start + first..][..inside].fill(true);
    }
}
