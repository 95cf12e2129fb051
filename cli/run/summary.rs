//! What `ductus run` says at its end.

use std::{
    io::{self, Write},
    time::Duration,
};

use ductus_archive::Location;
use ductus_coordinator::Summary;
use indicatif::{FormattedDuration, HumanBytes, HumanCount};

/// Skipped pages that are named here as well as in `skipped.csv`.
const SHOWN: usize = 3;

pub fn print(summary: &Summary, out: &Location, time: Duration, json: bool) -> io::Result<()> {
    let Summary { manifest, was_current, trained, encoded, unchanged, changed, removed, skipped } =
        summary;
    let mut stdout = io::stdout().lock();
    if json {
        let value = serde_json::json!({
            "pages": encoded + unchanged,
            "encoded": encoded,
            "unchanged": unchanged,
            "changed": changed,
            "removed": removed,
            "skipped": skipped.len(),
            "trained": trained,
            "model_hash": manifest.as_ref().map(|manifest| &manifest.model_hash),
            "seconds": time.as_secs_f64(),
        });
        return writeln!(stdout, "{value}");
    }

    let time = match time.as_secs() {
        ..100 => format!("{:.1} s", time.as_secs_f64()),
        _ => FormattedDuration(time).to_string(),
    };
    let model_only = encoded + unchanged == 0 && manifest.is_some();
    if model_only {
        let done = if *trained {
            format!("Trained a model in {time}")
        } else {
            "The model is up to date".into()
        };
        return writeln!(stdout, "{done}: {}", out.join("model.safetensors"));
    } else if *was_current && *encoded == 0 {
        writeln!(stdout, "Nothing to do: the archive is up to date.")?;
    } else {
        let verb = if *trained { "Trained a model and encoded" } else { "Encoded" };
        writeln!(stdout, "{verb} {} in {time}.", pages(*encoded))?;
        if unchanged + changed + removed > 0 {
            let [unchanged, changed, removed] =
                [unchanged, changed, removed].map(|&n| HumanCount(n as u64));
            writeln!(
                stdout,
                "Earlier pages: {unchanged} kept, {changed} changed, {removed} removed."
            )?;
        }
    }
    if !skipped.is_empty() {
        let listed = if manifest.is_some() { ", all listed in skipped.csv" } else { "" };
        writeln!(stdout, "Skipped {}{listed}:", pages(skipped.len()))?;
        for page in skipped.iter().take(SHOWN) {
            writeln!(
                stdout,
                "  {}: {}",
                page.id.replace(char::is_control, "\u{fffd}"),
                page.reason
            )?;
        }
        if skipped.len() > SHOWN {
            writeln!(stdout, "  and {} more", HumanCount((skipped.len() - SHOWN) as u64))?;
        }
    }
    match manifest {
        Some(manifest) => {
            let bytes = HumanBytes(manifest.shards.iter().map(|shard| shard.bytes).sum());
            let (held, dimensions) =
                (pages(manifest.pages), HumanCount(manifest.dimensions as u64));
            writeln!(stdout, "{out} holds {held} as vectors of {dimensions} dimensions ({bytes}).")
        }
        None => writeln!(
            stdout,
            "When every part is done, give the same command with --merge in place of --part."
        ),
    }
}

fn pages(count: usize) -> String {
    format!("{} page{}", HumanCount(count as u64), if count == 1 { "" } else { "s" })
}
