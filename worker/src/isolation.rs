//! Finding the page that crashes workers.
//!
//! A coordinator cannot tell a crash from a pre-emption, but a worker can tell its child's. So a
//! task whose last worker vanished is first tried in a child process, and halved for as long as
//! the child dies. A page is blamed only when it has killed three children on its own while this
//! process lived on, which no pre-emption does.

use std::{
    collections::BTreeMap,
    io::{self, Read, Write},
    process::{Child, Command, Stdio},
    sync::Arc,
    time::{Duration, Instant},
};

use ductus_archive::{Location, Page, scratch};
use ductus_model::Model;
use ductus_proto::{CRASHED, Malformed, Task, Work};
use rayon::ThreadPoolBuilder;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use crate::{
    attempt::Attempt, error::TaskError, options::ChildCommand, pages, state::WorkerState,
    watchdog::PAGE_TIME_LIMIT,
};

/// One crash may be the machine's doing, such as another program taking its memory.
const CRASHES_TO_BLAME: usize = 3;
/// A child hangs if it takes [`PAGE_TIME_LIMIT`], and this much more for each page, which is
/// generous for an ordinary one.
const TIME_A_PAGE: Duration = Duration::from_secs(10);
/// How often the child is looked at. It is short, since a search starts many children in turn.
const POLL: Duration = Duration::from_millis(10);

/// What the child reads from its standard input.
#[derive(Serialize, Deserialize)]
struct Trial {
    root: Location,
    pages: Vec<Page>,
    /// Empty when the pages are only to be counted.
    #[serde(with = "serde_bytes")]
    model: Vec<u8>,
    threads: usize,
    memory: u64,
}

/// The child's side: reads the pages that `input` names, and keeps nothing.
///
/// The process that a [`ChildCommand`] starts must call this with its standard input.
pub fn try_pages(mut input: impl Read) -> Result<(), TaskError> {
    let mut bytes = Vec::new();
    input.read_to_end(&mut bytes)?;
    let trial: Trial = scratch::decode(&bytes).ok_or(Malformed("not a trial of this release"))?;
    let threads = ThreadPoolBuilder::new().num_threads(trial.threads).build();
    let threads = Arc::new(threads.map_err(io::Error::other)?);
    // Nothing is written, so any folder serves for the output.
    let state = WorkerState::new(trial.root.clone(), trial.root.clone(), threads, trial.memory);
    let attempt = Attempt { state: &state, root: &trial.root, cancel: &CancellationToken::new() };
    let pages: Vec<&Page> = trial.pages.iter().collect();
    if trial.model.is_empty() {
        pages::count(&attempt, &pages)?;
    } else {
        let model = state.threads.install(|| Model::from_bytes(&trial.model))?;
        pages::describe(&attempt, &model, &pages, |_, _| Ok(()))?;
    }
    Ok(())
}

/// The parent's side: the reasons for those of the task's pages that crash a process, by position.
pub(crate) fn find_crashing_pages(
    attempt: &Attempt,
    command: &ChildCommand,
    memory: u64,
    task: &Task,
    model: Option<&Model>,
) -> Result<BTreeMap<u32, String>, TaskError> {
    let mut crashing = BTreeMap::new();
    let suspects = positions_to_read(task);
    if suspects.is_empty() {
        return Ok(crashing);
    }
    // The child takes this worker's memory, so that no page is blamed for a crowded machine.
    let _memory = attempt.state.page_memory.borrow(u64::MAX);
    let mut groups = vec![&suspects[..]];
    while let Some(group) = groups.pop() {
        let trial = Trial {
            root: task.root.clone(),
            pages: group.iter().map(|&position| task.pages[position as usize].clone()).collect(),
            model: model.map(Model::bytes).unwrap_or_default().to_vec(),
            threads: attempt.state.threads.current_num_threads(),
            memory,
        };
        if let [position] = *group {
            if always_crashes(attempt, command, &trial)? {
                tracing::warn!("{} {CRASHED}", trial.pages[0].id());
                crashing.insert(position, format!("{CRASHED}; it may need more memory"));
            }
        } else if crashes(attempt, command, &trial)? {
            let (left, right) = group.split_at(group.len() / 2);
            groups.extend([right, left]);
        }
    }
    Ok(crashing)
}

/// The positions of the task's pages, without those whose vectors are only copied.
fn positions_to_read(task: &Task) -> Vec<u32> {
    let mut positions: Vec<u32> = (0..task.pages.len() as u32).collect();
    if let Work::Encode { reuse, .. } = &task.work {
        for stored in reuse {
            positions.retain(|position| stored.rows.iter().all(|(copied, _)| copied != position));
        }
    }
    positions
}

fn always_crashes(
    attempt: &Attempt,
    command: &ChildCommand,
    trial: &Trial,
) -> Result<bool, TaskError> {
    for _ in 0..CRASHES_TO_BLAME {
        if !crashes(attempt, command, trial)? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Whether a child that is given `trial` dies or hangs.
fn crashes(attempt: &Attempt, command: &ChildCommand, trial: &Trial) -> Result<bool, TaskError> {
    let child = Command::new(&command.program)
        .args(&command.arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    let mut child = KillOnDrop(child);
    // A child that dies before it has read its pages says nothing about them.
    child.0.stdin.take().expect("it is piped").write_all(&scratch::encode(trial))?;
    let time_limit = PAGE_TIME_LIMIT + TIME_A_PAGE * trial.pages.len() as u32;
    let start = Instant::now();
    while start.elapsed() < time_limit {
        std::thread::sleep(POLL);
        let status = child.0.try_wait()?;
        attempt.check_cancelled()?;
        if let Some(status) = status {
            // 1 is an orderly error, such as the storage's, which the real attempt will report.
            return Ok(!matches!(status.code(), Some(0 | 1)));
        }
    }
    Ok(true)
}

struct KillOnDrop(Child);

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        // Both fail only if the child has ended already.
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
