//! The gRPC handlers.

use std::{
    sync::{Arc, mpsc},
    time::{Duration, Instant},
};

use ductus_archive::Location;
use ductus_proto::{
    Outcome, VERSION,
    wire::{self, next_reply::Next, report_request},
};
use tokio::task::spawn_blocking;
use tonic::{Request, Response, Status};

use super::{
    leases::{Grant, TaskId, WorkerId},
    pool::{Event, Member, Pool, Refusal, Stage, fresh_id},
};
use crate::error::JobError;

/// How long a call for a task is kept waiting. It is below the idle limits of common proxies.
const LONG_POLL: Duration = Duration::from_secs(10);
/// How often a waiting call looks again. Nothing wakes it when a task becomes due for a backup.
const RECHECK: Duration = Duration::from_millis(250);
/// A model is sent in pieces, so that each worker's download holds little memory here.
const MODEL_PIECE: usize = 1 << 20;
/// So many that a few late heartbeats cost no lease.
const HEARTBEATS_PER_LEASE: u32 = 10;
/// A worker's name goes into the log, so it is cut to a line's length.
const LONGEST_NAME: usize = 100;

type Reply<T> = Result<Response<T>, Status>;

pub struct Service {
    pub pool: Arc<Pool>,
    /// Whether these workers came through the pipe, and so need no mention in the log.
    pub in_process: bool,
}

/// The answer to a call for a task.
enum Offer {
    Task(Grant, Arc<Stage>, mpsc::Sender<Event>),
    Ending(wire::Ending),
    Nothing,
}

fn unknown_worker() -> Status {
    Status::not_found("the coordinator has restarted, or gave this worker up")
}

/// The first of these files that is there. A scan that has been removed must not shut workers out.
fn first_present(choice: &[Location]) -> Option<String> {
    let present = choice.iter().find(|location| location.exists().unwrap_or(false));
    present.or(choice.first()).map(ToString::to_string)
}

impl Service {
    fn offer(&self, worker: WorkerId) -> Result<Offer, Status> {
        let mut state = self.pool.state();
        if let Some(ending) = &state.ending {
            return Ok(Offer::Ending(ending.clone()));
        }
        state.table.held(worker).ok_or_else(unknown_worker)?;
        let Some((stage, events)) = state.stage.clone() else { return Ok(Offer::Nothing) };
        let grant = state.table.grant(worker, Instant::now());
        Ok(grant.map_or(Offer::Nothing, |grant| Offer::Task(grant, stage, events)))
    }

    /// Ends a lease in failure, and the job if its task is hopeless.
    fn fail(&self, worker: WorkerId, id: TaskId, cause: String, events: &mpsc::Sender<Event>) {
        let mut state = self.pool.state();
        state.status.tasks_failed += 1;
        if state.table.fail(worker, id, Instant::now()) {
            let _ = events.send(Err(JobError::TaskFailed(cause)));
        } else if let Some(member) = state.members.get(&worker) {
            let place =
                if member.in_process { String::new() } else { format!(" on {}", member.name) };
            tracing::warn!("a task failed{place} and will be tried again: {cause}");
        }
    }
}

// Sending an event fails only when the job has stopped listening, and then nothing is left to do.
#[tonic::async_trait]
impl wire::coordinator_server::Coordinator for Service {
    async fn join(&self, request: Request<wire::JoinRequest>) -> Reply<wire::JoinReply> {
        let wire::JoinRequest { version, name, threads } = request.into_inner();
        let name: String = name.chars().filter(|c| !c.is_control()).take(LONGEST_NAME).collect();
        if version != VERSION {
            let refusal =
                format!("the coordinator is ductus {VERSION} and worker {name} is {version:?}");
            tracing::warn!("{refusal}");
            return Err(Status::failed_precondition(refusal));
        }
        if !self.in_process {
            tracing::info!("Worker {name} joined (threads: {threads})");
        }
        let choices = self.pool.state().visible.clone();
        let visible = spawn_blocking(move || {
            choices.iter().filter_map(|choice| first_present(choice)).collect()
        });
        let visible = visible.await.expect("looking does not panic");
        let worker = fresh_id();
        let mut state = self.pool.state();
        state.table.join(worker, Instant::now());
        state.members.insert(worker, Member { name, threads, in_process: self.in_process });
        Ok(Response::new(wire::JoinReply {
            worker,
            visible,
            shard_folder: self.pool.shard_folder.to_string(),
            work_folder: self.pool.work_folder.to_string(),
            heartbeat_millis: (self.pool.lease / HEARTBEATS_PER_LEASE).as_millis() as u32,
        }))
    }

    async fn next(&self, request: Request<wire::WorkerId>) -> Reply<wire::NextReply> {
        let worker = request.into_inner().worker;
        let start = Instant::now();
        let next = loop {
            // Made before looking, so that no change slips in between.
            let changed = self.pool.work_changed.notified();
            match self.offer(worker)? {
                Offer::Ending(ending) => break Some(Next::Ending(ending)),
                Offer::Task(Grant { id, index, suspect, is_first }, stage, events) => {
                    let task = spawn_blocking(move || {
                        if is_first && let Err(error) = stage.hooks.start(&stage.tasks[index]) {
                            let _ = events.send(Err(error.into()));
                        }
                        stage.tasks[index].clone().into()
                    });
                    let task =
                        Some(task.await.map_err(|error| Status::internal(error.to_string()))?);
                    break Some(Next::Assignment(wire::Assignment { id, suspect, task }));
                }
                Offer::Nothing if start.elapsed() >= LONG_POLL => break None,
                Offer::Nothing => drop(tokio::time::timeout(RECHECK, changed).await),
            }
        };
        Ok(Response::new(wire::NextReply { next }))
    }

    async fn heartbeat(
        &self,
        request: Request<wire::HeartbeatRequest>,
    ) -> Reply<wire::HeartbeatReply> {
        let wire::HeartbeatRequest { worker, running } = request.into_inner();
        let cancel = self.pool.state().table.renew(worker, &running, Instant::now());
        Ok(Response::new(wire::HeartbeatReply { cancel: cancel.ok_or_else(unknown_worker)? }))
    }

    async fn report(&self, request: Request<wire::ReportRequest>) -> Reply<wire::Empty> {
        let wire::ReportRequest { worker, id, result } = request.into_inner();
        let open = {
            let state = self.pool.state();
            state.table.open(id).zip(state.stage.clone())
        };
        let Some((index, (stage, events))) = open else { return Ok(Response::new(wire::Empty {})) };
        let message = match result {
            Some(report_request::Result::Failure(cause)) => {
                self.fail(worker, id, cause, &events);
                return Ok(Response::new(wire::Empty {}));
            }
            Some(report_request::Result::Outcome(message)) => message,
            None => wire::Outcome::default(),
        };
        let accepted = spawn_blocking(move || {
            let task = &stage.tasks[index];
            let outcome =
                Outcome::answering(task, message).map_err(|e| Refusal::Invalid(e.to_string()))?;
            stage.hooks.accept(task, &outcome).map(|()| outcome)
        });
        match accepted.await.map_err(|error| Status::internal(error.to_string()))? {
            Ok(outcome) => {
                if self.pool.state().table.complete(worker, id, Instant::now()) {
                    let _ = events.send(Ok((index, outcome)));
                }
            }
            Err(Refusal::Storage(error)) => drop(events.send(Err(error.into()))),
            Err(Refusal::Invalid(cause)) => {
                self.fail(worker, id, cause.clone(), &events);
                return Err(Status::invalid_argument(cause));
            }
        }
        Ok(Response::new(wire::Empty {}))
    }

    async fn leave(&self, request: Request<wire::LeaveRequest>) -> Reply<wire::Empty> {
        let wire::LeaveRequest { worker, problem } = request.into_inner();
        let mut state = self.pool.state();
        state.table.leave(worker);
        if let Some(member) = state.members.remove(&worker).filter(|member| !member.in_process) {
            match problem {
                Some(problem) => tracing::warn!("worker {} left: {problem}", member.name),
                None if state.ending.is_none() => tracing::info!("Worker {} left", member.name),
                None => {}
            }
        }
        Ok(Response::new(wire::Empty {}))
    }

    type FetchModelStream =
        tokio_stream::Iter<std::vec::IntoIter<Result<wire::ModelPiece, Status>>>;

    async fn fetch_model(
        &self,
        request: Request<wire::ModelRequest>,
    ) -> Reply<Self::FetchModelStream> {
        let stage = self.pool.state().stage.clone().map(|(stage, _)| stage);
        let stage =
            stage.filter(|s| s.tasks.first().is_some_and(|t| t.model == request.get_ref().hash));
        let model = &stage.ok_or_else(|| Status::out_of_range("that model's stage is over"))?.model;
        let pieces = model
            .chunks(MODEL_PIECE)
            .map(|piece| Ok(wire::ModelPiece { bytes: model.slice_ref(piece) }));
        Ok(Response::new(tokio_stream::iter(pieces.collect::<Vec<_>>())))
    }

    async fn status(&self, _: Request<wire::Empty>) -> Reply<wire::JobStatus> {
        Ok(Response::new(self.pool.status()))
    }
}
