//! `ductus status`.

use std::{
    io::{self, Write},
    time::Duration,
};

use ductus::{ArchiveError, JobStatus, Location, Status};
use indicatif::{HumanCount, HumanDuration, HumanFloatCount};

use crate::{process_args::ContactArgs, remedy, signals};

#[derive(clap::Args)]
pub struct Args {
    /// The job's output folder; or ask its coordinator, with the options below
    #[arg(conflicts_with_all = ["coordinator", "join_file"], required_unless_present_any = ["coordinator", "join_file"])]
    dir: Option<Location>,
    #[command(flatten)]
    contact: ContactArgs,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let (status, text) = match args.dir {
        Some(dir) => {
            let status = ductus::status(&dir)?;
            let text = describe(&status, dir);
            (status, text)
        }
        None => {
            let running =
                ductus::ask_coordinator(&args.contact.contact()?, &signals::stop_token()?)?;
            let text = describe_running(&running);
            (Status::Running(running), text)
        }
    };
    let output = if args.json { serde_json::to_string(&status)? } else { text };
    Ok(writeln!(io::stdout(), "{output}")?)
}

fn describe(status: &Status, dir: Location) -> String {
    match *status {
        Status::Running(ref running) => describe_running(running),
        // What a question would be told, with the same remedy.
        Status::Unfinished => remedy::explain(&ArchiveError::Unfinished(dir).into()),
        Status::ModelOnly => remedy::explain(&ArchiveError::ModelOnly(dir).into()),
        Status::Finished { pages, skipped } => format!(
            "Finished: {} pages have a vector, {} were skipped",
            HumanCount(pages as u64),
            HumanCount(skipped as u64)
        ),
    }
}

fn describe_running(status: &JobStatus) -> String {
    let JobStatus { stage, unit, tasks_done, tasks_lost, tasks_failed, workers, .. } = status;
    let mut lines = vec![format!("Stage      {stage}")];
    if status.total > 0 {
        let [done, total] = [status.done, status.total].map(HumanCount);
        lines.push(format!("Done       {done} of {total} {unit}"));
        lines.push(format!("Rate       {:.1} {unit} a second", HumanFloatCount(status.per_second)));
    }
    if let Some(Ok(left)) = status.seconds_left.map(Duration::try_from_secs_f64) {
        lines.push(format!("Time left  {} in this stage", HumanDuration(left)));
    }
    lines.push(format!("Skipped    {} pages in this stage", HumanCount(status.skipped)));
    lines.push(format!("Tasks      {tasks_done} done, {tasks_lost} lost, {tasks_failed} failed"));
    lines.push(format!("Workers    {}", workers.len()));
    for worker in workers {
        lines.push(format!(
            "  {}  threads: {}, tasks: {}",
            worker.name, worker.threads, worker.tasks
        ));
    }
    lines.join("\n")
}
