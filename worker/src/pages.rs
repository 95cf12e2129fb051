//! From a task's pages to their descriptors, within the memory budget.
//!
//! Files are read, and memory is waited for, on plain threads. Only the computing goes to rayon's
//! pool, so a slow disk or a huge page never leaves a core idle that another page could use.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use ductus_archive::{Location, MAX_FILE, Page};
use ductus_features::Descriptors;
use ductus_model::{Description, Model};
use ductus_scan::Scan;

use crate::{attempt::Attempt, error::TaskError};

/// The most pages of one task that are under way at once. Each has a thread that waits for it, and
/// a larger machine runs more tasks side by side.
const MOST_READERS: usize = 32;
/// Counting pages is nearly all waiting for the storage, so its threads do not go by the cores.
const COUNTING_READERS: usize = 16;

/// What came of a page, or why it is skipped.
pub(crate) type PageResult<T> = Result<T, String>;

/// A page's descriptors, for each stream.
pub(crate) type PageDescriptors = Arc<Description>;

/// The number of pages in each file.
pub(crate) fn count(attempt: &Attempt, files: &[&Page]) -> Result<Vec<u32>, TaskError> {
    attempt.map_blocking(COUNTING_READERS, files, |page| {
        // Only a PDF is read whole, and its name is a good enough hint for a budget.
        let is_pdf = page.file.to_ascii_lowercase().ends_with(".pdf");
        let _memory = is_pdf.then(|| attempt.state.file_memory.borrow(page.bytes));
        Ok(attempt.root.join(&page.file).count_pages(page.bytes)?)
    })
}

/// Calls `then`, on rayon's pool, with the descriptors of each of `pages`.
pub(crate) fn describe<T: Send>(
    attempt: &Attempt,
    model: &Model,
    pages: &[&Page],
    then: impl Fn(&Page, PageDescriptors) -> PageResult<T> + Sync,
) -> Result<Vec<PageResult<T>>, TaskError> {
    let files: Vec<&[&Page]> = pages.chunk_by(|a, b| a.file == b.file).collect();
    let results = attempt.map_blocking(readers(attempt), &files, |pages| {
        describe_file(attempt, model, pages, &then)
    })?;
    Ok(results.into_iter().flatten().collect())
}

/// The same for `pages` that are all in one file.
fn describe_file<T: Send>(
    attempt: &Attempt,
    model: &Model,
    pages: &[&Page],
    then: &(impl Fn(&Page, PageDescriptors) -> PageResult<T> + Sync),
) -> Result<Vec<PageResult<T>>, TaskError> {
    let state = attempt.state;
    let first = pages[0];
    if first.bytes > MAX_FILE {
        return Ok(skip_all(pages, &format!("the file is larger than {} GiB", MAX_FILE >> 30)));
    }
    let with_cached: Vec<(&Page, Option<PageDescriptors>)> = pages
        .iter()
        .map(|&page| (page, state.descriptors.take(&cache_key(attempt.root, page))))
        .collect();
    if with_cached.iter().all(|(_, cached)| cached.is_some()) {
        return attempt.map_blocking(readers(attempt), &with_cached, |(page, cached)| {
            let descriptors = cached.clone().expect("every page is cached");
            Ok(compute(attempt, page, || then(page, descriptors)))
        });
    }

    // A file of several pages stays open between tasks, and so counts among the `volumes`.
    let is_volume = first.count > 1;
    let _file_memory = (!is_volume).then(|| state.file_memory.borrow(first.bytes));
    let scan = match state.volumes.open(&attempt.root.join(&first.file), is_volume)? {
        Ok(scan) => scan,
        Err(error) => return Ok(skip_all(pages, &error.to_string())),
    };
    attempt.map_blocking(readers(attempt), &with_cached, |(page, cached)| {
        let index = page.index as usize;
        let bytes = scan.memory(index) + model.memory(scan.pixels(index));
        let _page_memory = state.page_memory.borrow(bytes);
        Ok(compute(attempt, page, || match cached {
            Some(descriptors) => then(page, Arc::clone(descriptors)),
            None => then(page, describe_page(model, &scan, index)?),
        }))
    })
}

fn describe_page(model: &Model, scan: &Scan, index: usize) -> PageResult<PageDescriptors> {
    let image = model.page(scan, index).map_err(|error| error.to_string())?;
    model.describe(&image).map(Arc::new).map_err(|error| error.to_string())
}

/// Runs `work` on rayon's pool. A fault of ours on one page must not cost the job.
fn compute<T: Send>(
    attempt: &Attempt,
    page: &Page,
    work: impl FnOnce() -> PageResult<T> + Send,
) -> PageResult<T> {
    let state = attempt.state;
    let name = attempt.root.join(&page.id()).to_string();
    let caught = state
        .threads
        .install(|| state.watchdog.watch(name, || catch_unwind(AssertUnwindSafe(work))));
    caught.unwrap_or_else(|_| Err("ductus failed on this page: please report it".into()))
}

/// Offers a page's descriptors to the task that will encode it.
pub(crate) fn cache(attempt: &Attempt, page: &Page, descriptors: PageDescriptors) {
    let bytes = Descriptors::total_bytes(&descriptors.streams);
    attempt.state.descriptors.offer(cache_key(attempt.root, page), descriptors, bytes);
}

/// The same page has other ids as a training page, and other pages may have its id.
fn cache_key(root: &Location, page: &Page) -> (Location, Page) {
    (root.join(&page.file), Page { file: String::new(), ..*page })
}

fn skip_all<T>(pages: &[&Page], reason: &str) -> Vec<PageResult<T>> {
    pages.iter().map(|_| Err(reason.to_owned())).collect()
}

fn readers(attempt: &Attempt) -> usize {
    attempt.state.threads.current_num_threads().min(MOST_READERS)
}
