//! Files on disk.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Component, Path, PathBuf},
    time::UNIX_EPOCH,
};

use super::{Entry, Kind, Location};
use crate::ArchiveError;

/// The start of the name of a file that is still being written.
pub(crate) const UNFINISHED: &str = ".ductus-";

/// Old archives hold names that are not UTF-8. Each stray byte is kept as this private-use
/// character plus its value, so that the name is text and the file can still be opened.
const STRAY: u32 = 0x10_ff00;

pub fn to_text(path: &Path) -> String {
    let mut text = String::new();
    for chunk in path.as_os_str().as_encoded_bytes().utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().filter_map(|&b| char::from_u32(STRAY + u32::from(b))));
    }
    if cfg!(windows) { text.replace('\\', "/") } else { text }
}

#[cfg(unix)]
pub fn to_path(text: &str) -> PathBuf {
    let mut bytes = Vec::with_capacity(text.len());
    for character in text.chars() {
        match u32::from(character).checked_sub(STRAY) {
            Some(stray) => bytes.push(stray as u8),
            None => bytes.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    <std::ffi::OsString as std::os::unix::ffi::OsStringExt>::from_vec(bytes).into()
}

#[cfg(not(unix))]
pub fn to_path(text: &str) -> PathBuf {
    text.into()
}

/// `path` from the root, without `..`. Links are kept where possible, because they are the names
/// that users know and that other machines share.
pub fn absolute(path: &Path) -> PathBuf {
    let mut clean = PathBuf::new();
    for component in std::path::absolute(path).as_deref().unwrap_or(path).components() {
        if component == Component::ParentDir {
            clean = clean.canonicalize().unwrap_or(clean);
            clean.pop();
        } else {
            clean.push(component);
        }
    }
    clean
}

pub fn write(path: &Path, bytes: &[u8], sync: bool) -> io::Result<()> {
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    fs::create_dir_all(folder)?;
    // Made like any other file, so that the user's umask decides who may read it.
    let mut file = tempfile::Builder::new()
        .prefix(UNFINISHED)
        .make_in(folder, |path| File::create_new(path))?;
    file.as_file_mut().write_all(bytes)?;
    if sync {
        file.as_file().sync_all()?;
    }
    file.persist(path)?;
    if sync {
        // Some network file systems cannot sync a folder; their renames are durable by themselves.
        let _ = File::open(folder).and_then(|folder| folder.sync_all());
    }
    Ok(())
}

pub fn kind(path: &Path) -> io::Result<Option<Kind>> {
    let metadata = match fs::metadata(path) {
        Err(error) if is_absent(&error) => return Ok(None),
        other => other?,
    };
    if metadata.is_dir() {
        return Ok(Some(Kind::Folder));
    }
    let modified = match metadata.modified()?.duration_since(UNIX_EPOCH) {
        Ok(after) => after.as_micros() as i64,
        Err(before) => -(before.duration().as_micros() as i64),
    };
    Ok(Some(Kind::File(Entry { bytes: metadata.len(), modified })))
}

fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

pub fn names(folder: &Path) -> io::Result<Vec<String>> {
    match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        entries => entries?.map(|entry| Ok(to_text(entry?.file_name().as_ref()))).collect(),
    }
}

fn location(path: &Path) -> Location {
    Location(to_text(path))
}

pub fn walk(
    folder: &Path,
    enter: &dyn Fn(&Location) -> bool,
    visit: &mut dyn FnMut(Location, Option<Entry>) -> Result<(), ArchiveError>,
) -> Result<(), ArchiveError> {
    let walk = walkdir::WalkDir::new(folder).follow_links(true).into_iter().filter_entry(|entry| {
        entry.depth() == 0 || !entry.file_type().is_dir() || enter(&location(entry.path()))
    });
    for entry in walk {
        match entry {
            Ok(entry) if entry.file_type().is_file() => visit(location(entry.path()), None)?,
            Ok(_) => {}
            Err(error) => {
                let path = error.path().unwrap_or(folder).to_owned();
                // No I/O error means a link back to a folder that is being walked already.
                let Some(cause) = error.into_io_error() else { continue };
                if path.is_symlink() && cause.kind() != io::ErrorKind::PermissionDenied {
                    tracing::warn!("passing over {}: the link leads nowhere", path.display());
                } else if cause.kind() != io::ErrorKind::NotFound && enter(&location(&path)) {
                    return Err(location(&path).failure("list", cause));
                }
            }
        }
    }
    Ok(())
}
