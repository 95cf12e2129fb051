//! Running a stage that goes over pages, so that a restart takes it up where it was.
//!
//! The pages are cut into tasks of one size. A restart leaves out those of finished tasks and cuts
//! the rest in the same way, which gives the very tasks that were left.

use std::collections::HashSet;

use ductus_archive::{Location, Output, Page, Part};
use ductus_model::Model;
use ductus_proto::{CRASHED, Outcome, Task, Work};

use super::{journal::Journal, page_set::PageSet};
use crate::{
    cluster::{Pool, Stage},
    error::JobError,
};

/// A stage is cut into about this many tasks: enough for a few workers to end together.
const TASKS_A_STAGE: usize = 48;
/// Fewer pages would not keep a worker's threads busy.
const LEAST_PAGES_A_TASK: usize = 8;
/// This bounds what a lost task costs, and a million pages still make only thousands of files.
const MOST_PAGES_A_TASK: usize = 512;
/// The most values in a shard. A worker holds a whole shard in memory, and these are 64 MiB.
const MOST_VALUES_A_SHARD: usize = 1 << 24;

/// Pages in a task that decodes them. It must not depend on the workers, or the shards would.
pub(super) fn task_size(pages: usize) -> usize {
    pages.div_ceil(TASKS_A_STAGE).clamp(LEAST_PAGES_A_TASK, MOST_PAGES_A_TASK)
}

/// Pages in a task that writes a shard.
pub(super) fn shard_size(pages: usize, model: &Model) -> usize {
    task_size(pages).min(MOST_VALUES_A_SHARD / model.dimensions()).max(1)
}

/// Runs a job's stages on its workers.
pub(super) struct Stages<'a> {
    pub output: &'a Output,
    pub pool: &'a Pool,
    pub part: Option<Part>,
    /// Pages that crashed processes in one stage, which makes their tasks suspect in the next.
    crashing_pages: HashSet<(Location, Page)>,
}

/// The same work for each of some pages.
pub(super) struct PageStage<'a> {
    /// The stage's name in the log and in the job's status.
    pub title: &'static str,
    /// What its progress is counted in.
    pub unit: &'static str,
    pub model: Option<&'a Model>,
    pub set: &'a PageSet,
    /// Pages in a task.
    pub task_size: usize,
    /// The work for the pages at these positions in the set.
    pub work: &'a dyn Fn(&[usize]) -> Work,
}

/// A task that is done.
pub(super) struct FinishedTask {
    /// Its pages' positions in the set.
    pub positions: Vec<usize>,
    pub outcome: Outcome,
}

/// What earlier runs did of a stage.
pub(super) struct Resumed {
    journal: Journal,
    finished: Vec<FinishedTask>,
    /// The positions that are left to do.
    pub left: Vec<usize>,
}

impl<'a> Stages<'a> {
    pub fn new(output: &'a Output, pool: &'a Pool, part: Option<Part>) -> Self {
        Self { output, pool, part, crashing_pages: HashSet::new() }
    }

    /// Gets the pages at the sorted positions `wanted` done. Returns the tasks in page order.
    pub fn run(
        &mut self,
        stage: &PageStage,
        wanted: Vec<usize>,
    ) -> Result<Vec<FinishedTask>, JobError> {
        let resumed = self.resume(stage, wanted)?;
        self.finish(stage, resumed)
    }

    /// Gets every page of the stage's set done, and fails if all of them are skipped.
    pub fn run_all(&mut self, stage: &PageStage) -> Result<Vec<FinishedTask>, JobError> {
        let PageSet { root, pages } = stage.set;
        let finished = self.run(stage, (0..pages.len()).collect())?;
        if finished.iter().any(|task| task.kept().next().is_some()) {
            return Ok(finished);
        }
        Err(match finished.iter().flat_map(FinishedTask::skipped).next() {
            Some((position, reason)) => JobError::NoUsablePage {
                root: root.clone(),
                id: pages[position].id(),
                reason: reason.clone(),
            },
            None => JobError::NoScans(root.clone()),
        })
    }

    /// The first half of [`run`](Self::run): finds the wanted pages that the journal has.
    pub fn resume(&self, stage: &PageStage, mut wanted: Vec<usize>) -> Result<Resumed, JobError> {
        let dimensions = stage.model.map_or(0, Model::dimensions);
        let journal = Journal::open(self.output, &stage.task(&[]), self.part, dimensions)?;

        let mut is_left = vec![false; stage.set.pages.len()];
        for &position in &wanted {
            is_left[position] = true;
        }
        let mut finished = Vec::new();
        for (pages, outcome) in journal.finished()? {
            // A task counts whole or not at all, since its pages share one chunk or shard.
            let Some(positions) = stage.positions(&pages) else { continue };
            if positions.iter().all(|&position| is_left[position]) {
                for &position in &positions {
                    is_left[position] = false;
                }
                finished.push(FinishedTask { positions, outcome });
            }
        }
        wanted.retain(|&position| is_left[position]);
        Ok(Resumed { journal, finished, left: wanted })
    }

    /// The second half of [`run`](Self::run): has the workers do the pages that are left.
    pub fn finish(
        &mut self,
        stage: &PageStage,
        Resumed { journal, mut finished, left }: Resumed,
    ) -> Result<Vec<FinishedTask>, JobError> {
        if !left.is_empty() {
            let done_earlier = finished.iter().map(|task| task.positions.len()).sum();
            self.announce(stage, done_earlier, left.len());
            let tasks: Vec<Task> = left.chunks(stage.task_size).map(|at| stage.task(at)).collect();
            let suspect =
                tasks.iter().map(|task| journal.was_started(task) || self.has_crashing_page(task));
            let leased = Stage {
                suspect: suspect.collect(),
                tasks,
                model: stage.model.map(|model| model.bytes().to_vec()).unwrap_or_default().into(),
                repeats: false,
                hooks: Box::new(journal),
            };
            self.pool.run(leased, |task, outcome| {
                let positions = stage.positions(&task.pages).expect("its pages are from the set");
                finished.push(FinishedTask { positions, outcome });
                Ok(task.pages.len() as u64)
            })?;
        }
        let PageSet { root, pages } = stage.set;
        for (position, reason) in finished.iter().flat_map(FinishedTask::skipped) {
            if reason.starts_with(CRASHED) {
                self.crashing_pages.insert((root.clone(), pages[position].clone()));
            }
        }
        finished.sort_unstable_by_key(|task| task.positions.first().copied());
        Ok(finished)
    }

    fn announce(&self, stage: &PageStage, done_earlier: usize, left: usize) {
        let PageStage { title, unit, .. } = stage;
        // Before the log, so that whoever reads that finds the status up to date.
        self.pool.announce(title, unit, done_earlier as u64, (done_earlier + left) as u64);
        match done_earlier {
            0 => tracing::info!("{title}: {left} {unit}"),
            _ => tracing::info!("{title}: {left} {unit}, after {done_earlier} done earlier"),
        }
    }

    fn has_crashing_page(&self, task: &Task) -> bool {
        self.crashing_pages
            .iter()
            .any(|(root, page)| *root == task.root && task.pages.binary_search(page).is_ok())
    }
}

impl PageStage<'_> {
    /// The task for the pages at these positions.
    fn task(&self, positions: &[usize]) -> Task {
        Task {
            model: self.model.map_or("", Model::hash).to_owned(),
            root: self.set.root.clone(),
            pages: positions.iter().map(|&position| self.set.pages[position].clone()).collect(),
            work: (self.work)(positions),
        }
    }

    /// The positions of `pages`, if the set has every one of them.
    fn positions(&self, pages: &[Page]) -> Option<Vec<usize>> {
        pages.iter().map(|page| self.set.pages.binary_search(page).ok()).collect()
    }
}

impl FinishedTask {
    /// The positions of the pages that were not skipped.
    pub fn kept(&self) -> impl Iterator<Item = usize> {
        self.outcome.kept(self.positions.iter().copied())
    }

    /// The positions of the others, with the reasons.
    pub fn skipped(&self) -> impl Iterator<Item = (usize, &String)> {
        self.outcome.skipped.iter().map(|(&index, reason)| (self.positions[index as usize], reason))
    }
}
