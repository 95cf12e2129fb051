//! `ductus verify`.

use std::path::PathBuf;

use ductus::Location;

use crate::asking::{ArchiveArgs, QUERY_HELP};
use crate::output::{Format, decimal, number, optional_decimal, text, write_file};
use crate::remedy;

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
    let archive = args.archive.open()?;
    let calibration = archive.calibration(args.calibration.as_ref())?;
    let mut result = archive.verify(&args.questioned, &args.known, calibration.as_ref())?;
    if let Some(reason) = &mut result.reason {
        remedy::questions::name_command(reason);
    }

    if let Some(path) = &args.report {
        let report = ductus_web::report::verification(&archive, &result, calibration.as_ref())?;
        write_file(path, |file| file.write_all(report.as_bytes()))?;
    }
    let threshold = result.evidence.as_ref().and_then(|evidence| evidence.threshold);
    let row = [
        text(&result.questioned.name),
        number(result.known.len()),
        decimal(result.score),
        optional_decimal(threshold),
        optional_decimal(result.log10_lr),
    ];
    let header = ["questioned", "known pages", "score", "threshold", "log10 LR"];
    args.format.print(&result, header, [row])?;
    Ok(args.format.remark(&result.statement())?)
}
