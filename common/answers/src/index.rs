//! Keeps the search index in the archive's `index` folder, in step with the shards.
//!
//! A segment covers a run of shards and is named by a hash of their checksums, so it is either
//! right or missing. The checksums also decide where a run ends. Adding or dropping a shard thus
//! changes one segment, wherever in the list it happens, and the folder needs no manifest.

use std::ops::Range;

use ductus_archive::{Bytes, Location, Manifest, Shard, checksum};
use ductus_retrieval::index::{Basis, Index, Indexed, Segment};

use crate::AnswerError;
use crate::shards::Shards;

/// Changes with the layout of a segment, and with it the names of all files.
const FORMAT: &str = "signs-1";
/// The mean size of a segment: long enough to be read at full speed, and quick to make again.
const SEGMENT_ROWS: u64 = 16_384;
const BASIS_SUFFIX: &str = ".basis";
const SEGMENT_SUFFIX: &str = ".signs";

/// The archive's store with its index. What is missing is made, and saved if the folder allows it.
pub(crate) fn open(
    archive: &ductus_archive::Archive,
    store: &Shards,
) -> Result<Indexed<Shards>, AnswerError> {
    let mut folder = Folder::new(archive.location().join("index"));
    let basis = folder.basis(archive.manifest(), store)?;
    let basis_hash = checksum(&basis.to_bytes());
    let mut segments = Vec::new();
    let mut first_row = 0;
    for run in archive.manifest().shards.split_inclusive(ends_a_run) {
        let rows = first_row..first_row + run.iter().map(|shard| shard.rows).sum::<usize>();
        first_row = rows.end;
        let checksums: String = run.iter().map(|shard| shard.npy_blake3.as_str()).collect();
        segments.push(folder.segment(&(checksums + &basis_hash), store, rows, &basis)?);
    }
    folder.remove_replaced();
    Ok(Indexed::new(store.clone(), Index::new(basis, segments)))
}

/// Whether a run ends with this shard. A shard's name is a hash, and so serves as a random number.
/// The chance grows with the shard's rows, which makes runs average [`SEGMENT_ROWS`].
fn ends_a_run(shard: &Shard) -> bool {
    let random = u64::from_str_radix(&shard.name[..12], 16).unwrap_or(0);
    random % SEGMENT_ROWS < shard.rows as u64
}

/// The index's files. They can be made again, so no trouble with them stops a search.
struct Folder {
    location: Location,
    /// The names of the files that the index now consists of.
    in_use: Vec<String>,
    is_writable: bool,
    has_changed: bool,
}

impl Folder {
    fn new(location: Location) -> Self {
        Self { location, in_use: Vec::new(), is_writable: true, has_changed: false }
    }

    /// The saved basis for the archive's model, or else a new one.
    fn basis(&mut self, manifest: &Manifest, store: &Shards) -> Result<Basis, AnswerError> {
        let name = self.use_name(&manifest.model_hash, BASIS_SUFFIX);
        let saved =
            self.read(&name).and_then(|bytes| Basis::from_bytes(&bytes, manifest.dimensions));
        if let Some(basis) = saved {
            return Ok(basis);
        }
        let basis = Basis::estimate(store)?;
        self.write(&name, &basis.to_bytes());
        Ok(basis)
    }

    /// The segment that is saved under `key`, or else a new one of those `rows`.
    fn segment(
        &mut self,
        key: &str,
        store: &Shards,
        rows: Range<usize>,
        basis: &Basis,
    ) -> Result<Segment, AnswerError> {
        let name = self.use_name(key, SEGMENT_SUFFIX);
        if let Some(segment) = self.read_segment(&name, rows.len(), basis) {
            return Ok(segment);
        }
        tracing::info!("indexing {} pages for search", rows.len());
        store.check(|row| rows.contains(&row))?;
        let segment = Segment::encode(store, rows.clone(), basis)?;
        self.write(&name, segment.bytes());
        // The saved copy is mapped, and so takes none of this process's own memory.
        Ok(self.read_segment(&name, rows.len(), basis).unwrap_or(segment))
    }

    /// The name of the file for `key`, which from now on counts as in use.
    fn use_name(&mut self, key: &str, suffix: &str) -> String {
        let name = format!("{}{suffix}", &checksum(format!("{FORMAT}{key}").as_bytes())[..20]);
        self.in_use.push(name.clone());
        name
    }

    fn read(&self, name: &str) -> Option<Bytes> {
        self.location.join(name).map().ok()
    }

    fn read_segment(&self, name: &str, rows: usize, basis: &Basis) -> Option<Segment> {
        Segment::from_bytes(Box::new(self.read(name)?), rows, basis)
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
    fn remove_replaced(&self) {
        if !self.has_changed {
            return;
        }
        for name in self.location.names().unwrap_or_default() {
            let is_ours = name.ends_with(BASIS_SUFFIX) || name.ends_with(SEGMENT_SUFFIX);
            if is_ours
                && !self.in_use.contains(&name)
                && let Err(error) = self.location.join(&name).remove()
            {
                tracing::warn!("{error}");
            }
        }
    }
}
