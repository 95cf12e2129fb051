//! A recipe with all that was learnt.

use std::cell::OnceCell;
use std::sync::{Arc, OnceLock};

use ductus_features::Descriptors;
use ductus_gmm::{Accumulator, Gmm, GmmError, Statistics};
use ductus_handwriting::Classifier;
use ductus_ink::{Ink, NoWriting};
use ductus_network::Network;
use ductus_numeric::normalise;
use ductus_scan::{Scan, ScanError};
use image::GrayImage;
use rayon::prelude::*;

use crate::file::File;
use crate::local_whitening::LocalWhitening;
use crate::page_whitening::{PageWhitening, Prior};
use crate::{Corrections, Features, Grey, Membership, ModelError, Prepared, Recipe};

/// Descriptors turned into floats at once: few enough to stay in the cache.
const BLOCK: usize = 144;

/// A page as the recipe's features see it.
#[derive(Clone, Debug)]
pub struct Description {
    /// The descriptors of each stream.
    pub streams: Vec<Descriptors>,
    /// What was done to the ink first.
    pub corrections: Corrections,
}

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
    /// It tells print from handwriting and finds the way up, if the recipe has either step.
    pub(crate) classifier: Option<Classifier>,
    /// See [`own_share`](Self::own_share).
    pub(crate) own_share: f32,
    /// One for each stream, once initialised.
    pub(crate) local_whitenings: Vec<Option<LocalWhitening>>,
    /// One for each stream, once initialised.
    pub(crate) ubms: Vec<Gmm>,
    pub(crate) page_whitening: Option<Arc<PageWhitening>>,
    /// The file that it was read from, or else its serialised form once that has been asked for.
    pub(crate) file: Arc<OnceLock<File>>,
}

impl Model {
    /// A model that can only describe pages. `network` is the file of the recipe's network, if it is
    /// not to be the built-in one.
    pub fn untrained(recipe: Recipe, network: Option<&[u8]>) -> Result<Self, ModelError> {
        let network = match network {
            Some(file) => Some(Arc::new(Network::from_bytes(file).map_err(ModelError::Network)?)),
            None if recipe.needs_network() => Self::built_in().network.clone(),
            None => None,
        };
        let classifier = recipe.steps.need_classifier().then(|| Classifier::built_in().clone());
        Self::from_parts(recipe, network, classifier)
    }

    /// An untrained model with the networks that its recipe needs.
    pub(crate) fn from_parts(
        mut recipe: Recipe,
        network: Option<Arc<Network>>,
        classifier: Option<Classifier>,
    ) -> Result<Self, ModelError> {
        let mut used = false;
        for stream in &mut recipe.streams {
            if let Features::Network { length, .. } = &mut stream.features {
                *length = network
                    .as_ref()
                    .ok_or(ModelError::Mismatched { part: "network" })?
                    .dimensions();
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
            network,
            classifier,
            own_share: 1.0,
            local_whitenings: Vec::new(),
            ubms: Vec::new(),
            page_whitening: None,
            file: Arc::default(),
        })
    }

    /// A copy that is about to be changed, and so is no longer the model of any file.
    pub(crate) fn to_change(&self) -> Self {
        Self { file: Arc::default(), ..self.clone() }
    }

    /// Finds the local whitenings and the mixtures that EM starts from. They are the built-in
    /// model's where the recipe allows, and are otherwise fitted on the sample of `pages`. Each page
    /// has some descriptors of each stream, from top to bottom.
    pub fn initialised(&self, pages: &[Vec<Descriptors>]) -> Result<Self, ModelError> {
        let streams = &self.recipe.streams;
        let lengths = || streams.iter().map(|stream| stream.features.dim());
        if !pages.iter().all(|page| page.iter().map(Descriptors::dim).eq(lengths())) {
            return Err(ModelError::Mismatched { part: "descriptors" });
        }
        let starts = (0..streams.len()).into_par_iter().map(|index| match self.prior_for(index) {
            Some(prior) => Ok((prior.local_whitenings[index].clone(), prior.ubms[index].clone())),
            None => self.fit_start(index, pages),
        });
        // All are collected first, so that the error does not depend on which thread fails first.
        let starts: Result<Vec<_>, _> = starts.collect::<Vec<_>>().into_iter().collect();
        let (local_whitenings, ubms) = starts?.into_iter().unzip();
        let own_share = self.own_share_of(pages);
        Ok(Self { local_whitenings, ubms, own_share, page_whitening: None, ..self.to_change() })
    }

    /// One stream's local whitening and first mixture, from the sample alone.
    fn fit_start(
        &self,
        index: usize,
        pages: &[Vec<Descriptors>],
    ) -> Result<(Option<LocalWhitening>, Gmm), ModelError> {
        let stream = &self.recipe.streams[index];
        let mut sample = Descriptors::new(stream.features.dim(), Vec::new());
        pages.iter().for_each(|page| sample.append(&page[index]));
        let components = stream.components;
        if sample.len() < components {
            return Err(
                GmmError::TooFewDescriptors { descriptors: sample.len(), components }.into()
            );
        }
        let whitening = stream.local_whitening.map(|dim| LocalWhitening::fit(&sample, dim));
        let whitening = whitening.transpose()?;
        let mut rows = Vec::with_capacity(sample.len() * stream.dim());
        decode(&stream.features, whitening.as_ref(), sample.as_bytes(), &mut rows);
        let seed = self.recipe.seed.wrapping_add(index as u64);
        let ubm = Gmm::initialise(&rows, stream.dim(), components, seed, self.recipe.floor())?;
        Ok((whitening, ubm))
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
        let prior = Prior { damping: self.prior_damping(), own_share: self.own_share };
        let whitening = PageWhitening::fit(settings, prior, rows, writers, own_pages)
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
            .refit(settings, self.own_share, rows)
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
        let streams = self.recipe.streams.iter().map(|stream| stream.features.memory(pixels));
        // Levelling the ink and examining its marks take up to as much again as finding it.
        let examining = if self.classifier.is_some() { ductus_ink::memory(pixels) } else { 0 };
        streams.max().unwrap_or(0) + examining
    }

    /// A page of a scan, counting from 0, as the grey pixels that the recipe starts from.
    pub fn page(&self, scan: &Scan, index: usize) -> Result<GrayImage, ScanError> {
        match self.recipe.steps.grey {
            Grey::V1 => scan.page(index),
        }
    }

    /// The page's vector, of unit length.
    pub fn vector(&self, page: &GrayImage) -> Result<Vec<f32>, NoWriting> {
        Ok(self.whiten(self.supervector(&self.describe(page)?.streams)))
    }

    /// The page's descriptors for each stream. They do not depend on training.
    pub fn describe(&self, page: &GrayImage) -> Result<Description, NoWriting> {
        self.describe_from(page, &OnceCell::new())
    }

    /// The page's [`vector`](Self::vector) and its [`ink`](Self::ink), which is found only once.
    pub fn vector_and_ink(&self, page: &GrayImage) -> Result<(Vec<f32>, Ink), NoWriting> {
        let prepared = OnceCell::new();
        let description = self.describe_from(page, &prepared)?;
        let prepared = prepared.into_inner().unwrap_or_else(|| self.prepare(page));
        Ok((self.whiten(self.supervector(&description.streams)), prepared.handwriting?))
    }

    /// The page is `prepared` when a stream first needs its ink, which SIFT never does.
    fn describe_from(
        &self,
        page: &GrayImage,
        prepared: &OnceCell<Prepared>,
    ) -> Result<Description, NoWriting> {
        let mut streams = Vec::new();
        for stream in &self.recipe.streams {
            let ink = || {
                let prepared = prepared.get_or_init(|| self.prepare(page));
                prepared.handwriting.as_ref().map_err(|cause| *cause)
            };
            streams.push(stream.features.describe(page, ink, self.network.as_deref())?);
        }
        let corrections = prepared.get().map(|prepared| prepared.corrections).unwrap_or_default();
        Ok(Description { streams, corrections })
    }

    /// What the background model of `stream` counts in these descriptors.
    pub fn statistics(&self, stream: usize, descriptors: &Descriptors) -> Statistics {
        let mut accumulator = Accumulator::new(&self.ubms[stream]);
        let features = &self.recipe.streams[stream].features;
        let mut rows = Vec::new();
        for block in descriptors.as_bytes().chunks(BLOCK * descriptors.dim()) {
            rows.clear();
            decode(features, self.local_whitenings[stream].as_ref(), block, &mut rows);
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
}

/// Appends the rows that a background model sees for these descriptor bytes.
fn decode(
    features: &Features,
    whitening: Option<&LocalWhitening>,
    bytes: &[u8],
    rows: &mut Vec<f32>,
) {
    match whitening {
        Some(whitening) => whitening.apply(ductus_numeric::level(), bytes, rows),
        None => features.decode(bytes, rows),
    }
}
