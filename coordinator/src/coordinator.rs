//! A job together with its server.

use std::{net::SocketAddr, path::PathBuf, sync::Arc, time::Duration};

use ductus_archive::Output;
use ductus_proto::Dialer;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use crate::{
    Job, JobError, Summary, Watch,
    cluster::{Pool, Server},
};

/// How long workers are given to hear that the job is over, and the job's thread to stop.
const GRACE: Duration = Duration::from_secs(2);
/// A job with a socket lasts at least this long. Waiting workers call once a second, and would
/// wait on in vain if it ended between two calls.
const LEAST_SERVICE: Duration = Duration::from_secs(3);

/// How a coordinator meets its workers.
#[derive(Clone, Debug)]
pub struct Options {
    /// The address for workers in other processes. Without one, no socket is opened.
    pub listen: Option<String>,
    /// Turns on TLS and a token, which any address but loopback needs. It is made if need be.
    pub join_file: Option<PathBuf>,
    /// How long a worker may be silent before its tasks go to others.
    pub lease: Duration,
    /// How long to wait when there is no worker.
    pub patience: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            listen: None,
            join_file: None,
            lease: Duration::from_secs(30),
            patience: Duration::from_secs(3600),
        }
    }
}

/// A job that holds its output folder and accepts workers.
pub struct Coordinator {
    job: Job,
    output: Output,
    pool: Arc<Pool>,
    server: Server,
}

impl Coordinator {
    /// Checks the job, locks its output folder and starts serving.
    pub async fn start(job: Job, options: &Options) -> Result<Self, JobError> {
        let mut listener = None;
        if let Some(address) = &options.listen {
            listener = Some(Server::bind(address, options.join_file.is_some()).await?);
        }
        let claimed = spawn_blocking(move || job.claim().map(|output| (job, output)));
        let (job, output) = claimed.await.expect("claiming does not panic")?;
        let pool = Arc::new(Pool::new(&output, job.part().is_none(), options));
        job.first_inputs().for_each(|input| pool.require_visible(vec![input.clone()]));
        let mut server = Server::new(&pool);
        if let Some(listener) = listener {
            server.listen(&pool, listener, options.join_file.as_deref()).await?;
        }
        Ok(Self { job, output, pool, server })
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
        let Self { job, output, pool, server } = self;
        let start = tokio::time::Instant::now();
        let _stop_when_dropped = pool.stop.clone().drop_guard();
        let driven = Arc::clone(&pool);
        let mut driver = spawn_blocking(move || job.drive(&output, &driven));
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
