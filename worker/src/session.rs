//! One membership: a few slots that pull tasks, and a heartbeat beside them.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use ductus_archive::{Location, checksum};
use ductus_model::{Model, ModelError};
use ductus_proto::{
    Client, Malformed, Outcome, Task,
    wire::{self, next_reply::Next, report_request},
};
use tokio::task::{JoinSet, spawn_blocking};
use tokio_util::sync::CancellationToken;
use tonic::Code;

use crate::{
    Options, TaskError, WorkerError,
    connection::Break,
    rehearsal::Rehearsal,
    tasks::{Attempt, Site},
};

pub(crate) struct Session {
    options: Arc<Options>,
    client: Client,
    worker: u64,
    site: Site,
    /// The newest model, and its hash.
    model: tokio::sync::Mutex<Option<(String, Arc<Model>)>>,
    running: Mutex<HashMap<u64, CancellationToken>>,
}

impl Session {
    /// Works until the job ends. Dropping the future cancels the running tasks.
    pub async fn run(
        options: Arc<Options>,
        client: Client,
        welcome: wire::JoinReply,
    ) -> Result<(), Break> {
        let [shards, work] = [welcome.shard_folder, welcome.work_folder].map(Location::from_text);
        let site = Site::new(shards, work, options.memory);
        let (model, running) = Default::default();
        let session =
            Arc::new(Self { options, client, worker: welcome.worker, site, model, running });
        let mut loops = JoinSet::new();
        loops.spawn(
            Arc::clone(&session).beat(Duration::from_millis(welcome.heartbeat_millis.into())),
        );
        // While one task writes or waits for its last page, another keeps the cores busy.
        for _ in 0..2 + rayon::current_num_threads() / 8 {
            loops.spawn(Arc::clone(&session).pull());
        }
        loops.join_next().await.expect("there are loops").expect("no loop panics")
    }

    fn running(&self) -> MutexGuard<'_, HashMap<u64, CancellationToken>> {
        self.running.lock().expect("no holder panics")
    }

    async fn beat(self: Arc<Self>, interval: Duration) -> Result<(), Break> {
        loop {
            tokio::time::sleep(interval).await;
            if let Some(page) = self.site.watchdog.hung_after(interval) {
                return Err(Break::Fatal(WorkerError::Hung(page)));
            }
            let request = wire::HeartbeatRequest {
                worker: self.worker,
                running: self.running().keys().copied().collect(),
            };
            let reply = self.client.clone().heartbeat(request).await?.into_inner();
            let running = self.running();
            reply
                .cancel
                .iter()
                .filter_map(|id| running.get(id))
                .for_each(CancellationToken::cancel);
        }
    }

    async fn pull(self: Arc<Self>) -> Result<(), Break> {
        let mut pause = Duration::ZERO;
        loop {
            let reply = self.client.clone().next(wire::WorkerId { worker: self.worker }).await?;
            match reply.into_inner().next {
                None => {}
                Some(Next::Ending(wire::Ending { error })) => {
                    return error
                        .map_or(Ok(()), |error| Err(Break::Fatal(WorkerError::JobFailed(error))));
                }
                Some(Next::Assignment(assignment)) => {
                    if self.complete(assignment).await? {
                        pause = Duration::ZERO;
                    } else {
                        // A worker that has lost its disk must not race through the queue.
                        pause =
                            (2 * pause).clamp(Duration::from_millis(100), Duration::from_secs(30));
                        tokio::time::sleep(pause).await;
                    }
                }
            }
        }
    }

    /// Runs a task and reports it. Returns whether all went well on this side.
    async fn complete(self: &Arc<Self>, assignment: wire::Assignment) -> Result<bool, Break> {
        let (id, cancel) = (assignment.id, CancellationToken::new());
        self.running().insert(id, cancel.clone());
        let _cancel_when_dropped = cancel.clone().drop_guard();
        let result = match self.attempt(assignment, cancel).await? {
            Ok(outcome) => Some(report_request::Result::Outcome(outcome.into())),
            Err(TaskError::Cancelled) => None,
            Err(error) => Some(report_request::Result::Failure(error.to_string())),
        };
        let mut well = true;
        if let Some(report_request::Result::Failure(cause)) = &result {
            if !matches!(self.options.dialer, ductus_proto::Dialer::InProcess(_)) {
                tracing::warn!("{cause}");
            }
            well = false;
        }
        if result.is_some() {
            match self
                .client
                .clone()
                .report(wire::ReportRequest { worker: self.worker, id, result })
                .await
            {
                Err(refusal) if refusal.code() == Code::InvalidArgument => {
                    tracing::warn!("the coordinator refused a report: {}", refusal.message());
                    well = false;
                }
                other => drop(other?),
            }
        }
        self.running().remove(&id);
        Ok(well)
    }

    async fn attempt(
        self: &Arc<Self>,
        assignment: wire::Assignment,
        cancel: CancellationToken,
    ) -> Result<Result<Outcome, TaskError>, Break> {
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
            let attempt = Attempt { site: &session.site, root: &task.root, cancel: &cancel };
            let Options { program, memory, .. } = &*session.options;
            let skipped = match program.as_deref().filter(|_| assignment.careful) {
                Some(program) => Rehearsal { attempt: &attempt, program, memory: *memory }
                    .culprits(&task, model.as_deref())?,
                None => BTreeMap::new(),
            };
            attempt.run(&task, model.as_deref(), skipped)
        });
        Ok(outcome.await.unwrap_or_else(|panic| Err(panic.into())))
    }

    /// The model with this hash, fetched once for all slots.
    async fn model(&self, hash: &str) -> Result<Result<Option<Arc<Model>>, TaskError>, Break> {
        if hash.is_empty() {
            return Ok(Ok(None));
        }
        let mut newest = self.model.lock().await;
        if let Some((_, model)) = newest.as_ref().filter(|(known, _)| known == hash) {
            return Ok(Ok(Some(Arc::clone(model))));
        }
        let mut pieces =
            match self.client.clone().fetch_model(wire::ModelRequest { hash: hash.into() }).await {
                // The stage has ended, so this was a spare copy of a task.
                Err(status) if status.code() == Code::OutOfRange => {
                    return Ok(Err(TaskError::Cancelled));
                }
                other => other?.into_inner(),
            };
        let mut bytes = Vec::new();
        while let Some(piece) = pieces.message().await? {
            bytes.extend_from_slice(&piece.bytes);
        }
        let expected = hash.to_owned();
        let parsed = spawn_blocking(move || match checksum(&bytes) == expected {
            true => Model::from_bytes(&bytes).map(Arc::new),
            false => Err(ModelError::Damaged),
        });
        let model = parsed.await.expect("no model file panics");
        *newest = model.as_ref().ok().map(|model| (hash.to_owned(), Arc::clone(model)));
        Ok(model.map(Some).map_err(Into::into))
    }
}
