//! The outer loop: find the coordinator, join, work, and start over when it is lost.

use std::{sync::Arc, time::Duration};

use ductus_archive::{ArchiveError, Location};
use ductus_proto::{Client, VERSION, wire};
use tokio::{
    task::spawn_blocking,
    time::{Instant, sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use crate::{
    error::{Disconnect, WorkerError},
    options::Options,
    session::Session,
};

/// The pause between attempts to join doubles from this, so that a quick restart costs little.
const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
/// It stops at this, since a coordinator with nothing to do listens for only three seconds.
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// How long a worker that is leaving waits to be heard. Engines allow longer after their SIGTERM.
const LEAVE_TIMEOUT: Duration = Duration::from_secs(2);

/// Works until the job ends or `stop` is cancelled. Stopping hands the running tasks back.
pub async fn work(options: Options, stop: CancellationToken) -> Result<(), WorkerError> {
    let options = Arc::new(options);
    let mut alone_since = Instant::now();
    let mut pause = Duration::ZERO;
    loop {
        let joining = async {
            sleep(pause).await;
            join(&options).await
        };
        let ended = match stop.run_until_cancelled(joining).await {
            None => return Ok(()),
            Some(Err(failure)) => Err(failure),
            Some(Ok((client, membership))) => {
                let ended = serve(&options, client, membership, &stop).await;
                alone_since = Instant::now();
                pause = Duration::ZERO;
                ended
            }
        };
        let cause = match ended {
            Ok(()) => return Ok(()),
            Err(Disconnect::Fatal(error)) => return Err(error),
            Err(Disconnect::Temporary(cause)) => cause,
        };
        if alone_since.elapsed() >= options.wait {
            return Err(WorkerError::Abandoned { waited: options.wait, cause });
        }
        // Only the first failure of a series is worth a line.
        if pause.is_zero() {
            tracing::info!("Waiting for the coordinator: {cause}");
        }
        pause = (2 * pause).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
    }
}

async fn join(options: &Options) -> Result<(Client, wire::JoinReply), Disconnect> {
    let mut client = options.dialer.connect().await?;
    let request = wire::JoinRequest {
        version: VERSION.to_owned(),
        name: format!("{}:{}", gethostname::gethostname().display(), std::process::id()),
        threads: options.threads.current_num_threads() as u32,
    };
    let membership = client.join(request).await?.into_inner();
    if !options.is_in_process() {
        tracing::info!("Joined the job that writes to {}", membership.shard_folder);
    }
    Ok((client, membership))
}

/// One membership, from the check of the job's files to leaving.
async fn serve(
    options: &Arc<Options>,
    mut client: Client,
    membership: wire::JoinReply,
    stop: &CancellationToken,
) -> Result<(), Disconnect> {
    let worker = membership.worker;
    let session = async {
        let visible = membership.visible.clone();
        let seen = spawn_blocking(move || look_for(visible)).await.expect("looking does not panic");
        seen.map_err(|error| Disconnect::Fatal(WorkerError::FilesNotVisible(error)))?;
        Session::run(Arc::clone(options), client.clone(), membership).await
    };
    let ended = stop.run_until_cancelled(session).await.unwrap_or(Ok(()));
    let problem = match &ended {
        // A lease that runs out, unlike one that is handed back, makes its task suspect.
        Err(Disconnect::Temporary(_) | Disconnect::Fatal(WorkerError::Hung(_))) => return ended,
        Err(Disconnect::Fatal(error @ WorkerError::FilesNotVisible(_))) => Some(error.to_string()),
        _ => None,
    };
    // If this is not heard, the leases run out.
    let _ = timeout(LEAVE_TIMEOUT, client.leave(wire::LeaveRequest { worker, problem })).await;
    ended
}

fn look_for(locations: Vec<String>) -> Result<(), ArchiveError> {
    for location in locations.into_iter().map(Location::from_text) {
        if !location.exists()? {
            return Err(ArchiveError::Missing(location));
        }
    }
    Ok(())
}
