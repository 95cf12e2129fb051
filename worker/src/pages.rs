//! From a task's pages to their descriptors, within the memory budget.
//!
//! Files are read, and memory is waited for, on plain threads. Only the computing goes to rayon's
//! pool, so a slow disk or a huge page never leaves a core idle that another page could use.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use ductus_archive::{Location, MAX_FILE, Page};
use ductus_features::Descriptors;
use ductus_model::Model;

use crate::{TaskError, tasks::Attempt};

/// The most pages of one task that are under way at once.
pub(crate) const MAX_READERS: usize = 32;

/// What came of a page, or why it is skipped.
pub(crate) type Verdict<T> = Result<T, String>;

/// A page's descriptors, for each stream.
pub(crate) type Described = Arc<Vec<Descriptors>>;

impl Attempt<'_> {
    /// Calls `then`, on rayon's pool, with the descriptors of each of `pages`.
    pub fn describe<T: Send>(
        &self,
        model: &Model,
        pages: &[&Page],
        then: impl Fn(&Page, Described) -> T + Sync,
    ) -> Result<Vec<Verdict<T>>, TaskError> {
        let files: Vec<&[&Page]> = pages.chunk_by(|a, b| a.file == b.file).collect();
        let verdicts =
            self.fan_out(readers(), &files, |pages| self.describe_file(model, pages, &then))?;
        Ok(verdicts.into_iter().flatten().collect())
    }

    fn describe_file<T: Send>(
        &self,
        model: &Model,
        pages: &[&Page],
        then: &(impl Fn(&Page, Described) -> T + Sync),
    ) -> Result<Vec<Verdict<T>>, TaskError> {
        let (first, file) = (pages[0], self.root.join(&pages[0].file));
        let all_skipped = |reason: String| Ok(pages.iter().map(|_| Err(reason.clone())).collect());
        if first.bytes > MAX_FILE {
            return all_skipped(format!("the file is larger than {} GiB", MAX_FILE >> 30));
        }
        let cached: Vec<_> =
            pages.iter().map(|page| self.site.described.take(&key(&file, page))).collect();
        let pages_and_cached: Vec<_> = pages.iter().copied().zip(&cached).collect();
        if let Some(all) = cached.iter().cloned().collect::<Option<Vec<_>>>() {
            let all: Vec<_> = pages.iter().zip(all).collect();
            return self.fan_out(readers(), &all, |(page, found)| {
                Ok(self.compute(page, || Ok(then(page, Arc::clone(found)))))
            });
        }

        // A volume is counted among the site's `volumes`.
        let is_volume = first.count > 1;
        let _file_memory = (!is_volume).then(|| self.site.file_memory.borrow(first.bytes));
        let scan = match self.site.volumes.open(&file, is_volume)? {
            Ok(scan) => scan,
            Err(error) => return all_skipped(error.to_string()),
        };
        self.fan_out(readers(), &pages_and_cached, |&(page, cached)| {
            let index = page.index as usize;
            let _memory =
                self.site.page_memory.borrow(scan.memory(index) + model.memory(scan.pixels(index)));
            Ok(self.compute(page, || {
                let described = match cached {
                    Some(found) => Arc::clone(found),
                    None => {
                        let image = model.page(&scan, index).map_err(|error| error.to_string())?;
                        Arc::new(model.describe(&image).map_err(|error| error.to_string())?)
                    }
                };
                Ok(then(page, described))
            }))
        })
    }

    /// Runs `work` on rayon's pool. A fault of ours on one page must not cost the job.
    fn compute<T: Send>(
        &self,
        page: &Page,
        work: impl FnOnce() -> Verdict<T> + Send,
    ) -> Verdict<T> {
        let name = self.root.join(&page.id()).to_string();
        rayon::scope(|_| self.site.watchdog.watch(name, || catch_unwind(AssertUnwindSafe(work))))
            .unwrap_or_else(|_| Err("ductus failed on this page: please report it".into()))
    }

    /// Offers a page's descriptors to the task that will encode it.
    pub fn keep(&self, page: &Page, described: Described) {
        let bytes = Descriptors::total_bytes(&*described);
        self.site.described.offer(key(&self.root.join(&page.file), page), described, bytes);
    }

    /// Maps `items` in order on up to `readers` plain threads, until one fails or the task is cancelled.
    pub fn fan_out<I: Sync, T: Send>(
        &self,
        readers: usize,
        items: &[I],
        work: impl Fn(&I) -> Result<T, TaskError> + Sync,
    ) -> Result<Vec<T>, TaskError> {
        let next = AtomicUsize::new(0);
        let reader = || {
            let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            let results = indices.take_while(|&index| index < items.len()).map(|index| {
                let result = self.go_on().and_then(|()| work(&items[index]));
                if result.is_err() {
                    next.store(items.len(), Ordering::Relaxed);
                }
                (index, result)
            });
            results.collect::<Vec<_>>()
        };
        let readers = readers.min(items.len());
        let mut results = std::thread::scope(|scope| {
            let others: Vec<_> = (1..readers).map(|_| scope.spawn(reader)).collect();
            let mut results = reader();
            results.extend(
                others.into_iter().flat_map(|other| other.join().expect("a reader panicked")),
            );
            results
        });
        results.sort_unstable_by_key(|&(index, _)| index);
        results.into_iter().map(|(_, result)| result).collect()
    }
}

fn readers() -> usize {
    rayon::current_num_threads().min(MAX_READERS)
}

/// The same page has other ids as a training page, and other pages may have its id.
fn key(file: &Location, page: &Page) -> (Location, Page) {
    (file.clone(), Page { file: String::new(), ..*page })
}
