//! A compact index that estimates a query's score against every page.
//!
//! With a centre c, a query q = c + u and a page x = c + v, in D dimensions,
//!
//! ```text
//! q·x = q·c + c·v + u·v
//! ```
//!
//! The index keeps c·v, ‖v‖ and the sign of each element of v: a thirty-second of the vector. The
//! signs lie dimension by dimension, so a query reads only the n dimensions where |u| is largest,
//! which hold most of its energy. For roughly normal elements, if the signs of u and v agree in
//! a of those,
//!
//! ```text
//! u·v ≈ ‖u‖ ‖v‖ (2a − n) / m        where m = √(2D/π) Σ|uᵢ| / ‖u‖, summed over the n,
//! ```
//!
//! with a deviation of ‖u‖ ‖v‖ √(n/m² − 1/D). Knowing the error is what lets a search decide how
//! many pages to score exactly.

mod votes;

use std::f32::consts::FRAC_2_PI;

use ductus_numeric::dot;
use rayon::prelude::*;

use votes::{GROUP, LINE, MOST_PLANES, Question};

/// The pages that the centre is the mean of.
const CENTRE_SAMPLE: usize = 512;
/// The pages in one line of a plane.
const LINE_PAGES: usize = 8 * LINE;
/// The pages in a segment of [`Index::in_memory`].
const IN_MEMORY_PAGES: usize = 16_384;

/// Bytes that a segment reads in place: a memory map, or a vector.
pub type Bytes = Box<dyn AsRef<[u8]> + Send + Sync>;

/// A centre for an index of these rows. Any centre gives right answers, and the mean quick ones.
pub fn centre(rows: &[&[f32]]) -> Vec<f32> {
    let sample = crate::spread(rows.len(), CENTRE_SAMPLE);
    let weight = 1.0 / sample.len() as f32;
    crate::weighted_sum(sample.map(|page| (rows[page], weight)))
}

/// The index of a run of pages: their sign planes, then c·v and ‖v‖ of each, little-endian.
pub struct Segment {
    bytes: Bytes,
    pages: usize,
}

impl Segment {
    /// The bytes of the segment that indexes `rows` about `centre`.
    pub fn encode(rows: &[&[f32]], centre: &[f32]) -> Vec<u8> {
        let blocks: Vec<(Vec<u8>, Vec<u8>)> =
            rows.par_chunks(LINE_PAGES).map(|rows| encode_block(rows, centre)).collect();
        let mut bytes = Vec::with_capacity(Self::size(rows.len(), centre.len()));
        for plane in 0..centre.len() {
            blocks.iter().for_each(|(lines, _)| bytes.extend(&lines[plane * LINE..][..LINE]));
        }
        blocks.iter().for_each(|(_, terms)| bytes.extend(terms));
        bytes
    }

    /// Takes what [`Segment::encode`] made of that many pages. Nothing, if its size is wrong.
    pub fn new(bytes: Bytes, pages: usize, dimensions: usize) -> Option<Self> {
        ((*bytes).as_ref().len() == Self::size(pages, dimensions)).then_some(Self { bytes, pages })
    }

    fn stride(pages: usize) -> usize {
        pages.div_ceil(LINE_PAGES) * LINE
    }

    fn size(pages: usize, dimensions: usize) -> usize {
        dimensions * Self::stride(pages) + 8 * pages
    }

    /// Writes each page's estimate, with the cosine of u and v as `cosine` of the page's votes.
    fn estimate(&self, ballot: &Ballot, deviations: f32, estimates: &mut [f32]) {
        let bytes = (*self.bytes).as_ref();
        let (planes, terms) = bytes.split_at(bytes.len() - 8 * self.pages);
        let votes = votes::count(planes, Self::stride(self.pages), ballot.questions.as_chunks().0);
        let base =
            deviations * ballot.deviation - ballot.per_vote * ballot.questions.len() as f32 / 2.0;
        let terms = terms.as_chunks::<4>().0.as_chunks::<2>().0;
        for ((estimate, votes), terms) in estimates.iter_mut().zip(votes).zip(terms) {
            let [along_centre, length] = terms.map(f32::from_le_bytes);
            *estimate = ballot.along_centre
                + along_centre
                + length * (ballot.per_vote * f32::from(votes) + base);
        }
    }
}

/// One line of every plane, and the pages' two terms.
fn encode_block(rows: &[&[f32]], centre: &[f32]) -> (Vec<u8>, Vec<u8>) {
    let dimensions = centre.len();
    // Signs are gathered a byte of pages at a time, along the rows, and transposed at the end.
    let mut by_byte = vec![0u8; LINE * dimensions];
    let (mut terms, mut offset) = (Vec::new(), vec![0.0; dimensions]);
    for (page, row) in rows.iter().enumerate() {
        let (byte, bit) = votes::place(page);
        let signs = &mut by_byte[byte * dimensions..][..dimensions];
        for (((offset, signs), value), centre) in offset.iter_mut().zip(signs).zip(*row).zip(centre)
        {
            *offset = value - centre;
            *signs |= u8::from(*offset > 0.0) << bit;
        }
        terms.extend(
            [dot(centre, &offset), dot(&offset, &offset).sqrt()]
                .map(f32::to_le_bytes)
                .as_flattened(),
        );
    }
    let lines = (0..LINE * dimensions).map(|at| by_byte[at % LINE * dimensions + at / LINE]);
    (lines.collect(), terms)
}

/// What a query asks of the planes, and what the answers are worth for each unit of ‖v‖.
struct Ballot {
    questions: Vec<Question>,
    along_centre: f32,
    per_vote: f32,
    deviation: f32,
}

/// The segments of all the pages, in order.
pub struct Index {
    centre: Vec<f32>,
    segments: Vec<Segment>,
}

impl Index {
    /// Joins segments that were encoded about `centre`.
    pub fn new(centre: Vec<f32>, segments: Vec<Segment>) -> Self {
        Self { centre, segments }
    }

    /// An index of `rows` that is kept nowhere.
    pub fn in_memory(rows: &[&[f32]]) -> Self {
        let centre = centre(rows);
        let segment = |rows: &[&[f32]]| Segment {
            bytes: Box::new(Segment::encode(rows, &centre)),
            pages: rows.len(),
        };
        let segments = rows.chunks(IN_MEMORY_PAGES).map(segment).collect();
        Self { centre, segments }
    }

    /// Each page's estimated score from at most `planes` signs, plus that many `deviations`.
    pub(crate) fn estimates(&self, query: &[f32], planes: usize, deviations: f32) -> Vec<f32> {
        let ballot = self.ballot(query, planes);
        let mut estimates = vec![0.0; self.segments.iter().map(|segment| segment.pages).sum()];
        let mut rest = estimates.as_mut_slice();
        let parts: Vec<_> = self
            .segments
            .iter()
            .filter_map(|segment| rest.split_off_mut(..segment.pages))
            .collect();
        self.segments
            .par_iter()
            .zip(parts)
            .for_each(|(segment, part)| segment.estimate(&ballot, deviations, part));
        estimates
    }

    fn ballot(&self, query: &[f32], planes: usize) -> Ballot {
        let offset: Vec<f32> =
            query.iter().zip(&self.centre).map(|(value, centre)| value - centre).collect();
        // The smaller half of the elements would add more noise than signal.
        let count = planes.min(MOST_PLANES).min(offset.len() / 2) / GROUP * GROUP;
        let mut sizes: Vec<u32> = offset.iter().map(|value| value.abs().to_bits()).collect();
        let least = *sizes.select_nth_unstable(offset.len() - count.max(1)).1;
        let questions: Vec<Question> = (offset.iter().enumerate())
            .filter(|(_, value)| value.abs().to_bits() >= least)
            .map(|(plane, &value)| Question { plane, bit: value > 0.0 })
            .take(count)
            .collect();

        let (dimensions, length) = (offset.len() as f32, dot(&offset, &offset).sqrt());
        let chosen: f32 = questions.iter().map(|question| offset[question.plane].abs()).sum();
        // With nothing to go by, a vote is worth nothing and every page must be scored.
        let (per_vote, deviation) = if chosen > 0.0 {
            let m = (FRAC_2_PI * dimensions).sqrt() * chosen / length;
            (2.0 * length / m, length * (count as f32 / (m * m) - 1.0 / dimensions).sqrt())
        } else {
            (0.0, length)
        };
        Ballot { questions, along_centre: dot(query, &self.centre), per_vote, deviation }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Population;

    #[test]
    fn estimates_err_by_the_stated_deviation_even_far_from_the_origin() {
        let mut population = Population::new(11, &[4; 300], 2000, 0.3);
        for vector in &mut population.vectors {
            vector.iter_mut().for_each(|value| *value += 0.05);
            ductus_numeric::normalise(vector);
        }
        let rows = population.rows();
        let centre = centre(&rows);
        let segment = |rows: &[&[f32]]| {
            Segment::new(Box::new(Segment::encode(rows, &centre)), rows.len(), 2000)
        };
        let index = Index::new(centre.clone(), rows.chunks(700).filter_map(segment).collect());
        let (estimates, raised) =
            (index.estimates(rows[0], 512, 0.0), index.estimates(rows[0], 512, 1.0));
        let errors: Vec<f32> = (1..rows.len())
            .map(|page| {
                (estimates[page] - dot(rows[0], rows[page])) / (raised[page] - estimates[page])
            })
            .collect();
        let mean = errors.iter().sum::<f32>() / errors.len() as f32;
        let deviation = (dot(&errors, &errors) / errors.len() as f32).sqrt();
        assert!(mean.abs() < 0.1 && (deviation - 1.0).abs() < 0.1, "{mean} {deviation}");
    }
}
