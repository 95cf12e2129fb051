//! `manifest.json`, which alone says which files are live, and the page table that it names.

use serde::{Deserialize, Serialize};

use crate::{ArchiveError, Location, Page, Shard, checksum, shard};

/// The version of the archive's layout that this release writes.
pub const FORMAT_VERSION: u64 = 1;
pub(crate) const FORMAT: &str = "ductus-archive";
pub(crate) const MANIFEST: &str = "manifest.json";
pub(crate) const MODEL: &str = "model.safetensors";
pub(crate) const SHARDS: &str = "shards";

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
    /// What the job was asked for, so that a later run can tell whether it is the same job.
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
        let damaged = |cause: &dyn ToString| ArchiveError::damaged(&file, cause.to_string());
        let value: serde_json::Value = serde_json::from_slice(&bytes).map_err(|e| damaged(&e))?;
        if value["format"] != FORMAT {
            return Ok(None);
        }
        if let Some(version) = value["format_version"].as_u64().filter(|&v| v > FORMAT_VERSION) {
            return Err(ArchiveError::TooNew(folder.clone(), version));
        }
        let manifest: Self = serde_json::from_value(value).map_err(|e| damaged(&e))?;
        let is_hash = |text: &str| blake3::Hash::from_hex(text).is_ok();
        let rows =
            manifest.shards.iter().try_fold(0, |sum: usize, shard| sum.checked_add(shard.rows));
        let consistent = is_hash(&manifest.model_hash)
            && is_hash(&manifest.table_blake3)
            && manifest.shards.iter().all(Shard::is_well_named)
            && rows == Some(manifest.pages);
        consistent
            .then_some(Some(manifest))
            .ok_or_else(|| damaged(&"its entries contradict each other"))
    }

    pub(crate) fn table_name(&self) -> String {
        format!("pages-{}.csv", &self.table_blake3[..16])
    }

    /// Where the model waits while `model.safetensors` still belongs to the manifest before.
    pub(crate) fn waiting_model_name(&self) -> String {
        format!("model-{}.safetensors", &self.model_hash[..16])
    }

    pub(crate) fn read_table(&self, folder: &Location) -> Result<Vec<PageRecord>, ArchiveError> {
        let file = folder.join(&self.table_name());
        let bytes = file.read_if_present()?.filter(|bytes| checksum(bytes) == self.table_blake3);
        let bytes = bytes.ok_or_else(|| ArchiveError::Lost(file.clone()))?;
        let rows = shard::from_csv(&bytes).map_err(|cause| ArchiveError::damaged(&file, cause))?;
        let record = |TableRow { file, index, count, bytes, modified, skipped }| PageRecord {
            page: Page { file, index, count, bytes, modified },
            skipped,
        };
        Ok(rows.into_iter().map(record).collect())
    }
}

pub(crate) fn table_bytes(records: &[PageRecord]) -> Vec<u8> {
    shard::to_csv(records.iter().cloned().map(|PageRecord { page, skipped }| {
        let Page { file, index, count, bytes, modified } = page;
        TableRow { file, index, count, bytes, modified, skipped }
    }))
}
