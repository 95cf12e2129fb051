//! `ductus train-network`.

use std::{
    io::{self, Write},
    num::NonZeroUsize,
};

use anyhow::Context;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use ductus::{
    Architecture, CancellationToken, Configuration, Location, NetworkJob, NetworkSettings, labels,
    model::Preset,
};

use crate::progress::Bars;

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
    /// The preset that will use the network: it learns from the ink that this one describes
    #[arg(long, default_value = "best",
        value_parser = PossibleValuesParser::new(["best", "gcpr15"]).map(preset))]
    preset: Preset,
    /// How many patches to learn from; the time grows in proportion
    #[arg(long, value_name = "N", default_value_t = NetworkSettings::default().patches,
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
    #[arg(long, value_name = "N", default_value_t = NetworkSettings::default().seed)]
    seed: u64,
    /// How many threads to use; the network does not depend on it [default: one a core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

fn preset(name: String) -> Preset {
    if name == Preset::Gcpr15.name() { Preset::Gcpr15 } else { Preset::Best }
}

fn configuration(name: String) -> Configuration {
    if name.eq_ignore_ascii_case("A") { Configuration::A } else { Configuration::B }
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let architecture = Architecture::new(args.configuration, args.hidden)
        .context("--hidden must be 64, 128 or 256")?;
    let job = NetworkJob {
        inputs: args.inputs,
        out: args.out,
        labels: args.labels,
        preset: args.preset,
        settings: NetworkSettings { architecture, patches: args.patches, seed: args.seed },
        threads: args.threads,
    };
    let mut bars = Bars::default();
    // A signal simply ends the process, which costs no more than the work since the checkpoint.
    let summary = ductus::train_network(&job, &CancellationToken::new(), |now| bars.show(now))?;
    drop(bars);

    if !args.json {
        return Ok(writeln!(io::stdout(), "Wrote {}: {}.", job.out, summary.accuracy)?);
    }
    let summary = serde_json::json!({
        "network": job.out,
        "classes": summary.classes,
        "patches": summary.patches,
        "pages": summary.pages,
        "held_back_pages": summary.held_back_pages,
        "accuracy": summary.accuracy.training,
        "held_back_accuracy": summary.accuracy.held_back,
    });
    Ok(writeln!(io::stdout(), "{summary}")?)
}
