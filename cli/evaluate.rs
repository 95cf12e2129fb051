//! `ductus evaluate`.

use std::path::PathBuf;

use ductus::{Evaluation, Measure, labels};

use crate::asking::ArchiveArgs;
use crate::output::{Cell, Format, number, text, write_file};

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

pub fn run(args: Args) -> anyhow::Result<()> {
    let archive = args.archive.open()?;
    let labels = archive.labels(&args.labels)?;
    let evaluation = archive.evaluate(&labels, args.rerank)?;

    // The figures are printed first, so that a wrong path for a file does not lose them. A failure
    // to print is reported last, so that a closed pipe does not lose the files.
    let printed = print(&evaluation, args.format);
    if let Some(path) = &args.report {
        let report = ductus_web::report::evaluation(&archive, &evaluation);
        write_file(path, |file| file.write_all(report.as_bytes()))?;
    }
    if let Some(path) = &args.distances {
        write_file(path, |file| evaluation.write_distances(file))?;
    }
    Ok(printed?)
}

fn print(evaluation: &Evaluation, format: Format) -> std::io::Result<()> {
    let measures = evaluation.metrics.measures();
    let rows = measures.iter().map(|measure| {
        [
            text(&measure.name),
            cell(measure, Some(measure.value), format),
            cell(measure, measure.interval.map(|[low, _]| low), format),
            cell(measure, measure.interval.map(|[_, high]| high), format),
        ]
    });
    format.print(evaluation, ["measure", "value", "95% from", "to"], rows)?;
    format.remark(&evaluation.protocol())
}

/// A measure's value, or an end of its interval. CSV gets every digit.
fn cell(measure: &Measure, value: Option<f64>, format: Format) -> Cell {
    match value {
        Some(value) if format.csv => number(value),
        Some(value) => number(measure.show(value)),
        None => number(""),
    }
}
