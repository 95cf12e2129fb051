//! `ductus calibrate`.

use ductus::{Archive, FitSummary, Location, labels};

use crate::asking::rate;
use crate::output::{Cell, Format, decimal, number, optional_decimal, text};

#[derive(clap::Args)]
pub struct Args {
    /// The archive that `ductus run` made
    dir: Location,
    #[arg(long, value_name = "FILE", help = labels::Source::HELP)]
    labels: labels::Source,
    /// The share of different-writer comparisons that the threshold may accept
    #[arg(long, value_name = "RATE", default_value = "1%", value_parser = rate)]
    false_accept: f64,
    /// Where to save the calibration [default: DIR/calibration.json]
    #[arg(long, value_name = "FILE")]
    calibration: Option<Location>,
    #[command(flatten)]
    format: Format,
}

const HEADER: [&str; 8] =
    ["for", "known pages", "EER", "Cllr", "threshold", "false rejects", "least log10 LR", "most"];

pub fn run(args: Args) -> anyhow::Result<()> {
    let archive = Archive::open_at(&args.dir)?;
    let calibration = archive.calibrate(&archive.labels(&args.labels)?, args.false_accept)?;
    let file = archive.save_calibration(&calibration, args.calibration.as_ref())?;
    tracing::info!("wrote {file}");

    let summary = calibration.summary();
    args.format.print(&summary, HEADER, summary.fits.iter().map(row))?;
    Ok(args.format.remark(&summary.statement())?)
}

fn row(fit: &FitSummary) -> [Cell; 8] {
    let [least, most] = fit.log10_lr_bounds;
    [
        text(fit.applies_to),
        number(fit.known),
        decimal(fit.eer),
        decimal(fit.cllr),
        optional_decimal(fit.threshold),
        optional_decimal(fit.false_reject),
        decimal(least),
        decimal(most),
    ]
}
