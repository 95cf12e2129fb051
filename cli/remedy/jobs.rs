//! The options and commands that mend the errors of jobs, workers and archives.

use ductus::ArchiveError;

use super::Cause;

pub fn reword(cause: &Cause) -> Option<String> {
    archive(cause.downcast_ref()?)
}

/// An error that wraps an [`ArchiveError`] hides it from the chain of causes, and so calls this.
pub fn archive(error: &ArchiveError) -> Option<String> {
    let how = match error {
        ArchiveError::NotAnArchive(folder) => format!("`ductus run SCANS --out {folder}`"),
        ArchiveError::Unfinished(_) | ArchiveError::DamagedShard(_) => {
            "give the same `ductus run` again".into()
        }
        ArchiveError::ModelOnly(_) => "give the same `ductus run` without --model-only".into(),
        ArchiveError::Lost(_) => "give `ductus run` again with --retrain".into(),
        _ => return None,
    };
    Some(format!("{error} ({how})"))
}
