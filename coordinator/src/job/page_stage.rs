//! A stage that goes over pages, and that a restart takes up where it was.
//!
//! The pages are cut into tasks of one size. A restart leaves out those of finished tasks and cuts
//! the rest in the same way, which gives the very tasks that were left.

use ductus_archive::{Page, checksum};
use ductus_model::Model;
use ductus_proto::{CRASHED, Outcome, Task, Work};

use super::{driver::Driver, journal::Journal, page_set::PageSet};
use crate::{JobError, cluster::Stage};

pub(super) struct PageStage<'a> {
    pub title: &'static str,
    pub unit: &'static str,
    pub model: Option<&'a Model>,
    pub set: &'a PageSet,
    /// Pages in a task.
    pub task_size: usize,
    /// The work for the pages at these positions in the set.
    pub work: &'a dyn Fn(&[usize]) -> Work,
}

/// A finished task.
pub(super) struct Done {
    /// Its pages' positions in the set.
    pub positions: Vec<usize>,
    pub outcome: Outcome,
}

impl Done {
    /// The positions of the pages that were not skipped.
    pub fn kept(&self) -> impl Iterator<Item = usize> {
        self.outcome.kept(self.positions.iter().copied())
    }

    /// The positions of the others, with the reasons.
    pub fn skipped(&self) -> impl Iterator<Item = (usize, &String)> {
        self.outcome.skipped.iter().map(|(&at, reason)| (self.positions[at as usize], reason))
    }
}

/// A stage with what earlier runs did of it.
pub(super) struct Resumed {
    journal: Journal,
    model: (Vec<u8>, String),
    done: Vec<Done>,
    /// The positions that are left to do.
    pub left: Vec<usize>,
}

/// Pages in a task that decodes them: enough tasks for a few workers to end together, and few
/// enough that a million pages make thousands of files. It must not depend on the workers.
pub(super) fn task_size(pages: usize) -> usize {
    pages.div_ceil(48).clamp(8, 512)
}

/// The error for a stage over `set` in which every page was skipped.
pub(super) fn nothing_usable(set: &PageSet, done: &[Done]) -> JobError {
    let first = done.iter().flat_map(Done::skipped).next();
    first.map_or(JobError::NoScans(set.root.clone()), |(at, reason)| JobError::NoUsablePage {
        root: set.root.clone(),
        id: set.pages[at].id(),
        reason: reason.clone(),
    })
}

impl PageStage<'_> {
    fn positions(&self, pages: &[Page]) -> Option<Vec<usize>> {
        pages.iter().map(|page| self.set.pages.binary_search(page).ok()).collect()
    }
}

impl Driver<'_> {
    /// Gets the pages at the sorted positions `wanted` done. Returns the tasks in page order.
    pub fn run_stage(&self, stage: &PageStage, wanted: Vec<usize>) -> Result<Vec<Done>, JobError> {
        self.finish_stage(stage, self.resume_stage(stage, wanted)?)
    }

    pub fn resume_stage(
        &self,
        stage: &PageStage,
        mut wanted: Vec<usize>,
    ) -> Result<Resumed, JobError> {
        let model = stage.model.map(|model| model.bytes().to_vec()).unwrap_or_default();
        let hash = if model.is_empty() { String::new() } else { checksum(&model) };
        let template = Task {
            model: hash.clone(),
            root: stage.set.root.clone(),
            pages: Vec::new(),
            work: (stage.work)(&[]),
        };
        let journal = Journal::open(
            self.output,
            &template,
            self.job.part(),
            stage.model.map(Model::dimensions),
        )?;

        let mut open = vec![false; stage.set.pages.len()];
        wanted.iter().for_each(|&at| open[at] = true);
        let mut done = Vec::new();
        for (pages, outcome) in journal.finished()? {
            if let Some(positions) =
                stage.positions(&pages).filter(|all| all.iter().all(|&at| open[at]))
            {
                positions.iter().for_each(|&at| open[at] = false);
                done.push(Done { positions, outcome });
            }
        }
        wanted.retain(|&at| open[at]);
        Ok(Resumed { journal, model: (model, hash), done, left: wanted })
    }

    pub fn finish_stage(&self, stage: &PageStage, resumed: Resumed) -> Result<Vec<Done>, JobError> {
        let Resumed { journal, model: (model, hash), mut done, left } = resumed;
        let PageSet { root, pages } = stage.set;
        if !left.is_empty() {
            let before: usize = done.iter().map(|done| done.positions.len()).sum();
            let resuming =
                if before > 0 { format!(", after {before} done earlier") } else { String::new() };
            tracing::info!("{}: {} {}{resuming}", stage.title, left.len(), stage.unit);
            self.pool.announce(
                stage.title,
                stage.unit,
                before as u64,
                (before + left.len()) as u64,
            );

            let task = |positions: &[usize]| Task {
                model: hash.clone(),
                root: root.clone(),
                pages: positions.iter().map(|&at| pages[at].clone()).collect(),
                work: (stage.work)(positions),
            };
            let tasks: Vec<Task> = left.chunks(stage.task_size).map(task).collect();
            let careful = tasks
                .iter()
                .map(|task| journal.was_started(task) || self.has_crasher(task))
                .collect();
            let run = Stage {
                tasks,
                careful,
                model: model.into(),
                repeats: false,
                ledger: Box::new(journal),
            };
            self.pool.run(run, |task, outcome| {
                let positions =
                    stage.positions(&task.pages).expect("a task's pages are from its set");
                done.push(Done { positions, outcome });
                Ok(task.pages.len() as u64)
            })?;
        }
        let crashed =
            done.iter().flat_map(Done::skipped).filter(|(_, reason)| reason.starts_with(CRASHED));
        self.crashers.borrow_mut().extend(crashed.map(|(at, _)| (root.clone(), pages[at].clone())));
        done.sort_unstable_by_key(|done| done.positions.first().copied());
        Ok(done)
    }

    fn has_crasher(&self, task: &Task) -> bool {
        let crashers = self.crashers.borrow();
        crashers
            .iter()
            .any(|(root, page)| *root == task.root && task.pages.binary_search(page).is_ok())
    }
}
