//! Checkpoints and cached descriptors: files that one release writes for itself.
//!
//! All of them can be made again, so a file that is missing, damaged or from another release
//! simply reads as nothing. They hold no names of fields, so a stored type may gain, lose or
//! reorder fields only together with a new version number.

use serde::{Serialize, de::DeserializeOwned};

use crate::{ArchiveError, Location};

/// `value` as bytes, with a checksum that also covers the release.
pub fn encode<T: Serialize>(value: &T) -> Vec<u8> {
    let bytes = bincode::serde::encode_to_vec(value, bincode::config::standard());
    let mut bytes = bytes.expect("scratch values are plain data");
    bytes.extend_from_slice(release_checksum(&bytes).as_bytes());
    bytes
}

/// The value that [`encode`] made `bytes` from.
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    let (body, _) =
        bytes.split_last_chunk().filter(|(body, found)| release_checksum(body) == **found)?;
    let (value, length) =
        bincode::serde::decode_from_slice(body, bincode::config::standard()).ok()?;
    // Bytes left over mean that they were written for another type.
    (length == body.len()).then_some(value)
}

/// The value in `file`.
pub fn load<T: DeserializeOwned>(file: &Location) -> Result<Option<T>, ArchiveError> {
    Ok(file.read_if_present()?.and_then(|bytes| decode(&bytes)))
}

fn release_checksum(body: &[u8]) -> blake3::Hash {
    blake3::Hasher::new().update(env!("CARGO_PKG_VERSION").as_bytes()).update(body).finalize()
}
