//! Draws runs at any scale, with exact area coverage.
//!
//! Along a row, coverage is the running sum of a step up at each run's start and a step down at its
//! end. A step that falls inside a pixel is shared between that pixel and the next, and is weighted
//! by how much of the output row the source row covers. Both shares are in 256ths.

use image::GrayImage;

use crate::runs::Runs;

/// The window with this `corner` and `size` of the image scaled by `scale`.
pub(crate) fn coverage(rows: &Runs, scale: f32, corner: [i32; 2], size: [u32; 2]) -> GrayImage {
    let mut image = GrayImage::new(size[0], size[1]);
    let width = size[0] as usize;
    let fine_scale = ((f64::from(scale) * f64::from(1 << 24)) as i64).max(1);
    let place = |source: i64, origin: i32| ((source * fine_scale) >> 16) - 256 * i64::from(origin);
    let mut steps = vec![0i32; width + 2];
    let mut source = ((i64::from(corner[1]) << 24) / fine_scale).max(0) as usize;
    for (y, pixels) in image.chunks_exact_mut(width.max(1)).enumerate() {
        let (top, bottom) = (256 * y as i64, 256 * (y as i64 + 1));
        let mut inked = false;
        while source < rows.lines() {
            let [from, to] = [source, source + 1].map(|edge| place(edge as i64, corner[1]));
            let weight = (to.min(bottom) - from.max(top)).max(0) as i32;
            let runs = rows.line(source);
            let first = runs.partition_point(|run| place(run.end.into(), corner[0]) <= 0);
            let right = 256 * width as i64;
            for run in &runs[first..] {
                let [start, end] = [run.start, run.end].map(|x| place(x.into(), corner[0]));
                if start >= right {
                    break;
                }
                for (x, step) in [(start.max(0), weight), (end.min(right), -weight)] {
                    let (pixel, share) = (x as usize / 256, x as i32 % 256);
                    steps[pixel] += step * (256 - share);
                    steps[pixel + 1] += step * share;
                }
                inked = true;
            }
            if to > bottom {
                break;
            }
            source += 1;
        }
        if inked {
            let mut sum = 0;
            for (pixel, step) in pixels.iter_mut().zip(&steps) {
                sum += step;
                *pixel = (sum >> 8).min(255) as u8;
            }
            steps.fill(0);
        }
    }
    image
}
