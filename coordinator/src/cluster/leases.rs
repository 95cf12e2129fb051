//! The lease table: who runs which task, and what happens when they go quiet.
//!
//! It does no I/O and reads no clock. A task runs at least once and counts exactly once: only the
//! first [`complete`](Table::complete) of it returns true.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    time::{Duration, Instant},
};

/// A task fails for good after this many failures, once every worker has had a go at it.
const FAILURES: usize = 3;
/// ... or after this many, in a large cluster.
const MOST_FAILURES: usize = 12;
/// A task that loses this many workers is no victim of chance.
const MOST_LOSSES: u32 = 12;
/// The pause before a worker retries what it failed itself, for each failure so far.
const RETRY: Duration = Duration::from_millis(500);
/// No task younger than this gets a spare copy.
const LEAST_SPARE_AGE: Duration = Duration::from_secs(2);

pub type WorkerId = u64;
/// Unique over all stages, so that a late report never counts for a later task.
pub type TaskId = u64;

pub struct Table {
    lease: Duration,
    workers: BTreeMap<WorkerId, Worker>,
    first_id: TaskId,
    tasks: Vec<Entry>,
    /// Tasks that are not done and that nobody holds.
    pending: BTreeSet<usize>,
    /// Tasks in the order in which they were leased, and when. Entries go stale.
    by_age: VecDeque<(usize, Instant)>,
    slowest: Option<Duration>,
    /// Leases that ran out, over all stages.
    pub lost: u64,
}

struct Worker {
    seen: Instant,
    /// When each of its tasks was leased, and last renewed.
    leases: BTreeMap<usize, (Instant, Instant)>,
    /// The tasks that it did in this stage, and in the last one, whose data it may have cached.
    completed: Vec<usize>,
    familiar: Vec<usize>,
}

#[derive(Clone, Default)]
struct Entry {
    done: bool,
    started: bool,
    careful: bool,
    holders: u8,
    losses: u32,
    failures: Vec<(WorkerId, Instant)>,
}

/// A lease.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grant {
    pub id: TaskId,
    pub index: usize,
    /// Whether an earlier attempt vanished or hangs.
    pub careful: bool,
    /// Whether it is the task's first.
    pub first: bool,
}

impl Table {
    pub fn new(lease: Duration, first_id: TaskId) -> Self {
        let (workers, tasks, pending, by_age) = Default::default();
        Self { lease, workers, first_id, tasks, pending, by_age, slowest: None, lost: 0 }
    }

    /// Starts a stage with one task for each flag. If it `repeats` the last stage's data, workers
    /// get the tasks that they had before, where they can.
    pub fn begin(&mut self, careful: impl IntoIterator<Item = bool>, repeats: bool) {
        self.first_id += self.tasks.len() as u64;
        self.tasks =
            careful.into_iter().map(|careful| Entry { careful, ..Entry::default() }).collect();
        self.pending = (0..self.tasks.len()).collect();
        self.by_age.clear();
        self.slowest = None;
        for worker in self.workers.values_mut() {
            worker.leases.clear();
            worker.familiar = std::mem::take(&mut worker.completed);
            worker.familiar.retain(|_| repeats);
        }
    }

    pub fn join(&mut self, worker: WorkerId, now: Instant) {
        let (leases, completed, familiar) = Default::default();
        self.workers.insert(worker, Worker { seen: now, leases, completed, familiar });
    }

    /// Takes back a worker's tasks, with no blame on them.
    pub fn leave(&mut self, worker: WorkerId) {
        for index in
            self.workers.remove(&worker).into_iter().flat_map(|gone| gone.leases.into_keys())
        {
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
            worker
                .leases
                .entry((id - self.first_id) as usize)
                .and_modify(|(_, renewed)| *renewed = now);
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
            None => self.spare(worker, now)?,
        };
        self.pending.remove(&index);
        self.by_age.push_back((index, now));
        self.workers.get_mut(&worker)?.leases.insert(index, (now, now));
        let entry = &mut self.tasks[index];
        entry.holders += 1;
        let first = !std::mem::replace(&mut entry.started, true);
        let careful = entry.careful || entry.holders > 1;
        Some(Grant { id: self.first_id + index as u64, index, careful, first })
    }

    fn next_pending(&mut self, worker: WorkerId, now: Instant) -> Option<usize> {
        let familiar = &mut self.workers.get_mut(&worker)?.familiar;
        // Others' familiar tasks go from their back, so strangers start at the front.
        let familiar =
            std::iter::from_fn(|| familiar.pop()).find(|index| self.pending.contains(index));
        familiar
            .iter()
            .chain(&self.pending)
            .copied()
            .find(|&index| self.may_try(worker, index, now))
    }

    /// The oldest task that has run suspiciously long with one holder.
    fn spare(&mut self, worker: WorkerId, now: Instant) -> Option<usize> {
        self.by_age.retain(|&(index, _)| self.tasks[index].holders > 0);
        let age = self.slowest.map_or(self.lease, |slowest| (2 * slowest).max(LEAST_SPARE_AGE));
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
            if let Some((since, _)) = worker.leases.remove(&index) {
                self.slowest = self.slowest.max(Some(now.duration_since(since)));
                others -= 1;
            }
        }
        if others > 0 {
            self.workers.values_mut().for_each(|worker| _ = worker.leases.remove(&index));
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
        let lease = self.lease;
        let late = move |then: Instant| now.duration_since(then) > lease;
        let mut orphans = Vec::new();
        for worker in self.workers.values_mut() {
            let gone = late(worker.seen);
            let ended = worker.leases.extract_if(.., |_, &mut (_, renewed)| gone || late(renewed));
            orphans.extend(ended.map(|(index, _)| index));
        }
        for &index in &orphans {
            self.release(index);
            self.tasks[index].careful = true;
            self.tasks[index].losses += 1;
            self.lost += 1;
        }
        let gone =
            self.workers.extract_if(.., |_, worker| late(worker.seen)).map(|(id, _)| id).collect();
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
