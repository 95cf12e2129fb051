//! What a server remembers between requests.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, OnceLock};

use ductus_answers::{AnswerError, Collection, Query};
use ductus_archive::Skipped;
use tokio::sync::Semaphore;

use crate::api::Failure;

/// The largest scan that may be dropped on the page, and the most that all kept ones may take.
pub(crate) const UPLOAD_LIMIT: usize = 256 << 20;
const KEPT_BYTES: usize = 2 * UPLOAD_LIMIT;
/// The requests that may decode a scan at once: one can take a gigabyte.
const MOST_BUSY: usize = 4;

/// An archive, with the scans that were dropped on its page. They are never written to disk.
pub(crate) struct Session {
    pub(crate) collection: Collection,
    pub(crate) turns: Arc<Semaphore>,
    uploads: Mutex<VecDeque<Upload>>,
    hands: OnceLock<Result<Vec<Vec<usize>>, Failure>>,
    pub(crate) skipped: Vec<Skipped>,
}

struct Upload {
    number: u64,
    bytes: usize,
    pages: Vec<Query>,
}

impl Session {
    /// Reads all that a later job might replace.
    pub(crate) fn new(collection: Collection) -> Result<Self, AnswerError> {
        collection.preload()?;
        let archive = collection.archive();
        let skipped = if archive.manifest().skipped > 0 { archive.skipped()? } else { Vec::new() };
        let (uploads, hands) = Default::default();
        Ok(Self { collection, turns: Arc::new(Semaphore::new(MOST_BUSY)), uploads, hands, skipped })
    }

    /// Keeps a scan, in place of the oldest if need be, and gives the source of its first page.
    pub(crate) fn upload(&self, name: &str, scan: Vec<u8>) -> Result<String, Failure> {
        let bytes = scan.len();
        let pages = Query::from_bytes(name, scan)?;
        let mut uploads = self.uploads.lock().expect("no holder of the uploads panics");
        let number = uploads.back().map_or(0, |last| last.number + 1);
        uploads.push_back(Upload { number, bytes, pages });
        while uploads.iter().map(|upload| upload.bytes).sum::<usize>() > KEPT_BYTES {
            uploads.pop_front();
        }
        Ok(format!("upload:{number}:0"))
    }

    /// The page that `page:ID` or `upload:NUMBER:PAGE` names, and how many pages came with it.
    /// No source is ever taken as a path.
    pub(crate) fn source(&self, source: &str) -> Result<(Query, usize), Failure> {
        if let Some(id) = source.strip_prefix("page:") {
            let unknown = |_| Failure::missing(format!("The archive has no page {id:?}."));
            return Ok((self.collection.page_query(id).map_err(unknown)?, 1));
        }
        let uploaded = || {
            let (number, page) = source.strip_prefix("upload:")?.split_once(':')?;
            let uploads = self.uploads.lock().expect("no holder of the uploads panics");
            let pages = &uploads.iter().find(|upload| number.parse() == Ok(upload.number))?.pages;
            Some((pages.get(page.parse::<usize>().ok()?)?.clone(), pages.len()))
        };
        uploaded().ok_or_else(|| {
            Failure::missing("That scan is no longer held. Drop it in again.".into())
        })
    }

    /// The pages of each hand.
    pub(crate) fn hands(&self) -> Result<&[Vec<usize>], Failure> {
        let group = || {
            // This may take minutes, and searches must not queue behind it.
            let pool = rayon::ThreadPoolBuilder::new().build().map_err(Failure::internal)?;
            Ok(pool.install(|| self.collection.hands())?)
        };
        self.hands.get_or_init(group).as_deref().map_err(Failure::clone)
    }
}
