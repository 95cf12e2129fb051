//! The dominant directions of the gradient around an extremum of scale σ.
//!
//! Each pixel within 4.5σ votes for one of 36 directions with its gradient's magnitude, weighted
//! by a Gaussian of 1.5σ. The histogram is smoothed, and every peak within 80% of the highest
//! counts, placed by the parabola through it and its neighbours.

use fearless_simd::{f32x8, i32x8, prelude::*};
use fearless_simd_macros::simd;

use super::gradients::{SPAN, Span, Window};

// All three are Lowe's values.
const BINS: usize = 36;
const WINDOW: f32 = 1.5;
const PEAK: f32 = 0.8;

/// The dominant directions, anticlockwise in turns.
pub fn dominant<S: Simd>(
    simd: S,
    spans: &[Span],
    sigma: f32,
) -> impl Iterator<Item = f32> + use<S> {
    let votes = votes(simd, spans, sigma);
    let smooth: [f32; BINS] = std::array::from_fn(|bin| {
        // The binomial filter 1 4 6 4 1, around the circle.
        let near: [f32; 5] = std::array::from_fn(|offset| votes[(bin + BINS + offset - 2) % BINS]);
        near[0] + near[4] + 4.0 * (near[1] + near[3]) + 6.0 * near[2]
    });
    let least = PEAK * smooth.into_iter().fold(0.0, f32::max);
    (0..BINS).filter(move |&bin| smooth[bin] >= least).filter_map(move |bin| {
        let before = smooth[(bin + BINS - 1) % BINS];
        let peak = smooth[bin];
        let after = smooth[(bin + 1) % BINS];
        let offset = 0.5 * (before - after) / (before - 2.0 * peak + after);
        (peak > before && peak > after).then(|| ((bin as f32 + offset) / BINS as f32 + 1.0).fract())
    })
}

#[simd]
fn votes<S: Simd>(simd: S, spans: &[Span], sigma: f32) -> [f32; BINS] {
    let radius = (3.0 * WINDOW * sigma).round() as i32;
    let window = Window::new(WINDOW * sigma, radius as usize);
    let rows = spans.partition_point(|span| span.y < -radius)
        ..spans.partition_point(|span| span.y <= radius);
    // Neighbours tend to vote alike. With a histogram for each lane they need not wait in turn.
    // A direction just short of a full turn rounds up to the extra bin, which is added to bin 0.
    let mut lanes = [[0.0; SPAN]; BINS + 1];
    for span in
        spans[rows].iter().filter(|span| (1 - radius - SPAN as i32..=radius).contains(&span.x))
    {
        let bins = f32x8::load_array(simd, span.directions).mul_add(BINS as f32, 0.5);
        let bins = i32x8::truncate_from(bins).to_array();
        let weights = window.weigh(simd, span).to_array();
        for lane in 0..SPAN {
            lanes[bins[lane] as usize][lane] += weights[lane];
        }
    }
    let mut votes = [0.0; BINS];
    for (bin, lanes) in lanes.into_iter().enumerate() {
        votes[bin % BINS] += f32x8::load_array(simd, lanes).reduce_sum();
    }
    votes
}
