//! The Rust side of the SIFT benchmark: `sift_pages PAGE.png...`.
//!
//! Prints the wall and CPU seconds that describing the pages took, without decoding. Beside each
//! page it leaves `PAGE.f32`, with rows of x, y, size, angle and the descriptor.

use std::error::Error;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use cpu_time::ProcessTime;
use ductus_features::sift;

fn main() -> Result<(), Box<dyn Error>> {
    let (mut wall, mut cpu) = (Duration::ZERO, Duration::ZERO);
    for path in std::env::args_os().skip(1).map(PathBuf::from) {
        let page = image::open(&path)?.into_luma8();
        let start = (Instant::now(), ProcessTime::now());
        let (keypoints, descriptors) = sift::detect_and_describe(&page);
        (wall, cpu) = (wall + start.0.elapsed(), cpu + start.1.elapsed());

        let mut rows = Vec::new();
        for (keypoint, descriptor) in keypoints.iter().zip(descriptors.rows()) {
            rows.extend([keypoint.x, keypoint.y, keypoint.size, keypoint.angle]);
            rows.extend(descriptor.iter().map(|&byte| f32::from(byte)));
        }
        std::fs::write(path.with_extension("f32"), bytemuck::cast_slice(&rows))?;
    }
    println!("[{}, {}]", wall.as_secs_f64(), cpu.as_secs_f64());
    Ok(())
}
