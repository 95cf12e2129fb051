//! The options of `ductus run`, and the job that they describe.

use std::{path::PathBuf, time::Duration};

use ductus::{
    ClusterOptions, Job, Learning, Location, ModelSource, Part, RecipeSource, RunOptions, Scope,
    labels,
};

use super::recipe_args::{OverrideArgs, PresetName};
use crate::process_args::ResourceArgs;

const EXAMPLES: &str = "\
Examples:
  ductus run scans --out archive
      Learn from the scans and encode them. Run again, it resumes or takes in changes, with the
      settings that the archive has.
  ductus run new-scans --model archive/model.safetensors --out other
      Encode with a model that exists, so that both archives' vectors can be compared.
  ductus run scans --out archive --listen 0.0.0.0:7070 --join-file ~/join.json
      Share the work with every `ductus worker --join-file ~/join.json`.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Folders, which are walked, or scans; on disk or as s3://bucket/path
    #[arg(value_name = "INPUT", required_unless_present = "list")]
    inputs: Vec<Location>,
    /// Take inputs from a list, one a line
    #[arg(long, value_name = "FILE")]
    list: Option<Location>,
    /// The archive's folder: new, empty, or from an earlier run
    #[arg(long, value_name = "DIR")]
    pub out: Location,
    /// Fail if any page is skipped; the archive is still written
    #[arg(long)]
    pub strict: bool,
    /// Print the summary as one JSON object
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    resources: ResourceArgs,

    /// Learn nothing: encode with this model
    #[arg(long, value_name = "FILE", help_heading = "Model", conflicts_with_all = ["Training", "OverrideArgs"])]
    model: Option<Location>,
    #[command(flatten, next_help_heading = "Model")]
    training: Training,
    #[command(flatten, next_help_heading = "Changes to the preset")]
    overrides: OverrideArgs,
    #[command(flatten, next_help_heading = "Running again")]
    rerun: Rerun,
    #[command(flatten, next_help_heading = "Many machines")]
    cluster: Cluster,
}

#[derive(clap::Args)]
struct Training {
    /// The recipe [default: the archive's own, or else default]
    #[arg(long, ignore_case = true)]
    preset: Option<PresetName>,
    /// Learn the model from these pages, not from the archive's own; may be repeated
    #[arg(long, value_name = "INPUT")]
    train_on: Vec<Location>,
    /// Fit only the page-level whitening on these pages instead; may be repeated
    #[arg(long, value_name = "INPUT")]
    whiten_on: Vec<Location>,
    /// The training pages' writers, for within-writer whitening: a file, `folder`, `prefix` or
    /// `pattern:REGEX`
    #[arg(long, value_name = "FILE")]
    labels: Option<labels::Source>,
    /// The network from `ductus train-network`, for the presets that use one
    #[arg(long, value_name = "FILE")]
    network: Option<Location>,
    /// Train, and encode nothing
    #[arg(long)]
    model_only: bool,
}

#[derive(clap::Args)]
struct Rerun {
    /// Replace the archive's model, inheriting none of its settings, and encode every page anew; the
    /// old archive stays readable until then
    #[arg(long)]
    retrain: bool,
    /// Drop the pages that have vanished, even if they are more than 5%
    #[arg(long)]
    prune: bool,
    /// Try the skipped pages again, even if they have not changed
    #[arg(long)]
    retry_skipped: bool,
}

#[derive(clap::Args)]
struct Cluster {
    /// Accept `ductus worker` processes on this host:port, and serve /metrics there
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// Use TLS and a token from this private file, which is made if need be. Any address but
    /// loopback needs it
    #[arg(long, value_name = "FILE", requires = "listen")]
    join_file: Option<PathBuf>,
    /// Workers in this process, which share its threads; 0 leaves all the work to others
    #[arg(long, value_name = "N", default_value_t = 1, requires_if("0", "listen"))]
    #[arg(value_parser = clap::value_parser!(u16).range(..=256))]
    local_workers: u16,
    /// How long a worker may be silent before its tasks go to others
    #[arg(long, value_name = "SECONDS", default_value_t = ClusterOptions::default().lease.as_secs() as u32)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    lease: u32,
    /// How long to wait when there is no worker
    #[arg(long, value_name = "SECONDS", default_value_t = ClusterOptions::default().wait.as_secs() as u32)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    wait: u32,
    /// Encode only part I of N, from 1, with no coordinator; for job arrays
    #[arg(long, value_name = "I/N", requires = "model")]
    part: Option<Part>,
    /// Join what the parts encoded into the archive
    #[arg(long, requires = "model", conflicts_with = "part")]
    merge: bool,
}

impl Args {
    pub fn options(&self) -> RunOptions {
        RunOptions {
            resources: self.resources.resources(),
            local_workers: self.cluster.local_workers.into(),
            cluster: ClusterOptions {
                listen: self.cluster.listen.clone(),
                join_file: self.cluster.join_file.clone(),
                lease: Duration::from_secs(self.cluster.lease.into()),
                wait: Duration::from_secs(self.cluster.wait.into()),
            },
        }
    }

    pub fn job(&self) -> anyhow::Result<Job> {
        let mut inputs = self.inputs.clone();
        if let Some(list) = &self.list {
            inputs.extend(ductus::read_list(list)?);
            anyhow::ensure!(!inputs.is_empty(), "{list} names no scan or folder");
        }
        let scope = match self.cluster.part {
            Some(part) => Scope::Part(part),
            None if self.cluster.merge => Scope::Merge,
            None if self.training.model_only => Scope::ModelOnly,
            None => Scope::Whole,
        };
        let model = match &self.model {
            Some(file) => ModelSource::File(file.clone()),
            None => ModelSource::Learn(self.learning()),
        };
        let Rerun { retrain, prune, retry_skipped } = self.rerun;
        Ok(Job { inputs, out: self.out.clone(), model, scope, retrain, prune, retry_skipped })
    }

    /// Only what was typed, so that a rerun inherits the rest.
    fn learning(&self) -> Learning {
        Learning {
            recipe: self.training.preset.map(|preset| RecipeSource::Preset(preset.into())),
            overrides: self.overrides.overrides(),
            network: self.training.network.clone(),
            train_on: self.training.train_on.clone(),
            whiten_on: self.training.whiten_on.clone(),
            labels: self.training.labels.clone(),
        }
    }
}
