//! How strongly does this page point to this writer?
//!
//! The answer is a likelihood ratio: how much more probable the score is if the known writer wrote
//! the page than if another member of the reference population did. It is never a probability of
//! authorship, which would take prior odds that only the case can give.

use std::collections::HashMap;
use std::sync::OnceLock;

use ductus_model::Membership;
use ductus_numeric::dot;
use ductus_retrieval::background::Background;
use ductus_retrieval::calibrate::Fit;
use serde::Serialize;

use crate::layout::Layout;
use crate::query::each_usable;
use crate::{AnswerError, Calibration, Collection, Query};

/// The least writing, in letters, on which a ratio is given: about one full line.
const FEWEST_LETTERS: u32 = 50;
/// The outline of a letter, in text sizes.
const OUTLINE_PER_LETTER: f32 = 5.0;

/// One page of a comparison.
#[derive(Debug, Serialize)]
pub struct Exhibit {
    /// The page's name.
    pub name: String,
    /// The SHA-256 of its whole file.
    pub sha256: String,
    /// Roughly how many letters it holds.
    pub letters: u32,
    /// Whether the archive holds this page, or a copy of it.
    pub in_archive: bool,
    /// Whether the model's whitening was fitted without it.
    pub new_to_model: bool,
    /// The page.
    #[serde(skip)]
    pub query: Query,
    #[serde(skip)]
    vector: Vec<f32>,
    #[serde(skip)]
    layout: Layout,
}

impl Exhibit {
    fn shows_same_page(&self, other: &Self, background: &Background) -> bool {
        let score = dot(&self.vector, &other.vector);
        background.is_duplicate(score)
            || background.may_be_duplicate(score) && self.layout.is_same_page(&other.layout)
    }
}

/// What a calibration makes of a score.
#[derive(Debug, Serialize)]
pub struct Evidence {
    /// Whether the ratio is at the limit of what the reference writers can show.
    pub bounded: bool,
    /// The least score to accept at the calibration's false-accept rate, if its writers show one.
    pub threshold: Option<f32>,
    /// That rate.
    pub false_accept: f64,
    /// The fit that is nearest to this comparison.
    #[serde(skip)]
    pub fit: Fit,
}

/// The outcome of a comparison.
#[derive(Debug, Serialize)]
pub struct Verification {
    /// The `cosine`, less what the calibration found to vary within a hand, if there is a ratio.
    pub score: f32,
    /// The mean cosine of the questioned page with the known ones.
    pub cosine: f32,
    /// The likelihood ratio in log₁₀: above 0 for one writer, and below for two.
    pub log10_lr: Option<f64>,
    /// Why there is no ratio.
    pub reason: Option<String>,
    /// More about the ratio.
    #[serde(flatten)]
    pub evidence: Option<Evidence>,
    /// The questioned page.
    pub questioned: Exhibit,
    /// The known pages.
    pub known: Vec<Exhibit>,
}

impl Verification {
    /// The result in words.
    pub fn statement(&self) -> String {
        let (Some(log10_lr), Some(evidence)) = (self.log10_lr, &self.evidence) else {
            return format!("No likelihood ratio: {}.", self.reason.as_deref().unwrap_or_default());
        };
        let [one, other] = [
            "the known writer wrote the questioned page",
            "another writer of the reference population wrote it",
        ];
        // Two digits are all that a calibration supports.
        let unit = 10f64.powf(log10_lr.abs().floor() - 1.0);
        let leading = 10f64.powf(log10_lr.abs()) / unit;
        let times =
            unit * if evidence.bounded { (leading + 1e-9).floor() } else { leading.round() };
        let (about, digits) =
            (if evidence.bounded { "at least" } else { "about" }, usize::from(times < 10.0));
        let direction = if log10_lr >= 0.0 { "more" } else { "less" };
        format!(
            "This score is {about} {times:.digits$} times {direction} probable if {one} than if {other}."
        )
    }
}

impl Collection {
    /// Compares the page that `questioned` names with those that `known` name.
    pub fn verify(
        &self,
        questioned: &str,
        known: &[String],
        calibration: Option<&Calibration>,
    ) -> Result<Verification, AnswerError> {
        let rows = self.rows();
        let background = Background::rough(&rows);
        let questioned = self.only_exhibit(questioned, &background)?;
        let queries: Result<Vec<_>, _> = known.iter().map(|text| self.queries(text)).collect();
        let mut known: Vec<Exhibit> = Vec::new();
        for exhibit in self.exhibits(queries?.concat(), &background)? {
            match known.iter().find(|other| other.shows_same_page(&exhibit, &background)) {
                Some(other) => tracing::warn!(
                    "{:?} is left out: it shows the same page as {:?}",
                    exhibit.name,
                    other.name
                ),
                None => known.push(exhibit),
            }
        }

        let (copies, mut known): (Vec<_>, Vec<_>) =
            known.into_iter().partition(|page| page.shows_same_page(&questioned, &background));
        let has_evidence = !known.is_empty();
        if has_evidence {
            for Exhibit { name, .. } in copies {
                tracing::warn!("{name:?} is left out: it shows the questioned page itself");
            }
        } else {
            known = copies;
        }
        let scores = known.iter().map(|page| dot(&questioned.vector, &page.vector));
        let cosine = scores.sum::<f32>() / known.len() as f32;
        let mut verification = Verification {
            score: cosine,
            cosine,
            log10_lr: None,
            reason: None,
            evidence: None,
            questioned,
            known,
        };
        match self.usable(calibration, &verification) {
            _ if !has_evidence => {
                verification.reason = Some("the known page is the questioned page itself".into());
            }
            Ok(calibration) => verification.weigh(calibration),
            Err(reason) => verification.reason = Some(reason),
        }
        Ok(verification)
    }

    /// The one page with writing among those that `name` names.
    fn only_exhibit(&self, name: &str, background: &Background) -> Result<Exhibit, AnswerError> {
        let mut found = Vec::new();
        for query in self.queries(name)? {
            match self.exhibits(vec![query], background) {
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

    /// Even an archive's page is described afresh, so that its hash and its vector are of one file.
    fn exhibits(
        &self,
        queries: Vec<Query>,
        background: &Background,
    ) -> Result<Vec<Exhibit>, AnswerError> {
        let model = self.model()?;
        let hashes: HashMap<_, _> =
            queries.iter().map(|query| (self.file(query), OnceLock::new())).collect();
        let mut exhibits = each_usable(queries, |query| {
            let scan = self.scan(&query)?;
            let pixels = query.decode(model, &scan)?;
            let vector = query.vector(model, &pixels)?;
            let ink = model.ink(&pixels).map_err(|cause| query.blank(cause))?;
            let letters = ink.contour_length() / ink.text_size() / OUTLINE_PER_LETTER;
            Ok(Exhibit {
                name: query.name.clone(),
                sha256: hashes[&self.file(&query)].get_or_init(|| sha256(scan.bytes())).clone(),
                letters: letters as u32,
                in_archive: query.page().is_some(),
                new_to_model: model.membership(&vector) == Membership::Outside,
                query,
                vector,
                layout: Layout::of(&ink),
            })
        })?;
        let rows = self.rows();
        for exhibit in exhibits.iter_mut().filter(|exhibit| !exhibit.in_archive) {
            let nearest = self.gallery(&rows)?.nearest(&[&exhibit.vector], 1, |_, _| true).concat();
            exhibit.in_archive = nearest.iter().any(|hit| background.is_duplicate(hit.score));
        }
        Ok(exhibits)
    }

    /// The calibration, or why no ratio can be given.
    fn usable<'c>(
        &self,
        calibration: Option<&'c Calibration>,
        verification: &Verification,
    ) -> Result<&'c Calibration, String> {
        let calibration = calibration
            .ok_or("the archive is not calibrated; run `ductus calibrate` with labelled pages")?;
        if calibration.model_hash != self.archive.manifest().model_hash {
            return Err("the calibration is for another model; run `ductus calibrate` again".into());
        }
        let known = verification.known.iter().map(|exhibit| exhibit.letters).sum();
        match [("questioned", verification.questioned.letters), ("known", known)]
            .into_iter()
            .find(|side| side.1 < FEWEST_LETTERS)
        {
            Some((side, letters)) => Err(format!(
                "too little {side} writing: about {letters} letters, where {FEWEST_LETTERS} are needed"
            )),
            None => Ok(calibration),
        }
    }
}

fn sha256(bytes: &[u8]) -> String {
    let digest = ring::digest::digest(&ring::digest::SHA256, bytes);
    digest.as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

impl Verification {
    /// Each page of a pair that is new to the model moves its score half of the way from one
    /// fit to the other.
    fn weigh(&mut self, calibration: &Calibration) {
        let damped = |page: &Exhibit| calibration.variation.damp(&page.vector);
        let questioned = damped(&self.questioned);
        let scores = self.known.iter().map(|page| dot(&questioned, &damped(page)));
        self.score = scores.sum::<f32>() / self.known.len() as f32;

        let novelty = |exhibit: &Exhibit| f64::from(exhibit.new_to_model);
        let known = self.known.iter().map(novelty).sum::<f64>() / self.known.len() as f64;
        let share = (novelty(&self.questioned) + known) / 2.0;
        let mix = |own: f64, new: f64| own + share * (new - own);

        let [own, new] = [&calibration.own_pages, &calibration.new_scans]
            .map(|fits| &fits[self.known.len().min(fits.len()) - 1]);
        let fit = if share < 0.5 { own } else { new };
        let [least, most] = fit.likelihood.bounds;
        let log10_lr =
            mix(own.likelihood.unbounded(self.score), new.likelihood.unbounded(self.score));
        let thresholds = own.operating_point.zip(new.operating_point);
        self.log10_lr = Some(log10_lr.clamp(least, most));
        self.evidence = Some(Evidence {
            bounded: !(least..=most).contains(&log10_lr),
            threshold: thresholds
                .map(|(own, new)| mix(own.threshold.into(), new.threshold.into()) as f32),
            false_accept: calibration.false_accept,
            fit: fit.clone(),
        });
    }
}
