//! Draws runs at any scale, with area coverage.
//!
//! Along a row, coverage is the running sum of a step up at each run's start and a step down at its
//! end. A step that falls inside a pixel is shared between that pixel and the next, and is weighted
//! by how much of the output row the source row covers. Both shares are in 128ths.

use fearless_simd::{Level, dispatch, i16x8, prelude::*, u16x8, u64x2};
use fearless_simd_macros::simd;
use image::GrayImage;

use crate::runs::Runs;

/// Places are counted in this many parts of an output pixel.
const PARTS: i64 = 128;

/// The window with this `corner` and `size` of the image scaled by `scale`.
pub(crate) fn coverage(
    level: Level,
    rows: &Runs,
    scale: f32,
    corner: [i32; 2],
    size: [u32; 2],
) -> GrayImage {
    let mut image = GrayImage::new(size[0], size[1]);
    let width = size[0] as usize;
    let fine_scale = ((f64::from(scale) * (PARTS << 16) as f64) as i64).max(1);
    let place =
        |source: i64, origin: i32| ((source * fine_scale) >> 16) - PARTS * i64::from(origin);
    let right = PARTS * width as i64;
    let mut steps = vec![0i16; (width + 2).next_multiple_of(16)];
    let mut summed = vec![0; steps.len()];
    let mut source = (i64::from(corner[1]) * (PARTS << 16) / fine_scale).max(0) as usize;
    for (y, pixels) in image.chunks_exact_mut(width.max(1)).enumerate() {
        let top = PARTS * y as i64;
        let bottom = PARTS * (y as i64 + 1);
        let mut inked = false;
        while source < rows.lines() {
            let [from, to] = [source, source + 1].map(|edge| place(edge as i64, corner[1]));
            let weight = (to.min(bottom) - from.max(top)).max(0) as i16;
            let runs = rows.line(source);
            let first = runs.partition_point(|run| place(run.end.into(), corner[0]) <= 0);
            for run in &runs[first..] {
                let [start, end] = [run.start, run.end].map(|x| place(x.into(), corner[0]));
                if start >= right {
                    break;
                }
                for (x, step) in
                    [(start.max(0) as usize, weight), (end.min(right) as usize, -weight)]
                {
                    let pixel = x / PARTS as usize;
                    let share = (x % PARTS as usize) as i16;
                    let pair = &mut steps[pixel..pixel + 2];
                    pair[0] = pair[0].wrapping_add(step * (PARTS as i16 - share));
                    pair[1] = pair[1].wrapping_add(step * share);
                }
                inked = true;
            }
            if to > bottom {
                break;
            }
            source += 1;
        }
        if inked {
            dispatch!(level, simd => running_sum(simd, &steps, &mut summed));
            pixels.copy_from_slice(&summed[..width]);
            steps.fill(0);
        }
    }
    image
}

/// The running sum of `steps`, from 128² parts to grey levels.
#[simd]
fn running_sum<S: Simd>(simd: S, steps: &[i16], pixels: &mut [u8]) {
    let mut before = i16x8::splat(simd, 0);
    for (steps, pixels) in steps.chunks_exact(16).zip(pixels.chunks_exact_mut(16)) {
        let mut halves = [u16x8::splat(simd, 0); 2];
        for (half, steps) in halves.iter_mut().zip(steps.chunks_exact(8)) {
            // Each group of four is summed within its 64 bits, and then the first is added to the second.
            let mut sums = i16x8::from_slice(simd, steps);
            sums += (sums.bitcast::<u64x2<S>>() << 16).bitcast::<i16x8<S>>();
            sums += (sums.bitcast::<u64x2<S>>() << 32).bitcast::<i16x8<S>>();
            sums += i16x8::splat(simd, sums[3]).shift_elements_right::<4>(0);
            *half = ((sums + before) >> 6).bitcast();
            before += i16x8::splat(simd, sums[7]);
        }
        halves[0].saturating_narrow(halves[1]).store_slice(pixels);
    }
}
