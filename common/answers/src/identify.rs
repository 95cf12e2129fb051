//! Which of the known writers wrote this?

use ductus_retrieval::identify::{Enrolment, Identification, Probe};
use ductus_retrieval::labels::Labels;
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
        let enrolment = Enrolment::new(self.gallery(&rows)?, &labels.of_page);
        let threshold = enrolment.threshold(false_accept);
        let probes: Vec<Probe> = samples
            .iter()
            .map(|sample| Probe { vector: &sample.vector, page: sample.query.page() })
            .collect();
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
