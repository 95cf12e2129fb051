//! Line plots as inline SVG.

use ductus::{RocPoint, Trials};
use maud::{Markup, html};

const SIZE: [f64; 2] = [460.0, 330.0];
/// The edges of the plotting area: left and right, then bottom and top.
const AREA: [[f64; 2]; 2] = [[56.0, 440.0], [286.0, 30.0]];

/// An axis, which runs from its first tick to its last.
pub(super) struct Axis {
    title: &'static str,
    ticks: Vec<(f64, String)>,
}

impl Axis {
    /// An axis with round ticks that covers `low` to `high`.
    pub(super) fn covering(title: &'static str, low: f64, high: f64) -> Self {
        // About six steps, each 1, 2 or 5 times a power of ten.
        let rough = (high - low).max(1e-6) / 6.0;
        let power = 10f64.powf(rough.log10().floor());
        let step = [1.0, 2.0, 5.0, 10.0]
            .map(|factor| factor * power)
            .into_iter()
            .find(|&step| step >= rough)
            .unwrap_or(rough);
        let digits = (-step.log10()).ceil().max(0.0) as usize;
        let first = (low / step).floor() as i64;
        let steps = first..=((high / step).ceil() as i64).max(first + 1);
        Self {
            title,
            ticks: steps
                .map(|at| at as f64 * step)
                .map(|at| (at, format!("{at:.digits$}")))
                .collect(),
        }
    }

    /// An axis whose values are logarithms, with a tick for each of `values`.
    pub(super) fn logarithmic(title: &'static str, values: &[f64]) -> Self {
        Self {
            title,
            ticks: values.iter().map(|value| (value.log10(), value.to_string())).collect(),
        }
    }

    /// Where a value lies in the picture, to a tenth of a pixel, if the axis runs `from` to `to`.
    fn place(&self, value: f64, [from, to]: [f64; 2]) -> f64 {
        let (low, _) = self.ticks[0];
        let (high, _) = self.ticks[self.ticks.len() - 1];
        let share = ((value - low) / (high - low)).clamp(0.0, 1.0);
        ((from + (to - from) * share) * 10.0).round() / 10.0
    }
}

/// A line. Its `class` gives its colour, and its name, if any, goes in the key.
pub(super) struct Line {
    pub(super) class: &'static str,
    pub(super) name: &'static str,
    pub(super) points: Vec<[f64; 2]>,
}

impl Line {
    /// The points as SVG's polyline takes them.
    fn svg_points(&self, x: &Axis, y: &Axis) -> String {
        let mut points: Vec<String> = self
            .points
            .iter()
            .map(|point| format!("{},{}", x.place(point[0], AREA[0]), y.place(point[1], AREA[1])))
            .collect();
        points.dedup();
        points.join(" ")
    }
}

pub(super) fn plot(x: &Axis, y: &Axis, lines: &[Line], caption: Markup) -> Markup {
    let [[left, right], [bottom, top]] = AREA;
    html! {
        figure {
            svg viewBox={ "0 0 " (SIZE[0]) " " (SIZE[1]) } role="img" aria-label={ (y.title) " by " (x.title) } {
                @for (value, label) in &x.ticks {
                    @let at = x.place(*value, AREA[0]);
                    line x1=(at) x2=(at) y1=(top) y2=(bottom) {}
                    text x=(at) y=(bottom + 16.0) text-anchor="middle" { (label) }
                }
                @for (value, label) in &y.ticks {
                    @let at = y.place(*value, AREA[1]);
                    line x1=(left) x2=(right) y1=(at) y2=(at) {}
                    text x=(left - 7.0) y=(at + 4.0) text-anchor="end" { (label) }
                }
                text x=((left + right) / 2.0) y=(SIZE[1] - 6.0) text-anchor="middle" { (x.title) }
                text transform={ "translate(12 " ((top + bottom) / 2.0) ") rotate(-90)" } text-anchor="middle" { (y.title) }
                @for (at, line) in (0u8..).zip(lines) {
                    g class=(line.class) {
                        polyline points=(line.svg_points(x, y)) {}
                        text.key x=(left + 130.0 * f64::from(at)) y=(top - 12.0) { (line.name) }
                    }
                }
            }
            figcaption { (caption) }
        }
    }
}

/// The least and the greatest score.
pub(super) fn extent(trials: &Trials) -> [f64; 2] {
    [trials.levels().last(), trials.levels().first()]
        .map(|level| level.map_or(0.0, |level| level.score.into()))
}

/// For each kind of trial, the percentage that scores at least so much: a Tippett plot's lines.
pub(super) fn tippett(trials: &Trials) -> Vec<Line> {
    let same = tippett_points(trials, |point| point.true_accept);
    let different = tippett_points(trials, |point| point.false_accept);
    lines_by_kind(same, different)
}

fn tippett_points(trials: &Trials, share: fn(&RocPoint) -> f64) -> Vec<[f64; 2]> {
    let [least, most] = extent(trials);
    let mut points = vec![[most, 0.0]];
    for point in trials.roc_outline() {
        points.push([point.threshold.into(), 100.0 * share(&point)]);
    }
    points.push([least, 100.0]);
    points
}

/// A line for the trials with one writer, and a line for those with two.
pub(super) fn lines_by_kind(same: Vec<[f64; 2]>, different: Vec<[f64; 2]>) -> Vec<Line> {
    vec![
        Line { class: "same", name: "One writer", points: same },
        Line { class: "different", name: "Two writers", points: different },
    ]
}
