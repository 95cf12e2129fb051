//! A small model, trained on synthetic pages: its vectors, its file and its options.

use std::collections::HashMap;
use std::sync::LazyLock;

use ductus_features::Descriptors;
use ductus_model::{EncodingKind, Model, ModelError, Overrides, Preset, Recipe, TrainSample};
use ductus_numeric::dot;
use ductus_synth::page;
use safetensors::SafeTensors;
use serde_json::{Value, json};

fn small(overrides: Overrides) -> Result<Recipe, ModelError> {
    let components = overrides.components.or(Some(16));
    Overrides { components, ..overrides }.apply(Recipe::preset(Preset::Default))
}

/// The model at each stage of training.
fn train() -> [Model; 3] {
    let untrained = Model::untrained(small(Overrides::default()).unwrap(), None).unwrap();
    let pages: Vec<_> =
        (0..16).map(|i| untrained.describe(&page(1, i / 2, i % 2)).unwrap().streams).collect();
    let thinned = |all: &Descriptors| all.select((0..all.len()).step_by(16));
    let sample: Vec<Vec<_>> = pages.iter().map(|page| page.iter().map(thinned).collect()).collect();
    let initialised = untrained.initialised(&sample).unwrap();
    let rows = pages.iter().flat_map(|page| initialised.supervector(page)).collect();
    let trained = initialised.with_page_whitening(rows, &[None; 16], true).unwrap();
    [untrained, initialised, trained]
}

static STAGES: LazyLock<[Model; 3]> = LazyLock::new(train);

/// The trained model's file with its header changed, and with a checksum that fits.
fn crafted(change: impl Fn(&mut Value)) -> Result<Model, ModelError> {
    let bytes = STAGES[2].bytes().to_vec();
    let (_, metadata) = SafeTensors::read_metadata(&bytes).unwrap();
    let mut header: Value =
        serde_json::from_str(&metadata.metadata().as_ref().unwrap()["ductus"]).unwrap();
    change(&mut header);
    let mut tensors = SafeTensors::deserialize(&bytes).unwrap().tensors();
    tensors.sort_by(|a, b| a.0.cmp(&b.0));
    let mut hasher = blake3::Hasher::new();
    hasher.update(header["recipe"].to_string().as_bytes());
    for (name, view) in &tensors {
        hasher.update(name.as_bytes()).update(view.data());
    }
    header["checksum"] = hasher.finalize().to_string().into();
    let metadata = HashMap::from([("ductus".into(), header.to_string())]);
    Model::from_bytes(&safetensors::serialize(tensors, Some(metadata)).unwrap())
}

#[test]
fn every_stage_survives_its_file() {
    for (stage, model) in STAGES.iter().enumerate() {
        let read = Model::from_bytes(model.bytes()).unwrap();
        assert_eq!((read.hash(), read.is_trained()), (model.hash(), stage == 2));
    }
    let (read, probe) = (crafted(|_| ()).unwrap(), page(1, 20, 0));
    assert!(read.whitened_own_pages() && read.vector(&probe) == STAGES[2].vector(&probe));
}

#[test]
fn training_does_not_depend_on_the_threads() {
    let hash = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(train)[2].hash().to_owned()
    };
    assert_eq!(hash(1), hash(3));
}

#[test]
fn unseen_pages_find_their_writer() {
    let vector = |writer, number| STAGES[2].vector(&page(1, writer, number)).unwrap();
    let known: Vec<_> = (20..26).map(|writer| vector(writer, 0)).collect();
    for writer in 0..6 {
        let query = vector(20 + writer as u32, 1);
        let score = |other: usize| dot(&query, &known[other]);
        assert!((0..6).all(|other| other == writer || score(other) < score(writer)));
        assert!(query.len() == STAGES[2].dimensions() && (dot(&query, &query) - 1.0).abs() < 1e-5);
    }
}

#[test]
fn damaged_foreign_newer_and_mismatched_files_are_told_apart() {
    let bytes = STAGES[2].bytes().to_vec();
    let read = |bytes: &[u8]| Model::from_bytes(bytes).unwrap_err();
    for length in [100, bytes.len() / 2, bytes.len() - 1] {
        assert!(matches!(read(&bytes[..length]), ModelError::Damaged));
    }
    for place in (0..2000).step_by(7).chain([bytes.len() / 2, bytes.len() - 1]) {
        let mut flipped = bytes.clone();
        flipped[place] ^= 1 << (place % 8);
        assert!(Model::from_bytes(&flipped).is_err(), "a flipped bit in byte {place}");
    }
    assert!(matches!(read(b""), ModelError::NotAModel));
    assert!(matches!(read(b"\x02\0\0\0\0\0\0\0{}"), ModelError::NotAModel));
    let newer = crafted(|header| *header = json!({"format": 99, "recipe": "anything"}));
    assert!(matches!(newer, Err(ModelError::TooNew { found: 99, .. })));
    let other = crafted(|header| header["recipe"]["streams"][0]["components"] = 17.into());
    assert!(matches!(other, Err(ModelError::Mismatched { .. })));
}

#[test]
fn crafted_recipes_are_refused() {
    let changes = [
        ("/streams", json!([])),
        ("/streams/0/components", json!(u64::MAX)),
        ("/streams/0/local_whitening", json!(0)),
        ("/streams/0/weight", json!(0)),
        ("/streams/1/features/contour/cell", json!(1e-9)),
        ("/streams/1/features/contour/points", json!(1u64 << 40)),
        ("/streams/0/encoding/supervector/relevance", json!(-1)),
        ("/streams/0/features/standard-pen/pen", json!(1e9)),
        ("/training/prior_hands", json!(0)),
        ("/training/whitening_pages", json!(1u64 << 40)),
    ];
    for (path, value) in changes {
        let model = crafted(|header| *header["recipe"].pointer_mut(path).unwrap() = value.clone());
        assert!(matches!(model, Err(ModelError::Setting { .. })), "{path}");
    }
}

#[test]
fn options_change_the_recipe_or_are_refused_by_name() {
    let none = Overrides::default;
    let (encoding, train_sample) = (Some(EncodingKind::Vlad), Some(TrainSample::All));
    let recipe = small(Overrides { encoding, train_sample, seed: Some(4), ..none() }).unwrap();
    assert_eq!(
        (recipe.dimensions(), recipe.training.descriptors, recipe.seed),
        (16 * (32 + 48), None, 4)
    );
    let refused = [
        ("the number of components", Overrides { components: Some(0), ..none() }),
        ("the relevance", Overrides { relevance: Some(f64::NAN), ..none() }),
        ("the relevance", Overrides { relevance: Some(8.0), encoding, ..none() }),
        ("plain SIFT", Overrides { plain_sift: Some(true), ..none() }),
        (
            "the training sample",
            Overrides { train_sample: Some(TrainSample::Descriptors(0)), ..none() },
        ),
    ];
    for (option, overrides) in refused {
        assert!(small(overrides).unwrap_err().to_string().starts_with(option));
    }
}

#[test]
fn a_model_is_known_by_the_bytes_that_it_was_read_from() {
    // As format 1 wrote it, which this release would not.
    let old = crafted(|header| {
        header["format"] = 1.into();
        header["recipe"].as_object_mut().unwrap().remove("steps");
    });
    let old = old.unwrap();
    assert_eq!(old.format(), 1);
    assert!(old.bytes() != STAGES[2].bytes());
    assert_eq!(old.hash(), blake3::hash(old.bytes()).to_string());
    assert_eq!(Model::from_bytes(old.bytes()).unwrap().hash(), old.hash());
    assert_eq!(old.with_ubms(old.ubms().to_vec()).format(), 2);

    let later = crafted(|header| header["recipe"]["steps"]["ink"] = "v99".into());
    assert!(matches!(later, Err(ModelError::UnknownRecipe(_))));
}

#[test]
fn only_the_settings_that_are_given_can_differ_from_a_stored_recipe() {
    let none = Overrides::default;
    let given = Overrides {
        components: Some(16),
        relevance: Some(9.0),
        train_sample: Some(TrainSample::Descriptors(700)),
        ..none()
    };
    for preset in [Preset::Default, Preset::Wacv14, Preset::Gcpr15, Preset::Best] {
        let stored = given.apply(Recipe::preset(preset)).unwrap();
        assert_eq!(stored.origin(), preset);
        assert_eq!(given.differences(&stored), []);
        assert_eq!(none().differences(&stored), []);
        assert_eq!(Overrides { components: Some(16), ..none() }.differences(&stored), []);

        let other = Overrides { train_sample: Some(TrainSample::All), ..given.clone() };
        let [found] = &other.differences(&stored)[..] else { panic!("one setting differs") };
        assert_eq!([&found.setting, &found.stored, &found.asked], ["train_sample", "700", "all"]);
    }
}

#[test]
fn training_without_its_means_is_refused_with_the_remedy() {
    let few = Descriptors::new(128, vec![1; 128 * 10]);
    let error = STAGES[0].initialised(&[vec![few.clone(), few]]).unwrap_err().to_string();
    assert!(error.contains("16 components on 10 descriptors"), "{error}");
    let best = |network| Model::untrained(Recipe::preset(Preset::Best), network);
    assert!(matches!(best(Some(b"junk")), Err(ModelError::Network(_))));
}

#[test]
fn the_built_in_model_is_up_to_date_and_within_its_size() {
    let built_in = Model::built_in();
    let best = Model::untrained(Recipe::preset(Preset::Best), None).unwrap();
    assert_eq!(built_in.recipe().steps, best.recipe().steps);
    assert_eq!(built_in.recipe().streams, best.recipe().streams);
    assert_eq!(built_in.recipe().streams[..2], Recipe::preset(Preset::Default).streams);

    let classifier = ductus_handwriting::Classifier::built_in().to_bytes();
    let tensors = SafeTensors::deserialize(built_in.bytes()).unwrap();
    assert!(tensors.tensor("classifier").unwrap().data() == classifier);
    assert!(built_in.bytes().len() + classifier.len() <= 8_000_000);
}

#[test]
fn a_model_that_leans_on_the_prior_survives_its_file_and_a_refit() {
    let untrained = Model::untrained(Recipe::preset(Preset::Default), None).unwrap();
    let pages: Vec<_> =
        (0..3).map(|i| untrained.describe(&page(1, i, 0)).unwrap().streams).collect();
    let initialised = untrained.initialised(&pages).unwrap();
    assert!((0.01..0.5).contains(&initialised.own_share()), "{}", initialised.own_share());
    let rows: Vec<f32> = pages.iter().flat_map(|page| initialised.supervector(page)).collect();
    let trained = initialised.with_page_whitening(rows.clone(), &[None; 3], true).unwrap();
    assert!(!trained.learnt_from_labels());

    let read = Model::from_bytes(trained.bytes()).unwrap();
    let probe = page(1, 9, 0);
    assert!(read.vector(&probe) == trained.vector(&probe));
    assert!(read.refitted(rows).unwrap().vector(&probe) == trained.vector(&probe));
}
