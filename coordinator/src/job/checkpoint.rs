//! The model of an unfinished job, and how far its training has come.

use ductus_archive::{ArchiveError, Location, Output, scratch};
use ductus_model::Model;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::{page_set::PageSet, sampling::StoredChunk, settings::Settings};

/// How many of the training pages a checkpoint names. It is taken for other pages' if half of them
/// are gone, and 64 measure that share to within about six points.
const NAMED_PAGES: usize = 64;

pub(super) struct Checkpoint {
    pub settings: Settings,
    /// Some of the training pages, so that other pages' training is not taken for this one's.
    pub some_pages: PageSet,
    /// The descriptors that EM runs on.
    pub chunks: Vec<StoredChunk>,
    /// The passes of EM that the model has had.
    pub passes: u32,
    pub model: Model,
}

/// A checkpoint's file.
#[derive(Serialize, Deserialize)]
struct Stored {
    /// As JSON.
    settings: String,
    some_pages: PageSet,
    chunks: Vec<StoredChunk>,
    passes: u32,
    model: ByteBuf,
}

fn location(output: &Output) -> Location {
    output.work_folder().join("checkpoint")
}

impl Checkpoint {
    /// The checkpoint before the first pass of EM.
    pub fn new(
        settings: Settings,
        training_pages: &PageSet,
        chunks: Vec<StoredChunk>,
        model: Model,
    ) -> Self {
        let some_pages = training_pages.sample(NAMED_PAGES, 0);
        Self { settings, some_pages, chunks, passes: 0, model }
    }

    /// The checkpoint in `output`. Like all scratch files, one that cannot be read counts as none.
    pub fn load(output: &Output) -> Result<Option<Self>, ArchiveError> {
        Ok(scratch::load(&location(output))?.and_then(Self::from_stored))
    }

    fn from_stored(stored: Stored) -> Option<Self> {
        Some(Self {
            settings: serde_json::from_str(&stored.settings).ok()?,
            some_pages: stored.some_pages,
            chunks: stored.chunks,
            passes: stored.passes,
            model: Model::from_bytes(&stored.model).ok()?,
        })
    }

    pub fn save(&self, output: &Output) -> Result<(), ArchiveError> {
        let stored = Stored {
            settings: self.settings.to_json().to_string(),
            some_pages: self.some_pages.clone(),
            chunks: self.chunks.clone(),
            passes: self.passes,
            model: self.model.bytes().to_vec().into(),
        };
        location(output).write(&scratch::encode(&stored))
    }

    /// Whether training is over. A recipe without page whitening gives vectors before EM is.
    pub fn is_complete(&self) -> bool {
        self.model.is_trained() && self.passes >= self.model.recipe().training.passes
    }

    /// Whether it was learnt from these pages. A few changes among them must not cost a long job.
    pub fn is_for(&self, training_pages: &PageSet) -> bool {
        training_pages.holds_most_of(&self.some_pages)
    }
}
