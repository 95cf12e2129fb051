//! A job together with its server.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use ductus_proto::Dialer;
use rayon::ThreadPool;
use tokio::{task::spawn_blocking, time::Instant};
use tokio_util::sync::CancellationToken;

use crate::{
    cluster::{Options, Pool, Server, Watch},
    error::JobError,
    job::{self, Claim, Job, Summary},
};

/// How long workers are given to hear that the job is over, and the job's thread to stop.
const GRACE: Duration = Duration::from_secs(2);
/// A job with a socket lasts at least this long. Waiting workers call once a second, and would
/// wait on in vain if it ended between two calls.
const LEAST_SERVICE: Duration = Duration::from_secs(3);

/// A job that holds its output folder and accepts workers.
pub struct Coordinator {
    claim: Claim,
    threads: ThreadPool,
    pool: Arc<Pool>,
    server: Server,
}

impl Coordinator {
    /// Checks the job, locks its output folder and starts serving.
    ///
    /// The coordinator's own computing runs on `threads`. The job takes one of them for as long as
    /// it waits for workers, so a worker in this process needs threads of its own.
    pub async fn start(job: Job, options: &Options, threads: ThreadPool) -> Result<Self, JobError> {
        let mut listener = None;
        if let Some(address) = &options.listen {
            listener = Some(Server::bind(address, options.join_file.is_some()).await?);
        }
        let claiming = spawn_blocking(move || (threads.install(|| Claim::new(job)), threads));
        let (claim, threads) = claiming.await.expect("claiming does not panic");
        let claim = claim?;

        let pool = Arc::new(Pool::new(&claim.output, claim.job.part().is_none(), options));
        for input in claim.job.first_inputs() {
            pool.require_visible(vec![input.clone()]);
        }
        let mut server = Server::new(&pool);
        if let Some(listener) = listener {
            server.listen(&pool, listener, options.join_file.as_deref()).await?;
        }
        Ok(Self { claim, threads, pool, server })
    }

    /// The address that was bound, if any.
    pub fn address(&self) -> Option<SocketAddr> {
        self.server.address
    }

    /// The way in for a worker in this process.
    pub fn dialer(&self) -> Dialer {
        self.server.dialer.clone()
    }

    /// A view of the job's progress.
    pub fn watch(&self) -> Watch {
        Watch(Arc::clone(&self.pool))
    }

    /// Runs the job until it ends or `stop` is cancelled. After a stop, workers wait for a restart.
    pub async fn run(self, stop: CancellationToken) -> Result<Summary, JobError> {
        let Self { claim, threads, pool, server } = self;
        let start = Instant::now();
        let _stop_when_dropped = pool.stop.clone().drop_guard();
        let mut driver = spawn_blocking({
            let pool = Arc::clone(&pool);
            move || threads.install(|| job::drive(claim, &pool))
        });
        let Some(ended) = stop.run_until_cancelled(&mut driver).await else {
            pool.stop.cancel();
            // Every write is atomic, so a long step need not be waited for.
            let ended = tokio::time::timeout(GRACE, driver).await;
            return ended.ok().and_then(Result::ok).unwrap_or(Err(JobError::Stopped));
        };
        let ended = ended.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
        pool.end(ended.as_ref().err().map(ToString::to_string), GRACE).await;
        if server.address.is_some() {
            stop.run_until_cancelled(tokio::time::sleep_until(start + LEAST_SERVICE)).await;
        }
        ended
    }
}
