//! `manifest.json`, which alone says which files are live, and the page table that it names.

use ductus_model::Model;
use serde::{Deserialize, Serialize};

use crate::{ArchiveError, Location, Page, Shard, checksum, shard};

/// The newest version of the archive's layout. Every earlier one is read.
pub const FORMAT_VERSION: u64 = 2;
pub(crate) const FORMAT: &str = "ductus-archive";
pub(crate) const MANIFEST: &str = "manifest.json";
pub(crate) const MODEL: &str = "model.safetensors";
pub(crate) const SHARDS: &str = "shards";
/// The digits of its hash in the name of a page table or a waiting model. A folder holds two or
/// three of those at once, which this many tell apart.
pub(crate) const HASH_IN_NAME: usize = 16;

/// The contents of `manifest.json`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub(crate) format: String,
    /// The layout's version.
    pub format_version: u64,
    /// The BLAKE3 hash of the model file. Only vectors of one model can be compared.
    pub model_hash: String,
    /// The length of a vector.
    pub dimensions: usize,
    /// The number of pages with a vector.
    pub pages: usize,
    /// The number of pages without one.
    pub skipped: usize,
    /// The folder that ids start from.
    pub root: Location,
    /// What decided the model. A later run inherits this, and may not contradict it.
    pub settings: serde_json::Value,
    /// The BLAKE3 hash of the page table.
    pub(crate) table_blake3: String,
    /// The live shards.
    pub shards: Vec<Shard>,
}

/// What became of a page.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PageRecord {
    /// The page, as it was listed.
    pub page: Page,
    /// Why it has no vector, if it has none.
    pub skipped: Option<String>,
}

impl PageRecord {
    /// The page's id and reason, if it has no vector.
    pub fn as_skipped(&self) -> Option<Skipped> {
        self.skipped.clone().map(|reason| Skipped { id: self.page.id(), reason })
    }
}

/// A page without a vector.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Skipped {
    /// The page's id.
    pub id: String,
    /// Why.
    pub reason: String,
}

#[derive(Serialize, Deserialize)]
struct TableRow {
    file: String,
    index: u32,
    count: u32,
    bytes: u64,
    modified: i64,
    skipped: Option<String>,
}

impl Manifest {
    /// The manifest in `folder`, or nothing if it has none of ours.
    pub(crate) fn read(folder: &Location) -> Result<Option<Self>, ArchiveError> {
        let file = folder.join(MANIFEST);
        let Some(bytes) = file.read_if_present()? else { return Ok(None) };
        let value: serde_json::Value =
            serde_json::from_slice(&bytes).map_err(|cause| ArchiveError::damaged(&file, cause))?;
        if value["format"] != FORMAT {
            return Ok(None);
        }
        if let Some(version) = value["format_version"].as_u64().filter(|&v| v > FORMAT_VERSION) {
            return Err(ArchiveError::TooNew(folder.clone(), version));
        }
        let manifest: Self =
            serde_json::from_value(value).map_err(|cause| ArchiveError::damaged(&file, cause))?;
        if !manifest.is_consistent() {
            return Err(ArchiveError::damaged(&file, "its entries contradict each other"));
        }
        Ok(Some(manifest))
    }

    /// Whether the counts add up, and all that becomes part of a file's name is a hash.
    fn is_consistent(&self) -> bool {
        let rows = self.shards.iter().try_fold(0, |sum: usize, shard| sum.checked_add(shard.rows));
        blake3::Hash::from_hex(&self.model_hash).is_ok()
            && blake3::Hash::from_hex(&self.table_blake3).is_ok()
            && self.shards.iter().all(Shard::is_well_named)
            && rows == Some(self.pages)
    }

    pub(crate) fn table_name(&self) -> String {
        format!("pages-{}.csv", &self.table_blake3[..HASH_IN_NAME])
    }

    /// Where the model waits while `model.safetensors` still belongs to the manifest before.
    pub(crate) fn waiting_model_name(&self) -> String {
        format!("model-{}.safetensors", &self.model_hash[..HASH_IN_NAME])
    }

    pub(crate) fn read_table(&self, folder: &Location) -> Result<Vec<PageRecord>, ArchiveError> {
        let file = folder.join(&self.table_name());
        let bytes = file.read_if_present()?.filter(|bytes| checksum(bytes) == self.table_blake3);
        let bytes = bytes.ok_or_else(|| ArchiveError::Lost(file.clone()))?;
        let rows = shard::from_csv(&bytes).map_err(|cause| ArchiveError::damaged(&file, cause))?;
        let records =
            rows.into_iter().map(|TableRow { file, index, count, bytes, modified, skipped }| {
                PageRecord { page: Page { file, index, count, bytes, modified }, skipped }
            });
        Ok(records.collect())
    }
}

/// The oldest version that can hold `model`. An archive so stays open to the release that made its
/// model, and is too new, not damaged, for a release that cannot read the model.
pub(crate) fn format_version_for(model: &Model) -> u64 {
    if model.format() == 1 { 1 } else { FORMAT_VERSION }
}

pub(crate) fn table_bytes(records: &[PageRecord]) -> Vec<u8> {
    shard::to_csv(records.iter().cloned().map(|PageRecord { page, skipped }| {
        let Page { file, index, count, bytes, modified } = page;
        TableRow { file, index, count, bytes, modified, skipped }
    }))
}
