//! Checkpoints and cached descriptors: files that one release writes for itself.
//!
//! All of them can be made again, so a file that is missing, damaged or from another release
//! simply reads as nothing.

use serde::{Serialize, de::DeserializeOwned};

use crate::{ArchiveError, Location};

/// `value` as bytes, with a checksum that also covers the release.
pub fn encode<T: Serialize>(value: &T) -> Vec<u8> {
    let bytes = bincode::serde::encode_to_vec(value, bincode::config::standard());
    let mut bytes = bytes.expect("scratch values are plain data");
    bytes.extend_from_slice(seal(&bytes).as_bytes());
    bytes
}

/// The value that [`encode`] made `bytes` from.
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    let (body, _) = bytes.split_last_chunk().filter(|(body, found)| seal(body) == **found)?;
    Some(bincode::serde::decode_from_slice(body, bincode::config::standard()).ok()?.0)
}

/// The value in `file`.
pub fn load<T: DeserializeOwned>(file: &Location) -> Result<Option<T>, ArchiveError> {
    Ok(file.read_if_present()?.and_then(|bytes| decode(&bytes)))
}

fn seal(body: &[u8]) -> blake3::Hash {
    blake3::Hasher::new().update(env!("CARGO_PKG_VERSION").as_bytes()).update(body).finalize()
}
