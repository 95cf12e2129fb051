//! What can go wrong with inputs and archives. Each error names its file and says what to do.

use std::io;

use crate::{FORMAT_VERSION, Location, MAX_FILES};

/// A failure to list inputs, or to read or write an archive.
#[derive(Debug, thiserror::Error)]
pub enum ArchiveError {
    /// The storage failed. Trying again may help.
    #[error("cannot {action} {location}: {cause}")]
    Io {
        /// What was tried, as a verb.
        action: &'static str,
        /// On what.
        location: Location,
        /// What the storage said.
        cause: io::Error,
    },
    /// An input that does not exist.
    #[error("{0} does not exist, or is not mounted on this machine")]
    Missing(Location),
    /// Inputs that cannot share ids.
    #[error("{0} and {1} have no folder in common: make an archive for each")]
    NoCommonFolder(Location, Location),
    /// No input at all.
    #[error("no input was given: name a folder or a scan")]
    NoInput,
    /// A listing past [`MAX_FILES`].
    #[error("the inputs hold more than {MAX_FILES} scans: split them into several archives")]
    TooManyFiles,
    /// A list of inputs with a line that names nothing.
    #[error(
        "{list}, line {line}: {input:?} does not exist. A list holds one scan or folder a line"
    )]
    BadListLine {
        /// The list.
        list: Location,
        /// The line, from 1.
        line: usize,
        /// What it says.
        input: String,
    },
    /// A folder with no manifest and no job.
    #[error("{0} is not a ductus archive: run a job on some scans to make one")]
    NotAnArchive(Location),
    /// A job that has not written its manifest yet.
    #[error("the job in {0} is unfinished: wait for it, or resume it")]
    Unfinished(Location),
    /// The result of a job that only trained.
    #[error("{0} holds a model but no pages: run the whole job there")]
    ModelOnly(Location),
    /// An archive from a later release.
    #[error("{0} has format {1}, and this ductus reads up to {FORMAT_VERSION}: upgrade ductus")]
    TooNew(Location, u64),
    /// A file that is not what the manifest says.
    #[error("{location} is damaged: {cause}")]
    Damaged {
        /// The file.
        location: Location,
        /// What is wrong with it.
        cause: String,
    },
    /// A model or a page table that is not what the manifest says, which only retraining makes again.
    #[error(
        "{0} is damaged: it is missing or does not match the manifest. Restore it, or retrain the \
         archive"
    )]
    Lost(Location),
    /// A shard that is not what the manifest says.
    #[error(
        "{0} is missing or does not match its checksum: delete it and run the job again, which \
         encodes its pages anew"
    )]
    DamagedShard(Location),
    /// An output folder with files that are not ours.
    #[error(
        "{0} is not a ductus archive and holds other files, such as {1:?}: choose a new or empty folder"
    )]
    Occupied(Location, String),
    /// An output folder that a live job holds.
    #[error("another ductus job is writing to {0}: wait for it to end, or stop it")]
    Locked(Location),
}

impl ArchiveError {
    /// Whether a file was simply not there.
    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::Io { cause, .. } if cause.kind() == io::ErrorKind::NotFound)
    }

    pub(crate) fn damaged(location: &Location, cause: impl ToString) -> Self {
        Self::Damaged { location: location.clone(), cause: cause.to_string() }
    }
}
