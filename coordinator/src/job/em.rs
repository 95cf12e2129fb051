//! Distributed EM: workers map chunks of descriptors to totals, and we reduce and update.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use ductus_gmm::{GmmError, Totals, em};
use ductus_model::Model;
use ductus_proto::{Outcome, Product, Task, Work};

use super::{
    checkpoint::Checkpoint, sampling::StoredChunk, stages::Stages, summary::MixtureReport,
};
use crate::{
    cluster::{Refusal, Stage, StageHooks},
    error::JobError,
};

const TITLE: &str = "Training the mixtures";
/// An EM task has at least this many descriptors, so that its work outweighs its report.
const LEAST_DESCRIPTORS_A_TASK: u64 = 16_000;
/// We must add up every task's report, and this many keep even a large cluster busy.
const MOST_TASKS_A_PASS: u64 = 4096;
/// Passes that are quicker than this are not each worth a checkpoint.
const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(1);
/// After this long somebody may be wondering whether EM gets anywhere, so each pass is logged.
const LONG_TRAINING: Duration = Duration::from_secs(15);

/// Runs the passes that the `checkpoint` has left, and reports them for each stream.
pub(super) fn run_passes(
    stages: &Stages,
    checkpoint: &mut Checkpoint,
) -> Result<Vec<MixtureReport>, JobError> {
    let passes = checkpoint.model.recipe().training.passes;
    let first_pass = checkpoint.passes;
    if first_pass >= passes {
        return Ok(Vec::new());
    }
    let descriptors: u64 = checkpoint.chunks.iter().map(|chunk| chunk.descriptors).sum();
    tracing::info!("{TITLE}: {} passes over {descriptors} descriptors", passes - first_pass);
    let done = descriptors * u64::from(first_pass);
    stages.pool.announce(TITLE, "descriptors", done, descriptors * u64::from(passes));

    let task_size = LEAST_DESCRIPTORS_A_TASK.max(descriptors / MOST_TASKS_A_PASS);
    let groups = group_chunks(&checkpoint.chunks, task_size);
    let mut reports = vec![MixtureReport::default(); checkpoint.model.ubms().len()];
    let started = Instant::now();
    let mut saved = started;
    while checkpoint.passes < passes {
        let totals = e_step(stages, checkpoint, &groups, checkpoint.passes > first_pass)?;
        checkpoint.model = m_step(&checkpoint.model, &totals, &mut reports)?;
        checkpoint.passes += 1;
        if checkpoint.passes == passes || saved.elapsed() >= CHECKPOINT_INTERVAL {
            checkpoint.save(stages.output)?;
            saved = Instant::now();
        }
        if started.elapsed() >= LONG_TRAINING {
            let values: Vec<_> =
                reports.iter().map(|r| format!("{:.3}", r.log_likelihood)).collect();
            let pass = checkpoint.passes;
            tracing::info!("Pass {pass} of {passes}: log-likelihood {}", values.join(" and "));
        }
    }
    for (number, report) in (1..).zip(&reports) {
        tracing::info!("Mixture {number}: {report}");
    }
    Ok(reports)
}

/// Has the workers sum each stream's statistics, with a task for each group of chunks.
fn e_step(
    stages: &Stages,
    checkpoint: &Checkpoint,
    groups: &[Vec<String>],
    repeats: bool,
) -> Result<Vec<Totals>, JobError> {
    let model = &checkpoint.model;
    let tasks = groups.iter().map(|chunks| Task {
        model: model.hash().to_owned(),
        root: checkpoint.some_pages.root.clone(),
        pages: Vec::new(),
        work: Work::Accumulate { chunks: chunks.clone() },
    });
    let sizes = checkpoint.chunks.iter().map(|chunk| (chunk.name.clone(), chunk.descriptors));
    let stage = Stage {
        tasks: tasks.collect(),
        suspect: vec![false; groups.len()],
        model: model.bytes().to_vec().into(),
        repeats,
        hooks: Box::new(TotalsCheck { model: model.clone(), chunk_sizes: sizes.collect() }),
    };
    let mut sums: Vec<Totals> = model.ubms().iter().map(Totals::zero).collect();
    stages.pool.run(stage, |_, outcome| {
        let totals = parse_totals(model, &outcome)?;
        for (sum, totals) in sums.iter_mut().zip(&totals) {
            sum.merge(totals)?;
        }
        Ok(totals.iter().map(Totals::descriptors).sum())
    })?;
    Ok(sums)
}

/// The model whose mixtures best explain each stream's `totals`. It adds the pass to `reports`.
fn m_step(
    model: &Model,
    totals: &[Totals],
    reports: &mut [MixtureReport],
) -> Result<Model, GmmError> {
    let mut ubms = Vec::new();
    for (stream, (totals, report)) in totals.iter().zip(reports).enumerate() {
        let ubm = &model.ubms()[stream];
        let prior = model.prior_mixture(stream);
        let update = em::update_with_prior(ubm, totals, model.recipe().floor(), prior)?;
        if report.passes == 0 {
            report.first_log_likelihood = update.log_likelihood;
        }
        report.passes += 1;
        report.log_likelihood = update.log_likelihood;
        report.floored = update.floored;
        report.reseeded += update.reseeded;
        ubms.push(update.gmm);
    }
    Ok(model.with_ubms(ubms))
}

/// Consecutive chunks' names, in groups of at least `size` descriptors, and a last one of the rest.
fn group_chunks(chunks: &[StoredChunk], size: u64) -> Vec<Vec<String>> {
    let mut groups = Vec::new();
    let mut group = Vec::new();
    let mut descriptors = 0;
    for chunk in chunks {
        group.push(chunk.name.clone());
        descriptors += chunk.descriptors;
        if descriptors >= size {
            groups.push(std::mem::take(&mut group));
            descriptors = 0;
        }
    }
    if !group.is_empty() {
        groups.push(group);
    }
    groups
}

/// Each stream's totals in a worker's report.
fn parse_totals(model: &Model, outcome: &Outcome) -> Result<Vec<Totals>, GmmError> {
    match &outcome.product {
        Product::Totals(streams) if streams.len() == model.ubms().len() => {
            let streams = model.ubms().iter().zip(streams);
            streams.map(|(ubm, bytes)| Totals::from_bytes(ubm, bytes)).collect()
        }
        _ => Err(GmmError::Shape),
    }
}

/// Refuses totals that cannot be right, before they reach the model.
struct TotalsCheck {
    model: Model,
    /// The descriptors in each chunk, by its name.
    chunk_sizes: HashMap<String, u64>,
}

impl StageHooks for TotalsCheck {
    fn accept(&self, task: &Task, outcome: &Outcome) -> Result<(), Refusal> {
        let totals = parse_totals(&self.model, outcome)
            .map_err(|error| Refusal::Invalid(error.to_string()))?;
        let Work::Accumulate { chunks } = &task.work else { unreachable!("EM has no other work") };
        let expected: u64 = chunks.iter().map(|name| self.chunk_sizes[name]).sum();
        // Wide, so that no made-up counts can overflow.
        let counted: u128 = totals.iter().map(|stream| u128::from(stream.descriptors())).sum();
        if counted != u128::from(expected) {
            let cause = "the statistics count other descriptors than the task has";
            return Err(Refusal::Invalid(cause.into()));
        }
        Ok(())
    }
}
