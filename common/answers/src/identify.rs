//! Which of the known writers wrote this?

use ductus_labels::Labels;
use ductus_retrieval::identify::{Enrolment, Probe, USUAL_THRESHOLD};
use ductus_retrieval::same_writing::SameWriting;
use serde::Serialize;

use crate::{AnswerError, Archive, Sample};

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

impl Archive {
    /// Ranks the `top` known writers for each sample. About `false_accept` of the pages by other
    /// people get a name all the same.
    pub fn identify(
        &self,
        samples: &[Sample],
        labels: &Labels,
        top: usize,
        false_accept: f64,
    ) -> Result<Vec<Identity>, AnswerError> {
        self.store.check(|row| labels.of_page[row].is_some())?;
        let enrolment = Enrolment::new(self.searchable()?, &labels.of_page)?;
        let threshold = enrolment.threshold(false_accept)?.unwrap_or_else(|| {
            tracing::warn!(
                "the labels are too few to set a false-accept rate: a usual lead is asked for"
            );
            USUAL_THRESHOLD
        });

        let identifications = enrolment.identify(&self.probes(samples)?, top)?;
        let mut identities = Vec::with_capacity(samples.len());
        for (sample, found) in samples.iter().zip(identifications) {
            let candidates: Vec<Candidate> = found
                .candidates
                .iter()
                .map(|hit| Candidate { writer: labels.writers[hit.row].clone(), score: hit.score })
                .collect();
            let named = candidates.first().filter(|_| found.lead > threshold);
            identities.push(Identity {
                query: sample.query.name.clone(),
                writer: named.map(|candidate| candidate.writer.clone()),
                lead: found.lead,
                threshold,
                candidates,
            });
        }
        Ok(identities)
    }

    /// Each sample with the archive's row for the same writing, whose label must not count. That
    /// holds also when a page of the archive is named by its path, or is a copy.
    fn probes<'a>(&self, samples: &'a [Sample]) -> Result<Vec<Probe<'a>>, AnswerError> {
        let mut probes: Vec<Probe> = samples
            .iter()
            .map(|sample| Probe { vector: &sample.vector, row: sample.query.row() })
            .collect();
        let outside: Vec<_> = probes.iter_mut().filter(|probe| probe.row.is_none()).collect();
        let vectors: Vec<&[f32]> = outside.iter().map(|probe| probe.vector).collect();
        let copies =
            SameWriting::estimate(&self.store)?.find_copies(self.searchable()?, &vectors)?;
        for (probe, copy) in outside.into_iter().zip(copies) {
            probe.row = copy;
        }
        Ok(probes)
    }
}
