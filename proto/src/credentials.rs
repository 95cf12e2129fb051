//! The join file: all that a worker needs to find, trust and convince its coordinator.
//!
//! The coordinator's private key is kept beside it, with `.key` added, and no worker needs that.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use tonic::transport::Identity;

/// The name in the certificate. Workers trust that one certificate, whatever host presents it.
pub(crate) const SERVER_NAME: &str = "ductus";

/// Ours have 64 characters. A much shorter one was put in by hand, and could be guessed.
const SHORTEST_TOKEN: usize = 16;

/// The contents of a join file.
#[derive(Clone, Serialize, Deserialize)]
pub struct JoinFile {
    /// Where the coordinator last listened.
    pub address: Option<String>,
    /// The secret that every call carries.
    pub token: String,
    /// The coordinator's certificate, as PEM.
    pub certificate: String,
}

/// A join file or key that cannot be read or written.
#[derive(Debug, thiserror::Error)]
#[error("cannot use {} for joining: {cause}", path.display())]
pub struct CredentialsError {
    /// The file.
    pub path: PathBuf,
    /// Why not.
    pub cause: io::Error,
}

fn in_file<T>(path: &Path, result: io::Result<T>) -> Result<T, CredentialsError> {
    result.map_err(|cause| CredentialsError { path: path.to_owned(), cause })
}

impl JoinFile {
    /// Reads a join file.
    pub fn read(path: &Path) -> Result<Self, CredentialsError> {
        let parsed = std::fs::read(path).and_then(|bytes| {
            let file = serde_json::from_slice::<Self>(&bytes)
                .ok()
                .filter(|file| file.token.len() >= SHORTEST_TOKEN);
            file.ok_or_else(|| io::Error::other("it is not a join file that ductus wrote"))
        });
        in_file(path, parsed)
    }

    /// Reads a join file or, if there is none, makes it and its key, for their owner's eyes only.
    pub fn read_or_create(path: &Path) -> Result<Self, CredentialsError> {
        if in_file(path, path.try_exists())? {
            return Self::read(path);
        }
        let made = rcgen::generate_simple_self_signed([SERVER_NAME.to_owned()]);
        let made = in_file(path, made.map_err(io::Error::other))?;
        let mut secret = [0; 32];
        in_file(path, getrandom::fill(&mut secret).map_err(io::Error::other))?;
        let token = blake3::Hash::from_bytes(secret).to_string();
        let file = Self { address: None, token, certificate: made.cert.pem() };
        let key = key_path(path);
        in_file(&key, write_private(&key, made.signing_key.serialize_pem().as_bytes()))?;
        file.write(path)?;
        Ok(file)
    }

    /// Replaces the file at once.
    pub fn write(&self, path: &Path) -> Result<(), CredentialsError> {
        let bytes = serde_json::to_vec_pretty(self).expect("a join file is plain data");
        in_file(path, write_private(path, &bytes))
    }

    /// The coordinator's side of TLS, with the key that lies beside `path`.
    pub fn identity(&self, path: &Path) -> Result<Identity, CredentialsError> {
        let key = key_path(path);
        Ok(Identity::from_pem(&self.certificate, in_file(&key, std::fs::read(&key))?))
    }

    /// The value of the `authorization` header.
    pub fn authorization(&self) -> String {
        format!("Bearer {}", self.token)
    }
}

fn key_path(path: &Path) -> PathBuf {
    path.with_added_extension("key")
}

fn write_private(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let absolute = std::path::absolute(path)?;
    // A temporary file is private from the start.
    let mut file = tempfile::NamedTempFile::new_in(absolute.parent().unwrap_or(&absolute))?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}
