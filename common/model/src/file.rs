//! A model as a safetensors file.
//!
//! The metadata has one entry, `ductus`: a JSON object with the `format`, the `recipe` and a BLAKE3
//! `checksum` of the recipe's text and all tensors. Several entries would be written in a random
//! order, and equal models must have equal bytes.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use bytemuck::{Pod, cast_slice, pod_collect_to_vec};
use ductus_gmm::Gmm;
use ductus_handwriting::Classifier;
use ductus_network::Network;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::local_whitening::LocalWhitening;
use crate::page_whitening::{Damping, FINGERPRINT, Fingerprints, PageWhitening};
use crate::{Model, ModelError, Recipe};

/// The format that is written. Every earlier one is read. Format 2 added the recipe's steps, the
/// classifier and the prior.
const FORMAT: u32 = 2;
const KEY: &str = "ductus";

#[derive(Deserialize)]
struct Version {
    format: u32,
}

#[derive(Serialize, Deserialize)]
struct Header {
    format: u32,
    recipe: Box<RawValue>,
    checksum: String,
}

/// The bytes by which a model is known.
#[derive(Debug)]
pub(crate) struct File {
    bytes: Vec<u8>,
    hash: String,
    format: u32,
}

impl File {
    fn new(bytes: Vec<u8>, format: u32) -> Self {
        Self { hash: blake3::hash(&bytes).to_string(), bytes, format }
    }
}

impl Model {
    /// The model's file. A model that was read from a file gives those very bytes, whichever
    /// release wrote them.
    pub fn bytes(&self) -> &[u8] {
        &self.file().bytes
    }

    /// The BLAKE3 hash of the model's file, in hexadecimal. Only vectors from models with one hash
    /// can be compared.
    pub fn hash(&self) -> &str {
        &self.file().hash
    }

    /// The version of the file's format.
    pub fn format(&self) -> u32 {
        self.file().format
    }

    fn file(&self) -> &File {
        self.file.get_or_init(|| File::new(self.serialise(), FORMAT))
    }

    fn serialise(&self) -> Vec<u8> {
        let network = self.network.as_ref().map(|network| network.to_bytes());
        let within_hands = [self.page_whitening.as_ref().map_or(0.0, |w| w.within_hands as f32)];
        let from_prior = [self.page_whitening.as_ref().map_or(0.0, |w| w.from_prior as f32)];
        let own_share = [self.own_share];
        let mut tensors = Tensors::default();
        if let Some(classifier) = &self.classifier {
            let bytes = classifier.to_bytes();
            tensors.put("classifier".into(), &[bytes.len()], bytes);
        }
        if self.own_share < 1.0 {
            tensors.put("own_share".into(), &[], &own_share);
        }
        if let Some(network) = &network {
            tensors.put("network".into(), &[network.len()], network);
        }
        for (index, (ubm, whitening)) in self.ubms.iter().zip(&self.local_whitenings).enumerate() {
            let shape = [ubm.components(), ubm.dim()];
            tensors.put(format!("{index}.weights"), &shape[..1], ubm.weights());
            tensors.put(format!("{index}.means"), &shape, ubm.means());
            tensors.put(format!("{index}.variances"), &shape, ubm.variances());
            if let Some(LocalWhitening { matrix, offsets, .. }) = whitening {
                let shape = [offsets.len(), matrix.len() / offsets.len()];
                tensors.put(format!("{index}.whitening"), &shape, matrix);
                tensors.put(format!("{index}.offsets"), &shape[..1], offsets);
            }
        }
        if let Some(PageWhitening { damping, offset, own_pages, sample, .. }) =
            self.page_whitening.as_deref()
        {
            let (directions, factors) = damping.parts();
            let shape = [factors.len(), offset.len()];
            tensors.put("page.directions".into(), &shape, directions);
            tensors.put("page.factors".into(), &shape[..1], factors);
            tensors.put("page.offset".into(), &shape[1..], offset);
            tensors.put::<u8>("page.own_pages".into(), &[], if *own_pages { &[1] } else { &[0] });
            if within_hands[0] > 0.0 {
                tensors.put("page.within_hands".into(), &[], &within_hands);
            }
            if from_prior[0] > 0.0 {
                tensors.put("page.from_prior".into(), &[], &from_prior);
            }
            if !sample.fingerprints.is_empty() {
                let shape = [sample.fingerprints.len(), FINGERPRINT];
                tensors.put("page.prints".into(), &shape, sample.fingerprints.as_flattened());
                tensors.put("page.taught".into(), &shape[..1], &sample.labelled);
            }
        }
        let recipe = serde_json::value::to_raw_value(&self.recipe).expect("a recipe is plain data");
        let header = Header { format: FORMAT, checksum: tensors.checksum(&recipe), recipe };
        let header = serde_json::to_string(&header).expect("a header is plain data");
        safetensors::serialize(tensors.0, Some(HashMap::from([(KEY.into(), header)])))
            .expect("the tensors fit their shapes")
    }

    /// Reads a model's file, at any stage of training.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, ModelError> {
        let (header, tensors) = open(bytes)?;
        // The checksum is right, so a recipe that cannot be parsed is one with a later step.
        let recipe: Recipe = serde_json::from_str(header.recipe.get())
            .map_err(|cause| ModelError::UnknownRecipe(cause.to_string()))?;
        let network = tensors.0.get("network").map(|file| Network::from_bytes(file.data()));
        let network = network.transpose().map_err(ModelError::Network)?;
        let classifier = recipe.steps.need_classifier().then(|| classifier(&tensors));
        let mut model = Self::from_parts(recipe, network.map(Arc::new), classifier.transpose()?)?;
        model.own_share = tensors.number("own_share", "prior")?.unwrap_or(1.0).clamp(0.0, 1.0);
        model.file = Arc::new(File::new(bytes.to_vec(), header.format).into());
        if !tensors.0.contains_key("0.weights") {
            return Ok(model);
        }
        for (index, stream) in model.recipe.streams.iter().enumerate() {
            let shape = [stream.components, stream.dim()];
            let part = "mixtures";
            let ubm = Gmm::new(
                tensors.get(&format!("{index}.weights"), &shape[..1], part)?,
                tensors.get(&format!("{index}.means"), &shape, part)?,
                tensors.get(&format!("{index}.variances"), &shape, part)?,
            );
            model.ubms.push(ubm?);
            let whitening = stream.local_whitening.map(|dim| {
                let shape = [dim, stream.features.dim()];
                let part = "local whitening";
                let matrix = tensors.get(&format!("{index}.whitening"), &shape, part)?;
                let offsets = tensors.get(&format!("{index}.offsets"), &shape[..1], part)?;
                Ok::<_, ModelError>(LocalWhitening::new(matrix, offsets))
            });
            model.local_whitenings.push(whitening.transpose()?);
        }
        if model.recipe.page_whitening.is_some() {
            model.page_whitening = page_whitening(&tensors, model.dimensions())?.map(Arc::new);
        }
        Ok(model)
    }
}

fn classifier(tensors: &Tensors) -> Result<Classifier, ModelError> {
    let file = tensors.0.get("classifier");
    let classifier = file.and_then(|file| Classifier::from_bytes(file.data()).ok());
    classifier.ok_or(ModelError::Mismatched { part: "classifier" })
}

/// Nothing, if training has not come that far.
fn page_whitening(tensors: &Tensors, dim: usize) -> Result<Option<PageWhitening>, ModelError> {
    let length = |name| Some(tensors.0.get(name)?.shape().first().copied().unwrap_or(0));
    let Some(directions) = length("page.factors") else { return Ok(None) };
    let part = "page whitening";
    let factors: Vec<f32> = tensors.get("page.factors", &[directions], part)?;
    let within_hands = tensors.number("page.within_hands", part)?.unwrap_or(0.0) as usize;
    let from_prior = tensors.number("page.from_prior", part)?.unwrap_or(0.0) as usize;
    let has_sane_factors = factors.iter().all(|factor| (1e-3..=1.0).contains(factor));
    if !has_sane_factors || from_prior + within_hands > directions {
        return Err(ModelError::Damaged);
    }
    let sample = match length("page.taught") {
        Some(pages) => Fingerprints {
            fingerprints: tensors
                .get("page.prints", &[pages, FINGERPRINT], part)?
                .as_chunks()
                .0
                .to_vec(),
            labelled: tensors.get("page.taught", &[pages], part)?,
        },
        None => Fingerprints::default(),
    };
    Ok(Some(PageWhitening {
        damping: Damping::from_parts(
            tensors.get("page.directions", &[directions, dim], part)?,
            factors,
        ),
        offset: tensors.get("page.offset", &[dim], part)?,
        own_pages: tensors.get::<u8>("page.own_pages", &[], part)? != [0],
        from_prior,
        within_hands,
        sample,
    }))
}

/// The file's contents, once its format and checksum are found right.
fn open(bytes: &[u8]) -> Result<(Header, Tensors<'_>), ModelError> {
    // safetensors refuses a cut-off file and a foreign one alike, so its first bytes decide.
    let opening = format!("{{\"__metadata__\":{{\"{KEY}\":");
    let ours = bytes.get(8..).is_some_and(|rest| rest.starts_with(opening.as_bytes()));
    let unreadable = || if ours { ModelError::Damaged } else { ModelError::NotAModel };
    let (_, metadata) = SafeTensors::read_metadata(bytes).map_err(|_| unreadable())?;
    let entries = metadata.metadata().as_ref();
    let text = entries.and_then(|entries| entries.get(KEY)).ok_or_else(unreadable)?;
    let Version { format } = serde_json::from_str(text).map_err(|_| ModelError::NotAModel)?;
    if format > FORMAT {
        return Err(ModelError::TooNew { found: format, supported: FORMAT });
    }
    let header: Header = serde_json::from_str(text).map_err(|_| ModelError::NotAModel)?;
    let file = SafeTensors::deserialize(bytes).map_err(|_| ModelError::Damaged)?;
    let tensors = Tensors(file.tensors().into_iter().collect());
    if format == 0 || tensors.checksum(&header.recipe) != header.checksum {
        return Err(ModelError::Damaged);
    }
    Ok((header, tensors))
}

/// A number that tensors hold.
trait Element: Pod + Into<f32> {
    const DTYPE: Dtype;
}

impl Element for f32 {
    const DTYPE: Dtype = Dtype::F32;
}

impl Element for i16 {
    const DTYPE: Dtype = Dtype::I16;
}

impl Element for i8 {
    const DTYPE: Dtype = Dtype::I8;
}

impl Element for u8 {
    const DTYPE: Dtype = Dtype::U8;
}

#[derive(Default)]
struct Tensors<'a>(BTreeMap<String, TensorView<'a>>);

impl<'a> Tensors<'a> {
    fn put<T: Element>(&mut self, name: String, shape: &[usize], values: &'a [T]) {
        let view = TensorView::new(T::DTYPE, shape.to_vec(), cast_slice(values));
        self.0.insert(name, view.expect("the tensor fits its shape"));
    }

    /// The values of a tensor of the model's `part`, if it has this shape and they are sane.
    fn get<T: Element>(
        &self,
        name: &str,
        shape: &[usize],
        part: &'static str,
    ) -> Result<Vec<T>, ModelError> {
        let view =
            self.0.get(name).filter(|view| view.dtype() == T::DTYPE && view.shape() == shape);
        let values: Vec<T> =
            pod_collect_to_vec(view.ok_or(ModelError::Mismatched { part })?.data());
        let sane = values.iter().fold(true, |sane, &value| sane & (value.into().abs() < 1e10));
        if sane { Ok(values) } else { Err(ModelError::Damaged) }
    }

    /// A single number, if the file has it.
    fn number(&self, name: &str, part: &'static str) -> Result<Option<f32>, ModelError> {
        self.0.contains_key(name).then(|| Ok(self.get(name, &[], part)?[0])).transpose()
    }

    fn checksum(&self, recipe: &RawValue) -> String {
        let mut hasher = blake3::Hasher::new();
        hasher.update(recipe.get().as_bytes());
        for (name, view) in &self.0 {
            hasher.update(name.as_bytes()).update(view.data());
        }
        hasher.finalize().to_string()
    }
}
