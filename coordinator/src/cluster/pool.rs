//! The state that the job's thread and the gRPC handlers share.

use std::{
    collections::BTreeMap,
    hash::{BuildHasher, RandomState},
    sync::{Arc, Mutex, MutexGuard, mpsc},
    time::{Duration, Instant},
};

use ductus_archive::{ArchiveError, Location, Output};
use ductus_proto::{Outcome, Task, wire};
use prost::bytes::Bytes;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::leases::{Table, WorkerId};
use crate::{JobError, Options};

/// Where, in the output folder, a running job keeps its [`wire::JobStatus`] as JSON.
pub const STATUS_FILE: &str = "work/status.json";

const TICK: Duration = Duration::from_millis(100);
const STATUS_INTERVAL: Duration = Duration::from_secs(2);
/// How long a job without workers keeps quiet about it.
const QUIET: Duration = Duration::from_secs(5);

/// The job's say in a stage's leases and reports. Its methods may block.
pub(crate) trait Ledger: Send + Sync {
    /// Called before a task is handed out for the first time.
    fn start(&self, task: &Task) -> Result<(), ArchiveError>;

    /// Checks an outcome and keeps it safe, before it counts.
    fn accept(&self, task: &Task, outcome: &Outcome) -> Result<(), Refusal>;
}

/// Why an outcome does not count.
pub(crate) enum Refusal {
    /// The worker is at fault, and the task is run again.
    Invalid(String),
    /// Our own storage failed, and the job stops.
    Storage(ArchiveError),
}

impl From<ArchiveError> for Refusal {
    fn from(error: ArchiveError) -> Self {
        Self::Storage(error)
    }
}

/// Tasks that may run in any order, and that all end before the job goes on.
pub(crate) struct Stage {
    pub tasks: Vec<Task>,
    /// For each task, whether it is already under suspicion.
    pub careful: Vec<bool>,
    /// The file of the model that the tasks name.
    pub model: Bytes,
    /// Whether the tasks read what those of the last stage read.
    pub repeats: bool,
    pub ledger: Box<dyn Ledger>,
}

/// A task's index and outcome, or the end of the job.
pub(super) type Event = Result<(usize, Outcome), JobError>;

pub(crate) struct Pool {
    state: Mutex<State>,
    /// Wakes workers that wait for a task.
    pub(super) news: Notify,
    pub(super) lease: Duration,
    patience: Duration,
    pub(super) shard_folder: Location,
    pub(super) work_folder: Location,
    status_file: Option<Location>,
    pub stop: CancellationToken,
}

pub(super) struct State {
    pub table: Table,
    pub members: BTreeMap<WorkerId, Member>,
    pub stage: Option<(Arc<Stage>, mpsc::Sender<Event>)>,
    pub ending: Option<wire::Ending>,
    pub visible: Vec<Vec<Location>>,
    pub status: wire::JobStatus,
    /// When the status's stage began, and how much of it was done before.
    began: (Instant, u64),
    published: Instant,
}

pub(super) struct Member {
    pub name: String,
    pub threads: u32,
    pub in_process: bool,
}

/// A number that no earlier coordinator of this job is likely to have used.
pub(super) fn fresh_id() -> u64 {
    RandomState::new().hash_one(()) >> 1
}

impl Pool {
    /// A pool for `output`, where it keeps a status file if it is `alone` there.
    pub fn new(output: &Output, alone: bool, options: &Options) -> Self {
        let state = State {
            table: Table::new(options.lease, fresh_id()),
            members: BTreeMap::new(),
            stage: None,
            ending: None,
            visible: vec![vec![output.marker()]],
            status: wire::JobStatus::default(),
            began: (Instant::now(), 0),
            published: Instant::now(),
        };
        Self {
            state: Mutex::new(state),
            news: Notify::new(),
            lease: options.lease,
            patience: options.patience,
            shard_folder: output.shard_folder(),
            work_folder: output.work_folder(),
            status_file: alone.then(|| output.location().join(STATUS_FILE)),
            stop: CancellationToken::new(),
        }
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no holder panics")
    }

    /// Makes workers check, as they join, that they can see one of `choice`: the first that we can.
    pub fn require_visible(&self, choice: Vec<Location>) {
        self.state().visible.push(choice);
    }

    /// Names what the job is doing: `total` of `unit`, of which `done` were done by an earlier run.
    pub fn announce(&self, stage: &str, unit: &str, done: u64, total: u64) {
        let mut state = self.state();
        state.began = (Instant::now(), done);
        let status = &mut state.status;
        (status.stage, status.unit) = (stage.into(), unit.into());
        (status.done, status.total, status.skipped) = (done, total, 0);
    }

    /// Names a step that the coordinator does alone.
    pub fn announce_serial(&self, step: &str) {
        tracing::info!("{step}");
        self.announce(step, "", 0, 0);
        // Without this, the file would show the stage before, or a dead job's, all through the step.
        if self.status_file.as_ref().is_some_and(|file| file.exists().unwrap_or(false)) {
            self.publish();
        }
    }

    /// Gets every task of `stage` done, and passes each outcome to `reduce` once, in any order.
    /// `reduce` returns how much progress that is.
    pub fn run(
        &self,
        stage: Stage,
        mut reduce: impl FnMut(&Task, Outcome) -> Result<u64, JobError>,
    ) -> Result<(), JobError> {
        let (stage, (sender, events)) = (Arc::new(stage), mpsc::channel());
        {
            let mut state = self.state();
            state.table.begin(stage.careful.iter().copied(), stage.repeats);
            state.stage = Some((Arc::clone(&stage), sender));
        }
        self.news.notify_waiters();

        let mut vigil = Vigil { ticked: Instant::now(), attended: Instant::now(), warned: false };
        let mut left = stage.tasks.len();
        while left > 0 {
            self.go_on()?;
            if vigil.ticked.elapsed() >= TICK {
                self.tick(&stage, &mut vigil)?;
            }
            let Ok(event) = events.recv_timeout(TICK) else { continue };
            let (index, outcome) = event?;
            let skipped = outcome.skipped.len() as u64;
            let progress = reduce(&stage.tasks[index], outcome)?;
            let status = &mut self.state().status;
            status.done += progress;
            status.skipped += skipped;
            status.tasks_done += 1;
            left -= 1;
        }
        self.state().stage = None;
        Ok(())
    }

    /// Fails once the job has been told to stop.
    pub fn go_on(&self) -> Result<(), JobError> {
        if self.stop.is_cancelled() { Err(JobError::Stopped) } else { Ok(()) }
    }

    fn tick(&self, stage: &Stage, vigil: &mut Vigil) -> Result<(), JobError> {
        let now = Instant::now();
        vigil.ticked = now;
        let mut state = self.state();
        let (gone, hopeless) = state.table.expire(now);
        for member in gone.iter().filter_map(|worker| state.members.remove(worker)) {
            tracing::warn!("worker {} went silent; its tasks go to others", member.name);
        }
        if let Some(index) = hopeless {
            let pages = &stage.tasks[index].pages;
            let ends = pages.first().zip(pages.last());
            let what =
                ends.map(|(first, last)| format!("the pages {} to {}", first.id(), last.id()));
            return Err(JobError::TaskLost(what.unwrap_or("one of the EM tasks".into())));
        }
        if !state.members.is_empty() {
            (vigil.attended, vigil.warned) = (now, false);
        } else if now - vigil.attended >= self.patience {
            return Err(JobError::NoWorkers(self.patience));
        } else if now - vigil.attended >= QUIET && !std::mem::replace(&mut vigil.warned, true) {
            tracing::warn!(
                "there is no worker; waiting up to {} s for one",
                self.patience.as_secs()
            );
        }
        if now - state.published >= STATUS_INTERVAL {
            state.published = now;
            drop(state);
            self.publish();
        }
        Ok(())
    }

    fn publish(&self) {
        let Some(file) = &self.status_file else { return };
        // The job does not depend on being watched.
        let _ = file.write_unsynced(&serde_json::to_vec(&self.status()).expect("it is plain data"));
    }

    pub(super) fn status(&self) -> wire::JobStatus {
        let state = self.state();
        let (since, before) = state.began;
        let per_second =
            (state.status.done - before) as f64 / since.elapsed().as_secs_f64().max(1e-3);
        let left = state.status.total.saturating_sub(state.status.done) as f64;
        let workers = state.members.iter().map(|(&id, member)| wire::WorkerStatus {
            name: member.name.clone(),
            threads: member.threads,
            tasks: state.table.held(id).unwrap_or(0) as u32,
        });
        wire::JobStatus {
            per_second,
            seconds_left: (per_second > 0.0).then(|| left / per_second),
            workers: workers.collect(),
            tasks_lost: state.table.lost,
            ..state.status.clone()
        }
    }

    /// Tells the workers that the job is over, and gives them `grace` to hear it.
    pub async fn end(&self, error: Option<String>, grace: Duration) {
        self.state().ending = Some(wire::Ending { error });
        self.news.notify_waiters();
        let start = Instant::now();
        while !self.state().members.is_empty() && start.elapsed() < grace {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    }
}

/// What the job's thread remembers between ticks.
struct Vigil {
    ticked: Instant,
    /// When there last was a worker.
    attended: Instant,
    warned: bool,
}

/// A view of a running job.
#[derive(Clone)]
pub struct Watch(pub(crate) Arc<Pool>);

impl Watch {
    /// The stage, its progress and the workers, as of now.
    pub fn status(&self) -> wire::JobStatus {
        self.0.status()
    }
}
