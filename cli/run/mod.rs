//! `ductus run`.

mod args;
mod recipe_args;
mod summary;

use std::time::Instant;

pub use args::Args;
use ductus::{Job, RunOptions, Summary};

use crate::{progress::Bars, signals};

pub fn run(args: Args) -> anyhow::Result<()> {
    let start = Instant::now();
    let summary = execute(args.job()?, &args.options())?;
    summary::print(&summary, &args.out, start.elapsed(), args.json)?;
    let skipped = summary.skipped.len();
    anyhow::ensure!(
        !args.strict || skipped == 0,
        "--strict: not every page has a vector ({skipped} skipped)"
    );
    Ok(())
}

/// Runs a job that shows its progress, and that Ctrl-C and SIGTERM stop.
pub fn execute(job: Job, options: &RunOptions) -> anyhow::Result<Summary> {
    let mut bars = Bars::default();
    Ok(ductus::run(job, options, &signals::stop_token()?, |progress| bars.show(progress))?)
}
