//! Finds ruled lines, and with them the edges of leaves, rulers and bindings.
//!
//! A straight line that is nearly parallel to the runs is a staircase of long runs, whatever
//! writing crosses it. So the long runs are joined on their own, and a chain of them that is far
//! longer than any stroke of a pen is a rule. It is then rubbed out along the other axis, wherever
//! the ink is hardly thicker than the rule: the strokes that cross it stay whole.

use crate::components::{self, Component};
use crate::runs::{Run, Runs};

/// A step of the staircase is at least this many stroke widths long.
const STEP: f32 = 4.0;
/// A rule is at least this many stroke widths long, or a third of that if it spans the page.
const RULE: f32 = 90.0;
/// A faint rule falls into pieces. One of this length is a rule if it is much thinner than the pen.
const FRAGMENT: f32 = 12.0;

/// The runs of `across` that belong to rules along the lines of `along`, if there are any. The two
/// are one image, by its two axes.
pub(crate) fn find(along: &Runs, across: &Runs, pen: f32) -> Option<Runs> {
    let step = (STEP * pen).ceil() as u32;
    let long = along.filter(|_, _, run| run.len() >= step);
    let (chains, labels) = components::label(&long);
    let shortest = (0.95 * across.lines() as f32).clamp(RULE / 3.0 * pen, RULE * pen);
    let is_rule = |chain: &Component| {
        let length = chain.width() as f32;
        length >= shortest || (length >= FRAGMENT * pen && (chain.area as f32) < 0.6 * pen * length)
    };
    if !chains.iter().any(is_rule) {
        return None;
    }
    let rules = long.filter(|_, index, _| is_rule(&chains[labels[index] as usize])).transposed();
    Some(across.filter(|line, _, run: Run| {
        let rules = rules.line(line);
        let inside = rules[rules.partition_point(|rule| rule.start < run.start)..].iter();
        let ruled: u32 = inside.take_while(|rule| rule.end <= run.end).map(|rule| rule.len()).sum();
        // What hangs on a thick line, such as the rim of a ruler, goes with it.
        ruled as f32 > 3.0 * pen || (ruled > 0 && (run.len() - ruled) as f32 <= 0.6 * pen)
    }))
}
