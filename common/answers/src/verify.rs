//! How strongly does this page point to this writer?
//!
//! The answer is a likelihood ratio: how much more probable the score is if the known writer wrote
//! the page than if another member of the reference population did. It is never a probability of
//! authorship, which would take prior odds that only the case can give.

use ductus_numeric::dot;
use ductus_retrieval::calibrate::Fit;
use ductus_retrieval::same_writing::SameWriting;

use crate::exhibit::FEWEST_LETTERS;
use crate::{AnswerError, Archive, Calibration, Declined, Evidence, Exhibit, Query, Verification};

impl Archive {
    /// Compares the page that `questioned` names with those that `known` name.
    pub fn verify(
        &self,
        questioned: &str,
        known: &[impl AsRef<str>],
        calibration: Option<&Calibration>,
    ) -> Result<Verification, AnswerError> {
        if known.is_empty() {
            return Err(AnswerError::NoKnownPage);
        }
        let same_writing = SameWriting::estimate(&self.store)?;
        let questioned = self.only_exhibit(questioned, &same_writing)?;
        let known = self.exhibits(self.all_queries(known)?, &same_writing)?;
        let (copies, known): (Vec<Exhibit>, Vec<Exhibit>) = without_repeats(known, &same_writing)
            .into_iter()
            .partition(|page| page.is_same_writing(&questioned, &same_writing));
        if known.is_empty() {
            // A score is always given, so the copies are scored after all.
            return Ok(Verification::unweighed(questioned, copies).declined(Declined::SameWriting));
        }
        for Exhibit { name, .. } in copies {
            tracing::warn!("{name:?} is left out: it shows the questioned page itself");
        }

        let verification = Verification::unweighed(questioned, known);
        Ok(match self.usable_calibration(calibration, &verification) {
            Ok(calibration) => verification.weighed(calibration),
            Err(cause) => verification.declined(cause),
        })
    }

    /// The one page with writing among those that `name` names.
    fn only_exhibit(&self, name: &str, same_writing: &SameWriting) -> Result<Exhibit, AnswerError> {
        let mut found = Vec::new();
        // One by one, so that a whole volume is not described only to be refused.
        for query in self.queries(name)? {
            match self.exhibits(vec![query], same_writing) {
                Err(AnswerError::Empty(_)) => {}
                other => found.extend(other?),
            }
            if let [first, _] = &found[..] {
                let first = first.name.clone();
                return Err(AnswerError::SeveralQuestioned { name: name.into(), first });
            }
        }
        found.pop().ok_or_else(|| AnswerError::Empty(name.into()))
    }

    /// The pages, each with whether the archive holds it or a copy.
    fn exhibits(
        &self,
        queries: Vec<Query>,
        same_writing: &SameWriting,
    ) -> Result<Vec<Exhibit>, AnswerError> {
        let mut exhibits = Exhibit::describe_all(queries, self.model()?, &self.volumes)?;
        for exhibit in exhibits.iter_mut().filter(|exhibit| !exhibit.in_archive) {
            let copies = same_writing.find_copies(self.searchable()?, &[&exhibit.vector])?;
            exhibit.in_archive = copies[0].is_some();
        }
        Ok(exhibits)
    }

    /// The calibration, or why no ratio can be given.
    fn usable_calibration<'c>(
        &self,
        calibration: Option<&'c Calibration>,
        verification: &Verification,
    ) -> Result<&'c Calibration, Declined> {
        let calibration = calibration.ok_or(Declined::NotCalibrated)?;
        if calibration.model_hash != self.manifest().model_hash {
            return Err(Declined::AnotherModel);
        }
        let known = verification.known.iter().map(|exhibit| exhibit.letters).sum();
        for (side, letters) in [("questioned", verification.questioned.letters), ("known", known)] {
            if letters < FEWEST_LETTERS {
                return Err(Declined::TooLittleWriting { side, letters });
            }
        }
        Ok(calibration)
    }
}

/// The exhibits, less those that show the same writing as an earlier one.
fn without_repeats(exhibits: Vec<Exhibit>, same_writing: &SameWriting) -> Vec<Exhibit> {
    let mut kept: Vec<Exhibit> = Vec::new();
    for exhibit in exhibits {
        match kept.iter().find(|earlier| earlier.is_same_writing(&exhibit, same_writing)) {
            Some(earlier) => tracing::warn!(
                "{:?} is left out: it shows the same page as {:?}",
                exhibit.name,
                earlier.name
            ),
            None => kept.push(exhibit),
        }
    }
    kept
}

impl Verification {
    /// The comparison with its cosine alone.
    fn unweighed(questioned: Exhibit, known: Vec<Exhibit>) -> Self {
        let total: f32 = known.iter().map(|page| dot(&questioned.vector, &page.vector)).sum();
        let cosine = total / known.len() as f32;
        Self {
            score: cosine,
            cosine,
            log10_lr: None,
            reason: None,
            evidence: None,
            questioned,
            known,
        }
    }

    fn declined(self, cause: Declined) -> Self {
        Self { reason: Some(cause.into()), ..self }
    }

    /// The comparison with its score and its ratio.
    ///
    /// A calibration has one fit for two pages that the model was fitted on, and one for two pages
    /// that are new to it. A case with pages of both kinds is interpolated between the two fits.
    fn weighed(self, calibration: &Calibration) -> Self {
        let variation = &calibration.variation;
        let questioned = variation.damp(&self.questioned.vector);
        let total: f32 =
            self.known.iter().map(|page| dot(&questioned, &variation.damp(&page.vector))).sum();
        let score = total / self.known.len() as f32;

        let own = fit_for(&calibration.own_pages, self.known.len());
        let new = fit_for(&calibration.new_scans, self.known.len());
        let share = self.share_new_to_model();
        let log10_lr =
            interpolate(own.likelihood.unbounded(score), new.likelihood.unbounded(score), share);
        let threshold = own.operating_point.zip(new.operating_point).map(|(own, new)| {
            interpolate(own.threshold.into(), new.threshold.into(), share) as f32
        });
        let nearer_fit = if share < 0.5 { own } else { new };
        let [least, most] = nearer_fit.likelihood.bounds;
        let evidence = Evidence {
            bounded: !(least..=most).contains(&log10_lr),
            threshold,
            false_accept: calibration.false_accept,
            fit: nearer_fit.clone(),
        };
        Self {
            score,
            log10_lr: Some(log10_lr.clamp(least, most)),
            evidence: Some(evidence),
            ..self
        }
    }

    /// How much of the case is new to the model, from 0 to 1. Each side counts for half.
    fn share_new_to_model(&self) -> f64 {
        let new_known = self.known.iter().filter(|page| page.new_to_model).count();
        let known_share = new_known as f64 / self.known.len() as f64;
        (f64::from(self.questioned.new_to_model) + known_share) / 2.0
    }
}

/// The fit for so many known pages, or else for the most that there is one for.
fn fit_for(fits: &[Fit], known: usize) -> &Fit {
    &fits[known.min(fits.len()) - 1]
}

fn interpolate(from: f64, to: f64, share: f64) -> f64 {
    from + share * (to - from)
}
