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

use super::{
    leases::{Table, WorkerId},
    options::Options,
};
use crate::error::JobError;

/// Where, in the output folder, a running job keeps its [`wire::JobStatus`] as JSON.
pub const STATUS_FILE: &str = "work/status.json";

/// How often leases are checked, and so how soon a stop is noticed.
const TICK: Duration = Duration::from_millis(100);
/// Often enough for a person who watches, and seldom enough for a bucket.
const STATUS_INTERVAL: Duration = Duration::from_secs(2);
/// How long a job without workers keeps quiet about it, since they take a moment to start.
const QUIET_WAIT: Duration = Duration::from_secs(5);

/// What the job does when a task starts and when it is reported. These methods may block.
pub(crate) trait StageHooks: Send + Sync {
    /// Called before a task is handed out for the first time.
    fn start(&self, _task: &Task) -> Result<(), ArchiveError> {
        Ok(())
    }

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
    /// For each task, whether it may have crashed a process before.
    pub suspect: Vec<bool>,
    /// The file of the model that the tasks name.
    pub model: Bytes,
    /// Whether the tasks read what those of the last stage read, which workers may have cached.
    pub repeats: bool,
    pub hooks: Box<dyn StageHooks>,
}

/// A task's index and outcome, or the end of the job.
pub(super) type Event = Result<(usize, Outcome), JobError>;

/// The job's workers, and the stage that they are working on.
pub(crate) struct Pool {
    state: Mutex<State>,
    /// Wakes workers that wait for a task.
    pub(super) work_changed: Notify,
    pub(super) lease: Duration,
    wait: Duration,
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
    /// Sets of files. A worker must see one of each to join.
    pub visible: Vec<Vec<Location>>,
    pub status: wire::JobStatus,
    /// When the status's stage began.
    began: Instant,
    /// How much of that stage an earlier run did.
    done_earlier: u64,
    /// When the status file was last written.
    published: Instant,
}

pub(super) struct Member {
    pub name: String,
    pub threads: u32,
    pub in_process: bool,
}

/// A number that no earlier coordinator of this job is likely to have used.
pub(super) fn fresh_id() -> u64 {
    // Halved, so that counting tasks up from it cannot overflow.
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
            began: Instant::now(),
            done_earlier: 0,
            published: Instant::now(),
        };
        Self {
            state: Mutex::new(state),
            work_changed: Notify::new(),
            lease: options.lease,
            wait: options.wait,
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
        state.began = Instant::now();
        state.done_earlier = done;
        state.status.stage = stage.into();
        state.status.unit = unit.into();
        state.status.done = done;
        state.status.total = total;
        state.status.skipped = 0;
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
        let stage = Arc::new(stage);
        let (sender, events) = mpsc::channel();
        {
            let mut state = self.state();
            state.table.begin(stage.suspect.iter().copied(), stage.repeats);
            state.stage = Some((Arc::clone(&stage), sender));
        }
        self.work_changed.notify_waiters();

        let mut timers =
            Timers { ticked: Instant::now(), had_worker: Instant::now(), warned: false };
        let mut left = stage.tasks.len();
        while left > 0 {
            self.check_stop()?;
            if timers.ticked.elapsed() >= TICK {
                self.tick(&stage, &mut timers)?;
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
    pub fn check_stop(&self) -> Result<(), JobError> {
        if self.stop.is_cancelled() { Err(JobError::Stopped) } else { Ok(()) }
    }

    /// Ends the leases that ran out, gives up if nobody can do the work, and publishes the status.
    fn tick(&self, stage: &Stage, timers: &mut Timers) -> Result<(), JobError> {
        let now = Instant::now();
        timers.ticked = now;
        let mut state = self.state();
        let (gone, keeps_crashing) = state.table.expire(now);
        for member in gone.iter().filter_map(|worker| state.members.remove(worker)) {
            tracing::warn!("worker {} went silent; its tasks go to others", member.name);
        }
        if let Some(index) = keeps_crashing {
            let pages = &stage.tasks[index].pages;
            let ends = pages.first().zip(pages.last());
            let what =
                ends.map(|(first, last)| format!("the pages {} to {}", first.id(), last.id()));
            return Err(JobError::TaskLost(what.unwrap_or("one of the EM tasks".into())));
        }
        if !state.members.is_empty() {
            timers.had_worker = now;
            timers.warned = false;
        } else if now - timers.had_worker >= self.wait {
            return Err(JobError::NoWorkers(self.wait));
        } else if now - timers.had_worker >= QUIET_WAIT && !timers.warned {
            timers.warned = true;
            tracing::warn!("there is no worker; waiting up to {} s for one", self.wait.as_secs());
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
        // Never zero, which a coarse clock could give.
        let seconds = state.began.elapsed().as_secs_f64().max(1e-3);
        let per_second = (state.status.done - state.done_earlier) as f64 / seconds;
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
        self.work_changed.notify_waiters();
        let start = Instant::now();
        while !self.state().members.is_empty() && start.elapsed() < grace {
            // Short, since every job ends with this wait.
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    }
}

/// What the job's thread remembers between ticks.
struct Timers {
    ticked: Instant,
    /// When there last was a worker.
    had_worker: Instant,
    /// Whether the log says that there has been none since.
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
