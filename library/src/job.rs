//! Running a job: a coordinator, and workers beside it in this process.

use std::convert::Infallible;

use ductus_coordinator::{Coordinator, Job, JobError, Options, Summary, Watch};
use ductus_worker::WorkerError;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::{
    error::Error,
    progress::{self, Progress},
    resources::{Resources, block_on, thread_pool},
};

/// Where a job runs. None of this changes its vectors.
#[derive(Clone, Debug)]
pub struct RunOptions {
    /// What this process may use.
    pub resources: Resources,
    /// Workers in this process, which share those resources; 0 leaves all the work to others.
    pub local_workers: usize,
    /// How workers in other processes join.
    pub cluster: Options,
}

impl Default for RunOptions {
    /// All of this machine, and no socket.
    fn default() -> Self {
        Self { resources: Resources::default(), local_workers: 1, cluster: Options::default() }
    }
}

/// Runs `job` until it ends or `stop` is cancelled. A job that was stopped, or that crashed, goes
/// on from where it was when it is run again.
pub fn run(
    job: Job,
    options: &RunOptions,
    stop: &CancellationToken,
    on_progress: impl FnMut(&Progress),
) -> Result<Summary, Error> {
    // The coordinator and its workers compute in turns, so each has the full number of threads.
    let threads = thread_pool(options.resources.threads)?;
    block_on(async {
        let starting = Coordinator::start(job, &options.cluster, threads);
        let coordinator = stop.run_until_cancelled(starting).await.ok_or(JobError::Stopped)??;
        if let Some(address) = coordinator.address() {
            tracing::info!("Listening for workers on {address}");
        }

        let mut workers = JoinSet::new();
        if options.local_workers > 0 {
            let each =
                options.resources.worker_options(coordinator.dialer(), options.local_workers)?;
            for _ in 0..options.local_workers {
                workers.spawn(ductus_worker::work(each.clone(), stop.clone()));
            }
        }
        let watch = coordinator.watch();
        tokio::select! {
            summary = coordinator.run(stop.clone()) => Ok(summary?),
            error = first_failure(&mut workers) => Err(error.into()),
            never = report_progress(watch, on_progress) => match never {},
        }
    })
}

/// Waits until one of the workers fails for a reason of its own, which may be never.
async fn first_failure(workers: &mut JoinSet<Result<(), WorkerError>>) -> WorkerError {
    while let Some(ended) = workers.join_next().await {
        // The coordinator has the better account of its own failure.
        if let Ok(Err(error)) = ended
            && !matches!(error, WorkerError::JobFailed(_))
        {
            return error;
        }
    }
    std::future::pending().await
}

async fn report_progress(watch: Watch, mut on_progress: impl FnMut(&Progress)) -> Infallible {
    loop {
        tokio::time::sleep(progress::INTERVAL).await;
        let status = watch.status();
        on_progress(&Progress {
            stage: status.stage,
            unit: status.unit,
            done: status.done,
            total: status.total,
        });
    }
}
