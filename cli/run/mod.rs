//! `ductus run`.

mod args;
mod recipe_args;
mod summary;

use std::time::{Duration, Instant};

pub use args::Args;
use ductus_coordinator::{Coordinator, Job, Options, Summary, Watch};
use ductus_worker::WorkerError;
use tokio::task::JoinSet;

use crate::{
    progress::Progress,
    runtime::{self, Resources},
};

pub fn run(args: Args) -> anyhow::Result<()> {
    let start = Instant::now();
    let summary = execute(
        || args.job(),
        &args.cluster.options(),
        &args.resources,
        args.cluster.local_workers.into(),
    )?;
    summary::print(&summary, &args.out, start.elapsed(), args.json)?;
    let skipped = summary.skipped.len();
    anyhow::ensure!(
        !args.strict || skipped == 0,
        "--strict: not every page has a vector ({skipped} skipped)"
    );
    Ok(())
}

/// Runs a coordinator, and `local_workers` beside it, showing their progress.
pub fn execute(
    job: impl FnOnce() -> anyhow::Result<Job>,
    options: &Options,
    resources: &Resources,
    local_workers: usize,
) -> anyhow::Result<Summary> {
    // First, because whatever uses rayon before this settles its number of threads.
    let worker_options = resources.start(local_workers)?;
    let job = job()?;
    runtime::block_on(async |stop| {
        let Some(coordinator) = stop.run_until_cancelled(Coordinator::start(job, options)).await
        else {
            anyhow::bail!(ductus_coordinator::JobError::Stopped);
        };
        let coordinator = coordinator?;
        if let Some(address) = coordinator.address() {
            tracing::info!("Listening for workers on {address}");
        }
        let mut workers = JoinSet::new();
        for _ in 0..local_workers {
            workers.spawn(ductus_worker::work(worker_options(coordinator.dialer()), stop.clone()));
        }
        let broken = async {
            while let Some(ended) = workers.join_next().await {
                // The coordinator has the better account of its own failure.
                if let Ok(Err(error)) = ended
                    && !matches!(error, WorkerError::JobFailed(_))
                {
                    return error;
                }
            }
            std::future::pending().await
        };
        let watch = coordinator.watch();
        tokio::select! {
            summary = coordinator.run(stop) => Ok(summary?),
            error = broken => Err(error.into()),
            never = show(watch) => match never {},
        }
    })
}

async fn show(watch: Watch) -> std::convert::Infallible {
    let mut shown: Option<((String, u64), Progress)> = None;
    loop {
        tokio::time::sleep(Duration::from_millis(100)).await;
        let status = watch.status();
        let stage = (status.stage, status.total);
        drop(shown.take_if(|(old, _)| *old != stage));
        let new = || {
            (stage.clone(), Progress::resumed(&stage.0, status.done, status.total, &status.unit))
        };
        shown.get_or_insert_with(new).1.set(status.done);
    }
}
