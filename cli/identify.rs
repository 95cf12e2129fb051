//! `ductus identify`.

use std::num::NonZeroUsize;

use ductus_labels as labels;

use crate::asking::{ArchiveArgs, QUERY_HELP, rate};
use crate::output::{Format, decimal, number, text};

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
    let collection = args.archive.open()?;
    let labels = collection.labels(&args.labels)?;
    let samples = collection.samples_of(&args.queries)?;
    let answers = collection.identify(&samples, &labels, args.top.get(), args.false_accept)?;

    let for_people = args.format.is_for_people();
    let rows = answers.iter().flat_map(|answer| {
        let writer =
            answer.writer.as_deref().unwrap_or(if for_people { "none of these" } else { "" });
        (1..).zip(&answer.candidates).map(move |(rank, candidate)| {
            let [query, writer] =
                if rank > 1 && for_people { [""; 2] } else { [&answer.query, writer] };
            let [lead, threshold] = [answer.lead, answer.threshold]
                .map(|value| decimal(Some(value).filter(|_| rank == 1 || !for_people)));
            [
                text(query),
                text(writer),
                number(rank),
                decimal(Some(candidate.score)),
                text(&candidate.writer),
                lead,
                threshold,
            ]
        })
    });
    let header = ["query", "writer", "rank", "score", "candidate", "lead", "threshold"];
    Ok(args.format.print(&answers, header, rows)?)
}
