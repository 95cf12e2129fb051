//! From inputs to the pages that they hold.

use ductus_archive::{Listing, Location, Page, Part};
use ductus_numeric::spread;
use ductus_proto::{Product, Work};

use super::{
    page_set::PageSet,
    stages::{PageStage, Stages},
};
use crate::error::JobError;

/// A joining worker must see one of the scans. It has this many to choose from, in case some are
/// removed while the job runs.
const SCANS_TO_LOOK_FOR: usize = 8;
/// Counting is cut into about this many tasks, so that a cluster shares the waiting for storage.
const COUNTING_TASKS: usize = 64;
/// Reading a header is so quick that fewer files would not repay a task's journal file.
const LEAST_FILES_A_TASK: usize = 128;
/// More would make a lost task costly on a slow share.
const MOST_FILES_A_TASK: usize = 1024;

/// The files in `inputs`, or this part's share of them.
pub(super) fn list_scans(stages: &Stages, inputs: &[Location]) -> Result<Listing, JobError> {
    stages.pool.announce_serial("Listing the scans");
    let part = stages.part.unwrap_or(Part::WHOLE);
    let listing = ductus_archive::list(inputs, Some(stages.output.location()), part)?;
    if listing.files.is_empty() && stages.part.is_none() {
        return Err(JobError::NoScans(listing.root));
    }
    let chosen = spread(listing.files.len(), SCANS_TO_LOOK_FOR);
    let scans = chosen.map(|index| listing.root.join(&listing.files[index].file));
    stages.pool.require_visible(scans.collect());
    Ok(listing)
}

/// The pages in `inputs`, of which nothing is known yet.
pub(super) fn find_pages(stages: &mut Stages, inputs: &[Location]) -> Result<PageSet, JobError> {
    let listing = list_scans(stages, inputs)?;
    let counts = vec![None; listing.files.len()];
    count_pages(stages, listing, counts)
}

/// The pages of the listed files. The workers count those of each file that `counts` lacks.
pub(super) fn count_pages(
    stages: &mut Stages,
    listing: Listing,
    mut counts: Vec<Option<u32>>,
) -> Result<PageSet, JobError> {
    let files = PageSet { root: listing.root, pages: listing.files };
    let uncounted: Vec<usize> = (0..counts.len()).filter(|&file| counts[file].is_none()).collect();
    let stage = PageStage {
        title: "Counting pages",
        unit: "files",
        model: None,
        set: &files,
        task_size: (uncounted.len() / COUNTING_TASKS).clamp(LEAST_FILES_A_TASK, MOST_FILES_A_TASK),
        work: &|_| Work::Count,
    };
    for task in stages.run(&stage, uncounted)? {
        if let Product::Counts(found) = &task.outcome.product {
            for (file, &count) in task.kept().zip(found) {
                counts[file] = Some(count);
            }
        }
    }

    let mut pages = Vec::with_capacity(counts.len());
    for (file, count) in files.pages.into_iter().zip(counts) {
        // A file that could not be counted is one page, which will be skipped with its cause.
        pages.extend(file.siblings(count.unwrap_or(1)));
    }
    require_distinct_ids(&pages)?;
    Ok(PageSet { root: files.root, pages })
}

/// Refuses a file called `a.tif#2` beside an `a.tif` with several pages.
fn require_distinct_ids(pages: &[Page]) -> Result<(), JobError> {
    for id in pages.iter().filter(|page| page.count > 1).map(Page::id) {
        if pages.binary_search_by(|page| page.file.cmp(&id)).is_ok() {
            return Err(JobError::SameId(id));
        }
    }
    Ok(())
}
