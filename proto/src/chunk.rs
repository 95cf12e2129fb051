//! Training descriptors, stored once so that no EM pass decodes a scan.

use ductus_archive::{ArchiveError, Location, checksum, scratch};
use ductus_features::Descriptors;

/// 128 bits of a hash, in hexadecimal, which no two chunks will share.
const NAME_LENGTH: usize = 32;

/// The sampled descriptors of some pages: for each page, one set for each stream.
#[derive(Clone, Debug, PartialEq)]
pub struct Chunk(pub Vec<Vec<Descriptors>>);

/// Each set as its row length and its bytes.
type Stored = Vec<Vec<(usize, serde_bytes::ByteBuf)>>;

impl Chunk {
    /// Where the chunk called `name` is.
    pub fn location(work_folder: &Location, name: &str) -> Location {
        work_folder.join("descriptors").join(name)
    }

    /// Writes the chunk, and returns its name, which comes from its contents.
    pub fn write(&self, work_folder: &Location) -> Result<String, ArchiveError> {
        let mut stored = Stored::new();
        for page in &self.0 {
            stored
                .push(page.iter().map(|set| (set.dim(), set.as_bytes().to_vec().into())).collect());
        }
        let bytes = scratch::encode(&stored);
        let name = checksum(&bytes)[..NAME_LENGTH].to_owned();
        Self::location(work_folder, &name).write(&bytes)?;
        Ok(name)
    }

    /// Reads the chunk called `name`.
    pub fn read(work_folder: &Location, name: &str) -> Result<Self, ArchiveError> {
        let location = Self::location(work_folder, name);
        let cause = format!("delete {work_folder} and run again");
        let stored: Stored =
            scratch::decode(&location.read()?).ok_or(ArchiveError::Damaged { location, cause })?;
        let pages = stored.into_iter().map(|page| {
            page.into_iter().map(|(dim, bytes)| Descriptors::new(dim, bytes.into_vec())).collect()
        });
        Ok(Self(pages.collect()))
    }

    /// The number of descriptors, over all pages and streams.
    pub fn descriptors(&self) -> u64 {
        self.0.iter().flatten().map(|set| set.len() as u64).sum()
    }
}
