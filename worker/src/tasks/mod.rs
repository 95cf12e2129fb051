//! The tasks, as plain blocking functions.

mod encode;
mod task_pages;
mod train;

use std::collections::BTreeMap;

use ductus_model::Model;
use ductus_proto::{Malformed, Outcome, Product, Task, Work};

use self::task_pages::TaskPages;
use crate::{attempt::Attempt, error::TaskError};

/// Does `task`, leaving out the pages that are `skipped` already.
pub(crate) fn run(
    attempt: &Attempt,
    task: &Task,
    model: Option<&Model>,
    skipped: BTreeMap<u32, String>,
) -> Result<Outcome, TaskError> {
    let mut pages = TaskPages { all: &task.pages, skipped };
    let model = model.ok_or(Malformed("a task without its model"));
    let product = match &task.work {
        Work::Count => {
            let files: Vec<_> = pages.remaining().map(|(_, file)| file).collect();
            Product::Counts(crate::pages::count(attempt, &files)?)
        }
        Work::Sample { per_page, keep } => {
            train::sample(attempt, model?, &mut pages, *per_page, *keep)?
        }
        Work::Accumulate { chunks } => train::accumulate(attempt, model?, chunks)?,
        Work::Encode { whiten, reuse } => {
            encode::encode(attempt, model?, &mut pages, *whiten, reuse)?
        }
    };
    Ok(Outcome { skipped: pages.skipped, product })
}
