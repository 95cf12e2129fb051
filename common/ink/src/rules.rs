//! Removes ruled lines, and with them the edges of leaves, rulers and bindings.
//!
//! A straight line that is nearly parallel to the runs is a staircase of long runs, whatever
//! writing crosses it. So the long runs are joined on their own, and a chain of them that is far
//! longer than any stroke of a pen is a rule.

use crate::components;
use crate::runs::{Run, Runs};

/// A step of the staircase is at least this many stroke widths long.
const STEP: f32 = 5.0;
/// A rule is at least this many stroke widths long.
const RULE: f32 = 70.0;

/// The image without the rules that lie along its lines, if it has any.
pub(crate) fn remove(runs: &Runs, stroke_width: f32) -> Option<Runs> {
    let is_long = |run: Run| run.len() as f32 >= STEP * stroke_width;
    let (chains, labels) = components::label(&runs.filter(|_, run| is_long(run)));
    let is_rule = |chain: &components::Component| chain.width() as f32 >= RULE * stroke_width;
    if !chains.iter().any(is_rule) {
        return None;
    }
    let mut in_rule = labels.iter().map(|&label| is_rule(&chains[label as usize]));
    Some(runs.filter(|_, run| !(is_long(run) && in_rule.next() == Some(true))))
}
