//! One membership: a few slots that pull tasks, and a heartbeat beside them.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use ductus_archive::Location;
use ductus_model::{Model, ModelError};
use ductus_proto::{
    Client, Malformed, Outcome, Task,
    wire::{self, next_reply::Next, report_request},
};
use tokio::task::{JoinSet, spawn_blocking};
use tokio_util::sync::CancellationToken;
use tonic::Code;

use crate::{
    attempt::Attempt,
    error::{Disconnect, TaskError, WorkerError},
    isolation::find_crashing_pages,
    options::Options,
    state::WorkerState,
    tasks,
};

/// While one task writes, or waits for its last page, another keeps the cores busy.
const LEAST_SLOTS: usize = 2;
/// The smallest tasks have eight pages, so every eight threads need a further one.
const THREADS_A_SLOT: usize = 8;
/// The pause after a failed task doubles from this, so that a passing fault costs little.
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
/// It stops at this, so that a mended worker is soon back at work.
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub(crate) struct Session {
    options: Arc<Options>,
    client: Client,
    worker: u64,
    state: WorkerState,
    newest_model: tokio::sync::Mutex<Option<Arc<Model>>>,
    /// The means to cancel each running task, by its id.
    running: Mutex<HashMap<u64, CancellationToken>>,
}

impl Session {
    /// Works until the job ends. Dropping the future cancels the running tasks.
    pub async fn run(
        options: Arc<Options>,
        client: Client,
        membership: wire::JoinReply,
    ) -> Result<(), Disconnect> {
        let slots = LEAST_SLOTS + options.threads.current_num_threads() / THREADS_A_SLOT;
        let heartbeat_interval = Duration::from_millis(membership.heartbeat_millis.into());
        let state = WorkerState::new(
            Location::from_text(membership.shard_folder),
            Location::from_text(membership.work_folder),
            Arc::clone(&options.threads),
            options.memory,
        );
        let session = Arc::new(Self {
            options,
            client,
            worker: membership.worker,
            state,
            newest_model: tokio::sync::Mutex::default(),
            running: Mutex::default(),
        });
        let mut loops = JoinSet::new();
        loops.spawn(Arc::clone(&session).send_heartbeats(heartbeat_interval));
        for _ in 0..slots {
            loops.spawn(Arc::clone(&session).pull_tasks());
        }
        loops.join_next().await.expect("there are loops").expect("no loop panics")
    }

    fn running(&self) -> MutexGuard<'_, HashMap<u64, CancellationToken>> {
        self.running.lock().expect("no holder panics")
    }

    async fn send_heartbeats(self: Arc<Self>, interval: Duration) -> Result<(), Disconnect> {
        loop {
            tokio::time::sleep(interval).await;
            if let Some(page) = self.state.watchdog.hung_after(interval) {
                return Err(Disconnect::Fatal(WorkerError::Hung(page)));
            }
            let running = self.running().keys().copied().collect();
            let request = wire::HeartbeatRequest { worker: self.worker, running };
            let reply = self.client.clone().heartbeat(request).await?.into_inner();
            for id in reply.cancel {
                if let Some(task) = self.running().get(&id) {
                    task.cancel();
                }
            }
        }
    }

    async fn pull_tasks(self: Arc<Self>) -> Result<(), Disconnect> {
        let mut pause = Duration::ZERO;
        loop {
            let reply = self.client.clone().next(wire::WorkerId { worker: self.worker }).await?;
            match reply.into_inner().next {
                None => {}
                Some(Next::Ending(wire::Ending { error: None })) => return Ok(()),
                Some(Next::Ending(wire::Ending { error: Some(error) })) => {
                    return Err(Disconnect::Fatal(WorkerError::JobFailed(error)));
                }
                Some(Next::Assignment(assignment)) => {
                    if self.complete(assignment).await? {
                        pause = Duration::ZERO;
                    } else {
                        // A worker that has lost its disk must not race through the queue.
                        pause = (2 * pause).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
                        tokio::time::sleep(pause).await;
                    }
                }
            }
        }
    }

    /// Runs a task and reports it. Returns whether all went well on this side.
    async fn complete(self: &Arc<Self>, assignment: wire::Assignment) -> Result<bool, Disconnect> {
        let id = assignment.id;
        let cancel = CancellationToken::new();
        self.running().insert(id, cancel.clone());
        let _cancel_when_dropped = cancel.clone().drop_guard();
        let went_well = match self.attempt(assignment, cancel).await? {
            Ok(outcome) => self.report(id, report_request::Result::Outcome(outcome.into())).await?,
            Err(TaskError::Cancelled) => true,
            Err(error) => {
                if !self.options.is_in_process() {
                    tracing::warn!("{error}");
                }
                self.report(id, report_request::Result::Failure(error.to_string())).await?;
                false
            }
        };
        self.running().remove(&id);
        Ok(went_well)
    }

    /// Returns whether the coordinator took the report.
    async fn report(&self, id: u64, result: report_request::Result) -> Result<bool, Disconnect> {
        let request = wire::ReportRequest { worker: self.worker, id, result: Some(result) };
        match self.client.clone().report(request).await {
            Ok(_) => Ok(true),
            Err(refusal) if refusal.code() == Code::InvalidArgument => {
                tracing::warn!("the coordinator refused a report: {}", refusal.message());
                Ok(false)
            }
            Err(status) => Err(status.into()),
        }
    }

    /// The outer error ends the membership, and the inner one only the task.
    async fn attempt(
        self: &Arc<Self>,
        assignment: wire::Assignment,
        cancel: CancellationToken,
    ) -> Result<Result<Outcome, TaskError>, Disconnect> {
        let task = match assignment.task.ok_or(Malformed("no task")).and_then(Task::try_from) {
            Ok(task) => task,
            Err(malformed) => return Ok(Err(malformed.into())),
        };
        let model = match self.model(&task.model).await? {
            Ok(model) => model,
            Err(error) => return Ok(Err(error)),
        };
        let session = Arc::clone(self);
        let outcome = spawn_blocking(move || {
            let attempt = Attempt { state: &session.state, root: &task.root, cancel: &cancel };
            let model = model.as_deref();
            let crashing = match &session.options.child_command {
                Some(command) if assignment.suspect => {
                    find_crashing_pages(&attempt, command, session.options.memory, &task, model)?
                }
                _ => BTreeMap::new(),
            };
            tasks::run(&attempt, &task, model, crashing)
        });
        Ok(outcome.await.unwrap_or_else(|panic| Err(panic.into())))
    }

    /// The model with this hash, fetched once for all slots.
    async fn model(&self, hash: &str) -> Result<Result<Option<Arc<Model>>, TaskError>, Disconnect> {
        if hash.is_empty() {
            return Ok(Ok(None));
        }
        let mut newest = self.newest_model.lock().await;
        if newest.as_ref().is_some_and(|model| model.hash() == hash) {
            return Ok(Ok(newest.clone()));
        }
        let request = wire::ModelRequest { hash: hash.into() };
        let mut pieces = match self.client.clone().fetch_model(request).await {
            // The stage has ended, so this was the backup of a task.
            Err(status) if status.code() == Code::OutOfRange => {
                return Ok(Err(TaskError::Cancelled));
            }
            other => other?.into_inner(),
        };
        let mut bytes = Vec::new();
        while let Some(piece) = pieces.message().await? {
            bytes.extend_from_slice(&piece.bytes);
        }
        let threads = Arc::clone(&self.state.threads);
        let parsed = spawn_blocking(move || threads.install(|| Model::from_bytes(&bytes)));
        Ok(match parsed.await.expect("no model file panics") {
            Ok(model) if model.hash() == hash => {
                *newest = Some(Arc::new(model));
                Ok(newest.clone())
            }
            Ok(_) => Err(ModelError::Damaged.into()),
            Err(error) => Err(error.into()),
        })
    }
}
