//! `ductus verify`.

use std::path::PathBuf;

use anyhow::ensure;
use ductus_answers::Calibration;
use ductus_archive::Location;

use crate::asking::{ArchiveArgs, QUERY_HELP};
use crate::output::{Format, decimal, number, text, write_file};

#[derive(clap::Args)]
#[command(after_help = format!("QUERY: {QUERY_HELP}"))]
pub struct Args {
    #[command(flatten)]
    archive: ArchiveArgs,
    /// The page whose writer is in question
    #[arg(long, value_name = "QUERY")]
    questioned: String,
    /// Pages that one known writer wrote
    #[arg(long, value_name = "QUERY", required = true, num_args = 1..)]
    known: Vec<String>,
    /// The file that `ductus calibrate` wrote [default: DIR/calibration.json]
    #[arg(long, value_name = "FILE")]
    calibration: Option<Location>,
    /// Also write one self-contained HTML file with the pages, the result and its basis
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    #[command(flatten)]
    format: Format,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let collection = args.archive.open()?;
    let file =
        args.calibration.clone().unwrap_or_else(|| Calibration::default_file(&args.archive.dir));
    let calibration = Calibration::read(&file)?;
    ensure!(
        calibration.is_some() || args.calibration.is_none(),
        "the calibration {file} does not exist"
    );

    let result = collection.verify(&args.questioned, &args.known, calibration.as_ref())?;
    if let Some(path) = &args.report {
        let report = ductus_web::report::verification(&collection, &result, calibration.as_ref())?;
        write_file(path, |file| file.write_all(report.as_bytes()))?;
    }
    let threshold = result.evidence.as_ref().and_then(|evidence| evidence.threshold);
    let row = [
        text(&result.questioned.name),
        number(result.known.len()),
        decimal(Some(result.score)),
        decimal(threshold),
        decimal(result.log10_lr),
    ];
    args.format.print(
        &result,
        ["questioned", "known pages", "score", "threshold", "log10 LR"],
        [row],
    )?;
    Ok(args.format.remark(&result.statement())?)
}
