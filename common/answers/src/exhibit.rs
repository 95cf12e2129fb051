//! A page that is compared with another, described afresh from its file.

use std::collections::HashMap;
use std::sync::OnceLock;

use ductus_archive::Volumes;
use ductus_model::{Membership, Model};
use ductus_numeric::dot;
use ductus_retrieval::same_writing::SameWriting;
use serde::Serialize;

use crate::layout::Layout;
use crate::region::Place;
use crate::sample::each_usable;
use crate::{AnswerError, Query};

/// The length of a letter's outline, in text sizes: both sides of a stroke that is 2.5 sizes long.
const OUTLINE_PER_LETTER: f32 = 5.0;
/// The least writing, in letters, on which a comparison is weighed: about one full line.
pub(crate) const FEWEST_LETTERS: u32 = 50;

/// One page of a comparison.
#[derive(Debug, Serialize)]
pub struct Exhibit {
    /// The page's name.
    pub name: String,
    /// The SHA-256 of its whole file.
    pub sha256: String,
    /// Roughly how many letters it holds.
    pub letters: u32,
    /// Whether the archive holds this page, or a copy of it.
    pub in_archive: bool,
    /// Whether the model's whitening was fitted without it.
    pub new_to_model: bool,
    /// The page.
    #[serde(skip)]
    pub query: Query,
    #[serde(skip)]
    pub(crate) vector: Vec<f32>,
    #[serde(skip)]
    pub(crate) layout: Layout,
    #[serde(skip)]
    place: Place,
}

impl Exhibit {
    /// Even an archive's page is described afresh, so that its hash and its vector are of one file.
    pub(crate) fn describe_all(
        queries: Vec<Query>,
        model: &Model,
        volumes: &Volumes,
    ) -> Result<Vec<Self>, AnswerError> {
        // The pages of one volume share its hash.
        let hashes: HashMap<_, _> =
            queries.iter().map(|query| (query.file().cloned(), OnceLock::new())).collect();
        each_usable(queries, |query| {
            let scan = query.open(volumes)?;
            let (pixels, place) = query.decode(model, &scan)?;
            let (vector, ink) =
                model.vector_and_ink(&pixels).map_err(|cause| query.blank(cause))?;
            let letters = ink.contour_length() / ink.text_size() / OUTLINE_PER_LETTER;
            let hash = hashes[&query.file().cloned()].get_or_init(|| sha256(scan.bytes()));
            Ok(Self {
                name: query.name.clone(),
                sha256: hash.clone(),
                letters: letters as u32,
                in_archive: query.row().is_some(),
                new_to_model: model.membership(&vector) == Membership::Outside,
                query,
                vector,
                layout: Layout::of(&ink),
                place,
            })
        })
    }

    pub(crate) fn is_same_writing(&self, other: &Self, same_writing: &SameWriting) -> bool {
        let score = dot(&self.vector, &other.vector);
        let is_same_place = self.sha256 == other.sha256 && self.place.overlaps(&other.place);
        is_same_place || same_writing.decide(score, || Some(self.layout.similarity(&other.layout)))
    }
}

fn sha256(bytes: &[u8]) -> String {
    let digest = ring::digest::digest(&ring::digest::SHA256, bytes);
    digest.as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}
