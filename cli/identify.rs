//! `ductus identify`.

use std::num::NonZeroUsize;

use ductus::{Identity, labels};

use crate::asking::{ArchiveArgs, QUERY_HELP, rate};
use crate::output::{Cell, Format, decimal, number, optional_decimal, text};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    archive: ArchiveArgs,
    #[arg(value_name = "QUERY", required = true, help = QUERY_HELP)]
    queries: Vec<String>,
    #[arg(long, value_name = "FILE", help = labels::Source::HELP)]
    labels: labels::Source,
    /// How many candidates to show for each query
    #[arg(long, value_name = "K", default_value = "5")]
    top: NonZeroUsize,
    /// The share of strangers' pages that may be given a known writer's name
    #[arg(long, value_name = "RATE", default_value = "4%", value_parser = rate)]
    false_accept: f64,
    #[command(flatten)]
    format: Format,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let archive = args.archive.open()?;
    let labels = archive.labels(&args.labels)?;
    let samples = archive.samples_of(&args.queries)?;
    let answers = archive.identify(&samples, &labels, args.top.get(), args.false_accept)?;

    let header = ["query", "writer", "rank", "score", "candidate", "lead", "threshold"];
    let rows = answers.iter().flat_map(|answer| rows(answer, args.format));
    Ok(args.format.print(&answers, header, rows)?)
}

/// A row for each candidate.
fn rows(answer: &Identity, format: Format) -> Vec<[Cell; 7]> {
    let nobody = if format.is_for_people() { "none of these" } else { "" };
    let writer = answer.writer.as_deref().unwrap_or(nobody);
    let mut rows = Vec::new();
    for (rank, candidate) in (1..).zip(&answer.candidates) {
        // A table for people gives what concerns the whole query once.
        let is_whole_row = rank == 1 || !format.is_for_people();
        rows.push([
            text(if is_whole_row { &answer.query } else { "" }),
            text(if is_whole_row { writer } else { "" }),
            number(rank),
            decimal(candidate.score),
            text(&candidate.writer),
            optional_decimal(is_whole_row.then_some(answer.lead)),
            optional_decimal(is_whole_row.then_some(answer.threshold)),
        ]);
    }
    rows
}
