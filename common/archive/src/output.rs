//! An output folder that a job holds, and the switch to a new manifest.

use std::collections::HashSet;

use ductus_model::Model;

use crate::{
    Archive, ArchiveError, Location, Manifest, PageRecord, Shard, checksum, inert,
    listing::is_litter,
    lock::{self, Lock},
    manifest::{self, FORMAT, HASH_IN_NAME, MANIFEST, MODEL, SHARDS},
    storage::local::UNFINISHED,
};

const SKIPPED: &str = "skipped.csv";

/// A locked output folder.
pub struct Output {
    location: Location,
    lock: Lock,
}

impl Output {
    /// Takes a folder that is new, empty or ours. The parts of one job take it `shared`.
    pub fn claim(location: &Location, shared: bool) -> Result<Self, ArchiveError> {
        let names = location.names()?;
        let ours = names.iter().any(|name| name == lock::NAME)
            || matches!(Manifest::read(location), Ok(Some(_)) | Err(ArchiveError::TooNew(..)));
        if !ours && let Some(other) = names.into_iter().find(|name| !is_litter(name)) {
            return Err(ArchiveError::Occupied(location.clone(), other));
        }
        Ok(Self { lock: Lock::take(location, shared)?, location: location.clone() })
    }

    /// The folder.
    pub fn location(&self) -> &Location {
        &self.location
    }

    /// A file that is there as long as the folder is held, for workers to look for.
    pub fn marker(&self) -> Location {
        self.location.join(lock::NAME)
    }

    /// Where shards go.
    pub fn shard_folder(&self) -> Location {
        self.location.join(SHARDS)
    }

    /// Where checkpoints and descriptors go. It may be deleted between runs.
    pub fn work_folder(&self) -> Location {
        self.location.join("work")
    }

    /// What an earlier run finished here, even if that was only a model.
    pub fn previous(&self) -> Result<Option<Archive>, ArchiveError> {
        let manifest = Manifest::read(&self.location)?;
        Ok(manifest.map(|manifest| Archive { location: self.location.clone(), manifest }))
    }

    /// Makes `shards` the archive, at once, and deletes what they replace. If nothing has
    /// changed, nothing is written.
    pub fn commit(
        &self,
        model: &Model,
        root: &Location,
        settings: serde_json::Value,
        records: &[PageRecord],
        shards: Vec<Shard>,
    ) -> Result<Manifest, ArchiveError> {
        let model_bytes = model.bytes();
        let table = manifest::table_bytes(records);
        let manifest = Manifest {
            format: FORMAT.into(),
            format_version: manifest::format_version_for(model),
            model_hash: model.hash().to_owned(),
            dimensions: model.dimensions(),
            pages: shards.iter().map(|shard| shard.rows).sum(),
            skipped: records.iter().filter(|record| record.skipped.is_some()).count(),
            root: root.clone(),
            settings,
            table_blake3: checksum(&table),
            shards,
        };
        let mut json = serde_json::to_vec_pretty(&manifest).expect("a manifest is plain data");
        json.push(b'\n');

        self.lock.confirm(&self.location)?;
        self.update(&manifest.table_name(), &table)?;
        // Two files cannot be replaced at once, so a new model first waits under another name,
        // where readers of the new manifest find it.
        if self.location.join(MANIFEST).exists()? && !self.holds(MODEL, model_bytes)? {
            self.update(&manifest.waiting_model_name(), model_bytes)?;
            self.update(MANIFEST, &json)?;
        }
        self.update(MODEL, model_bytes)?;
        self.write_skipped(records)?;
        self.update(MANIFEST, &json)?;
        self.remove_unused(&manifest)?;
        Ok(manifest)
    }

    fn write_skipped(&self, records: &[PageRecord]) -> Result<(), ArchiveError> {
        let rows = records
            .iter()
            .filter_map(PageRecord::as_skipped)
            .map(|s| [inert(&s.id).into(), inert(&s.reason).into()]);
        let header: [String; 2] = ["id".into(), "reason".into()];
        self.update(SKIPPED, &crate::shard::to_csv(std::iter::once(header).chain(rows)))
    }

    /// Whether the file called `name` has just these bytes.
    fn holds(&self, name: &str, bytes: &[u8]) -> Result<bool, ArchiveError> {
        Ok(self.location.join(name).read_if_present()?.is_some_and(|found| found == bytes))
    }

    /// Writes the file called `name`, unless it holds `bytes` already.
    fn update(&self, name: &str, bytes: &[u8]) -> Result<(), ArchiveError> {
        if self.holds(name, bytes)? { Ok(()) } else { self.location.join(name).write(bytes) }
    }

    /// Deletes the files that are named as ours are and that `manifest` does not need.
    fn remove_unused(&self, manifest: &Manifest) -> Result<(), ArchiveError> {
        let live: HashSet<&str> = manifest.shards.iter().map(|shard| shard.name.as_str()).collect();
        for name in self.shard_folder().names()? {
            let replaced = Shard::owner(&name).is_some_and(|owner| !live.contains(owner));
            if replaced || name.starts_with(UNFINISHED) {
                self.shard_folder().join(&name).remove()?;
            }
        }
        for name in self.location.names()? {
            let is_old_table = is_hashed(&name, "pages-", ".csv") && name != manifest.table_name();
            let is_waiting_model = is_hashed(&name, "model-", ".safetensors");
            if is_old_table || is_waiting_model || name.starts_with(UNFINISHED) {
                self.location.join(&name).remove()?;
            }
        }
        // The archive is whole by now, and a worker's late write must not make that a failure.
        if let Err(error) = self.work_folder().remove_folder() {
            tracing::warn!("{error}");
        }
        Ok(())
    }
}

/// Whether `name` is the start of a hash between `prefix` and `suffix`.
fn is_hashed(name: &str, prefix: &str, suffix: &str) -> bool {
    let hash = name.strip_prefix(prefix).and_then(|rest| rest.strip_suffix(suffix));
    hash.is_some_and(|hash| {
        hash.len() == HASH_IN_NAME && hash.bytes().all(|byte| byte.is_ascii_hexdigit())
    })
}
