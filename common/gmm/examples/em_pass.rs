//! Times one EM pass, statistics and update, on one thread, and prints descriptors a second.
//!
//! Usage: `em_pass FILE DIM COMPONENTS`, where FILE holds rows of little-endian `f32`.

use std::{error::Error, time::Instant};

use ductus_gmm::{Gmm, Totals, em};

/// About what one page adds to a training sample.
const DOCUMENT: usize = 1000;

fn main() -> Result<(), Box<dyn Error>> {
    let [_, file, dim, components] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: em_pass FILE DIM COMPONENTS".into());
    };
    let (dim, components): (usize, usize) = (dim.parse()?, components.parse()?);
    let rows: Vec<f32> = bytemuck::pod_collect_to_vec(&std::fs::read(file)?);
    let documents: Vec<&[f32]> = rows.chunks(DOCUMENT * dim).collect();
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global()?;

    let mut gmm = Gmm::initialise(&rows, dim, components, 0, em::Floor::default())?;
    let mut best = f64::INFINITY;
    for pass in 0..15 {
        let start = Instant::now();
        let totals = Totals::of_documents(&gmm, &documents, |rows| gmm.statistics(rows))?;
        gmm = em::update(&gmm, &totals, em::Floor::default())?.gmm;
        // The first passes only bring the mixture to the state that most passes see.
        if pass >= 5 {
            best = best.min(start.elapsed().as_secs_f64());
        }
    }
    println!("{:.0}", (rows.len() / dim) as f64 / best);
    Ok(())
}
