//! Tells marks from paper.
//!
//! The paper's level P is the morphological closing of the blocks' lightest pixels: it passes over
//! strokes, and follows whatever is wider, such as stains, shadows and borders. A block's depth is
//! (P − darkest pixel) / P, which does not change with the light. The shallowest blocks give the
//! depth of the paper's grain, and the deepest that of the ink. A stroke is cut halfway between the
//! paper and its own depth, which is where a blurred edge really lies, so faint and dark strokes
//! keep their widths. Depths are in 255ths.

use crate::Finder;
use crate::blocks::{Blocks, Grid};
use crate::histogram::Histogram;

/// The radius of the closing, in blocks. Anything up to twice as wide can be a stroke.
const CLOSING: usize = 2;
/// The share of the blocks that are bare paper even on a crowded page.
const BARE_SHARE: f64 = 0.15;
/// Paper is no grainier than this. Where the barest blocks are deeper, they hold ink too.
const COARSEST_GRAIN: f32 = 64.0;
/// Nothing shallower than this is ink, even on flawless paper.
const FAINTEST: f32 = 14.0;
/// The deepest grain on a page lies within this many times the grain of its barest blocks.
const GRAIN_SPREAD: f32 = 1.8;
/// The last two for the second version, which measures depths on the smoothed page.
const FAINTEST_SMOOTHED: f32 = 12.0;
const SMOOTHED_GRAIN_SPREAD: f32 = 2.2;
/// Ink is this much deeper than the faintest mark. A scanner's noise was at most 9 deeper.
const ABOVE_GRAIN: f32 = 12.0;
/// A stroke's edge, as a share of its depth: just under half, so that hairlines outlive smoothing.
const EDGE: f32 = 0.46;
/// Marks shallower than this share of the page's ink are taken to show through from the back.
const SHOW_THROUGH: f32 = 0.22;
/// No stroke is cut as if it were fainter than this many times that, or what shows through would
/// cling to it.
const ABOVE_SHOW_THROUGH: f32 = 1.6;
/// Marks of this depth are not in the paper itself.
const DARK: f32 = 80.0;
/// Mottling strays as far above its middle as below it: its asymmetry is less than this.
const EVEN: f64 = 0.1;
/// The radius, in blocks, within which a dark stroke sets the standard for fainter ones.
const REGION: usize = 4;
/// A region whose deepest stroke has less than this share of the page's ink is pale.
const PALE: f32 = 0.45;

/// How deep a page's blocks, its grain and its ink are.
pub(crate) struct Depths {
    /// The grey level of the paper, or 0 where there is none.
    pub paper: Grid,
    /// The depth of each block.
    pub blocks: Grid,
    /// The greatest depth in each block and its neighbours, which is that of a stroke through it.
    strokes: Grid,
    /// The greatest depth within [`REGION`] blocks.
    regions: Grid,
    grain: f32,
    /// The least depth that stands out from the grain.
    faintest: f32,
    /// The usual depth of the page's strokes.
    pub ink: f32,
}

impl Depths {
    /// Measures a page, unless it is blank.
    pub fn of(blocks: &Blocks, finder: Finder) -> Option<Self> {
        let paper = paper(blocks)?;
        let depths = paper.combined(&blocks.darkest, |paper, darkest| {
            (255.0 * f32::from(paper.saturating_sub(darkest)) / f32::from(paper.max(1))) as u8
        });
        let on_paper = depths.values.iter().zip(&paper.values).filter(|&(_, &paper)| paper > 0);
        let histogram = Histogram::of(on_paper.map(|(&depth, _)| depth));
        let grain = (histogram.quantile(BARE_SHARE)? as f32).min(COARSEST_GRAIN);
        let faintest = if finder == Finder::V1 {
            FAINTEST + GRAIN_SPREAD * grain
        } else {
            FAINTEST_SMOOTHED + SMOOTHED_GRAIN_SPREAD * grain
        };
        let ink = usual_depth(histogram, faintest)?;
        let strokes = depths.spread(1, u8::max);
        let regions = strokes.spread(REGION - 1, u8::max);
        Some(Self { paper, blocks: depths, strokes, regions, grain, faintest, ink })
    }

    /// Whether the marks are no stronger than the unevenness of the paper between them.
    pub fn is_mottled(&self, blocks: &Blocks, finder: Finder) -> bool {
        // A stain's edge makes a blank page as lopsided as writing does.
        let is_noise = finder >= Finder::V2 && !self.stands_out(self.ink);
        is_noise || (self.ink < DARK && blocks.ink_asymmetry < EVEN)
    }

    /// Whether marks of this depth are more than the deepest of the paper's grain.
    pub fn stands_out(&self, depth: f32) -> bool {
        depth >= self.faintest + ABOVE_GRAIN
    }

    /// Whether the block with this number lies far from any stroke of the page's usual ink.
    pub fn is_in_pale_region(&self, block: usize) -> bool {
        f32::from(self.regions.values[block]) < PALE * self.ink
    }

    /// The usual depth of the marks in pale regions, if they have any.
    pub fn pale_ink(&self) -> Option<f32> {
        let pale = (0..self.blocks.values.len()).filter(|&block| self.is_in_pale_region(block));
        let marked = pale
            .map(|block| self.blocks.values[block])
            .filter(|&depth| depth >= self.faintest as u8);
        usual_depth(Histogram::of(marked), self.faintest)
    }

    /// For each block, the grey level below which a pixel is a mark. Pale regions are judged by
    /// their own `pale_ink`, if it is given.
    pub fn limits(&self, pale_ink: Option<f32>) -> Grid {
        let usual = Thresholds::of(self, self.ink);
        let pale = Thresholds::of(self, pale_ink.unwrap_or(self.ink));
        let mut limits = self.strokes.clone();
        for (block, limit) in limits.values.iter_mut().enumerate() {
            let thresholds = if self.is_in_pale_region(block) { &pale } else { &usual };
            *limit = thresholds.limit(*limit, self.regions.values[block], self.paper.values[block]);
        }
        limits
    }
}

/// The paper's grey level in each block, or 0 where there is no paper.
fn paper(blocks: &Blocks) -> Option<Grid> {
    // The extra block of erosion keeps the rim of a border from counting as a stroke.
    let paper = blocks.lightest.spread(CLOSING, u8::max).spread(CLOSING + 1, u8::min);
    // What is far darker than the paper under the writing is the scanner's bed or a binding.
    let pairs = paper.values.iter().zip(&blocks.darkest.values);
    let written_on = Histogram::weighted(
        pairs.map(|(&paper, &darkest)| (paper, u64::from(paper.saturating_sub(darkest)).pow(2))),
    );
    let darkest_paper = (written_on.quantile(0.5)? * 2 / 5) as u8;
    Some(paper.mapped(|grey| if grey < darkest_paper { 0 } else { grey }))
}

/// The median of the depths from `faintest` on. It is weighted, or a wide field of faint speckle
/// would outvote a few lines of writing.
fn usual_depth(depths: Histogram, faintest: f32) -> Option<f32> {
    depths.squared_from(faintest as usize).quantile(0.5).map(|depth| depth as f32)
}

/// Where strokes of one ink are cut.
struct Thresholds {
    ink: u8,
    /// The least depth of a stroke.
    faintest: u8,
    /// For a stroke of each depth, the grey level of its edge in 256ths of the paper's.
    edges: [u16; 256],
}

impl Thresholds {
    fn of(depths: &Depths, ink: f32) -> Self {
        let edges = std::array::from_fn(|stroke| {
            let stroke = (stroke as f32).max(ABOVE_SHOW_THROUGH * SHOW_THROUGH * ink);
            // The paper's level is that of its lightest grain, a little above its mean.
            let edge = EDGE * stroke + depths.grain / 4.0;
            (256.0 - edge.max(depths.grain)) as u16
        });
        Self { ink: ink as u8, faintest: depths.faintest.max(SHOW_THROUGH * ink) as u8, edges }
    }

    /// The limit of a block, from the depths of its `stroke` and its `region`. It is 0 if the block
    /// has no marks.
    fn limit(&self, stroke: u8, region: u8, paper: u8) -> u8 {
        // Beside dark strokes, a faint one is cut as if it had three quarters of their depth, and
        // one with less than half of that is a smudge.
        let standard = region.min(self.ink) / 4 * 3;
        if stroke < self.faintest.max(standard / 2) {
            return 0;
        }
        (self.edges[usize::from(standard.max(stroke))] * u16::from(paper) / 256) as u8
    }
}
