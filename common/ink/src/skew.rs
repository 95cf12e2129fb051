//! Measures the slope of the lines of writing, by the sharpest projection profile.
//!
//! The page is cut into narrow strips across the lines, and each strip gets a profile: how much
//! outline it has at each height. Shifting the profiles against each other and adding them projects
//! the page along any slope. Along the lines' own slope their peaks coincide, and the sum has the
//! most energy. Nothing here depends on the script.

use crate::runs::Runs;
use crate::{Ink, STROKES_PER_LETTER};

/// The steepest skew that is looked for, in degrees.
const STEEPEST: f32 = 20.0;
/// The slopes that are tried lie this many degrees apart. A line of 100 letters has a peak of
/// about twice this width.
const ANGLE_STEP: f32 = 0.5;
/// A smaller skew is left alone.
const SLIGHTEST: f32 = 1.0;
/// The width of a strip, in text sizes. At the steepest skew a line falls by half a size in it.
const STRIP: f32 = 1.5;
/// The height of a profile's bin, in text sizes.
const BIN: f32 = 0.4;
/// The mean of this many bins to either side is taken off each one, so that the lines count and
/// the shape of the paragraph does not. Together they span about the distance between two lines.
const BACKGROUND: usize = 4;
/// The least number of strips that must agree, in effect.
const LEAST_AGREEMENT: f32 = 6.0;
/// The share of its height above which a peak is averaged. A page and its rotated copy then agree
/// within 0.1° nine times in ten; at 0.9 they agree within 0.25°.
const PEAK_FLOOR: f32 = 0.4;
/// The most strips, and the most bins in each. They bound the cost on a huge page of tiny marks.
const MOST_CELLS: [f32; 2] = [256.0, 1024.0];

impl Ink {
    /// The degrees by which the writing is rotated clockwise, whether its lines run across the page
    /// or down it. It is 0 if they are nearly level, or if the writing is too short to tell.
    pub fn skew(&self) -> f32 {
        let across = Profiles::of_runs(&self.rows, self.text_size / self.step).sharpest();
        let down = Profiles::of_runs(&self.columns, self.text_size / self.step).sharpest();
        // Swapping the axes mirrors the page.
        let down = Peak { degrees: -down.degrees, ..down };
        let peak = if across.agreement >= down.agreement { across } else { down };
        let is_clear = peak.agreement >= LEAST_AGREEMENT && peak.degrees.abs() >= SLIGHTEST;
        if is_clear { peak.degrees } else { 0.0 }
    }
}

/// The slope dy/dx of the lines on which many of the `points` (x, y) lie, if there are such lines.
/// The points lie within this `extent`, on a page whose strokes are `pen` wide.
pub(crate) fn slope_of_rules(
    points: impl Iterator<Item = [f32; 2]>,
    extent: [usize; 2],
    pen: f32,
) -> Option<f32> {
    let mut profiles = Profiles::empty(extent, STROKES_PER_LETTER * pen);
    points.for_each(|[x, y]| profiles.count(x, profiles.bin_of(y as usize)));
    let peak = profiles.sharpest();
    (peak.agreement >= LEAST_AGREEMENT).then(|| peak.degrees.to_radians().tan())
}

struct Peak {
    degrees: f32,
    /// The energy of the profiles' sum over the sum of their energies: 1 for unrelated strips, and
    /// their number for equal ones.
    agreement: f32,
}

/// The profile of each strip, from the first to the last.
struct Profiles {
    values: Vec<f32>,
    bins: usize,
    /// A bin's height: a whole number of lines, or the bins' unequal shares would look like level
    /// writing.
    bin: usize,
    strips_per_pixel: f32,
}

impl Profiles {
    fn empty([width, height]: [usize; 2], text_size: f32) -> Self {
        let strip = (STRIP * text_size).max(width as f32 / MOST_CELLS[0]).max(1.0);
        let bin = (BIN * text_size).max(height as f32 / MOST_CELLS[1]).max(1.0).round() as usize;
        let bins = height / bin + 1 + 2 * BACKGROUND;
        let strips_per_pixel = strip.recip();
        let strips = (width as f32 * strips_per_pixel) as usize + 1;
        Self { values: vec![0.0; strips * bins], bins, bin, strips_per_pixel }
    }

    fn of_runs(runs: &Runs, text_size: f32) -> Self {
        let mut profiles = Self::empty([runs.line_length() as usize, runs.lines()], text_size);
        for line in 0..runs.lines() {
            let bin = profiles.bin_of(line);
            for run in runs.line(line) {
                profiles.count((run.start + run.len() / 2) as f32, bin);
            }
        }
        profiles
    }

    fn bin_of(&self, line: usize) -> usize {
        line / self.bin + BACKGROUND
    }

    fn count(&mut self, x: f32, bin: usize) {
        self.values[(x * self.strips_per_pixel) as u32 as usize * self.bins + bin] += 1.0;
    }

    fn subtract_background(&mut self) {
        const WINDOW: usize = 2 * BACKGROUND + 1;
        let counts = self.values.clone();
        for offset in 0..WINDOW {
            for (value, count) in self.values[BACKGROUND..].iter_mut().zip(&counts[offset..]) {
                *value -= count * (1.0 / WINDOW as f32);
            }
        }
    }

    /// The energy of the projection along lines that fall by this angle.
    fn projected_energy(&self, degrees: f32, sum: &mut Vec<f32>) -> f32 {
        let fall = degrees.to_radians().tan() / (self.strips_per_pixel * self.bin as f32);
        let whole_fall = fall * (self.values.len() / self.bins) as f32;
        sum.clear();
        sum.resize(self.bins + whole_fall.abs() as usize + 2, 0.0);
        for (strip, profile) in self.values.chunks_exact(self.bins).enumerate() {
            let shift = (whole_fall.max(0.0) - fall * strip as f32 + 0.5) as usize;
            sum[shift..].iter_mut().zip(profile).for_each(|(sum, value)| *sum += value);
        }
        energy(sum)
    }

    fn sharpest(mut self) -> Peak {
        self.subtract_background();
        let steps = (STEEPEST / ANGLE_STEP) as usize;
        let angle = |index: f32| (index - steps as f32) * ANGLE_STEP;
        let mut sum = Vec::new();
        let energies: Vec<f32> = (0..=2 * steps)
            .map(|index| self.projected_energy(angle(index as f32), &mut sum))
            .collect();
        let best = (0..energies.len()).max_by(|&a, &b| energies[a].total_cmp(&energies[b]));
        let best = best.unwrap_or(steps);
        if best == 0 || best == 2 * steps {
            // The true peak lies further out, or there is none.
            return Peak { degrees: 0.0, agreement: 0.0 };
        }
        // Lines of handwriting are not quite parallel. The centre of the peak's upper part is their
        // mean slope, which varies less between pages than the slope of the very top.
        let floor = PEAK_FLOOR * energies[best];
        let first =
            energies[..best].iter().rposition(|&energy| energy < floor).map_or(0, |i| i + 1);
        let mut moment = 0.0;
        let mut mass = 0.0;
        for (index, energy) in energies.iter().enumerate().skip(first) {
            if *energy < floor {
                break;
            }
            moment += index as f32 * (energy - floor);
            mass += energy - floor;
        }
        Peak { degrees: angle(moment / mass), agreement: energies[best] / energy(&self.values) }
    }
}

fn energy(values: &[f32]) -> f32 {
    ductus_numeric::dot(values, values)
}
