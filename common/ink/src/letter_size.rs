//! A size of upright writing that does not follow the pen.
//!
//! A broad pen closes loops and joins strokes, so the text size grows with it. Two other lengths
//! hardly do: the height of the band that the small letters fill, and the usual step from one
//! stroke to the next along a line. Each varies with the words, and their blend varies less.

use crate::Ink;
use crate::runs::Runs;

/// The power of the band and of the step. The stroke width gets what is left of 1, which is
/// negative, and cancels what they still owe to the pen.
const POWER: f32 = 0.6;
/// Brings the result to about the text size.
const SCALE: f32 = 1.14;
/// The width of a strip, in text sizes. Within it, a line of writing is as good as level.
const STRIP: f32 = 2.0;
/// The longest lag, in text sizes. It reaches into the gap between two lines.
const LONGEST_LAG: f32 = 4.0;
/// The band's height is the lag at which the autocorrelation has fallen to this share.
const BAND_CORRELATION: f32 = 0.4;
/// This quantile of the steps lies within letters, below the gaps between words.
const STEP_QUANTILE: f32 = 0.4;

impl Ink {
    /// About the height of a small letter, whatever the pen. The writing must be upright and level.
    pub fn letter_size(&self) -> f32 {
        let pen = self.stroke_width / self.step;
        let text_size = self.text_size / self.step;
        let lengths = band(&self.rows, text_size, pen).zip(step_between_strokes(&self.rows));
        let Some((band, step)) = lengths else { return self.text_size };
        let size = SCALE * pen * (band * step / (pen * pen)).powf(POWER);
        // A word or two can give any band at all.
        self.step * size.clamp(text_size / 2.0, 2.0 * text_size)
    }
}

/// The height of the small letters' band, from the autocorrelation of the ink down narrow strips.
fn band(rows: &Runs, text_size: f32, pen: f32) -> Option<f32> {
    let lags = (LONGEST_LAG * text_size) as usize + 1;
    let strip_width = (STRIP * text_size) as u32 + 1;
    // Each strip's profile begins at its first line with ink, so blank paper costs nothing.
    let mut first_lines = vec![None; (rows.line_length() / strip_width + 1) as usize];
    let mut profiles = vec![Vec::new(); first_lines.len()];
    for line in 0..rows.lines() {
        for run in rows.line(line) {
            let strip = ((run.start + run.end) / 2 / strip_width) as usize;
            let place = line - *first_lines[strip].get_or_insert(line);
            let profile = &mut profiles[strip];
            profile.resize(place + 1, 0.0);
            // A bar or an underline would outweigh the letters.
            profile[place] += (run.len() as f32).min(2.0 * pen);
        }
    }
    let mut correlations = vec![0.0; lags];
    for profile in &profiles {
        for (lag, sum) in correlations.iter_mut().enumerate().take(profile.len()) {
            *sum += ductus_numeric::dot(&profile[..profile.len() - lag], &profile[lag..]);
        }
    }
    let least = correlations.iter().copied().fold(f32::INFINITY, f32::min);
    let level = least + BAND_CORRELATION * (correlations[0] - least);
    let lag = correlations.iter().position(|&correlation| correlation < level)?;
    let [before, after] = [correlations[lag - 1], correlations[lag]];
    Some(lag as f32 - (level - after) / (before - after))
}

/// The usual distance from the middle of one stroke to that of the next, along the rows.
fn step_between_strokes(rows: &Runs) -> Option<f32> {
    let mut doubled = Vec::with_capacity(rows.len());
    for line in 0..rows.lines() {
        let pairs = rows.line(line).array_windows();
        doubled.extend(pairs.map(|[left, right]| right.start - left.start + right.end - left.end));
    }
    let rank = (STEP_QUANTILE * doubled.len() as f32) as usize;
    (!doubled.is_empty()).then(|| *doubled.select_nth_unstable(rank).1 as f32 / 2.0)
}
