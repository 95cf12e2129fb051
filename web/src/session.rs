//! What a server remembers between requests.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, OnceLock};

use ductus::{AnswerError, Archive, Hand, Hands, Query, Skipped};
use tokio::sync::Semaphore;

use crate::failure::{Explain, Failure};

/// The largest scan that may be dropped on the page, and the most that all kept ones may take.
pub(crate) const UPLOAD_LIMIT: usize = 256 << 20;
const KEPT_BYTES: usize = 2 * UPLOAD_LIMIT;
/// The requests that may decode a scan at once: one can take a gigabyte.
const MOST_DECODING: usize = 4;

/// An archive, with the scans that were dropped on its page. They are never written to disk.
pub(crate) struct Session {
    pub(crate) archive: Archive,
    pub(crate) explain: Explain,
    pub(crate) decoding_permits: Arc<Semaphore>,
    uploads: Mutex<VecDeque<Upload>>,
    hands: OnceLock<Result<Hands, Failure>>,
    pub(crate) skipped: Vec<Skipped>,
}

struct Upload {
    number: u64,
    bytes: usize,
    pages: Vec<Query>,
}

impl Session {
    /// Reads all that a later job might replace.
    pub(crate) fn new(archive: Archive, explain: Explain) -> Result<Self, AnswerError> {
        archive.preload()?;
        Ok(Self {
            skipped: archive.skipped()?,
            archive,
            explain,
            decoding_permits: Arc::new(Semaphore::new(MOST_DECODING)),
            uploads: Mutex::default(),
            hands: OnceLock::new(),
        })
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
            return match self.archive.page_query(id) {
                Ok(query) => Ok((query, 1)),
                Err(_) => Err(Failure::Missing(format!("The archive has no page {id:?}."))),
            };
        }
        self.uploaded(source).ok_or_else(|| {
            Failure::Missing("That scan is no longer held. Drop it in again.".into())
        })
    }

    fn uploaded(&self, source: &str) -> Option<(Query, usize)> {
        let (number, page) = source.strip_prefix("upload:")?.split_once(':')?;
        let number: u64 = number.parse().ok()?;
        let page: usize = page.parse().ok()?;
        let uploads = self.uploads.lock().expect("no holder of the uploads panics");
        let upload = uploads.iter().find(|upload| upload.number == number)?;
        Some((upload.pages.get(page)?.clone(), upload.pages.len()))
    }

    /// The archive's hands, which the first request for them waits for.
    pub(crate) fn hands(&self) -> Result<&Hands, Failure> {
        let hands = self.hands.get_or_init(|| {
            // Grouping may take minutes. It gets its own threads, or searches would queue behind it.
            let pool = rayon::ThreadPoolBuilder::new().build().map_err(Failure::internal)?;
            Ok(pool.install(|| self.archive.hands())?)
        });
        hands.as_ref().map_err(Failure::clone)
    }

    pub(crate) fn hand(&self, number: usize) -> Result<&Hand, Failure> {
        let hand = self.hands()?.get(number);
        hand.ok_or_else(|| Failure::Missing(format!("There is no hand {number}.")))
    }
}
