//! How far a job is, seen from outside it.

use ductus_archive::{Archive, ArchiveError, Location, is_held};
use ductus_coordinator::STATUS_FILE;
use ductus_proto::wire::{Empty, JobStatus};
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use crate::{error::Error, resources::block_on, worker::Contact};

/// The state of a job.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "state", rename_all = "kebab-case")]
pub enum Status {
    /// A coordinator is at work.
    Running(JobStatus),
    /// It was stopped, or it failed.
    Unfinished,
    /// It has trained a model, and was to encode nothing.
    ModelOnly,
    /// The archive is whole.
    Finished {
        /// The pages with a vector.
        pages: usize,
        /// The pages without one.
        skipped: usize,
    },
}

/// The state of the job whose output folder is `out`.
pub fn status(out: &Location) -> Result<Status, Error> {
    if is_held(out)? {
        let bytes = out.join(STATUS_FILE).read_if_present()?;
        let published = bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let starting = JobStatus { stage: "Starting".into(), ..JobStatus::default() };
        return Ok(Status::Running(published.unwrap_or(starting)));
    }
    match Archive::open(out) {
        Ok(archive) => {
            let manifest = archive.manifest();
            Ok(Status::Finished { pages: manifest.pages, skipped: manifest.skipped })
        }
        Err(ArchiveError::ModelOnly(_)) => Ok(Status::ModelOnly),
        Err(ArchiveError::Unfinished(_)) => Ok(Status::Unfinished),
        Err(error) => Err(error.into()),
    }
}

/// The state of a running job, as its coordinator has it now.
pub fn ask_coordinator(contact: &Contact, stop: &CancellationToken) -> Result<JobStatus, Error> {
    let asking = async {
        match contact.dialer().connect().await?.status(Empty {}).await {
            Ok(reply) => Ok(reply.into_inner()),
            Err(refusal) => Err(Error::Refused(refusal.message().to_owned())),
        }
    };
    block_on(async { stop.run_until_cancelled(asking).await.ok_or(Error::Stopped)? })
}
