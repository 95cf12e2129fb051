//! Finds the cloth, wood or card on which a sheet was photographed.
//!
//! Its grain is as fine and as strong as pen strokes. But it reaches the edge of the picture, it
//! leaves no block plain, and it strays as far above its mean as below it, which writing never does.

use crate::blocks::{Blocks, Grid};
use crate::histogram::Histogram;

/// A picture with fewer blocks along a side shows a few words, and no sheet.
const FEWEST_BLOCKS: usize = 40;
/// The share of the blocks that are taken to be plain paper. A sheet is larger than this.
const PLAIN_SHARE: f64 = 0.05;
/// A block is rough if its contrast is this many times that of plain paper, and `ROUGH_MARGIN` more.
const ROUGH_FACTOR: usize = 2;
/// Less contrast than this gives no marks in any case.
const ROUGH_MARGIN: usize = 4;
/// A backdrop is rough throughout squares of this radius, in blocks. Between lines of writing, some
/// block of such a square is nearly always plain.
const RADIUS: usize = 3;
/// The least share of the blocks that a backdrop covers. Less is left to the test for clutter.
const LEAST_SHARE: f32 = 0.02;
/// A rough area whose extremes are more lopsided than this is dense writing, or grainy paper with
/// writing on it.
const MOST_ASYMMETRY: f64 = 0.12;

/// The blocks of a textured backdrop, as values that are not 0, if there is one.
pub(crate) fn find(blocks: &Blocks) -> Option<Grid> {
    let columns = blocks.darkest.width;
    if columns.min(blocks.darkest.values.len() / columns) < FEWEST_BLOCKS {
        return None;
    }
    let contrasts = blocks.lightest.combined(&blocks.darkest, u8::abs_diff);
    let plain = Histogram::of(contrasts.values.iter().copied()).quantile(PLAIN_SHARE)?;
    let least_contrast = (ROUGH_FACTOR * plain + ROUGH_MARGIN).min(255) as u8;
    let rough = contrasts.mapped(|contrast| u8::from(contrast > least_contrast));
    let core = reached_from_the_edge(&rough.spread(RADIUS, u8::min));
    let count = core.values.iter().filter(|&&value| value != 0).count();
    if (count as f32) < LEAST_SHARE * core.values.len() as f32 {
        return None;
    }
    let asymmetry = blocks.asymmetry(|block| core.values[block] != 0);
    // Growing the core by more than it had shrunk, and shrinking it again, closes its holes.
    (asymmetry.abs() < MOST_ASYMMETRY)
        .then(|| core.spread(3 * RADIUS, u8::max).spread(2 * RADIUS, u8::min))
}

/// The set blocks from which other set blocks lead to the grid's edge.
fn reached_from_the_edge(set: &Grid) -> Grid {
    let width = set.width;
    let count = set.values.len();
    let mut reached = Grid { width, values: vec![0; count] };
    let mut pending: Vec<usize> = (0..width).chain(count - width..count).collect();
    pending.extend((0..count).step_by(width).flat_map(|first| [first, first + width - 1]));
    while let Some(block) = pending.pop() {
        if set.values.get(block).is_some_and(|&value| value != 0) && reached.values[block] == 0 {
            reached.values[block] = 1;
            // A step off either side lands on the other, which is the edge as well.
            pending.extend([
                block.wrapping_sub(1),
                block + 1,
                block.wrapping_sub(width),
                block + width,
            ]);
        }
    }
    reached
}
