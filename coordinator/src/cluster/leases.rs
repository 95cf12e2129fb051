//! The lease table: who runs which task, and what happens when they go quiet.
//!
//! It does no I/O and reads no clock. A task runs at least once and counts exactly once: only the
//! first [`complete`](Table::complete) of it returns true.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    time::{Duration, Instant},
};

/// A task fails for good after this many failures, once every worker has had a go at it. A
/// passing fault of the storage is over by then.
const FAILURES: usize = 3;
/// In a large cluster it fails after this many, so that not every worker has to try it.
const MOST_FAILURES: usize = 12;
/// A task that loses this many workers is no victim of chance.
const MOST_LOSSES: u32 = 12;
/// The pause before a worker retries what it failed itself, for each failure so far.
const RETRY: Duration = Duration::from_millis(500);
/// No task younger than this gets a backup: a second run on an idle worker, in case the first is
/// stuck. Quick tasks vary too much for twice the slowest to mean anything.
const LEAST_BACKUP_AGE: Duration = Duration::from_secs(2);

pub type WorkerId = u64;
/// Unique over all stages, so that a late report never counts for a later task.
pub type TaskId = u64;

pub struct Table {
    lease: Duration,
    workers: BTreeMap<WorkerId, Worker>,
    /// The id of this stage's first task.
    first_id: TaskId,
    tasks: Vec<Entry>,
    /// Tasks that are not done and that nobody holds.
    pending: BTreeSet<usize>,
    /// Tasks in the order in which they were leased, and when. Entries go stale.
    by_age: VecDeque<(usize, Instant)>,
    /// The longest that a finished task of this stage took.
    slowest: Option<Duration>,
    /// Leases that ran out, over all stages.
    pub lost: u64,
}

struct Worker {
    seen: Instant,
    /// By the task's index.
    leases: BTreeMap<usize, Lease>,
    /// The tasks that it did in this stage.
    completed: Vec<usize>,
    /// The tasks that it did in the last stage, if this one reads the same data.
    cached: Vec<usize>,
}

struct Lease {
    granted: Instant,
    renewed: Instant,
}

#[derive(Clone, Default)]
struct Entry {
    done: bool,
    started: bool,
    suspect: bool,
    /// The workers that have a lease on it: two while it has a backup.
    holders: u8,
    /// Its leases that ran out.
    losses: u32,
    /// Who reported a failure, and when.
    failures: Vec<(WorkerId, Instant)>,
}

/// A lease, as its worker gets it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grant {
    pub id: TaskId,
    pub index: usize,
    /// Whether an earlier attempt vanished or hangs.
    pub suspect: bool,
    /// Whether it is the task's first.
    pub is_first: bool,
}

impl Table {
    pub fn new(lease: Duration, first_id: TaskId) -> Self {
        Self {
            lease,
            workers: BTreeMap::new(),
            first_id,
            tasks: Vec::new(),
            pending: BTreeSet::new(),
            by_age: VecDeque::new(),
            slowest: None,
            lost: 0,
        }
    }

    /// Starts a stage with one task for each flag. If it `repeats` the last stage's data, workers
    /// get the tasks that they had before, where they can.
    pub fn begin(&mut self, suspect: impl IntoIterator<Item = bool>, repeats: bool) {
        self.first_id += self.tasks.len() as u64;
        self.tasks =
            suspect.into_iter().map(|suspect| Entry { suspect, ..Entry::default() }).collect();
        self.pending = (0..self.tasks.len()).collect();
        self.by_age.clear();
        self.slowest = None;
        for worker in self.workers.values_mut() {
            worker.leases.clear();
            let completed = std::mem::take(&mut worker.completed);
            worker.cached = if repeats { completed } else { Vec::new() };
        }
    }

    pub fn join(&mut self, worker: WorkerId, now: Instant) {
        let member = Worker {
            seen: now,
            leases: BTreeMap::new(),
            completed: Vec::new(),
            cached: Vec::new(),
        };
        self.workers.insert(worker, member);
    }

    /// Takes back a worker's tasks, with no blame on them.
    pub fn leave(&mut self, worker: WorkerId) {
        let Some(gone) = self.workers.remove(&worker) else { return };
        for index in gone.leases.into_keys() {
            self.release(index);
        }
    }

    /// How many tasks a worker holds, if it is a member.
    pub fn held(&self, worker: WorkerId) -> Option<usize> {
        self.workers.get(&worker).map(|worker| worker.leases.len())
    }

    /// Renews a member's leases on `running`, and returns those of them that are not needed.
    pub fn renew(
        &mut self,
        worker: WorkerId,
        running: &[TaskId],
        now: Instant,
    ) -> Option<Vec<TaskId>> {
        let (open, unneeded): (Vec<_>, Vec<_>) =
            running.iter().partition(|&&id| self.open(id).is_some());
        let worker = self.workers.get_mut(&worker)?;
        worker.seen = now;
        for id in open {
            if let Some(lease) = worker.leases.get_mut(&((id - self.first_id) as usize)) {
                lease.renewed = now;
            }
        }
        Some(unneeded)
    }

    /// The index of the task `id`, if it is of this stage and not done.
    pub fn open(&self, id: TaskId) -> Option<usize> {
        let index = usize::try_from(id.checked_sub(self.first_id)?).ok()?;
        (!self.tasks.get(index)?.done).then_some(index)
    }

    /// Leases a task to a member, if there is one for it.
    pub fn grant(&mut self, worker: WorkerId, now: Instant) -> Option<Grant> {
        let busy = self.held(worker)? > 0;
        // A second task only fills gaps, so it must not be taken from a worker that has none.
        if busy && self.pending.len() < self.workers.len() {
            return None;
        }
        let index = match self.next_pending(worker, now) {
            Some(index) => index,
            None if busy => return None,
            None => self.backup(worker, now)?,
        };
        self.pending.remove(&index);
        self.by_age.push_back((index, now));
        self.workers.get_mut(&worker)?.leases.insert(index, Lease { granted: now, renewed: now });
        let entry = &mut self.tasks[index];
        entry.holders += 1;
        let is_first = !entry.started;
        entry.started = true;
        let suspect = entry.suspect || entry.holders > 1;
        Some(Grant { id: self.first_id + index as u64, index, suspect, is_first })
    }

    fn next_pending(&mut self, worker: WorkerId, now: Instant) -> Option<usize> {
        let cached = &mut self.workers.get_mut(&worker)?.cached;
        // Each worker takes its cached tasks from the back, and others' from the front, so that
        // they take each other's as late as they can.
        let cached = std::iter::from_fn(|| cached.pop()).find(|index| self.pending.contains(index));
        cached.iter().chain(&self.pending).copied().find(|&index| self.may_try(worker, index, now))
    }

    /// The oldest task that has run suspiciously long with one holder.
    fn backup(&mut self, worker: WorkerId, now: Instant) -> Option<usize> {
        self.by_age.retain(|&(index, _)| self.tasks[index].holders > 0);
        let age = self.slowest.map_or(self.lease, |slowest| (2 * slowest).max(LEAST_BACKUP_AGE));
        let old = self.by_age.iter().take_while(|&&(_, since)| now.duration_since(since) >= age);
        old.map(|&(index, _)| index)
            .find(|&i| self.tasks[i].holders == 1 && self.may_try(worker, i, now))
    }

    /// A worker that failed a task leaves it to the others, and to time.
    fn may_try(&self, worker: WorkerId, index: usize, now: Instant) -> bool {
        let failures = &self.tasks[index].failures;
        failures.iter().rfind(|failure| failure.0 == worker).is_none_or(|&(_, when)| {
            now >= when + RETRY * failures.len() as u32 && self.all_have_failed(index)
        })
    }

    fn all_have_failed(&self, index: usize) -> bool {
        self.workers.keys().all(|&worker| self.tasks[index].failures.iter().any(|f| f.0 == worker))
    }

    /// Counts a valid report, even one whose lease has run out, unless another came first.
    pub fn complete(&mut self, worker: WorkerId, id: TaskId, now: Instant) -> bool {
        let Some(index) = self.open(id) else { return false };
        let mut others = self.tasks[index].holders;
        if let Some(worker) = self.workers.get_mut(&worker) {
            worker.completed.push(index);
            if let Some(lease) = worker.leases.remove(&index) {
                self.slowest = self.slowest.max(Some(now.duration_since(lease.granted)));
                others -= 1;
            }
        }
        if others > 0 {
            for worker in self.workers.values_mut() {
                worker.leases.remove(&index);
            }
        }
        self.pending.remove(&index);
        self.tasks[index] = Entry { done: true, ..Entry::default() };
        true
    }

    /// Ends a lease in failure. Returns whether the task is hopeless.
    pub fn fail(&mut self, worker: WorkerId, id: TaskId, now: Instant) -> bool {
        let Some(index) = self.open(id) else { return false };
        if self.workers.get_mut(&worker).and_then(|worker| worker.leases.remove(&index)).is_none() {
            return false;
        }
        self.release(index);
        self.tasks[index].failures.push((worker, now));
        let failures = self.tasks[index].failures.len();
        failures >= MOST_FAILURES || (failures >= FAILURES && self.all_have_failed(index))
    }

    /// Ends the leases and memberships that were not renewed in time. Returns the workers that are
    /// gone, and a task that has lost too many.
    pub fn expire(&mut self, now: Instant) -> (Vec<WorkerId>, Option<usize>) {
        let mut orphans = Vec::new();
        for worker in self.workers.values_mut() {
            let is_gone = now - worker.seen > self.lease;
            let ended = worker
                .leases
                .extract_if(.., |_, lease| is_gone || now - lease.renewed > self.lease);
            orphans.extend(ended.map(|(index, _)| index));
        }
        for &index in &orphans {
            self.release(index);
            self.tasks[index].suspect = true;
            self.tasks[index].losses += 1;
            self.lost += 1;
        }
        let gone = self.workers.extract_if(.., |_, worker| now - worker.seen > self.lease);
        let gone = gone.map(|(id, _)| id).collect();
        (gone, orphans.into_iter().find(|&index| self.tasks[index].losses >= MOST_LOSSES))
    }

    fn release(&mut self, index: usize) {
        self.tasks[index].holders -= 1;
        if self.tasks[index].holders == 0 {
            self.pending.insert(index);
        }
    }
}

#[cfg(test)]
#[path = "leases_tests.rs"]
mod tests;
