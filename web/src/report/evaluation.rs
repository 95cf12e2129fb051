//! The report of an evaluation.

use ductus::{Archive, Evaluation, Metrics, Outcome};
use maud::{Markup, html};

use super::plot::{Axis, Line, extent, plot, tippett};
use super::{document, embedded};

/// As many as a reader will look through.
const WORST_QUERIES: usize = 10;
/// In pixels. A query and its matches fit side by side.
const PICTURE_SIDE: u16 = 520;

/// The measures, their curves and the queries that did worst.
pub fn evaluation(archive: &Archive, evaluation: &Evaluation) -> String {
    let metrics = &evaluation.metrics;
    let worst: Vec<&Outcome> = evaluation.worst_queries().take(WORST_QUERIES).collect();
    let body = html! {
        p { (evaluation.protocol()) }
        .figures {
            table {
                tr { th { "Measure" } th { "Value" } th { "95% interval" } }
                @for measure in metrics.measures() {
                    tr {
                        td { (measure.name) }
                        td { (measure.show(measure.value)) }
                        td.faint { @if let Some([low, high]) = measure.interval { (measure.show(low)) " to " (measure.show(high)) } }
                    }
                }
            }
            (cmc(metrics))
            (roc(metrics))
            @if let Some(ratios) = &metrics.ratios {
                @let [least, most] = extent(ratios);
                (plot(
                    &Axis::covering("log₁₀ likelihood ratio", least, most),
                    &Axis::covering("Pairs at or above it (%)", 0.0, 100.0),
                    &tippett(ratios),
                    html! { b { "Tippett plot." } " Each half of the writers is calibrated on the other half." },
                ))
            }
        }
        h2 { "The worst queries" }
        @if worst.is_empty() { p { "Every query found all of its writer's pages first." } }
        @for outcome in worst { (query(archive, evaluation, outcome)) }
    };
    document("Evaluation", archive, body)
}

fn cmc(metrics: &Metrics) -> Markup {
    let points =
        (1..).zip(&metrics.cmc).map(|(rank, share)| [f64::from(rank).log10(), 100.0 * share]);
    plot(
        &Axis::logarithmic("Rank", &[1.0, 2.0, 5.0, 10.0, 20.0, 50.0, 100.0]),
        &Axis::covering("Queries (%)", (100.0 * metrics.top1).min(99.0), 100.0),
        &[Line { class: "same", name: "", points: points.collect() }],
        html! { b { "CMC curve." } " The queries that have met their writer by each rank." },
    )
}

fn roc(metrics: &Metrics) -> Markup {
    let points = metrics
        .roc
        .iter()
        .map(|point| [(100.0 * point.false_accept).log10(), 100.0 * point.true_accept]);
    plot(
        &Axis::logarithmic("Two-writer pairs accepted (%)", &[0.001, 0.01, 0.1, 1.0, 10.0, 100.0]),
        &Axis::covering("One-writer pairs accepted (%)", 0.0, 100.0),
        &[Line { class: "same", name: "", points: points.collect() }],
        html! { b { "ROC curve." } " All pairs of pages, decided by a threshold on their cosine." },
    )
}

fn query(archive: &Archive, evaluation: &Evaluation, outcome: &Outcome) -> Markup {
    let Outcome { row, ranks, worst_right, best_wrong } = *outcome;
    html! {
        h3 { (format!("Average precision {:.1}%; first right match at rank {}", 100.0 * ranks.average_precision, ranks.first)) }
        .figures.query {
            (figure(archive, evaluation, row, "Query", None))
            (figure(archive, evaluation, worst_right.row, "Last right match", Some(worst_right.score)))
            (figure(archive, evaluation, best_wrong.row, "Best wrong match", Some(best_wrong.score)))
        }
    }
}

fn figure(
    archive: &Archive,
    evaluation: &Evaluation,
    row: usize,
    role: &str,
    score: Option<f32>,
) -> Markup {
    let id = evaluation.id(row);
    let picture = archive.page_query(id).and_then(|query| archive.picture(&query, PICTURE_SIDE));
    html! {
        figure {
            // The measures need no scans, so a report is still written when those have moved.
            @match picture { Ok(jpeg) => (embedded(&jpeg, id)), Err(_) => p.faint { "The scan cannot be read." } }
            figcaption {
                b { (role) } @if let Some(score) = score { (format!(", score {score:.3}")) }
                br; (id) ", by " (evaluation.writer(row))
            }
        }
    }
}
