//! The report of `ductus verify`.

use ductus_answers::{AnswerError, Calibration, Collection, Evidence, Exhibit, Verification};
use ductus_retrieval::metrics::{Level, Trials};
use maud::{Markup, html};

use super::plot::{Axis, Line, extent, plot, tippett};
use super::{document, embedded};

const PICTURE_SIDE: u16 = 1300;
const BINS: usize = 40;

/// The pages, the result, and the reference population that it rests on.
pub fn verification(
    collection: &Collection,
    result: &Verification,
    calibration: Option<&Calibration>,
) -> Result<String, AnswerError> {
    let known = result.known.iter().map(|page| exhibit(collection, "Known", page));
    let pages: Vec<Markup> = [exhibit(collection, "Questioned", &result.questioned)]
        .into_iter()
        .chain(known)
        .collect::<Result<_, _>>()?;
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
    Ok(document("Comparison of handwriting", collection, body))
}

fn exhibit(collection: &Collection, role: &str, page: &Exhibit) -> Result<Markup, AnswerError> {
    Ok(html! {
        figure {
            (embedded(&collection.picture(&page.query, PICTURE_SIDE)?, &page.name))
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
    let marked = |mut lines: Vec<Line>| {
        lines.push(Line {
            class: "mark",
            name: "This comparison",
            points: vec![[score, 0.0], [score, f64::MAX]],
        });
        lines
    };
    let shapes = distributions(&fit.trials);
    let peak =
        shapes.iter().flat_map(|line| &line.points).map(|point| point[1]).fold(0.0, f64::max);
    let reaching = fit.trials.levels().iter().filter(|level| f64::from(level.score) >= score);
    let (same_above, different_above) = reaching.copied().collect::<Trials>().counts();
    html! {
        h2 { "Where the score lies" }
        .figures {
            (plot(&scores, &Axis::covering("Comparisons (%)", 0.0, peak), &marked(shapes), html! {
                "The scores of the reference population, when one writer wrote both sides and when two did."
            }))
            (plot(&scores, &Axis::covering("Comparisons at or above it (%)", 0.0, 100.0), &marked(tippett(&fit.trials)), html! {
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

/// Each kind's histogram, in percent of that kind.
fn distributions(trials: &Trials) -> Vec<Line> {
    let ([least, most], (same, different)) = (extent(trials), trials.counts());
    let width = (most - least).max(1e-6) / BINS as f64;
    let line = |class, name, total: u64, count: fn(&Level) -> u64| {
        let mut points: Vec<[f64; 2]> =
            (0..BINS + 2).map(|bin| [least + (bin as f64 - 0.5) * width, 0.0]).collect();
        for level in trials.levels() {
            // The stored scores are rounded, and the nudge keeps a bin's edge from splitting them unevenly.
            let bin = ((f64::from(level.score) - least) / width + 0.01) as usize;
            points[1 + bin.min(BINS - 1)][1] += 100.0 * count(level) as f64 / total as f64;
        }
        Line { class, name, points }
    };
    vec![
        line("same", "One writer", same, |level| level.same),
        line("different", "Two writers", different, |level| level.different),
    ]
}
