//! Input listings, storage and the archive's files.
//!
//! A [`Location`] names a file on disk or an object in S3. [`list`] turns inputs into sorted
//! files, a job writes shards of vectors into an [`Output`], and [`Archive`] reads the result.

mod error;
mod listing;
mod lock;
mod manifest;
mod output;
mod page;
mod reader;
mod scans;
pub mod scratch;
mod shard;
mod storage;

pub use error::ArchiveError;
pub use listing::{Listing, MAX_FILES, Part, list, read_list};
pub use lock::is_held;
pub use manifest::{FORMAT_VERSION, Manifest, PageRecord, Skipped};
pub use output::Output;
pub use page::Page;
pub use reader::Archive;
pub use scans::{MAX_FILE, Opened, Volumes};
pub use shard::{Row, Shard, Vectors};
pub use storage::{Bytes, Entry, Location};

/// The BLAKE3 hash of `bytes`, in hexadecimal.
pub fn checksum(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_hex().to_string()
}

/// `text` as a CSV cell that a spreadsheet will not run as a formula.
pub fn inert(text: &str) -> std::borrow::Cow<'_, str> {
    if text.trim_start().starts_with(['=', '+', '-', '@']) || text.starts_with(['\t', '\r']) {
        format!("'{text}").into()
    } else {
        text.into()
    }
}
