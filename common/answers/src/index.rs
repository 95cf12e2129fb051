//! Keeps the search index in the archive's `index` folder, in step with the shards.
//!
//! A segment covers a run of shards and is named by a hash of their checksums, so it is either
//! right or missing. The checksums also decide where a run ends. Adding or dropping a shard thus
//! changes one segment, wherever in the list it happens, and the folder needs no manifest.

use std::ops::Range;

use ductus_archive::{Archive, ArchiveError, Bytes, Location, Shard, checksum};
use ductus_retrieval::index::{Basis, Index, Segment};

/// Changes with the layout of a segment, and with it the names of all files.
const FORMAT: &str = "signs-1";
/// The mean size of a segment: long enough to be read at full speed, and quick to make again.
const SEGMENT_PAGES: u64 = 16_384;
const SUFFIXES: [&str; 2] = [".basis", ".signs"];

/// The index of the archive's `rows`. What is missing is made, from rows that have passed `check`,
/// and saved if the folder allows it.
pub(crate) fn open(
    archive: &Archive,
    rows: &[&[f32]],
    check: impl Fn(Range<usize>) -> Result<(), ArchiveError>,
) -> Result<Index, ArchiveError> {
    let mut folder = Folder {
        location: archive.location().join("index"),
        live: Vec::new(),
        is_writable: true,
        has_changed: false,
    };
    let manifest = archive.manifest();

    let name = folder.name(&manifest.model_hash, SUFFIXES[0]);
    let stored = folder.read(&name).and_then(|bytes| Basis::from_bytes(&bytes, rows[0].len()));
    let basis = stored.unwrap_or_else(|| {
        let basis = Basis::of(rows);
        folder.write(&name, &basis.to_bytes());
        basis
    });

    let basis_hash = checksum(&basis.to_bytes());
    let (mut segments, mut run) = (Vec::new(), 0..0);
    for shards in manifest.shards.split_inclusive(ends_a_run) {
        let pages: usize = shards.iter().map(|shard| shard.rows).sum();
        run = run.end..run.end + pages;
        let contents: String = shards.iter().map(|shard| shard.npy_blake3.as_str()).collect();
        let name = folder.name(&(contents + &basis_hash), SUFFIXES[1]);
        let segment = |bytes: Bytes| Segment::new(Box::new(bytes), pages, &basis);
        segments.push(match folder.read(&name).and_then(segment) {
            Some(segment) => segment,
            None => {
                tracing::info!("indexing {pages} pages for search");
                check(run.clone())?;
                let bytes = Segment::encode(&rows[run.clone()], &basis);
                folder.write(&name, &bytes);
                let saved = folder.read(&name).and_then(segment);
                saved.or_else(|| segment(bytes.into())).expect("a new segment has its own size")
            }
        });
    }
    folder.tidy();
    Ok(Index::new(basis, segments))
}

/// True for one shard in so many that runs average [`SEGMENT_PAGES`].
fn ends_a_run(shard: &Shard) -> bool {
    let lot = u64::from_str_radix(&shard.name[..12], 16).unwrap_or(0);
    lot % SEGMENT_PAGES < shard.rows as u64
}

/// The index's files. They can be made again, so no trouble with them stops a search.
struct Folder {
    location: Location,
    live: Vec<String>,
    is_writable: bool,
    has_changed: bool,
}

impl Folder {
    fn name(&mut self, key: &str, suffix: &str) -> String {
        let name = format!("{}{suffix}", &checksum(format!("{FORMAT}{key}").as_bytes())[..20]);
        self.live.push(name.clone());
        name
    }

    fn read(&self, name: &str) -> Option<Bytes> {
        self.location.join(name).map().ok()
    }

    fn write(&mut self, name: &str, bytes: &[u8]) {
        if !self.is_writable {
            return;
        }
        match self.location.join(name).write(bytes) {
            Ok(()) => self.has_changed = true,
            Err(error) => {
                self.is_writable = false;
                tracing::warn!(
                    "{error}. Searches will be slow until someone who may write there runs one"
                );
            }
        }
    }

    /// Deletes the files that new ones have replaced.
    fn tidy(&self) {
        let names =
            if self.has_changed { self.location.names().unwrap_or_default() } else { Vec::new() };
        for name in names.iter().filter(|name| SUFFIXES.iter().any(|suffix| name.ends_with(suffix)))
        {
            if !self.live.contains(name)
                && let Err(error) = self.location.join(name).remove()
            {
                tracing::warn!("{error}");
            }
        }
    }
}
