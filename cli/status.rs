//! `ductus status`.

use std::{
    io::{self, Write},
    time::Duration,
};

use anyhow::Context;
use ductus_archive::{Archive, ArchiveError, Location};
use ductus_coordinator::STATUS_FILE;
use ductus_proto::wire::{Empty, JobStatus};
use indicatif::{HumanCount, HumanDuration, HumanFloatCount};
use serde_json::json;

use crate::runtime::{self, Contact};

#[derive(clap::Args)]
pub struct Args {
    /// The job's output folder; or ask its coordinator, with the options below
    #[arg(conflicts_with_all = ["coordinator", "join_file"], required_unless_present_any = ["coordinator", "join_file"])]
    dir: Option<Location>,
    #[command(flatten)]
    contact: Contact,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let (value, text) = match args.dir {
        Some(dir) => of_folder(&dir)?,
        None => running(&ask(args.contact)?),
    };
    Ok(writeln!(io::stdout(), "{}", if args.json { value.to_string() } else { text })?)
}

fn ask(contact: Contact) -> anyhow::Result<JobStatus> {
    runtime::block_on(async |stop| {
        let asking = async {
            let reply = contact.dialer()?.connect().await?.status(Empty {}).await;
            reply
                .map(|reply| reply.into_inner())
                .map_err(|status| anyhow::anyhow!("{}", status.message()))
        };
        stop.run_until_cancelled(asking).await.context("stopped")?
    })
}

fn of_folder(dir: &Location) -> anyhow::Result<(serde_json::Value, String)> {
    if ductus_archive::is_held(dir)? {
        let file = dir.join(STATUS_FILE).read_if_present()?;
        let status = file.and_then(|bytes| serde_json::from_slice(&bytes).ok());
        return Ok(running(
            &status.unwrap_or(JobStatus { stage: "Starting".into(), ..JobStatus::default() }),
        ));
    }
    let (pages, skipped) = match Archive::open(dir) {
        Ok(archive) => (archive.manifest().pages, archive.manifest().skipped),
        Err(error @ ArchiveError::ModelOnly(_)) => {
            return Ok((json!({ "state": "model-only" }), error.to_string()));
        }
        Err(error @ ArchiveError::Unfinished(_)) => {
            return Ok((json!({ "state": "unfinished" }), error.to_string()));
        }
        Err(error) => return Err(error.into()),
    };
    let text = format!(
        "Finished: {} pages have a vector, {} were skipped",
        HumanCount(pages as u64),
        HumanCount(skipped as u64)
    );
    Ok((json!({ "state": "finished", "pages": pages, "skipped": skipped }), text))
}

fn running(status: &JobStatus) -> (serde_json::Value, String) {
    let mut lines = vec![format!("Stage      {}", status.stage)];
    if status.total > 0 {
        lines.push(format!(
            "Done       {} of {} {}",
            HumanCount(status.done),
            HumanCount(status.total),
            status.unit
        ));
        lines.push(format!(
            "Rate       {:.1} {} a second",
            HumanFloatCount(status.per_second),
            status.unit
        ));
    }
    if let Some(left) =
        status.seconds_left.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
    {
        lines.push(format!("Time left  {} in this stage", HumanDuration(left)));
    }
    lines.push(format!("Skipped    {} pages in this stage", HumanCount(status.skipped)));
    lines.push(format!(
        "Tasks      {} done, {} lost, {} failed",
        status.tasks_done, status.tasks_lost, status.tasks_failed
    ));
    lines.push(format!("Workers    {}", status.workers.len()));
    lines.extend(
        status
            .workers
            .iter()
            .map(|w| format!("  {}  threads: {}, tasks: {}", w.name, w.threads, w.tasks)),
    );
    let mut value = json!(status);
    value["state"] = "running".into();
    (value, lines.join("\n"))
}
