//! Opening the scans that a listing names.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use ductus_scan::{Scan, ScanError};

use crate::{ArchiveError, Entry, Location};

/// The largest scan that is read. From S3 it has to fit into memory whole.
pub const MAX_FILE: u64 = 16 << 30;
/// About as many as a worker has tasks at once, each of which is in one or two volumes.
const MOST_VOLUMES: usize = 8;

/// A scan, or what is wrong with its contents.
pub type Opened = Result<Arc<Scan>, ScanError>;

impl Location {
    /// How many pages the scan here has, which is `bytes` long. One that will be refused has one.
    pub fn count_pages(&self, bytes: u64) -> Result<u32, ArchiveError> {
        if bytes > MAX_FILE {
            return Ok(1);
        }
        Ok(self.read_parts(bytes, |reader| ductus_scan::count_pages(reader))? as u32)
    }
}

/// Keeps the latest files of several pages open. Their pages are asked for a few at a time, and
/// each opening finds all of a volume's pages and, from S3, fetches it whole.
pub struct Volumes {
    capacity: u64,
    /// The last one used comes first.
    recent: Mutex<VecDeque<Arc<Volume>>>,
}

struct Volume {
    file: Location,
    entry: Entry,
    scan: Mutex<Option<Opened>>,
}

impl Default for Volumes {
    /// For a caller that has no memory budget: what a worker with eight threads allows itself.
    fn default() -> Self {
        Self::new(1 << 30)
    }
}

impl Volumes {
    /// Keeps one volume of any size, and more while together they stay within `capacity` bytes.
    pub fn new(capacity: u64) -> Self {
        Self { capacity, recent: Mutex::default() }
    }

    /// Opens `file`, which `is_volume` if it has several pages.
    pub fn open(&self, file: &Location, is_volume: bool) -> Result<Opened, ArchiveError> {
        let Some(entry) = is_volume.then(|| file.entry()).transpose()?.flatten() else {
            // A failing disk is an error when a file is read, but a crash when it is mapped.
            return Ok(Scan::open(file.read()?).map(Arc::new));
        };
        let volume = self.find(file, entry);
        let mut scan = volume.scan.lock().expect("no holder panics");
        Ok(match &*scan {
            Some(opened) => opened.clone(),
            None => scan.insert(Scan::open(file.map()?).map(Arc::new)).clone(),
        })
    }

    fn find(&self, file: &Location, entry: Entry) -> Arc<Volume> {
        let mut recent = self.recent.lock().expect("no holder panics");
        let known = recent.iter().position(|known| known.file == *file && known.entry == entry);
        let volume = match known.and_then(|at| recent.remove(at)) {
            Some(volume) => volume,
            None => Arc::new(Volume { file: file.clone(), entry, scan: Mutex::default() }),
        };
        recent.truncate(MOST_VOLUMES - 1);
        let mut bytes = entry.bytes;
        recent.retain(|other| {
            bytes += other.entry.bytes;
            bytes <= self.capacity
        });
        recent.push_front(Arc::clone(&volume));
        volume
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_volume_stays_open_until_it_changes_or_is_crowded_out() {
        let folder = tempfile::tempdir().unwrap();
        let [a, b, c] = ["a", "b", "c"].map(|name| Location::new(folder.path().join(name)));
        let write = |file: &Location, width: usize| {
            file.write(format!("P5 {width} 1 255 {}", "x".repeat(width)).as_bytes()).unwrap();
        };
        [&a, &b, &c].into_iter().for_each(|file| write(file, 100));
        let volumes = Volumes::new(250);
        let open = |file| volumes.open(file, true).unwrap().unwrap();

        let (first_a, first_b) = (open(&a), open(&b));
        assert!(Arc::ptr_eq(&open(&a), &first_a));
        open(&c);
        assert!(!Arc::ptr_eq(&open(&b), &first_b));
        write(&b, 7);
        assert_eq!(open(&b).pixels(0), 7);
    }
}
