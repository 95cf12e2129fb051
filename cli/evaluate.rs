//! `ductus evaluate`.

use std::path::PathBuf;

use ductus_answers::Benchmark;
use ductus_labels as labels;
use serde::Serialize;

use crate::asking::ArchiveArgs;
use crate::output::{Format, number, text, write_file};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    archive: ArchiveArgs,
    #[arg(long, value_name = "FILE", help = labels::Source::HELP)]
    labels: labels::Source,
    /// Measure the re-ranked order
    #[arg(long)]
    rerank: bool,
    /// Also write an HTML report with CMC, ROC and Tippett plots and the worst queries
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Also write the distance matrix that the ICDAR competitions take
    #[arg(long, value_name = "FILE")]
    distances: Option<PathBuf>,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Summary<'a> {
    #[serde(flatten)]
    evaluation: &'a ductus_retrieval::evaluate::Evaluation,
    reranked: bool,
    unlabelled_pages: usize,
    unmatched_labels: usize,
    skipped_pages: usize,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let collection = args.archive.open()?;
    let labels = collection.labels(&args.labels)?;
    let benchmark = Benchmark::new(&collection, &labels, args.rerank)?;
    let evaluation = benchmark.evaluate()?;

    let manifest = collection.archive().manifest();
    let summary = Summary {
        evaluation: &evaluation,
        reranked: args.rerank,
        unlabelled_pages: manifest.pages - benchmark.ids.len(),
        unmatched_labels: labels.unmatched.len(),
        skipped_pages: manifest.skipped,
    };
    let rows = evaluation.measures().into_iter().map(|measure| {
        let show =
            |value: f64| if args.format.csv { value.to_string() } else { measure.show(value) };
        let [low, high] = measure.interval.map_or(Default::default(), |ends| ends.map(show));
        [text(&measure.name), number(show(measure.value)), number(low), number(high)]
    });
    // A wrong path must not cost the figures, nor a closed pipe the files.
    let printed = (args.format.print(&summary, ["measure", "value", "95% from", "to"], rows))
        .and_then(|()| args.format.remark(&benchmark.protocol(&evaluation)));
    if let Some(path) = &args.report {
        let report = ductus_web::report::evaluation(&collection, &benchmark, &evaluation);
        write_file(path, |file| file.write_all(report.as_bytes()))?;
    }
    if let Some(path) = &args.distances {
        write_file(path, |file| benchmark.write_distances(file))?;
    }
    Ok(printed?)
}
