//! Reading a finished archive.

use ductus_model::Model;
use rayon::prelude::*;

use crate::{
    ArchiveError, Location, Manifest, PageRecord, Row, Shard, Skipped, Vectors, checksum, lock,
    manifest::{MODEL, SHARDS},
    storage::Kind,
};

/// An archive as its manifest was when it was opened. All else is read on demand.
#[derive(Clone, Debug)]
pub struct Archive {
    pub(crate) location: Location,
    pub(crate) manifest: Manifest,
}

impl Archive {
    /// Opens the archive in `location`, which must be finished and have pages.
    pub fn open(location: &Location) -> Result<Self, ArchiveError> {
        let location = location.clone();
        let manifest = match location.kind()? {
            None => return Err(ArchiveError::Missing(location)),
            Some(Kind::File(_)) => None,
            Some(Kind::Folder) => Manifest::read(&location)?,
        };
        match manifest {
            Some(manifest) if manifest.pages > 0 => Ok(Self { location, manifest }),
            Some(_) => Err(ArchiveError::ModelOnly(location)),
            None if location.join(lock::NAME).exists()? => Err(ArchiveError::Unfinished(location)),
            None => Err(ArchiveError::NotAnArchive(location)),
        }
    }

    /// The archive's folder. Files that other commands keep there survive a new run.
    pub fn location(&self) -> &Location {
        &self.location
    }

    /// The manifest.
    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// The folder of the [shards](Manifest::shards).
    pub fn shard_folder(&self) -> Location {
        self.location.join(SHARDS)
    }

    /// The model that made the vectors, checked against the manifest.
    pub fn model(&self) -> Result<Model, ArchiveError> {
        Model::from_bytes(&self.model_bytes()?)
            .map_err(|cause| ArchiveError::damaged(&self.location.join(MODEL), cause))
    }

    /// The model's file, checked against the manifest.
    fn model_bytes(&self) -> Result<Vec<u8>, ArchiveError> {
        // In the order in which a run that replaces the model moves it.
        for name in [&self.manifest.waiting_model_name(), MODEL] {
            let bytes = self.location.join(name).read_if_present()?;
            if let Some(bytes) = bytes.filter(|bytes| checksum(bytes) == self.manifest.model_hash) {
                return Ok(bytes);
            }
        }
        Err(ArchiveError::Lost(self.location.join(MODEL)))
    }

    /// The page of every vector, shard after shard.
    pub fn pages(&self) -> Result<Vec<Row>, ArchiveError> {
        let folder = self.shard_folder();
        let shards = self.manifest.shards.par_iter().map(|shard| shard.pages(&folder));
        Ok(shards.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
    }

    /// One shard's vectors, checked against its checksum.
    pub fn vectors(&self, shard: &Shard) -> Result<Vectors, ArchiveError> {
        shard.vectors(&self.shard_folder())
    }

    /// Every page that was listed, in order, with or without a vector.
    pub fn records(&self) -> Result<Vec<PageRecord>, ArchiveError> {
        self.manifest.read_table(&self.location)
    }

    /// The pages without a vector.
    pub fn skipped(&self) -> Result<Vec<Skipped>, ArchiveError> {
        Ok(self.records()?.iter().filter_map(PageRecord::as_skipped).collect())
    }
}
