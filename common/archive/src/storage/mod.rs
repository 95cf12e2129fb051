//! One blocking interface to files on disk and objects in S3. Every write is atomic.

pub(crate) mod local;
mod map;
pub(crate) mod s3;

use std::{
    fmt,
    io::{self, Read, Seek},
    path::{Path, PathBuf},
};

pub use map::Bytes;
use serde::{Deserialize, Serialize};

use crate::ArchiveError;

/// An absolute path, or `s3://bucket/key`, with `/` between folders.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Location(String);

/// A file's size and age, which tell whether it has changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    /// Its length.
    pub bytes: u64,
    /// When it was last written, in microseconds since 1970.
    pub modified: i64,
}

/// What a location holds.
pub(crate) enum Kind {
    File(Entry),
    Folder,
}

enum Backend<'a> {
    Local(PathBuf),
    S3(s3::Object<'a>),
}

/// Anything that can be read from any position.
pub trait ReadSeek: Read + Seek {}
impl<T: Read + Seek> ReadSeek for T {}

impl Location {
    /// The location that a user means by `text`. A relative path starts at the current folder.
    pub fn new(text: impl AsRef<Path>) -> Self {
        let text = text.as_ref();
        match text.to_str().filter(|text| text.starts_with(s3::SCHEME)) {
            Some(url) => Self(url.trim_end_matches('/').to_owned()),
            None => Self(local::to_text(&local::absolute(text))),
        }
    }

    /// The location whose [`as_str`](Self::as_str) is `text`.
    pub fn from_text(text: String) -> Self {
        Self(text)
    }

    /// The location as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The path on this machine, unless this is in S3.
    pub fn as_path(&self) -> Option<PathBuf> {
        (!self.0.starts_with(s3::SCHEME)).then(|| local::to_path(&self.0))
    }

    /// A file or folder below this one.
    pub fn join(&self, name: &str) -> Self {
        Self(format!("{}/{name}", self.0.trim_end_matches('/')))
    }

    /// The folder that holds this, unless this is a file system's or a bucket's top.
    pub fn parent(&self) -> Option<Self> {
        match self.0.rsplit_once('/')? {
            ("s3:/", _) | ("", "") => None,
            ("", _) => Some(Self("/".into())),
            (folder, _) => Some(Self(folder.into())),
        }
    }

    /// The path from `folder` down to this, if this is in it. It is empty for the folder itself.
    pub fn relative_to(&self, folder: &Self) -> Option<&str> {
        let rest = self.0.strip_prefix(folder.0.trim_end_matches('/'))?;
        if rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
    }

    /// The whole file.
    pub fn read(&self) -> Result<Vec<u8>, ArchiveError> {
        self.attempt("read", |backend| match backend {
            Backend::Local(path) => std::fs::read(path),
            Backend::S3(object) => object.read(),
        })
    }

    /// The whole file, or nothing if there is none.
    pub fn read_if_present(&self) -> Result<Option<Vec<u8>>, ArchiveError> {
        match self.read() {
            Err(error) if error.is_not_found() => Ok(None),
            other => other.map(Some),
        }
    }

    /// The whole file, mapped into memory if it is on disk, so that only what is used gets read.
    pub fn map(&self) -> Result<Bytes, ArchiveError> {
        self.attempt("read", |backend| match backend {
            Backend::Local(path) => Bytes::map(&path),
            Backend::S3(object) => object.read().map(Bytes::from),
        })
    }

    /// Lets `reader` pick parts of a file of `bytes` bytes.
    pub fn read_parts<T>(
        &self,
        bytes: u64,
        reader: impl FnOnce(&mut dyn ReadSeek) -> io::Result<T>,
    ) -> Result<T, ArchiveError> {
        self.attempt("read", |backend| match backend {
            Backend::Local(path) => reader(&mut io::BufReader::new(std::fs::File::open(path)?)),
            Backend::S3(object) => reader(&mut object.ranges(bytes)),
        })
    }

    /// Replaces the file at once, making its folder if need be. It is on disk when this returns.
    pub fn write(&self, bytes: &[u8]) -> Result<(), ArchiveError> {
        self.attempt("write", |backend| match backend {
            Backend::Local(path) => local::write(&path, bytes, true),
            Backend::S3(object) => object.write(bytes),
        })
    }

    /// Like [`write`](Self::write) without waiting for the disk, for files that can be made again.
    /// A power cut may leave such a file damaged.
    pub fn write_unsynced(&self, bytes: &[u8]) -> Result<(), ArchiveError> {
        self.attempt("write", |backend| match backend {
            Backend::Local(path) => local::write(&path, bytes, false),
            Backend::S3(object) => object.write(bytes),
        })
    }

    /// Deletes the file, if it is there.
    pub fn remove(&self) -> Result<(), ArchiveError> {
        let removed = self.attempt("delete", |backend| match backend {
            Backend::Local(path) => std::fs::remove_file(path),
            Backend::S3(object) => object.remove(),
        });
        removed.or_else(|error| if error.is_not_found() { Ok(()) } else { Err(error) })
    }

    /// Deletes the folder and all in it, if it is there.
    pub(crate) fn remove_folder(&self) -> Result<(), ArchiveError> {
        self.attempt("delete", |backend| match backend {
            Backend::Local(path) if !path.exists() => Ok(()),
            Backend::Local(path) => std::fs::remove_dir_all(path),
            Backend::S3(object) => object.remove_all(),
        })
    }

    /// Whether there is a file or a folder here.
    pub fn exists(&self) -> Result<bool, ArchiveError> {
        Ok(self.kind()?.is_some())
    }

    /// The file's size and age, or nothing if there is no file here.
    pub fn entry(&self) -> Result<Option<Entry>, ArchiveError> {
        Ok(match self.kind()? {
            Some(Kind::File(entry)) => Some(entry),
            _ => None,
        })
    }

    pub(crate) fn kind(&self) -> Result<Option<Kind>, ArchiveError> {
        self.attempt("read", |backend| match backend {
            Backend::Local(path) => local::kind(&path),
            Backend::S3(object) => object.kind(),
        })
    }

    /// The sorted names of the files and folders in this folder; none if there is no such folder.
    pub fn names(&self) -> Result<Vec<String>, ArchiveError> {
        let mut names = self.attempt("list", |backend| match backend {
            Backend::Local(path) => local::names(&path),
            Backend::S3(object) => object.names(),
        })?;
        names.sort_unstable();
        Ok(names)
    }

    /// Visits every file below this folder, with its entry where that comes at no cost.
    /// `enter` says whether to look in a folder.
    pub(crate) fn walk(
        &self,
        enter: &dyn Fn(&Self) -> bool,
        visit: &mut dyn FnMut(Self, Option<Entry>) -> Result<(), ArchiveError>,
    ) -> Result<(), ArchiveError> {
        if let Some(path) = self.as_path() {
            return local::walk(&path, enter, visit);
        }
        for listed in self.attempt("list", |_| s3::Object::new(&self.0)?.walk())? {
            let (file, entry) = listed.map_err(|cause| self.failure("list", cause))?;
            let folders = std::iter::successors(file.parent(), Self::parent);
            if folders.take_while(|folder| folder != self).all(|folder| enter(&folder)) {
                visit(file, Some(entry))?;
            }
        }
        Ok(())
    }

    fn attempt<T>(
        &self,
        action: &'static str,
        operation: impl FnOnce(Backend) -> io::Result<T>,
    ) -> Result<T, ArchiveError> {
        let backend = match self.as_path() {
            Some(path) => Ok(Backend::Local(path)),
            None => s3::Object::new(&self.0).map(Backend::S3),
        };
        backend.and_then(operation).map_err(|cause| self.failure(action, cause))
    }

    pub(crate) fn failure(&self, action: &'static str, cause: io::Error) -> ArchiveError {
        ArchiveError::Io { action, location: self.clone(), cause }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl From<std::ffi::OsString> for Location {
    fn from(text: std::ffi::OsString) -> Self {
        Self::new(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parents_end_at_the_top_of_a_disk_or_a_bucket() {
        let chain = |text| {
            let all = std::iter::successors(Some(Location::new(text)), Location::parent);
            all.map(|location| location.0).collect::<Vec<_>>()
        };
        assert_eq!(chain("/a/./b/"), ["/a/b", "/a", "/"]);
        assert_eq!(chain("s3://bucket/a/"), ["s3://bucket/a", "s3://bucket"]);
    }

    #[test]
    fn a_longer_name_is_not_inside_a_folder() {
        let inside = |a, b| Location::new(a).relative_to(&Location::new(b)).map(str::to_owned);
        assert_eq!(inside("/scans/a/b", "/scans").as_deref(), Some("a/b"));
        assert_eq!(inside("/scans", "/").as_deref(), Some("scans"));
        assert_eq!(inside("/scans-2/a", "/scans"), None);
    }
}
