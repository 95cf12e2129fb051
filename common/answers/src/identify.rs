//! Which of the known writers wrote this?

use ductus_labels::Labels;
use ductus_retrieval::background::Background;
use ductus_retrieval::identify::{Enrolment, Identification, Probe, USUAL_THRESHOLD};
use serde::Serialize;

use crate::{AnswerError, Collection, Sample};

/// One query's answer.
#[derive(Debug, Serialize)]
pub struct Identity {
    /// The query's name.
    pub query: String,
    /// The first candidate, or nobody if a stranger's page could well lead by as much.
    pub writer: Option<String>,
    /// How far the first candidate is ahead of the others.
    pub lead: f32,
    /// The lead that it takes to be named.
    pub threshold: f32,
    /// The known writers, most alike first.
    pub candidates: Vec<Candidate>,
}

/// A known writer, scored against a query.
#[derive(Debug, Serialize)]
pub struct Candidate {
    /// The writer's name.
    pub writer: String,
    /// The cosine with the sum of their labelled pages.
    pub score: f32,
}

impl Collection {
    /// Ranks the `top` known writers for each sample. About `false_accept` of the pages by other
    /// people get a name all the same.
    pub fn identify(
        &self,
        samples: &[Sample],
        labels: &Labels,
        top: usize,
        false_accept: f64,
    ) -> Result<Vec<Identity>, AnswerError> {
        let rows = self.rows();
        self.check(|page| labels.of_page[page].is_some())?;
        let gallery = self.gallery(&rows)?;
        let enrolment = Enrolment::new(gallery, &labels.of_page);
        let threshold = enrolment.threshold(false_accept).unwrap_or_else(|| {
            tracing::warn!(
                "the labels are too few to set a false-accept rate: a usual lead is asked for"
            );
            USUAL_THRESHOLD
        });

        let mut probes: Vec<Probe> = (samples.iter())
            .map(|sample| Probe { vector: &sample.vector, page: sample.query.page() })
            .collect();
        // A page's own label says nothing, even if the page is named by its path or is a copy.
        let mut outside: Vec<_> = probes.iter_mut().filter(|probe| probe.page.is_none()).collect();
        let vectors: Vec<&[f32]> = outside.iter().map(|probe| probe.vector).collect();
        let background = Background::rough(&rows);
        for (probe, nearest) in outside.iter_mut().zip(gallery.nearest(&vectors, 1, |_, _| true)) {
            let copy = nearest.iter().find(|hit| background.is_duplicate(hit.score));
            probe.page = copy.map(|hit| hit.page);
        }
        let answer = |(sample, Identification { candidates, lead }): (&Sample, _)| {
            let named = candidates.iter().map(|hit| Candidate {
                writer: labels.writers[hit.page].clone(),
                score: hit.score,
            });
            let candidates: Vec<Candidate> = named.collect();
            let writer =
                candidates.first().filter(|_| lead > threshold).map(|first| first.writer.clone());
            Identity { query: sample.query.name.clone(), writer, lead, threshold, candidates }
        };
        Ok(samples.iter().zip(enrolment.identify(&probes, top)).map(answer).collect())
    }
}
