//! Objects in S3, through `object_store`, behind blocking calls.

use std::{
    collections::HashMap,
    io::{self, BufReader, Read, Seek, SeekFrom},
    sync::{LazyLock, Mutex},
    time::Duration,
};

use futures_util::{StreamExt, TryStreamExt};
use object_store::{
    ClientConfigKey, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode, RetryConfig, UpdateVersion,
    aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey as Key},
    path::Path,
};
use tokio::runtime::Runtime;

use super::{Entry, Kind, Location};

pub const SCHEME: &str = "s3://";

/// The least that is fetched of a file at once. It takes hardly longer than a few bytes would, and
/// holds the whole header of most scans.
const RANGE_BYTES: usize = 1 << 16;
/// How long a request is retried. The default is minutes, but a failed task is tried again anyway.
const RETRY_TIME: Duration = Duration::from_secs(30);

/// A runtime of our own, so that callers need none. Two threads do, as they only move bytes.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
    runtime.expect("the system can start two threads")
});

/// One object, or the prefix of a folder.
pub struct Object<'a> {
    bucket: &'a str,
    client: AmazonS3,
    key: Path,
}

impl<'a> Object<'a> {
    pub fn new(url: &'a str) -> io::Result<Self> {
        let url = url.strip_prefix(SCHEME).unwrap_or(url);
        let (bucket, key) = url.split_once('/').unwrap_or((url, ""));
        Ok(Self {
            bucket,
            client: client(bucket)?,
            key: Path::parse(key).map_err(io::Error::other)?,
        })
    }

    pub fn read(&self) -> io::Result<Vec<u8>> {
        Ok(self.read_versioned()?.0)
    }

    pub fn read_versioned(&self) -> io::Result<(Vec<u8>, UpdateVersion)> {
        wait(async {
            let reply = self.client.get(&self.key).await?;
            let version = UpdateVersion { e_tag: reply.meta.e_tag.clone(), version: None };
            Ok((reply.bytes().await?.into(), version))
        })
    }

    /// A reader that fetches only what is asked for.
    pub fn ranges(self, length: u64) -> impl Read + Seek {
        BufReader::with_capacity(RANGE_BYTES, Ranges { object: self, length, position: 0 })
    }

    pub fn write(&self, bytes: &[u8]) -> io::Result<()> {
        self.write_if(bytes, PutMode::Overwrite).map(drop)
    }

    /// Fails with `AlreadyExists` if the object is not as `mode` expects.
    pub fn write_if(&self, bytes: &[u8], mode: PutMode) -> io::Result<UpdateVersion> {
        wait(self.client.put_opts(&self.key, bytes.to_vec().into(), mode.into())).map(Into::into)
    }

    pub fn remove(&self) -> io::Result<()> {
        wait(self.client.delete(&self.key))
    }

    pub fn remove_all(&self) -> io::Result<()> {
        let keys = self.client.list(Some(&self.key)).map_ok(|object| object.location).boxed();
        wait(self.client.delete_stream(keys).try_for_each(|_| async { Ok(()) }))
    }

    pub fn kind(&self) -> io::Result<Option<Kind>> {
        if !self.key.is_root() {
            match wait(self.client.head(&self.key)) {
                // Some servers answer for a folder as for an empty object.
                Ok(object) if object.size > 0 => return Ok(Some(Kind::File(entry(&object)))),
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
        Ok(wait(self.client.list(Some(&self.key)).try_next())?.map(|_| Kind::Folder))
    }

    pub fn names(&self) -> io::Result<Vec<String>> {
        let found = wait(self.client.list_with_delimiter(Some(&self.key)))?;
        let keys =
            found.objects.iter().map(|object| &object.location).chain(&found.common_prefixes);
        Ok(keys
            .filter(|key| **key != self.key)
            .filter_map(|key| Some(key.filename()?.into()))
            .collect())
    }

    pub fn walk(self) -> io::Result<impl Iterator<Item = io::Result<(Location, Entry)>> + use<>> {
        // Consoles make a folder as an empty object, which is listed under a name that has none.
        let objects = self.client.list(Some(&self.key));
        let mut objects = objects.try_filter(|object| std::future::ready(object.size > 0));
        let bucket = self.bucket.to_owned();
        Ok(std::iter::from_fn(move || {
            let object = wait(objects.try_next()).transpose()?;
            Some(object.map(|object| {
                (Location(format!("{SCHEME}{bucket}/{}", object.location)), entry(&object))
            }))
        }))
    }
}

fn entry(object: &ObjectMeta) -> Entry {
    // A listing may give fractions of a second, but a single object's header never does.
    Entry { bytes: object.size, modified: object.last_modified.timestamp() * 1_000_000 }
}

fn wait<T>(request: impl Future<Output = object_store::Result<T>>) -> io::Result<T> {
    RUNTIME.block_on(request).map_err(|error| match error {
        object_store::Error::AlreadyExists { .. } | object_store::Error::Precondition { .. } => {
            io::Error::new(io::ErrorKind::AlreadyExists, error)
        }
        error => error.into(),
    })
}

fn client(bucket: &str) -> io::Result<AmazonS3> {
    static CLIENTS: LazyLock<Mutex<HashMap<String, AmazonS3>>> = LazyLock::new(Mutex::default);
    let mut clients = CLIENTS.lock().expect("building a client does not panic");
    if let Some(client) = clients.get(bucket) {
        return Ok(client.clone());
    }
    let mut builder = AmazonS3Builder::from_env().with_bucket_name(bucket);
    if !has_credentials(&builder)
        && std::env::var("DUCTUS_S3_INSTANCE_ROLE").as_deref() != Ok("true")
    {
        return Err(io::Error::other(
            "there are no S3 credentials. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or \
             AWS_SKIP_SIGNATURE=true for a public bucket, or DUCTUS_S3_INSTANCE_ROLE=true to use \
             this machine's role",
        ));
    }
    if builder.get_config_value(&Key::Endpoint).is_some_and(|url| url.starts_with("http://")) {
        builder = builder.with_allow_http(true);
    }
    if std::env::var_os("AWS_TIMEOUT").is_none() {
        // The default of 30 seconds is too short for a large scan or shard on a busy link.
        builder = builder.with_config(Key::Client(ClientConfigKey::Timeout), "10m");
    }
    let retry = RetryConfig { retry_timeout: RETRY_TIME, ..RetryConfig::default() };
    // This fails only if a provider is installed already, which serves as well.
    #[allow(deprecated, reason = "ring is the provider that builds with Cargo alone")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let client = builder.with_retry(retry).build()?;
    clients.insert(bucket.to_owned(), client.clone());
    Ok(client)
}

/// Whether the client would sign, or not sign, without asking the cloud's metadata address.
fn has_credentials(builder: &AmazonS3Builder) -> bool {
    let pairs =
        [[Key::AccessKeyId, Key::SecretAccessKey], [Key::WebIdentityTokenFile, Key::RoleArn]];
    pairs.iter().any(|pair| pair.iter().all(|key| builder.get_config_value(key).is_some()))
        || builder.get_config_value(&Key::SkipSignature).as_deref() == Some("true")
}

struct Ranges<'a> {
    object: Object<'a>,
    length: u64,
    position: u64,
}

impl Read for Ranges<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let range =
            self.position..self.length.min(self.position.saturating_add(buffer.len() as u64));
        if range.is_empty() {
            return Ok(0);
        }
        let fetched = wait(self.object.client.get_range(&self.object.key, range))?;
        let count = (&fetched[..]).read(buffer)?;
        self.position += count as u64;
        Ok(count)
    }

    fn read_to_end(&mut self, bytes: &mut Vec<u8>) -> io::Result<usize> {
        let start = bytes.len();
        bytes.resize(start + self.length.saturating_sub(self.position) as usize, 0);
        self.read_exact(&mut bytes[start..])?;
        Ok(bytes.len() - start)
    }
}

impl Seek for Ranges<'_> {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        let position = match target {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => self.length.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn half_a_credential_is_none() {
        let with_id = AmazonS3Builder::new().with_access_key_id("id");
        assert!(!has_credentials(&AmazonS3Builder::new()) && !has_credentials(&with_id));
        assert!(has_credentials(&with_id.with_secret_access_key("secret")));
        assert!(has_credentials(&AmazonS3Builder::new().with_skip_signature(true)));
        assert!(!has_credentials(&AmazonS3Builder::new().with_skip_signature(false)));
    }
}
