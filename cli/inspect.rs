//! `ductus inspect`: shows what the default recipe sees on a scan.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use ductus::{Inspection, Location};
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
    let Inspection { width, height, writing } =
        ductus::inspect(&Location::new(&args.scan), args.page)?;
    let mut findings = json!({"width": width, "height": height, "text_size": null});
    let mut text = format!("Page          {width} × {height} pixels\n");
    match writing {
        Ok(writing) => {
            let out = drawing_path(&args)?;
            writing
                .drawing
                .save_with_format(&out, ImageFormat::Png)
                .with_context(|| format!("cannot write {}", out.display()))?;
            let polarity = if writing.is_light_on_dark { "light on dark" } else { "dark on light" };
            findings = json!({
                "width": width,
                "height": height,
                "polarity": polarity,
                "text_size": writing.text_size,
                "stroke_width": writing.stroke_width,
                "samples": writing.samples,
                "drawing": out.to_string_lossy(),
            });
            text += &format!(
                "Ink           {polarity}\n\
                 Text size     {:.1} pixels\n\
                 Stroke width  {:.1} pixels\n\
                 Samples       {}\n\
                 Drawing       {} (ink in blue, samples in orange)\n",
                writing.text_size,
                writing.stroke_width,
                writing.samples,
                out.display(),
            );
        }
        Err(cause) => {
            findings["reason"] = cause.to_string().into();
            text += &format!("Ink           {cause}; a job would skip this page\n");
        }
    }
    let output = if args.json { format!("{findings}\n") } else { text };
    Ok(io::stdout().write_all(output.as_bytes())?)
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
