//! A task's pages, and which of them are skipped.

use std::collections::BTreeMap;

use ductus_archive::Page;

use crate::pages::PageResult;

pub(super) struct TaskPages<'a> {
    pub all: &'a [Page],
    /// Why pages give nothing, by their position in the task.
    pub skipped: BTreeMap<u32, String>,
}

impl<'a> TaskPages<'a> {
    /// The pages that are not skipped, with their positions.
    pub fn remaining(&self) -> impl Iterator<Item = (u32, &'a Page)> {
        (0..).zip(self.all).filter(|(position, _)| !self.skipped.contains_key(position))
    }

    /// Skips those of the pages at `positions` that failed, and returns what the others gave.
    pub fn skip_failures<T>(
        &mut self,
        positions: Vec<u32>,
        results: Vec<PageResult<T>>,
    ) -> BTreeMap<u32, T> {
        let mut values = BTreeMap::new();
        for (position, result) in positions.into_iter().zip(results) {
            match result {
                Ok(value) => {
                    values.insert(position, value);
                }
                Err(reason) => {
                    self.skipped.insert(position, reason);
                }
            }
        }
        values
    }
}
