//! The report of a verification.

use ductus::{AnswerError, Archive, Calibration, Evidence, Exhibit, Level, Trials, Verification};
use maud::{Markup, html};

use super::plot::{Axis, Line, extent, lines_by_kind, plot, tippett};
use super::{document, embedded};

/// In pixels. A whole page stays legible.
const PICTURE_SIDE: u16 = 1300;
/// The bars of the scores' histogram.
const BINS: usize = 40;

/// The pages, the result, and the reference population that it rests on.
pub fn verification(
    archive: &Archive,
    result: &Verification,
    calibration: Option<&Calibration>,
) -> Result<String, AnswerError> {
    let mut pages = vec![exhibit(archive, "Questioned", &result.questioned)?];
    for page in &result.known {
        pages.push(exhibit(archive, "Known", page)?);
    }
    let body = html! {
        p.result { (result.statement()) }
        table {
            tr { th { "Score" } td { (format!("{:.3}", result.score)) span.faint { (format!("; the mean cosine with the known pages is {:.3}", result.cosine)) } } }
            @if let Some((log10_lr, evidence)) = result.log10_lr.zip(result.evidence.as_ref()) {
                tr {
                    th { "log₁₀ likelihood ratio" }
                    td { (format!("{log10_lr:.2}")) @if evidence.bounded { span.faint { ", the limit of what the reference writers can show" } } }
                }
                @if let Some(threshold) = evidence.threshold {
                    tr { th { "Threshold" } td { (format!("{threshold:.3}")) span.faint { ", for a false-accept rate of " (evidence.false_accept) } } }
                }
            }
        }
        h2 { "The pages" }
        .figures { @for page in pages { (page) } }
        @if let Some((evidence, calibration)) = result.evidence.as_ref().zip(calibration) {
            (population(result.score.into(), evidence, calibration))
        }
        h2 { "How to read this" }
        ul {
            li { "A likelihood ratio weighs this one score. It does not say how probable it is that anyone wrote the page: that also depends on everything else in the case." }
            li { "It holds only if the reference population is like the people who could have written the page, in script, period, pen and scanning, and if its pages hold about as much writing." }
            li { "The method looks at the shapes of strokes. It has not been tested on disguised or imitated writing, and pages that share a pen or a scanner may look more alike than their hands are." }
        }
    };
    Ok(document("Comparison of handwriting", archive, body))
}

fn exhibit(archive: &Archive, role: &str, page: &Exhibit) -> Result<Markup, AnswerError> {
    Ok(html! {
        figure {
            (embedded(&archive.picture(&page.query, PICTURE_SIDE)?, &page.name))
            figcaption {
                b { (role) ": " (page.name) }
                br; "About " (page.letters) " letters; " @if page.in_archive { "in the archive" } @else { "a new scan" } ". SHA-256 of the file:"
                br; code { (page.sha256) }
            }
        }
    })
}

fn population(score: f64, evidence: &Evidence, calibration: &Calibration) -> Markup {
    let fit = &evidence.fit;
    let (same, different) = fit.trials.counts();
    let [least, most] = extent(&fit.trials);
    let scores = Axis::covering("Score", least.min(score), most.max(score));
    let shapes = distributions(&fit.trials);
    let peak =
        shapes.iter().flat_map(|line| &line.points).map(|point| point[1]).fold(0.0, f64::max);
    let reaching = fit.trials.levels().iter().filter(|level| f64::from(level.score) >= score);
    let (same_above, different_above) = reaching.copied().collect::<Trials>().counts();
    html! {
        h2 { "Where the score lies" }
        .figures {
            (plot(&scores, &Axis::covering("Comparisons (%)", 0.0, peak), &marked(shapes, score), html! {
                "The scores of the reference population, when one writer wrote both sides and when two did."
            }))
            (plot(&scores, &Axis::covering("Comparisons at or above it (%)", 0.0, 100.0), &marked(tippett(&fit.trials), score), html! {
                "About " (same_above) " of " (same) " one-writer comparisons score at least as high, and about "
                (different_above) " of " (different) " two-writer comparisons."
            }))
        }
        h2 { "The reference population" }
        table {
            tr { th { "Pages" } td { (calibration.pages) " by " (calibration.writers) " writers, labelled in " (calibration.archive) } }
            tr { th { "Known pages in a trial" } td { (fit.known) } }
            tr { th { "Equal error rate" } td { (format!("{:.1}%", 100.0 * fit.eer)) } }
            tr { th { "Cllr" } td { (format!("{:.3}", fit.cllr)) span.faint { ", on writers left out of the fit; 0 is perfect, and 1 is no help" } } }
            tr { th { "Bounds of log₁₀ LR" } td { (format!("{:.2} to {:.2}", fit.likelihood.bounds[0], fit.likelihood.bounds[1])) } }
            tr { th { "Calibrated by" } td { "ductus " (calibration.ductus) } }
        }
    }
}

/// The lines, and an upright one at the `score`.
fn marked(mut lines: Vec<Line>, score: f64) -> Vec<Line> {
    let points = vec![[score, 0.0], [score, f64::MAX]];
    lines.push(Line { class: "mark", name: "This comparison", points });
    lines
}

/// Each kind's histogram, in percent of that kind.
fn distributions(trials: &Trials) -> Vec<Line> {
    lines_by_kind(histogram(trials, |level| level.same), histogram(trials, |level| level.different))
}

/// The middle and the height of each bin, with an empty bin at either end to close the line.
fn histogram(trials: &Trials, count: fn(&Level) -> u64) -> Vec<[f64; 2]> {
    let [least, most] = extent(trials);
    let width = (most - least).max(1e-6) / BINS as f64;
    let total: u64 = trials.levels().iter().map(count).sum();
    let mut points: Vec<[f64; 2]> =
        (0..BINS + 2).map(|bin| [least + (bin as f64 - 0.5) * width, 0.0]).collect();
    for level in trials.levels() {
        // The stored scores are rounded, and many lie just on a bin's edge. The small addition puts
        // all of those on the same side of it.
        let bin = ((f64::from(level.score) - least) / width + 0.01) as usize;
        points[1 + bin.min(BINS - 1)][1] += 100.0 * count(level) as f64 / total as f64;
    }
    points
}
