//! Links each mark to the marks nearest to it, and to those on the page that are most like it.
//!
//! Print stands on a straight baseline and repeats its glyphs exactly, and no hand does. The
//! features of a link say how well its two marks line up and how alike they are. They are the same
//! for every quarter turn of the page, and for every resolution.

use ndarray::Array2;

use crate::shape::Shape;

/// A mark's links to its nearest marks: about two on each side, and two in each line beside it.
pub(crate) const NEAR: usize = 8;
/// A mark's links to the marks most like it.
pub(crate) const ALIKE: usize = 3;
/// All of a mark's links, the near ones first.
pub(crate) const LINKS: usize = NEAR + ALIKE;
/// The length of [`link_features`].
pub(crate) const LINK_FEATURES: usize = 14;
/// The length of [`mark_features`].
pub(crate) const MARK_FEATURES: usize = 6;

/// Near marks are sought among this many before and after a mark, from top to bottom. That is two
/// lines of dense print each way, and it keeps the time linear in the number of marks.
const NEAR_CANDIDATES: usize = 192;
/// Like marks are sought among this many smaller and as many larger ones.
const ALIKE_CANDIDATES: usize = 40;

/// For each mark the numbers of its linked marks. Where a page has too few, it links to itself.
pub(crate) fn links(shapes: &[Shape], text_size: f32) -> Vec<[usize; LINKS]> {
    let mut links: Vec<[usize; LINKS]> = (0..shapes.len()).map(|mark| [mark; LINKS]).collect();
    let mut costs = Vec::new();

    let boxes: [Vec<f32>; 4] =
        std::array::from_fn(|side| shapes.iter().map(|shape| shape.bounds[side]).collect());
    for (mark, shape) in shapes.iter().enumerate() {
        let window = window(mark, NEAR_CANDIDATES, shapes.len());
        distances(shape, boxes.each_ref().map(|side| &side[window.clone()]), text_size, &mut costs);
        costs[mark - window.start] = f32::INFINITY;
        for (link, place) in links[mark].iter_mut().zip(cheapest::<NEAR>(&costs)) {
            *link = window.start + place;
        }
    }

    let mut by_area: Vec<usize> = (0..shapes.len()).collect();
    by_area.sort_by(|&a, &b| shapes[a].area.total_cmp(&shapes[b].area));
    for (rank, &mark) in by_area.iter().enumerate() {
        let window = window(rank, ALIKE_CANDIDATES, shapes.len());
        let candidates = &by_area[window.clone()];
        costs.clear();
        costs.extend(candidates.iter().map(|&other| unlikeness(&shapes[mark], &shapes[other])));
        costs[rank - window.start] = f32::INFINITY;
        for (link, place) in links[mark][NEAR..].iter_mut().zip(cheapest::<ALIKE>(&costs)) {
            *link = candidates[place];
        }
    }
    links
}

fn window(middle: usize, radius: usize, length: usize) -> std::ops::Range<usize> {
    middle.saturating_sub(radius)..(middle + radius + 1).min(length)
}

/// How far each of the `boxes` is from `shape`. Smaller marks count as further off, so that specks
/// and dots do not take the places of letters.
fn distances(shape: &Shape, boxes: [&[f32]; 4], text_size: f32, distances: &mut Vec<f32>) {
    let [left, top, right, bottom] = shape.bounds;
    let letter_side = shape.long_side().min(1.5 * text_size);
    let [lefts, tops, rights, bottoms] = boxes;
    let others = lefts.iter().zip(tops).zip(rights.iter().zip(bottoms));
    distances.clear();
    distances.extend(others.map(|((other_left, other_top), (other_right, other_bottom))| {
        let x_gap = (other_left - right).max(left - other_right).max(0.0);
        let y_gap = (other_top - bottom).max(top - other_bottom).max(0.0);
        let x_offset = (other_left + other_right - left - right).abs() / 2.0;
        let y_offset = (other_top + other_bottom - top - bottom).abs() / 2.0;
        let other_side = (other_right - other_left).max(other_bottom - other_top);
        x_gap + y_gap + 0.3 * (x_offset + y_offset) + 2.0 * (letter_side - other_side).max(0.0)
    }));
}

fn unlikeness(a: &Shape, b: &Shape) -> f32 {
    a.picture_difference(b) + a.box_difference(b)
}

/// The places of the `N` least finite costs, the least first.
fn cheapest<const N: usize>(costs: &[f32]) -> impl Iterator<Item = usize> {
    let mut best = [(f32::INFINITY, 0); N];
    // The least costs tend to lie in the middle. Starting there saves most insertions.
    let middle = costs.len() / 2;
    for place in (middle..costs.len()).chain((0..middle).rev()) {
        let cost = costs[place];
        if cost < best[N - 1].0 {
            let mut rank = N - 1;
            while rank > 0 && cost < best[rank - 1].0 {
                best[rank] = best[rank - 1];
                rank -= 1;
            }
            best[rank] = (cost, place);
        }
    }
    best.into_iter().filter(|(cost, _)| cost.is_finite()).map(|(_, place)| place)
}

/// The logarithm to base 2 of the text size around each mark.
pub(crate) fn local_log_sizes(shapes: &[Shape], links: &[[usize; LINKS]]) -> Vec<f32> {
    let own: Vec<f32> = shapes.iter().map(|shape| shape.size.log2()).collect();
    // A long word must not outvote the small print beside it.
    let weights: Vec<f32> = shapes.iter().map(|shape| shape.letters().min(3.0)).collect();
    let mut sizes = Vec::with_capacity(shapes.len());
    for (mark, links) in links.iter().enumerate() {
        let mut weight = shapes[mark].letters();
        let mut sum = weight * own[mark];
        for &other in &links[..NEAR] {
            weight += weights[other];
            sum += weights[other] * own[other];
        }
        sizes.push(sum / weight);
    }
    sizes
}

/// A row for each mark. Like the links' features, all lie between -1 and 1.
pub(crate) fn mark_features(shapes: &[Shape], log_sizes: &[f32]) -> Array2<f32> {
    let rows = shapes.iter().zip(log_sizes).map(|(shape, log_size)| {
        let local_size = log_size.exp2();
        [
            contrast(shape.letters(), 1.0),
            contrast(shape.long_side(), 2.0 * shape.short_side()),
            contrast(shape.long_side(), local_size),
            contrast(shape.short_side(), local_size),
            contrast(6.0 * shape.pen, local_size),
            shape.area / (shape.extent(0) * shape.extent(1)),
        ]
    });
    Array2::from(rows.collect::<Vec<[f32; MARK_FEATURES]>>())
}

/// A row for each link of each mark.
pub(crate) fn link_features(shapes: &[Shape], links: &[[usize; LINKS]]) -> Array2<f32> {
    let mut rows = Vec::with_capacity(LINKS * shapes.len());
    for (mark, links) in links.iter().enumerate() {
        for (place, &other) in links.iter().enumerate() {
            rows.push(if other == mark {
                [0.0; LINK_FEATURES]
            } else {
                compare(&shapes[mark], &shapes[other], place < NEAR)
            });
        }
    }
    Array2::from(rows)
}

fn compare(a: &Shape, b: &Shape, is_near: bool) -> [f32; LINK_FEATURES] {
    let offsets = [0, 1].map(|axis| (a.middle(axis) - b.middle(axis)).abs());
    // If the two stand in one line of text, that line runs along this axis.
    let along = usize::from(offsets[1] > offsets[0]);
    let across = 1 - along;
    let height = (a.extent(across) + b.extent(across)) / 2.0;
    let steps = [across, across + 2].map(|side| (a.bounds[side] - b.bounds[side]).abs());
    let gap = (offsets[along] - (a.extent(along) + b.extent(along)) / 2.0).max(0.0);
    [
        f32::from(is_near),
        f32::from(!is_near),
        // Whichever edge lines up better may be the baseline.
        contrast(steps[0].min(steps[1]), 0.06 * height),
        contrast(steps[0].max(steps[1]), 0.12 * height),
        contrast(offsets[across], 0.4 * height),
        contrast(offsets[along], 2.0 * height),
        contrast(gap, 0.4 * height),
        contrast(a.extent(across), a.extent(along)),
        contrast(a.extent(across), b.extent(across)),
        contrast(a.extent(along), b.extent(along)),
        contrast(contrast(a.pen, b.pen).abs(), 0.08),
        contrast(a.size, b.size),
        contrast(a.picture_difference(b), 0.12),
        contrast(a.box_difference(b), 0.04),
    ]
}

/// Compares two lengths on a scale from -1 to 1: a bounded and cheaper logarithm of their ratio.
pub(crate) fn contrast(a: f32, b: f32) -> f32 {
    (a - b) / (a + b)
}
