//! The whole job, in order.
//!
//! Every step first looks for what earlier runs left, so starting, resuming and updating are this
//! one path.

use std::{cell::RefCell, collections::HashSet};

use ductus_archive::{Location, Output, Page, PageRecord, Skipped};

use super::{
    Job, ModelSource, Scope, Summary, earlier::Earlier, encoding::Stock, settings::Settings,
};
use crate::{JobError, cluster::Pool};

/// What every step of a running job needs.
pub(super) struct Driver<'a> {
    pub job: &'a Job,
    pub output: &'a Output,
    pub pool: &'a Pool,
    /// Pages that killed processes in one stage, and so are handled with care in the next.
    pub crashers: RefCell<HashSet<(Location, Page)>>,
}

impl Job {
    pub(crate) fn drive(&self, output: &Output, pool: &Pool) -> Result<Summary, JobError> {
        let driver = Driver { job: self, output, pool, crashers: RefCell::default() };
        let earlier = Earlier::read(self, output)?;
        let (settings, unfinished) = driver.settle(&Settings::of(self)?, &earlier)?;

        let listing = driver.list(&self.inputs)?;
        let changes = earlier.changes(self, &listing)?;
        let pages = driver.count_pages(listing, &earlier)?;

        let mut stock = Stock::default();
        let kept_model =
            if self.retrain || unfinished.is_some() { None } else { earlier.model()? };
        let (model, trained) = match (&self.model, kept_model) {
            (ModelSource::Given(model), _) => (model.clone(), false),
            (ModelSource::Learn(_), Some(model)) => (model, false),
            (ModelSource::Learn(learning), None) => {
                (driver.learn(learning, &settings, unfinished, &pages, &mut stock)?, true)
            }
        };
        let mut summary = Summary { trained, ..changes };

        let (mut records, mut shards) = (Vec::new(), Vec::new());
        let (root, before) = (pages.root.clone(), earlier.manifest().cloned());
        if self.scope == Scope::ModelOnly {
            if let Some(manifest) = earlier.manifest().filter(|manifest| manifest.pages > 0) {
                return Ok(Summary { manifest: Some(manifest.clone()), ..Summary::default() });
            }
        } else {
            earlier.stock(&model, &pages, self.retry_skipped, &mut stock)?;
            drop(earlier);
            (records, shards) = driver.encode(&model, pages, stock, &mut summary)?;
            summary.skipped = records.iter().filter_map(PageRecord::as_skipped).collect();
        }

        if self.part().is_none() {
            if let Some(Skipped { id, reason }) =
                summary.skipped.first().filter(|_| shards.is_empty()).cloned()
            {
                return Err(JobError::NoUsablePage { root, id, reason });
            }
            pool.go_on()?;
            pool.announce_serial("Writing the manifest");
            summary.manifest =
                Some(output.commit(&model, &root, settings.into(), &records, shards)?);
            summary.was_current = summary.manifest == before;
        }
        Ok(summary)
    }
}
