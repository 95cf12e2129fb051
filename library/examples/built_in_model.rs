//! Trains the built-in model, for `builtin/make.py`: `built_in_model PAGES NETWORK OUT`.

use ductus::model::{Preset, Recipe, Whitening};
use ductus::{
    CancellationToken, Job, Learning, Location, ModelSource, RecipeSource, RunOptions, Scope,
};

/// Each direction takes 61 kB of the program. With half as many, the equal error rate is 0.3 points higher.
const DIRECTIONS: usize = 48;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<Location> = std::env::args_os().skip(1).map(Location::new).collect();
    let [pages, network, out] =
        <[Location; 3]>::try_from(arguments).map_err(|_| "give PAGES NETWORK OUT")?;

    let mut recipe = Recipe::preset(Preset::Best);
    // It is to be the prior, and must owe nothing to the one before it.
    recipe.training.prior_hands = None;
    recipe.page_whitening = Some(Whitening { own_directions: 0, other_directions: DIRECTIONS });
    let learning = Learning {
        recipe: Some(RecipeSource::Exact(Box::new(recipe))),
        network: Some(network),
        train_on: vec![pages.clone()],
        ..Learning::default()
    };
    // The job's own pages are the few of one folder. The training pages then count as other pages,
    // whose directions are damped hard.
    let job = Job::new(vec![pages.join("imitated")], out);
    let job = Job { model: ModelSource::Learn(learning), scope: Scope::ModelOnly, ..job };
    ductus::run(job, &RunOptions::default(), &CancellationToken::new(), |_| ())?;
    Ok(())
}
