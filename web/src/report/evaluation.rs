//! The report of `ductus evaluate`.

use ductus_answers::{Benchmark, Collection};
use ductus_retrieval::evaluate::{Evaluation, Outcome};
use maud::{Markup, html};

use super::plot::{Axis, Line, extent, plot, tippett};
use super::{document, embedded};

const WORST_QUERIES: usize = 10;
const PICTURE_SIDE: u16 = 520;

/// The measures, their curves and the queries that did worst.
pub fn evaluation(
    collection: &Collection,
    benchmark: &Benchmark,
    evaluation: &Evaluation,
) -> String {
    let imperfect =
        evaluation.outcomes.iter().filter(|outcome| outcome.ranks.average_precision < 1.0);
    let worst: Vec<&Outcome> = imperfect.take(WORST_QUERIES).collect();
    let body = html! {
        p { (benchmark.protocol(evaluation)) }
        .figures {
            table {
                tr { th { "Measure" } th { "Value" } th { "95% interval" } }
                @for measure in evaluation.measures() {
                    tr {
                        td { (measure.name) }
                        td { (measure.show(measure.value)) }
                        td.faint { @if let Some([low, high]) = measure.interval { (measure.show(low)) " to " (measure.show(high)) } }
                    }
                }
            }
            (cmc(evaluation))
            (roc(evaluation))
            @if let Some(ratios) = &evaluation.ratios {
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
        @for outcome in worst { (query(collection, benchmark, outcome)) }
    };
    document("Evaluation", collection, body)
}

fn cmc(evaluation: &Evaluation) -> Markup {
    let points =
        (1..).zip(&evaluation.cmc).map(|(rank, share)| [f64::from(rank).log10(), 100.0 * share]);
    plot(
        &Axis::logarithmic("Rank", &[1.0, 2.0, 5.0, 10.0, 20.0, 50.0, 100.0]),
        &Axis::covering("Queries (%)", (100.0 * evaluation.top1).min(99.0), 100.0),
        &[Line { class: "same", name: "", points: points.collect() }],
        html! { b { "CMC curve." } " The queries that have met their writer by each rank." },
    )
}

fn roc(evaluation: &Evaluation) -> Markup {
    let points = evaluation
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

fn query(collection: &Collection, benchmark: &Benchmark, outcome: &Outcome) -> Markup {
    let figure = |role: &str, page: usize, score: Option<f32>| {
        let id = benchmark.ids[page];
        let picture =
            collection.page_query(id).and_then(|query| collection.picture(&query, PICTURE_SIDE));
        html! {
            figure {
                // The measures need no scans, so a report is still written when those have moved.
                @match picture { Ok(jpeg) => (embedded(&jpeg, id)), Err(_) => p.faint { "The scan cannot be read." } }
                figcaption {
                    b { (role) } @if let Some(score) = score { (format!(", score {score:.3}")) }
                    br; (id) ", by " (benchmark.writer(page))
                }
            }
        }
    };
    let Outcome { page, ranks, worst_right, best_wrong } = *outcome;
    html! {
        h3 { (format!("Average precision {:.1}%; first right match at rank {}", 100.0 * ranks.average_precision, ranks.first)) }
        .figures.query {
            (figure("Query", page, None))
            (figure("Last right match", worst_right.page, Some(worst_right.score)))
            (figure("Best wrong match", best_wrong.page, Some(best_wrong.score)))
        }
    }
}
