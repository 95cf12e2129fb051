//! How alike are two hands? The built-in model answers, so no archive is needed.
//!
//! The score is placed among those of public pages that the model has not learnt from. That tells
//! what is usual for such pages. It is no likelihood ratio, which needs a population like the case.

use std::sync::LazyLock;

use ductus_archive::Volumes;
use ductus_model::Model;
use ductus_numeric::dot;
use ductus_retrieval::same_writing::SameWriting;
use serde::{Deserialize, Serialize};

use crate::exhibit::FEWEST_LETTERS;
use crate::{AnswerError, Exhibit, Query};

/// The most pages on one side. More would take longer than a job on them.
pub(crate) const MOST_PAGES: usize = 1000;
/// A score is rare for a kind of pair if fewer than this share of such pairs go as far.
const RARE: f64 = 0.05;
/// It is usual for one writer if at least this share of such pairs score lower. Merely to be rare
/// for two is not enough: strangers score higher in a script or from a scanner that is new to the model.
const USUAL: f64 = 0.3;

/// The scores of pairs of reference pages, as evenly spaced quantiles. `builtin/make.py` writes it.
#[derive(Deserialize)]
struct Reference {
    one_writer: Vec<f32>,
    two_writers: Vec<f32>,
}

static REFERENCE: LazyLock<Reference> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../../builtin/scores.json"))
        .expect("the built-in scores are sound")
});

/// The outcome of [`compare`].
#[derive(Debug, Serialize)]
pub struct Comparison {
    /// The cosine of the two pages' vectors, or its mean over all pairs of the two sides' pages.
    pub score: f32,
    /// The share of the reference pairs by one writer that score lower.
    pub one_writer_lower: f64,
    /// The share of the reference pairs by two writers that score as high or higher.
    pub two_writers_higher: f64,
    /// What that comes to.
    pub leaning: Leaning,
    /// The pages of one side.
    pub first: Vec<Exhibit>,
    /// Those of the other.
    pub second: Vec<Exhibit>,
}

/// Where a score lies among the reference pairs, or why it cannot be placed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Leaning {
    /// The score is usual for one writer, and rare for two.
    OneWriter,
    /// It is usual for two writers, and rare for one.
    TwoWriters,
    /// It lies between those.
    Undecided,
    /// The two sides show one piece of writing.
    SameWriting,
    /// One side has less than about a line.
    TooLittleWriting,
}

/// Compares the pages that two texts name; see [`Query::from_disk`].
pub fn compare(first: &str, second: &str) -> Result<Comparison, AnswerError> {
    let model = Model::built_in();
    let volumes = Volumes::default();
    let [first, second] = [pages(first)?, pages(second)?];
    let (first, second) = rayon::join(
        || Exhibit::describe_all(first, model, &volumes),
        || Exhibit::describe_all(second, model, &volumes),
    );
    Ok(Comparison::of(first?, second?))
}

fn pages(name: &str) -> Result<Vec<Query>, AnswerError> {
    let queries = Query::from_disk(name)?;
    if queries.len() > MOST_PAGES {
        return Err(AnswerError::TooManyPages { name: name.into(), pages: queries.len() });
    }
    Ok(queries)
}

impl Comparison {
    fn of(first: Vec<Exhibit>, second: Vec<Exhibit>) -> Self {
        let score = dot(&mean_vector(&first), &mean_vector(&second));
        let one_writer_lower = share_below(&REFERENCE.one_writer, score);
        let two_writers_higher = 1.0 - share_below(&REFERENCE.two_writers, score);

        let strangers = &REFERENCE.two_writers;
        let same_writing = SameWriting::for_strangers_at(strangers[strangers.len() / 2]);
        let has_copy =
            first.iter().any(|a| second.iter().any(|b| a.is_same_writing(b, &same_writing)));
        let letters =
            [&first, &second].map(|side| side.iter().map(|page| page.letters).sum::<u32>());
        let leaning = if has_copy {
            Leaning::SameWriting
        } else if letters.iter().any(|&letters| letters < FEWEST_LETTERS) {
            Leaning::TooLittleWriting
        } else if one_writer_lower >= USUAL && two_writers_higher < RARE {
            Leaning::OneWriter
        } else if one_writer_lower < RARE && two_writers_higher >= RARE {
            Leaning::TwoWriters
        } else {
            Leaning::Undecided
        };
        Self { score, one_writer_lower, two_writers_higher, leaning, first, second }
    }

    /// The result in words.
    pub fn statement(&self) -> String {
        let conclusion = match self.leaning {
            Leaning::SameWriting => {
                return "The two show the same piece of writing, so the score says nothing about the hand.".into();
            }
            Leaning::TooLittleWriting => {
                return format!(
                    "There is too little writing to tell: each side needs about {FEWEST_LETTERS} letters."
                );
            }
            Leaning::OneWriter => "This score is usual for one writer, and rare for two.",
            Leaning::TwoWriters => "This score is usual for two writers, and rare for one.",
            Leaning::Undecided => {
                "This score lies between those usual for one writer and for two, and cannot tell which."
            }
        };
        format!(
            "{conclusion}\nOf reference pairs by one writer, {} score lower. Of those by two, {} score higher.",
            in_percent(self.one_writer_lower),
            in_percent(self.two_writers_higher),
        )
    }
}

/// The mean cosine over all pairs of two sides' pages is the dot product of these.
fn mean_vector(pages: &[Exhibit]) -> Vec<f32> {
    let mut mean = vec![0.0; pages[0].vector.len()];
    for page in pages {
        for (mean, value) in mean.iter_mut().zip(&page.vector) {
            *mean += value / pages.len() as f32;
        }
    }
    mean
}

fn share_below(quantiles: &[f32], score: f32) -> f64 {
    quantiles.partition_point(|&quantile| quantile < score) as f64 / quantiles.len() as f64
}

/// The reference pairs are too few to support "0%" or "100%".
fn in_percent(share: f64) -> String {
    match 100.0 * share {
        ..1.0 => "under 1%".into(),
        percent @ ..=99.0 => format!("{percent:.0}%"),
        _ => "over 99%".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_reference_is_fine_enough_for_percentages_and_parts_the_two_leanings() {
        let Reference { one_writer, two_writers } = &*REFERENCE;
        assert!(
            [one_writer, two_writers]
                .iter()
                .all(|scores| scores.len() >= 100 && scores.is_sorted())
        );
        let usual = one_writer[(USUAL * one_writer.len() as f64) as usize];
        assert!(share_below(two_writers, usual) > 1.0 - RARE);
    }
}
