//! `ductus calibrate`.

use ductus_answers::{Calibration, Collection};
use ductus_archive::Location;
use ductus_labels as labels;
use serde::Serialize;

use crate::asking::rate;
use crate::output::{Format, decimal, number, text};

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

#[derive(Serialize)]
struct Summary<'a> {
    writers: usize,
    pages: usize,
    false_accept: f64,
    /// The commonest case, one known page of the archive, is also given at the top.
    #[serde(flatten)]
    first: &'a Line,
    fits: &'a [Line],
}

#[derive(Serialize)]
struct Line {
    applies_to: &'static str,
    known: usize,
    eer: f64,
    cllr: f64,
    threshold: Option<f32>,
    false_reject: Option<f64>,
    log10_lr_bounds: [f64; 2],
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let collection = Collection::open(&args.dir, None)?;
    let calibration = collection.calibrate(&collection.labels(&args.labels)?, args.false_accept)?;
    let file = args.calibration.unwrap_or_else(|| Calibration::default_file(&args.dir));
    calibration.write(&file)?;
    tracing::info!("wrote {file}");

    let Calibration { writers, pages, false_accept, own_pages, new_scans, .. } = calibration;
    let kinds = [("archive's pages", own_pages), ("new scans", new_scans)].into_iter();
    let lines: Vec<Line> = kinds
        .flat_map(|(applies_to, fits)| {
            fits.into_iter().map(move |fit| Line {
                applies_to,
                known: fit.known,
                eer: fit.eer,
                cllr: fit.cllr,
                threshold: fit.operating_point.map(|point| point.threshold),
                false_reject: fit.operating_point.map(|point| 1.0 - point.true_accept),
                log10_lr_bounds: fit.likelihood.bounds,
            })
        })
        .collect();
    let rows = lines.iter().map(|line| {
        let ([least, most], some) = (line.log10_lr_bounds, |value: f64| decimal(Some(value)));
        [
            text(line.applies_to),
            number(line.known),
            some(line.eer),
            some(line.cllr),
            decimal(line.threshold),
            decimal(line.false_reject),
            some(least),
            some(most),
        ]
    });
    let header = [
        "for",
        "known pages",
        "EER",
        "Cllr",
        "threshold",
        "false rejects",
        "least log10 LR",
        "most",
    ];
    args.format.print(
        &Summary { writers, pages, false_accept, first: &lines[0], fits: &lines },
        header,
        rows,
    )?;

    let thresholds = match lines[0].threshold {
        Some(_) => format!("The thresholds are for a false-accept rate of {false_accept}."),
        None => format!(
            "They are too few to show a threshold for a false-accept rate of {false_accept}."
        ),
    };
    let remark = format!(
        "From {pages} pages by {writers} writers. {thresholds}\nCllr is measured on writers left out of the fit: 0 is perfect, and 1 is no help."
    );
    Ok(args.format.remark(&remark)?)
}
