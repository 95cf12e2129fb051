//! What `ductus run` says at its end.

use std::{
    io::{self, Write},
    time::Duration,
};

use ductus::{Location, Summary};
use indicatif::{FormattedDuration, HumanBytes, HumanCount};

/// Skipped pages that are named here as well as in `skipped.csv`: enough to hint at a common cause.
const SHOWN: usize = 3;
/// Above this share, the built-in model hardly changes a score, and is not mentioned.
const NOTABLE_OWN_SHARE: f32 = 0.9;

pub fn print(summary: &Summary, out: &Location, time: Duration, json: bool) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    if json {
        return writeln!(stdout, "{}", to_json(summary, time));
    }
    let time = match time.as_secs() {
        ..100 => format!("{:.1} s", time.as_secs_f64()),
        _ => FormattedDuration(time).to_string(),
    };
    let is_model_only = summary.encoded + summary.unchanged == 0 && summary.manifest.is_some();
    if is_model_only {
        let model = out.join("model.safetensors");
        if summary.trained {
            writeln!(stdout, "Trained a model in {time}: {model}")?;
        } else {
            writeln!(stdout, "The model is up to date: {model}")?;
        }
        return write_mixtures(&mut stdout, summary);
    }
    write_work(&mut stdout, summary, &time)?;
    write_mixtures(&mut stdout, summary)?;
    write_skipped(&mut stdout, summary)?;
    let Some(manifest) = &summary.manifest else {
        let next =
            "When every part is done, give the same command with --merge in place of --part.";
        return writeln!(stdout, "{next}");
    };
    let held = pages(manifest.pages);
    let dimensions = HumanCount(manifest.dimensions as u64);
    let bytes = HumanBytes(manifest.shards.iter().map(|shard| shard.bytes).sum());
    writeln!(stdout, "{out} holds {held} as vectors of {dimensions} dimensions ({bytes}).")
}

fn to_json(summary: &Summary, time: Duration) -> serde_json::Value {
    serde_json::json!({
        "pages": summary.encoded + summary.unchanged,
        "encoded": summary.encoded,
        "turned": summary.turned,
        "with_print": summary.with_print,
        "unchanged": summary.unchanged,
        "changed": summary.changed,
        "removed": summary.removed,
        "skipped": summary.skipped.len(),
        "trained": summary.trained,
        "own_share": summary.own_share,
        "mixtures": summary.mixtures,
        "model_hash": summary.manifest.as_ref().map(|manifest| &manifest.model_hash),
        "seconds": time.as_secs_f64(),
    })
}

fn write_work(out: &mut impl Write, summary: &Summary, time: &str) -> io::Result<()> {
    if summary.was_current && summary.encoded == 0 {
        return writeln!(out, "Nothing to do: the archive is up to date.");
    }
    let verb = if summary.trained { "Trained a model and encoded" } else { "Encoded" };
    writeln!(out, "{verb} {} in {time}.", pages(summary.encoded))?;
    if summary.turned > 0 {
        writeln!(out, "Turned {} upright.", pages(summary.turned))?;
    }
    if summary.with_print > 0 {
        writeln!(out, "Left out print, type or stamps on {}.", pages(summary.with_print))?;
    }
    let earlier = [summary.unchanged, summary.changed, summary.removed];
    if earlier != [0; 3] {
        let [kept, changed, removed] = earlier.map(|count| HumanCount(count as u64));
        writeln!(out, "Earlier pages: {kept} kept, {changed} changed, {removed} removed.")?;
    }
    Ok(())
}

fn write_mixtures(out: &mut impl Write, summary: &Summary) -> io::Result<()> {
    for (number, report) in (1..).zip(&summary.mixtures) {
        writeln!(out, "Mixture {number}: {report}.")?;
    }
    if let Some(share) = summary.own_share.filter(|&share| share < NOTABLE_OWN_SHARE) {
        let percent = 100.0 * (1.0 - share);
        writeln!(
            out,
            "The pages show few hands, so the built-in model has a share of {percent:.0}%."
        )?;
    }
    Ok(())
}

fn write_skipped(out: &mut impl Write, summary: &Summary) -> io::Result<()> {
    let skipped = &summary.skipped;
    if skipped.is_empty() {
        return Ok(());
    }
    let listed = if summary.manifest.is_some() { ", all listed in skipped.csv" } else { "" };
    writeln!(out, "Skipped {}{listed}:", pages(skipped.len()))?;
    for page in skipped.iter().take(SHOWN) {
        // A file's name may hold a terminal's control codes.
        writeln!(out, "  {}: {}", page.id.replace(char::is_control, "\u{fffd}"), page.reason)?;
    }
    if skipped.len() > SHOWN {
        writeln!(out, "  and {} more", HumanCount((skipped.len() - SHOWN) as u64))?;
    }
    Ok(())
}

fn pages(count: usize) -> String {
    format!("{} page{}", HumanCount(count as u64), if count == 1 { "" } else { "s" })
}
