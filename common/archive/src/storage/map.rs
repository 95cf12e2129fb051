//! Files mapped into memory.
#![allow(unsafe_code)]

use std::{fs::File, io, ops::Deref, path::Path};

/// A file's contents, mapped or in memory.
#[derive(Debug)]
pub struct Bytes(Contents);

#[derive(Debug)]
enum Contents {
    Mapped(memmap2::Mmap),
    Owned(Vec<u8>),
}

impl Bytes {
    pub(super) fn map(path: &Path) -> io::Result<Self> {
        // SAFETY: a map is sound while nobody changes the file in place. We replace our own files
        // by renaming, which leaves a mapped one as it was; for scans the docs ask the same.
        let map = unsafe { memmap2::Mmap::map(&File::open(path)?)? };
        Ok(Self(Contents::Mapped(map)))
    }
}

impl From<Vec<u8>> for Bytes {
    fn from(bytes: Vec<u8>) -> Self {
        Self(Contents::Owned(bytes))
    }
}

impl AsRef<[u8]> for Bytes {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match &self.0 {
            Contents::Mapped(map) => map,
            Contents::Owned(bytes) => bytes,
        }
    }
}
