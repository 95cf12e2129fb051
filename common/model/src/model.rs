//! A recipe with all that was learnt.

use std::cell::LazyCell;
use std::sync::{Arc, OnceLock};

use ductus_features::Descriptors;
use ductus_gmm::{Accumulator, Gmm, GmmError, Statistics};
use ductus_ink::{Ink, NoWriting};
use ductus_network::Network;
use ductus_numeric::normalise;
use ductus_scan::{Scan, ScanError};
use image::GrayImage;
use rayon::prelude::*;

use crate::file::File;
use crate::local_whitening::LocalWhitening;
use crate::page_whitening::PageWhitening;
use crate::{Features, Grey, Membership, ModelError, Recipe};

/// Descriptors turned into floats at once: few enough to stay in the cache.
const BLOCK: usize = 144;

/// Turns pages into vectors.
///
/// Training takes it through [`untrained`](Self::untrained), [`initialised`](Self::initialised),
/// [`with_ubms`](Self::with_ubms) after each pass of EM, and
/// [`with_page_whitening`](Self::with_page_whitening). It can be saved at every stage. What needs
/// a later stage than it has reached panics; [`is_trained`](Self::is_trained) tells.
#[derive(Clone, Debug)]
pub struct Model {
    pub(crate) recipe: Recipe,
    pub(crate) network: Option<Arc<Network>>,
    /// One for each stream, once initialised.
    pub(crate) local_whitenings: Vec<Option<LocalWhitening>>,
    /// One for each stream, once initialised.
    pub(crate) ubms: Vec<Gmm>,
    pub(crate) page_whitening: Option<Arc<PageWhitening>>,
    /// The file that it was read from, or else its serialised form once that has been asked for.
    pub(crate) file: Arc<OnceLock<File>>,
}

impl Model {
    /// A model that can only describe pages. `network` is the file of the recipe's network.
    pub fn untrained(mut recipe: Recipe, network: Option<&[u8]>) -> Result<Self, ModelError> {
        let network = network.map(Network::from_bytes).transpose().map_err(ModelError::Network)?;
        let mut used = false;
        for stream in &mut recipe.streams {
            if let Features::Network { length, .. } = &mut stream.features {
                *length = network.as_ref().ok_or(ModelError::NoNetwork)?.dimensions();
                used = true;
            }
        }
        if network.is_some() && !used {
            return Err(ModelError::Inapplicable {
                setting: "a network",
                applies_to: "the presets gcpr15 and best",
            });
        }
        recipe.validate()?;
        Ok(Self {
            recipe,
            network: network.map(Arc::new),
            local_whitenings: Vec::new(),
            ubms: Vec::new(),
            page_whitening: None,
            file: Arc::default(),
        })
    }

    /// A copy that is about to be changed, and so is no longer the model of any file.
    fn to_change(&self) -> Self {
        Self { file: Arc::default(), ..self.clone() }
    }

    /// Fits the local whitenings and the mixtures that EM starts from, on a sample of each stream.
    pub fn initialised(&self, samples: &[Descriptors]) -> Result<Self, ModelError> {
        let streams = &self.recipe.streams;
        if !samples.iter().map(Descriptors::dim).eq(streams.iter().map(|s| s.features.dim())) {
            return Err(ModelError::Mismatched { part: "descriptors" });
        }
        let mut model = Self { page_whitening: None, ..self.to_change() };
        let whitenings = streams.par_iter().zip(samples).map(|(stream, sample)| {
            let (descriptors, components) = (sample.len(), stream.components);
            if descriptors < components {
                return Err(GmmError::TooFewDescriptors { descriptors, components }.into());
            }
            stream.local_whitening.map(|dim| LocalWhitening::fit(sample, dim)).transpose()
        });
        model.local_whitenings = in_order(whitenings)?;
        let ubms = streams.par_iter().zip(samples).enumerate().map(|(index, (stream, sample))| {
            let mut rows = Vec::with_capacity(sample.len() * stream.dim());
            model.decode(index, sample.as_bytes(), &mut rows);
            let seed = self.recipe.seed.wrapping_add(index as u64);
            Ok(Gmm::initialise(&rows, stream.dim(), stream.components, seed, self.recipe.floor())?)
        });
        model.ubms = in_order(ubms)?;
        Ok(model)
    }

    /// The model with other background models of the same sizes.
    pub fn with_ubms(&self, ubms: Vec<Gmm>) -> Self {
        let size = |ubm: &Gmm| (ubm.components(), ubm.dim());
        assert!(ubms.iter().map(size).eq(self.ubms.iter().map(size)), "mixtures of other sizes");
        Self { ubms, ..self.to_change() }
    }

    /// Fits the page-level whitening, if the recipe has one.
    ///
    /// `rows` holds a [`supervector`](Self::supervector) for each entry of `writers`, which numbers
    /// the writers that are known. `own_pages` says that they are pages of the archive itself.
    pub fn with_page_whitening(
        &self,
        rows: Vec<f32>,
        writers: &[Option<u32>],
        own_pages: bool,
    ) -> Result<Self, ModelError> {
        let Some(settings) = self.recipe.page_whitening else { return Ok(self.clone()) };
        if rows.is_empty() || rows.len() != writers.len() * self.dimensions() {
            return Err(ModelError::Mismatched { part: "supervectors" });
        }
        let whitening = PageWhitening::fit(settings, rows, writers, own_pages)
            .ok_or(ModelError::Mismatched { part: "supervectors" })?;
        Ok(Self { page_whitening: Some(Arc::new(whitening)), ..self.to_change() })
    }

    /// The model as it would be had its whitening's sample been the supervectors in `rows`. What
    /// known writers taught it stays.
    pub fn refitted(&self, rows: Vec<f32>) -> Result<Self, ModelError> {
        let Some((whitening, settings)) =
            self.page_whitening.as_ref().zip(self.recipe.page_whitening)
        else {
            return Ok(self.clone());
        };
        let whitening = whitening
            .refit(settings, rows)
            .ok_or(ModelError::Mismatched { part: "supervectors" })?;
        Ok(Self { page_whitening: Some(Arc::new(whitening)), ..self.to_change() })
    }

    /// The settings.
    pub fn recipe(&self) -> &Recipe {
        &self.recipe
    }

    /// Each stream's background model; none before the model is initialised.
    pub fn ubms(&self) -> &[Gmm] {
        &self.ubms
    }

    /// Whether it has everything that [`vector`](Self::vector) needs.
    pub fn is_trained(&self) -> bool {
        !self.ubms.is_empty()
            && self.page_whitening.is_some() == self.recipe.page_whitening.is_some()
    }

    /// Whether the page-level whitening was fitted on pages of the archive itself.
    pub fn whitened_own_pages(&self) -> bool {
        self.page_whitening.as_ref().is_some_and(|whitening| whitening.own_pages)
    }

    /// Whether the page-level whitening has learnt from known writers.
    pub fn learnt_from_labels(&self) -> bool {
        self.page_whitening.as_ref().is_some_and(|whitening| whitening.within_hands > 0)
    }

    /// Whether the page of this vector was in the page-level whitening's sample.
    pub fn membership(&self, vector: &[f32]) -> Membership {
        let whitening = self.page_whitening.as_ref();
        whitening.map_or(Membership::Outside, |w| w.sample.recognise(&w.invert(vector)))
    }

    /// The BLAKE3 hash of the network's file, in hexadecimal, if the recipe has a network.
    pub fn network_hash(&self) -> Option<String> {
        self.network.as_ref().map(|network| blake3::hash(&network.to_bytes()).to_string())
    }

    /// The length of a page's vector.
    pub fn dimensions(&self) -> usize {
        self.recipe.dimensions()
    }

    /// The most bytes that describing a page of this many pixels takes, beside the page itself.
    pub fn memory(&self, pixels: u64) -> u64 {
        self.recipe.streams.iter().map(|stream| stream.features.memory(pixels)).max().unwrap_or(0)
    }

    /// A page of a scan, counting from 0, as the grey pixels that the recipe starts from.
    pub fn page(&self, scan: &Scan, index: usize) -> Result<GrayImage, ScanError> {
        match self.recipe.steps.grey {
            Grey::V1 => scan.page(index),
        }
    }

    /// The ink that the recipe describes on a page. It does not depend on training.
    pub fn ink(&self, page: &GrayImage) -> Result<Ink, NoWriting> {
        self.recipe.steps.ink.find(page)
    }

    /// The page's vector, of unit length.
    pub fn vector(&self, page: &GrayImage) -> Result<Vec<f32>, NoWriting> {
        Ok(self.whiten(self.supervector(&self.describe(page)?)))
    }

    /// The page's descriptors for each stream. They do not depend on training.
    pub fn describe(&self, page: &GrayImage) -> Result<Vec<Descriptors>, NoWriting> {
        let ink = LazyCell::new(|| self.ink(page));
        self.recipe
            .streams
            .iter()
            .map(|stream| stream.features.describe(page, &ink, self.network.as_deref()))
            .collect()
    }

    /// What the background model of `stream` counts in these descriptors.
    pub fn statistics(&self, stream: usize, descriptors: &Descriptors) -> Statistics {
        let mut accumulator = Accumulator::new(&self.ubms[stream]);
        let mut rows = Vec::new();
        for block in descriptors.as_bytes().chunks(BLOCK * descriptors.dim()) {
            rows.clear();
            self.decode(stream, block, &mut rows);
            accumulator.add(&rows);
        }
        accumulator.finish()
    }

    /// The streams' encodings, weighted and joined to unit length.
    pub fn supervector(&self, descriptors: &[Descriptors]) -> Vec<f32> {
        let mut vector = Vec::with_capacity(self.dimensions());
        for (index, stream) in self.recipe.streams.iter().enumerate() {
            let statistics = self.statistics(index, &descriptors[index]);
            let part = stream.encoding.encode(&self.ubms[index], &statistics);
            vector.extend(part.iter().map(|value| value * stream.weight));
        }
        normalise(&mut vector);
        vector
    }

    /// The vector that a supervector ends as: whitened, and of unit length.
    pub fn whiten(&self, mut supervector: Vec<f32>) -> Vec<f32> {
        assert!(self.is_trained(), "the model is not fully trained");
        if let Some(whitening) = &self.page_whitening {
            whitening.apply(&mut supervector);
            normalise(&mut supervector);
        }
        supervector
    }

    /// The supervector that [`whiten`](Self::whiten) turned into this vector.
    pub fn unwhiten(&self, vector: &[f32]) -> Vec<f32> {
        self.page_whitening.as_ref().map_or_else(|| vector.to_vec(), |w| w.invert(vector))
    }

    /// Appends the rows that the background model of `stream` sees for these descriptor bytes.
    fn decode(&self, stream: usize, bytes: &[u8], rows: &mut Vec<f32>) {
        match &self.local_whitenings[stream] {
            Some(whitening) => whitening.apply(ductus_numeric::level(), bytes, rows),
            None => self.recipe.streams[stream].features.decode(bytes, rows),
        }
    }
}

/// The results, or the first error among them, whichever thread fails first.
fn in_order<T: Send>(
    results: impl ParallelIterator<Item = Result<T, ModelError>>,
) -> Result<Vec<T>, ModelError> {
    results.collect::<Vec<_>>().into_iter().collect()
}
