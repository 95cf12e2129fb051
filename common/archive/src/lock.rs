//! Keeps a second job out of an output folder, without ever keeping out a restart.
//!
//! On disk the operating system holds the lock, and lets go when its process dies. S3 has no such
//! thing, so there the holder keeps rewriting an object, and one that stops changing is taken over.

use std::{
    fs::{File, TryLockError},
    io,
    sync::{Arc, Mutex, mpsc},
    thread,
    time::{Duration, Instant, SystemTime},
};

use object_store::{PutMode, UpdateVersion};

use crate::{ArchiveError, Location, storage::s3::Object};

/// The lock's file. It stays when the job ends, and marks the folder as ours.
pub(crate) const NAME: &str = ".ductus";
const RELEASED: &[u8] = b"released\n";
/// How often the holder rewrites the object in S3.
const RENEWAL: Duration = Duration::from_secs(2);
/// Five renewals, so that a slow request costs no lease, and a restart still waits only briefly.
const EXPIRY: Duration = Duration::from_secs(10);
/// How long a killed holder is given to finish dying.
const GRACE: Duration = Duration::from_secs(2);

/// Held until dropped.
pub(crate) enum Lock {
    File {
        _held: File,
    },
    Lease {
        lease: Arc<Lease>,
        _stop: mpsc::Sender<()>,
    },
    /// S3 has no shared lock.
    Unguarded,
}

pub(crate) struct Lease {
    location: Location,
    version: Mutex<UpdateVersion>,
}

impl Lock {
    /// Takes the lock of `folder`, alone or `shared` with others that share it.
    pub fn take(folder: &Location, shared: bool) -> Result<Self, ArchiveError> {
        let location = folder.join(NAME);
        let taken = match location.as_path() {
            Some(path) => lock_file(&path, shared),
            None => lease(&location, shared),
        };
        taken.map_err(|cause| lock_error(folder, cause))
    }

    /// Fails if another job took over while this process was frozen or cut off.
    pub fn confirm(&self, folder: &Location) -> Result<(), ArchiveError> {
        let Self::Lease { lease, .. } = self else { return Ok(()) };
        lease.replace(&renewal_contents()).map_err(|cause| lock_error(folder, cause))
    }
}

/// Whether a live job holds `folder`.
pub fn is_held(folder: &Location) -> Result<bool, ArchiveError> {
    let location = folder.join(NAME);
    let Some(entry) = location.entry()? else { return Ok(false) };
    let Some(path) = location.as_path() else {
        let renewed = SystemTime::UNIX_EPOCH + Duration::from_micros(entry.modified.unsigned_abs());
        return Ok(renewed.elapsed().unwrap_or_default() < EXPIRY && location.read()? != RELEASED);
    };
    let file = File::open(path).map_err(|cause| location.failure("read", cause))?;
    Ok(matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

fn lock_error(folder: &Location, cause: io::Error) -> ArchiveError {
    match cause.kind() {
        io::ErrorKind::WouldBlock | io::ErrorKind::AlreadyExists => {
            ArchiveError::Locked(folder.clone())
        }
        _ => folder.failure("write to", cause),
    }
}

fn lock_file(path: &std::path::Path, shared: bool) -> io::Result<Lock> {
    std::fs::create_dir_all(path.parent().ok_or(io::ErrorKind::InvalidInput)?)?;
    let file = File::options().create(true).read(true).append(true).open(path)?;
    let start = Instant::now();
    loop {
        match if shared { file.try_lock_shared() } else { file.try_lock() } {
            Err(TryLockError::WouldBlock) if start.elapsed() < GRACE => thread::sleep(GRACE / 40),
            locked => return locked.map(|()| Lock::File { _held: file }).map_err(Into::into),
        }
    }
}

fn lease(location: &Location, shared: bool) -> io::Result<Lock> {
    let object = Object::new(location.as_str())?;
    let (mode, contents) = match object.read_versioned() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => (PutMode::Create, Vec::new()),
        other => other.map(|(contents, version)| (PutMode::Update(version), contents))?,
    };
    // The holder is alive if the object changes before its lease would run out.
    let start = Instant::now();
    while mode != PutMode::Create && contents != RELEASED && start.elapsed() < EXPIRY {
        thread::sleep(RENEWAL / 4);
        if object.read()? != contents {
            return Err(io::ErrorKind::WouldBlock.into());
        }
    }
    if shared {
        return object.write(RELEASED).map(|()| Lock::Unguarded);
    }
    let version = Mutex::new(object.write_if(&renewal_contents(), mode)?);
    let lease = Arc::new(Lease { location: location.clone(), version });
    let (stop, stopped) = mpsc::channel();
    let renewed = Arc::clone(&lease);
    thread::spawn(move || {
        while stopped.recv_timeout(RENEWAL) == Err(mpsc::RecvTimeoutError::Timeout) {
            // A failure that lasts is found by `confirm`.
            let _ = renewed.replace(&renewal_contents());
        }
    });
    Ok(Lock::Lease { lease, _stop: stop })
}

/// Contents that differ at each renewal, and say which process wrote them.
fn renewal_contents() -> Vec<u8> {
    format!("{}{:?}\n", holder(), SystemTime::now()).into_bytes()
}

/// A random name for this process.
fn holder() -> &'static str {
    static HOLDER: std::sync::LazyLock<String> = std::sync::LazyLock::new(|| {
        format!("{:016x} ", std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ()))
    });
    &HOLDER
}

impl Lease {
    fn replace(&self, contents: &[u8]) -> io::Result<()> {
        let mut version = self.version.lock().expect("a renewal does not panic");
        let object = Object::new(self.location.as_str())?;
        *version = match object.write_if(contents, PutMode::Update(version.clone())) {
            // A renewal whose reply was lost leaves a version that we never saw.
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                match object.read_versioned()? {
                    (found, seen) if found.starts_with(holder().as_bytes()) => {
                        object.write_if(contents, PutMode::Update(seen))?
                    }
                    _ => return Err(error),
                }
            }
            other => other?,
        };
        if contents == RELEASED {
            // No late renewal may take the lock back.
            version.e_tag = None;
        }
        Ok(())
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        if let Self::Lease { lease, .. } = self {
            // If this fails the lease runs out by itself.
            let _ = lease.replace(RELEASED);
        }
    }
}
