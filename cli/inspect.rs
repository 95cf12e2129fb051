//! `ductus inspect`: shows what the default recipe sees on a scan.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use ductus::model::Corrections;
use ductus::{Inspection, Location, Writing};
use image::ImageFormat;
use serde_json::json;

#[derive(clap::Args)]
pub struct Args {
    /// The scan to look at
    scan: PathBuf,
    /// Which page of a file that has several, counted from 1
    #[arg(long, value_name = "N", default_value_t = 1)]
    page: usize,
    /// Where to write the drawing, a PNG [default: NAME.inspect.png in the current folder]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let inspection = ductus::inspect(&Location::new(&args.scan), args.page)?;
    let mut drawn = None;
    if let Some(drawing) = &inspection.drawing {
        let out = drawing_path(&args)?;
        drawing
            .save_with_format(&out, ImageFormat::Png)
            .with_context(|| format!("cannot write {}", out.display()))?;
        drawn = Some(out);
    }
    let mut stdout = io::stdout().lock();
    if args.json {
        writeln!(stdout, "{}", to_json(&inspection, drawn.as_deref()))?;
    } else {
        write_findings(&mut stdout, &inspection, drawn.as_deref())?;
    }
    Ok(())
}

fn to_json(inspection: &Inspection, drawn: Option<&Path>) -> serde_json::Value {
    let corrections = inspection.corrections;
    let mut findings = json!({
        "width": inspection.width,
        "height": inspection.height,
        "text_size": null,
        "turn": 90 * u16::from(corrections.quarter_turns),
        "skew": corrections.skew,
        "print_share": corrections.print_share,
    });
    match &inspection.writing {
        Ok(writing) => {
            findings["polarity"] = polarity(writing).into();
            findings["text_size"] = writing.text_size.into();
            findings["stroke_width"] = writing.stroke_width.into();
            findings["samples"] = writing.samples.into();
        }
        Err(cause) => findings["reason"] = cause.to_string().into(),
    }
    if let Some(path) = drawn {
        findings["drawing"] = path.to_string_lossy().into();
    }
    findings
}

fn write_findings(
    out: &mut impl Write,
    inspection: &Inspection,
    drawn: Option<&Path>,
) -> io::Result<()> {
    writeln!(out, "Page          {} × {} pixels", inspection.width, inspection.height)?;
    match &inspection.writing {
        Ok(writing) => {
            writeln!(out, "Ink           {}", polarity(writing))?;
            write_corrections(out, inspection.corrections)?;
            writeln!(out, "Text size     {:.1} pixels", writing.text_size)?;
            writeln!(out, "Stroke width  {:.1} pixels", writing.stroke_width)?;
            writeln!(out, "Samples       {}", writing.samples)?;
        }
        Err(cause) => writeln!(out, "Ink           {cause}; a job would skip this page")?,
    }
    if let Some(path) = drawn {
        writeln!(out, "Drawing       {}", path.display())?;
        for layer in &inspection.layers {
            writeln!(out, "  {:10}  {}", layer.colour().0, layer.meaning())?;
        }
    }
    Ok(())
}

fn write_corrections(out: &mut impl Write, corrections: Corrections) -> io::Result<()> {
    let Corrections { quarter_turns, skew, print_share } = corrections;
    match 90 * u16::from(quarter_turns) {
        0 => writeln!(out, "Turn          none")?,
        degrees => writeln!(out, "Turn          {degrees}° clockwise sets it upright")?,
    }
    if skew == 0.0 {
        writeln!(out, "Skew          none")?;
    } else {
        let direction = if skew > 0.0 { "clockwise" } else { "anticlockwise" };
        writeln!(out, "Skew          {:.1}° {direction}, levelled", skew.abs())?;
    }
    if print_share == 0.0 {
        writeln!(out, "Print         none")
    } else {
        writeln!(out, "Print         {:.1}% of the ink, left out", 100.0 * print_share)
    }
}

fn polarity(writing: &Writing) -> &'static str {
    if writing.is_light_on_dark { "light on dark" } else { "dark on light" }
}

fn drawing_path(args: &Args) -> anyhow::Result<PathBuf> {
    let Some(out) = &args.out else {
        let name = args.scan.file_name().unwrap_or_default();
        return Ok(Path::new(name).with_extension("inspect.png"));
    };
    let is_scan =
        out.canonicalize().is_ok_and(|out| args.scan.canonicalize().is_ok_and(|scan| scan == out));
    ensure!(!is_scan, "--out names the scan itself, which would be overwritten");
    Ok(out.clone())
}
