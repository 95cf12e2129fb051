//! One writer's habits, and the strokes that they make of a word.
//!
//! A stroke is a cardinal spline: between two of a letter's points p₁ and p₂ it is the cubic whose
//! tangents there are r (p₂ − p₀) and r (p₃ − p₁). A small r gives an angular hand, a large r a
//! round one.

use rand::RngExt;
use rand_pcg::Pcg64;

use crate::alphabet::LETTERS;
use crate::pen::{Pen, Point};

/// How far a writer's letter strays from the copybook, in x-heights.
const BETWEEN_WRITERS: f32 = 0.17;
/// How far one instance of a letter strays from its writer's own form, in x-heights.
const WITHIN_WRITER: f32 = 0.045;
/// The straight pieces that stand for each cubic.
const PIECES: u8 = 5;

pub(crate) struct Hand {
    /// The height of a small letter, in pixels.
    pub x_height: f32,
    pub pen: Pen,
    letters: Vec<Letter>,
    slant: f32,
    roundness: f32,
}

struct Letter {
    /// In x-heights, upwards from the baseline.
    points: Vec<Point>,
    lifts_pen: bool,
}

impl Letter {
    /// A writer's own form of a copybook letter, stretched sideways by `breadth`.
    fn new(copybook: &[[i8; 2]], breadth: f32, chance_of_lift: f64, rng: &mut Pcg64) -> Self {
        let mut points = Vec::new();
        for &[x, y] in copybook {
            let point = [breadth * f32::from(x) / 10.0, f32::from(y) / 10.0];
            points.push(stray(point, BETWEEN_WRITERS, rng));
        }
        Self { points, lifts_pen: rng.random_bool(chance_of_lift) }
    }
}

pub(crate) struct Word {
    pub strokes: Vec<Vec<Point>>,
    /// Where the word ends on its baseline.
    pub right: f32,
}

impl Hand {
    pub fn new(rng: &mut Pcg64) -> Self {
        let breadth = rng.random_range(0.9..1.35);
        let chance_of_lift = rng.random_range(0.0..0.4);
        Self {
            letters: LETTERS
                .map(|copybook| Letter::new(copybook, breadth, chance_of_lift, rng))
                .into(),
            x_height: rng.random_range(14.0..18.0),
            pen: Pen::new(rng),
            slant: rng.random_range(-0.3..0.7),
            roundness: rng.random_range(0.3..0.8),
        }
    }

    /// Writes the given letters from a point on the baseline, in the page's pixels.
    pub fn word(&self, letters: &[usize], [mut left, baseline]: Point, rng: &mut Pcg64) -> Word {
        let mut strokes = Vec::new();
        let mut points = Vec::new();
        for (place, &index) in letters.iter().enumerate() {
            let letter = &self.letters[index];
            let size = self.x_height * rng.random_range(0.94..1.06);
            points.extend(letter.points.iter().map(|&point| {
                let [x, y] = stray(point, WITHIN_WRITER, rng);
                [left + size * (x + self.slant * y), baseline - size * y]
            }));
            left += size * letter.points[letter.points.len() - 1][0];
            if letter.lifts_pen || place + 1 == letters.len() {
                strokes.push(self.spline(&std::mem::take(&mut points)));
            }
        }
        Word { strokes, right: left }
    }

    fn spline(&self, points: &[Point]) -> Vec<Point> {
        let last = points.len() - 1;
        let mut curve = vec![points[0]];
        for i in 0..last {
            // An end of the stroke stands in for its missing neighbour.
            let [p0, p1, p2, p3] =
                [i.saturating_sub(1), i, i + 1, last.min(i + 2)].map(|j| points[j]);
            curve.extend((1..=PIECES).map(|piece| {
                let t = f32::from(piece) / f32::from(PIECES);
                [0, 1].map(|axis| {
                    let bend = (1.0 - t) * (p2[axis] - p0[axis]) - t * (p3[axis] - p1[axis]);
                    let along = t * t * (3.0 - 2.0 * t) * (p2[axis] - p1[axis]);
                    p1[axis] + along + self.roundness * t * (1.0 - t) * bend
                })
            }));
        }
        curve
    }
}

/// Moves a point at random, by up to `reach` along each axis.
fn stray(point: Point, reach: f32, rng: &mut Pcg64) -> Point {
    point.map(|value| value + rng.random_range(-reach..reach))
}
