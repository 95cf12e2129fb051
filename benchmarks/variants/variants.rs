//! Scores many variants of the `wacv14` recipe at little more than the cost of one: each page is
//! described once, and counted once under each background model.
//!
//! Usage: `variants PLAN.json`. Prints a line of JSON for each encoding of each background model.

use std::path::PathBuf;

use anyhow::{Context, Result};
use ductus_features::{Descriptors, sift};
use ductus_gmm::{Encoding, Totals, em};
use ductus_model::{Features, Model, Preset, Recipe};
use ductus_retrieval::evaluate::evaluate;
use ductus_scan::Scan;
use rand::{SeedableRng, seq::index};
use rand_pcg::Pcg64;
use rayon::prelude::*;
use serde::Deserialize;

#[derive(Deserialize)]
struct Plan {
    training: Vec<PathBuf>,
    pages: Vec<PathBuf>,
    writers: Vec<u32>,
    backgrounds: Vec<Background>,
}

#[derive(Deserialize)]
struct Background {
    root: bool,
    components: usize,
    seed: u64,
    encodings: Vec<Encoding>,
}

fn main() -> Result<()> {
    let path = std::env::args_os().nth(1).context("usage: variants PLAN.json")?;
    let plan: Plan = serde_json::from_slice(&std::fs::read(path)?)?;
    let (training, pages) = (describe(&plan.training)?, describe(&plan.pages)?);
    for background in &plan.backgrounds {
        let model = train(background, &training)?;
        let counted: Vec<_> = pages.par_iter().map(|page| model.statistics(0, page)).collect();
        for encoding in &background.encodings {
            let vectors: Vec<_> =
                counted.par_iter().map(|page| encoding.encode(&model.ubms()[0], page)).collect();
            println!("{}", serde_json::to_string(&evaluate(&vectors, &plan.writers, None)?)?);
        }
    }
    Ok(())
}

fn describe(paths: &[PathBuf]) -> Result<Vec<Descriptors>> {
    let page = |path| anyhow::Ok(sift::describe(&Scan::open(std::fs::read(path)?)?.page(0)?));
    paths.par_iter().map(|path| page(path).with_context(|| path.display().to_string())).collect()
}

/// The preset's training, on an equal share of descriptors from each page.
fn train(background: &Background, pages: &[Descriptors]) -> Result<Model> {
    let mut recipe = Recipe { seed: background.seed, ..Recipe::preset(Preset::Wacv14) };
    recipe.streams[0].features = Features::Sift { root: background.root };
    recipe.streams[0].components = background.components;
    let training = recipe.training;

    let (mut rng, share) =
        (Pcg64::seed_from_u64(recipe.seed), training.initial_descriptors / pages.len());
    let draw = |page: &Descriptors| {
        page.select(index::sample(&mut rng, page.len(), share.min(page.len())))
    };
    let samples: Vec<Descriptors> = pages.iter().map(draw).collect();
    let pool = Descriptors::new(
        sift::DIM,
        samples.iter().flat_map(Descriptors::as_bytes).copied().collect(),
    );

    let mut model = Model::untrained(recipe, None)?.initialised(&[vec![pool]])?;
    for _ in 0..training.passes {
        let ubm = &model.ubms()[0];
        let totals = Totals::of_documents(ubm, &samples, |sample| model.statistics(0, sample))?;
        model = model.with_ubms(vec![em::update(ubm, &totals, model.recipe().floor())?.gmm]);
    }
    Ok(model)
}
