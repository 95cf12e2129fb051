//! From the networks' scores to decisions about a page.

use ductus_ink::{Marks, NoWriting, Split};

use crate::Features;
use crate::point_network::PointScores;

/// A mark is print if its logit is above this. At 0, held-out book hands lose 2.1% of their ink.
const PRINT_LOGIT: f32 = 0.5;
/// It surely is if its logit is above this, and is surely handwritten if that is below the next.
const SURE_PRINT_LOGIT: f32 = 3.5;
const SURE_WRITTEN_LOGIT: f32 = -2.0;
/// A page loses its vector only if at least this share of its print surely is print.
const LEAST_SURE_SHARE: f32 = 0.3;
/// Its points must also reach this mean logit. The worst typescript has −0.8, and pages that show
/// the same handwriting twice have −2.1 or less.
const LEAST_MEAN_POINT_LOGIT: f32 = -1.4;
/// Fewer letters of print than this are more often a few neat letters by hand, and stay.
const FEWEST_PRINTED_LETTERS: f32 = 6.0;
/// Beside print, a page has handwriting if at least this many letters surely are.
const FEWEST_WRITTEN_LETTERS: f32 = 5.0;
/// They must also be this share of the printed ones. Worn type leaves up to 1.7% behind.
const LEAST_WRITTEN_SHARE: f32 = 0.02;
/// Fewer letters than this do not show the way up: a `u` is an `n` on its head.
const FEWEST_LETTERS_TO_TURN: f32 = 8.0;
/// A page is turned only if its votes favour that by this much. The median lead is 15 for four lines.
const CLEAR_LEAD: f32 = 2.0;
/// It must also lead by this much for each point. More points do not make up for a script that
/// the classifier knows badly. The median is 0.7.
const CLEAR_MEAN_LEAD: f32 = 0.11;
/// With a smaller lead than this, the page gets a second look.
const SURE_LEAD: f32 = 7.0;

/// What a [`Classifier`](crate::Classifier) found in a page's ink.
#[derive(Clone, Debug)]
pub struct Examination<'a> {
    marks: Marks<'a>,
    judgements: Vec<Judgement>,
}

/// What the networks make of one mark.
#[derive(Clone, Copy, Debug)]
struct Judgement {
    is_print: bool,
    logit: f32,
    letters: f32,
    points: u32,
    /// The sum of its points' logits for each number of quarter turns.
    turns: [f32; 4],
}

impl<'a> Examination<'a> {
    pub(crate) fn new(
        marks: Marks<'a>,
        features: &Features,
        point_scores: &[PointScores],
        mark_logits: &[f32],
    ) -> Self {
        // A word that was cut out has no line around it to tell by, and was meant as a query.
        let is_word = marks.ink().is_cut_out_word();
        let print_logit = if is_word { SURE_PRINT_LOGIT } else { PRINT_LOGIT };
        let mut judgements = Vec::with_capacity(mark_logits.len());
        for (&logit, &letters) in mark_logits.iter().zip(&features.letters) {
            judgements.push(Judgement {
                is_print: logit > print_logit,
                logit,
                letters,
                points: 0,
                turns: [0.0; 4],
            });
        }
        for (point, scores) in features.points.iter().zip(point_scores) {
            let judgement = &mut judgements[point.mark];
            judgement.points += 1;
            judgement.turns.iter_mut().zip(scores.turns).for_each(|(sum, logit)| *sum += logit);
        }

        let mut examination = Self { marks, judgements };
        let printed = examination.letters(|mark| mark.is_print);
        let is_doubtful = if is_word || examination.has_handwriting() {
            printed < FEWEST_PRINTED_LETTERS
        } else {
            // Handwriting that stands twice on a page repeats its marks as exactly as print does,
            // so the strokes themselves must look printed too.
            let point_logits: f32 = point_scores.iter().map(|scores| scores.print).sum();
            let surely_printed = examination.letters(|mark| mark.logit > SURE_PRINT_LOGIT);
            point_logits < LEAST_MEAN_POINT_LOGIT * features.points.len() as f32
                || surely_printed < LEAST_SURE_SHARE * printed
        };
        if is_doubtful {
            examination.keep_print();
        }
        examination
    }

    /// Takes every mark for handwriting from now on.
    pub fn keep_print(&mut self) {
        self.judgements.iter_mut().for_each(|mark| mark.is_print = false);
    }

    /// The right angles, clockwise, that set the handwriting upright. It is 0 unless that is clear.
    pub fn quarter_turns(&self) -> u8 {
        let Some(votes) = self.votes() else { return 0 };
        let best = best_turn(votes);
        let least_lead = CLEAR_LEAD.max(CLEAR_MEAN_LEAD * self.written_points().sqrt());
        if votes[best] - votes[0] > least_lead { best as u8 } else { 0 }
    }

    /// Whether more points could hardly change [`quarter_turns`](Self::quarter_turns).
    pub(crate) fn is_sure_of_turn(&self) -> bool {
        self.votes().is_none_or(|votes| {
            let best = best_turn(votes);
            (0..4).all(|other| other == best || votes[best] - votes[other] > SURE_LEAD)
        })
    }

    /// For each number of quarter turns, the sum of the handwriting's n logits over √n, which chance
    /// moves by the same amount for any n. Too little handwriting has no votes.
    fn votes(&self) -> Option<[f32; 4]> {
        let mut sums = [0.0; 4];
        for mark in self.judgements.iter().filter(|mark| !mark.is_print) {
            sums.iter_mut().zip(mark.turns).for_each(|(sum, logit)| *sum += logit);
        }
        let is_enough = self.letters(|mark| !mark.is_print) >= FEWEST_LETTERS_TO_TURN;
        is_enough.then(|| sums.map(|sum| sum / self.written_points().sqrt()))
    }

    fn written_points(&self) -> f32 {
        let written = self.judgements.iter().filter(|mark| !mark.is_print);
        written.map(|mark| mark.points).sum::<u32>().max(1) as f32
    }

    /// The handwriting and the print, if there is any print.
    pub fn split(&self) -> Option<Split> {
        if !self.judgements.iter().any(|mark| mark.is_print) {
            return None;
        }
        let has_handwriting = self.has_handwriting();
        let mut split = self.marks.split(|mark| has_handwriting && !self.judgements[mark].is_print);
        split.kept = split.kept.map_err(|_| NoWriting::OnlyPrint);
        Some(split)
    }

    fn has_handwriting(&self) -> bool {
        let printed = self.letters(|mark| mark.is_print);
        let written = self.letters(|mark| mark.logit < SURE_WRITTEN_LOGIT);
        written >= FEWEST_WRITTEN_LETTERS.max(LEAST_WRITTEN_SHARE * printed)
    }

    fn letters(&self, is_counted: impl Fn(&Judgement) -> bool) -> f32 {
        self.judgements.iter().filter(|mark| is_counted(mark)).map(|mark| mark.letters).sum()
    }
}

/// The first of the turns with the most votes.
fn best_turn(votes: [f32; 4]) -> usize {
    (0..4).fold(0, |best, turn| if votes[turn] > votes[best] { turn } else { best })
}
