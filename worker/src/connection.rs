//! The outer loop: find the coordinator, join, work, and start over when it is lost.

use std::{path::PathBuf, sync::Arc, time::Duration};

use ductus_archive::{ArchiveError, Location};
use ductus_proto::{Client, Dialer, VERSION, wire};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;
use tonic::{Code, Status};

use crate::{WorkerError, session::Session};

/// How long a worker that is leaving waits to be heard.
const FAREWELL: Duration = Duration::from_secs(2);

/// How a worker runs.
#[derive(Clone, Debug)]
pub struct Options {
    /// The way to the coordinator.
    pub dialer: Dialer,
    /// The bytes to plan for, in pages under way and in caches.
    pub memory: u64,
    /// How long to wait for a coordinator that is not there, at the start or later.
    pub patience: Duration,
    /// A program that calls [`rehearse`](crate::rehearse). Without one, a page that crashes
    /// processes cannot be found.
    pub program: Option<PathBuf>,
}

impl Options {
    /// Defaults for a worker on rayon's global pool.
    pub fn new(dialer: Dialer) -> Self {
        let memory = crate::default_memory(rayon::current_num_threads());
        Self { dialer, memory, patience: Duration::from_secs(600), program: None }
    }
}

/// Why a membership ended before the job did.
pub(crate) enum Break {
    /// Joining again may mend it.
    Lost(String),
    Fatal(WorkerError),
}

impl From<Status> for Break {
    fn from(status: Status) -> Self {
        match status.code() {
            Code::Unauthenticated | Code::FailedPrecondition | Code::Unimplemented => {
                Self::Fatal(WorkerError::Refused(status.message().to_owned()))
            }
            // A peer that dies during a call shows as `Unknown` or `Cancelled` as well.
            _ => Self::Lost(status.message().to_owned()),
        }
    }
}

/// Works until the job ends or `stop` is cancelled. Stopping hands the running tasks back.
pub async fn work(options: Options, stop: CancellationToken) -> Result<(), WorkerError> {
    let options = Arc::new(options);
    let (mut alone_since, mut pause, mut said) = (Instant::now(), Duration::ZERO, false);
    loop {
        let joining = async {
            sleep(pause).await;
            join(&options.dialer).await
        };
        let ended = match stop.run_until_cancelled(joining).await {
            None => return Ok(()),
            Some(Err(failure)) => Err(failure),
            Some(Ok((client, welcome))) => {
                let ended = serve(&options, client, welcome, &stop).await;
                (alone_since, pause, said) = (Instant::now(), Duration::ZERO, false);
                ended
            }
        };
        let cause = match ended {
            Ok(()) => return Ok(()),
            Err(Break::Fatal(error)) => return Err(error),
            Err(Break::Lost(cause)) => cause,
        };
        if alone_since.elapsed() >= options.patience {
            return Err(WorkerError::Abandoned { waited: options.patience, cause });
        }
        if !std::mem::replace(&mut said, true) {
            tracing::info!("Waiting for the coordinator: {cause}");
        }
        pause = (2 * pause).clamp(Duration::from_millis(50), Duration::from_secs(1));
    }
}

async fn join(dialer: &Dialer) -> Result<(Client, wire::JoinReply), Break> {
    let mut client = dialer.connect().await.map_err(|error| match error.is_temporary() {
        true => Break::Lost(error.to_string()),
        false => Break::Fatal(error.into()),
    })?;
    let request = wire::JoinRequest {
        version: VERSION.to_owned(),
        name: format!("{}:{}", gethostname::gethostname().display(), std::process::id()),
        threads: rayon::current_num_threads() as u32,
    };
    let welcome = client.join(request).await?.into_inner();
    if !matches!(dialer, Dialer::InProcess(_)) {
        tracing::info!("Joined the job that writes to {}", welcome.shard_folder);
    }
    Ok((client, welcome))
}

/// One membership, from the check of the job's files to the farewell.
async fn serve(
    options: &Arc<Options>,
    mut client: Client,
    welcome: wire::JoinReply,
    stop: &CancellationToken,
) -> Result<(), Break> {
    let worker = welcome.worker;
    let session = async {
        let visible = welcome.visible.clone();
        let seen = tokio::task::spawn_blocking(move || look_for(visible)).await;
        seen.expect("looking does not panic")
            .map_err(|error| Break::Fatal(WorkerError::Blind(error)))?;
        Session::run(Arc::clone(options), client.clone(), welcome).await
    };
    let ended = stop.run_until_cancelled(session).await.unwrap_or(Ok(()));
    let problem = match &ended {
        // A lease that runs out, unlike one that is handed back, makes the next attempt careful.
        Err(Break::Lost(_) | Break::Fatal(WorkerError::Hung(_))) => return ended,
        Err(Break::Fatal(blind @ WorkerError::Blind(_))) => Some(blind.to_string()),
        _ => None,
    };
    // If this is not heard, the leases run out.
    let _ = timeout(FAREWELL, client.leave(wire::LeaveRequest { worker, problem })).await;
    ended
}

fn look_for(locations: Vec<String>) -> Result<(), ArchiveError> {
    locations.into_iter().map(Location::from_text).try_for_each(|location| {
        location.exists()?.then_some(()).ok_or(ArchiveError::Missing(location))
    })
}
