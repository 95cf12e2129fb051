//! The options and commands that mend the errors of jobs, workers and archives.

use ductus::{
    ArchiveError, ConnectError, Error, GmmError, JobError, NetworkFileError, WorkerError,
    model::{Difference, ModelError},
};

use super::Cause;

pub fn reword(cause: &Cause) -> Option<String> {
    if let Some(error) = cause.downcast_ref() {
        return archive(error);
    }
    let error = cause.downcast_ref()?;
    let how = match error {
        Error::Job(error) => return job(error),
        Error::Archive(error) => return archive(error),
        Error::Connect(error) | Error::Worker(WorkerError::Connect(error)) => {
            return connect(error);
        }
        Error::TooManyThreads(_) => "--threads",
        Error::IsFolder(_) | Error::Checkpoint { .. } => "--out",
        Error::NoSuchPage { .. } => "--page",
        _ => return None,
    };
    Some(format!("{error} ({how})"))
}

/// An error that wraps an [`ArchiveError`] hides it from the chain of causes, and so calls this.
pub fn archive(error: &ArchiveError) -> Option<String> {
    let how = match error {
        ArchiveError::NotAnArchive(folder) => &format!("`ductus run SCANS --out {folder}`"),
        ArchiveError::Unfinished(_) | ArchiveError::DamagedShard(_) => {
            "give the same `ductus run` again"
        }
        ArchiveError::ModelOnly(_) => "give the same `ductus run` without --model-only",
        ArchiveError::Lost(_) => "give `ductus run` again with --retrain",
        _ => return None,
    };
    Some(format!("{error} ({how})"))
}

fn job(error: &JobError) -> Option<String> {
    let how = match error {
        JobError::Archive(error) => return archive(error),
        JobError::OtherSettings { out, differences } => {
            let differences: Vec<String> = differences.iter().map(difference).collect();
            return Some(format!(
                "{out} holds a job with other settings: {}. Leave those out, or add --retrain to \
                 replace it, or choose another --out",
                differences.join("; ")
            ));
        }
        JobError::Stopped => return Some("stopped. The same command goes on from here".into()),
        JobError::Model(cause) | JobError::ModelFile { cause, .. } => model_option(cause)?,
        JobError::Gmm(GmmError::TooFewDescriptors { .. }) => "--components",
        JobError::Unprotected(_) => "--join-file FILE",
        JobError::NeedlessWhiteningPages => "leave out --whiten-on",
        JobError::NeedlessLabels => "leave out --labels",
        JobError::LabelsLost(_) => "--labels FILE, or --retrain",
        JobError::WouldEmpty(_) => "leave out --model-only, or choose another --out",
        JobError::Vanished { .. } => "add --prune",
        JobError::PartsMissing { .. } => "--part I/N, or leave out --merge",
        JobError::TaskLost(_) => "--memory",
        JobError::NoWorkers(_) => "`ductus worker`",
        _ => return None,
    };
    Some(format!("{error} ({how})"))
}

/// The option that a recipe's or a model's error is about.
fn model_option(error: &ModelError) -> Option<&'static str> {
    Some(match error {
        ModelError::Gmm(GmmError::TooFewDescriptors { .. }) => "--components",
        ModelError::Network(NetworkFileError::Foreign(_)) => "`ductus train-network` makes one",
        ModelError::Setting { setting, .. } | ModelError::Inapplicable { setting, .. } => {
            match *setting {
                "the number of components" => "--components",
                "the relevance" => "--relevance",
                "the parts" | "the choice of parts" => "--parts",
                "the normalisation" => "--normalisation",
                "the training sample" => "--train-sample",
                "plain SIFT" => "--plain-sift",
                "a network" => "--network",
                _ => return None,
            }
        }
        _ => return None,
    })
}

/// Each setting is named as its option is.
fn difference(Difference { setting, stored, asked }: &Difference) -> String {
    match setting.as_str() {
        "model" => "its model is not the one given with --model".into(),
        "preset" => format!("it has another --preset, {stored}"),
        _ => format!("--{} was {stored} and is now {asked}", setting.replace('_', "-")),
    }
}

fn connect(error: &ConnectError) -> Option<String> {
    let how = match error {
        ConnectError::NeedsJoinFile(_) => "--join-file",
        ConnectError::NoAddress(_) => "--coordinator",
        _ => return None,
    };
    Some(format!("{error} ({how})"))
}
