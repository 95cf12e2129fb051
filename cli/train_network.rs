//! `ductus train-network`.

use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use ductus_archive::{Location, Page, Volumes, list};
use ductus_ink::Ink;
use ductus_labels as labels;
use ductus_model::{Model, Preset, Recipe};
use ductus_network::training::{Corpus, Part, Score, Settings, Trainer};
use ductus_network::{Architecture, Configuration, FileError};
use indicatif::HumanCount;
use rayon::prelude::*;
use tracing::{info, warn};

use crate::progress::Progress;

/// The most work that an interruption can cost.
const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(20);
/// How many times the accuracy is logged on the way.
const REPORTS: u64 = 10;

#[derive(clap::Args)]
#[command(after_help = "After an interruption, the same command goes on from FILE.checkpoint.")]
pub struct Args {
    /// Folders or scans to learn from
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<Location>,
    /// Where to write the network, for `ductus run --network`
    #[arg(long, value_name = "FILE")]
    out: Location,
    #[arg(long, help = labels::Source::HELP)]
    labels: Option<labels::Source>,
    /// How many patches to learn from; the time grows in proportion
    #[arg(long, value_name = "N", default_value_t = Settings::default().patches,
        value_parser = clap::value_parser!(u64).range(1..=10_000_000_000))]
    patches: u64,
    /// The sizes of the filters and pools, as the 2015 paper names them
    #[arg(long, ignore_case = true, default_value = "B",
        value_parser = PossibleValuesParser::new(["A", "B"]).map(configuration))]
    configuration: Configuration,
    /// The number of hidden units, which is the length of a descriptor: 64, 128 or 256
    #[arg(long, value_name = "N", default_value_t = Architecture::default().hidden())]
    hidden: usize,
    /// Decides the first weights and the choice of pages and patches
    #[arg(long, value_name = "N", default_value_t = Settings::default().seed)]
    seed: u64,
    /// How many threads to use; the network does not depend on it [default: one a core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    threads: Option<u16>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

fn configuration(name: String) -> Configuration {
    if name.eq_ignore_ascii_case("A") { Configuration::A } else { Configuration::B }
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let architecture = Architecture::new(args.configuration, args.hidden)
        .context("--hidden must be 64, 128 or 256")?;
    let is_folder = args.out.exists()? && args.out.entry()?.is_none();
    ensure!(!is_folder, "{} is a folder, and --out names the network's file", args.out);
    rayon::ThreadPoolBuilder::new()
        .num_threads(args.threads.map_or(0, usize::from))
        .build_global()?;

    let corpus = read_corpus(&args)?;
    let (classes, pages) = (corpus.classes(), corpus.pages(Part::Training));
    let held_back_pages = corpus.pages(Part::HeldBack);
    match args.labels {
        Some(_) => {
            info!("Learning {classes} writers from {pages} pages; {held_back_pages} held back")
        }
        None => info!("Without --labels, learning to tell {pages} pages apart"),
    }
    let settings = Settings { architecture, patches: args.patches, seed: args.seed };
    let mut trainer = Trainer::new(corpus, settings);
    let checkpoint = Location::from_text(format!("{}.checkpoint", args.out));
    resume(&mut trainer, &checkpoint)?;
    // On a thread of the pool, each of a step's parallel parts starts without waking another.
    rayon::scope(|_| train(&mut trainer, args.patches, &checkpoint))?;
    args.out.write(&trainer.network().to_bytes())?;
    checkpoint.remove()?;

    let [training, held_back] = [Part::Training, Part::HeldBack].map(|part| trainer.score(part));
    let text = if args.json {
        let summary = serde_json::json!({
            "network": args.out, "classes": classes, "patches": trainer.patches(),
            "pages": pages, "held_back_pages": held_back_pages,
            "accuracy": training.map(Score::accuracy),
            "held_back_accuracy": held_back.map(Score::accuracy),
        });
        format!("{summary}\n")
    } else {
        format!("Wrote {}: {}.\n", args.out, accuracies(training, held_back))
    };
    Ok(std::io::Write::write_all(&mut std::io::stdout(), text.as_bytes())?)
}

fn read_corpus(args: &Args) -> anyhow::Result<Corpus> {
    let listing = list(&args.inputs, None, ductus_archive::Part::WHOLE)?;
    ensure!(!listing.files.is_empty(), "there are no scans in {}", listing.root);
    let count = |file: &Page| {
        Ok(file.siblings(listing.root.join(&file.file).count_pages(file.bytes)?).collect())
    };
    let pages =
        listing.files.par_iter().map(count).collect::<anyhow::Result<Vec<Vec<_>>>>()?.concat();
    let volumes = Volumes::default();
    let model = Model::untrained(Recipe::preset(Preset::Default), None)?;
    let read = |index: usize| read_ink(&model, &volumes, &listing.root, &pages[index]);
    info!("Sampling the {} pages in {}", HumanCount(pages.len() as u64), listing.root);
    let Some(source) = &args.labels else {
        return Corpus::unlabelled(pages.len(), args.seed, read);
    };
    let ids: Vec<String> = pages.iter().map(Page::id).collect();
    let labels = labels::read(source, &ids)?;
    labels.warnings(&ids).iter().for_each(|warning| warn!("{warning}"));
    Corpus::labelled(&labels.of_page, args.seed, read)
}

/// A page that is damaged or blank is skipped, but a file that cannot be read is an error.
fn read_ink(
    model: &Model,
    volumes: &Volumes,
    root: &Location,
    page: &Page,
) -> anyhow::Result<Option<Ink>> {
    let scan = volumes.open(&root.join(&page.file), page.count > 1)?;
    let find =
        || -> anyhow::Result<Ink> { Ok(model.ink(&model.page(&*scan?, page.index as usize)?)?) };
    Ok(find().inspect_err(|cause| warn!("skipped {}: {cause}", page.id())).ok())
}

fn resume(trainer: &mut Trainer, checkpoint: &Location) -> anyhow::Result<()> {
    match checkpoint.read_if_present()?.map(|bytes| trainer.resume(&bytes)) {
        None => {}
        Some(Ok(())) => info!("Resuming after {} patches", HumanCount(trainer.patches())),
        Some(Err(cause @ (FileError::Container(_) | FileError::Damaged))) => {
            warn!("starting afresh, as {checkpoint} cannot be used: {cause}");
        }
        Some(Err(cause)) => {
            bail!("cannot resume from {checkpoint}: {cause}. Delete it, or choose another --out")
        }
    }
    Ok(())
}

fn train(trainer: &mut Trainer, patches: u64, checkpoint: &Location) -> anyhow::Result<()> {
    let progress = Progress::new("Training", patches.saturating_sub(trainer.patches()), "patches");
    let (start, mut saved, mut scores) = (trainer.patches(), None::<Instant>, Vec::new());
    while !trainer.is_finished() {
        let before = trainer.patches();
        scores.push(trainer.step());
        progress.set(trainer.patches().min(patches) - start);
        // The first checkpoint comes at once, to show now if --out cannot be written.
        if saved.is_none_or(|saved| saved.elapsed() >= CHECKPOINT_INTERVAL) {
            checkpoint.write(&trainer.checkpoint())?;
            saved = Some(Instant::now());
        }
        let tenth = |done: u64| done * REPORTS / patches;
        if tenth(trainer.patches()) > tenth(before) && !trainer.is_finished() {
            let report = accuracies(Some(scores.drain(..).sum()), trainer.score(Part::HeldBack));
            info!("After {} patches: {report}", HumanCount(trainer.patches()));
        }
    }
    Ok(())
}

fn accuracies(training: Option<Score>, held_back: Option<Score>) -> String {
    let parts = [(training, "training"), (held_back, "held-back")].into_iter();
    let parts = parts.filter_map(|(score, part)| {
        Some(format!("{:.1}% of {part} patches right", 100.0 * score?.accuracy()))
    });
    parts.collect::<Vec<_>>().join(", ")
}
