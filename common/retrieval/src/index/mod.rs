//! A compact index that estimates a query's score against every page.
//!
//! With a centre c, a query q = c + u and a page x = c + v, in D dimensions,
//!
//! ```text
//! q·x = q·c + c·v + u·v
//! ```
//!
//! The index keeps c·v, ‖v‖ and the signs of most elements of v: a fortieth of the vector. The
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

mod basis;
mod votes;

use std::f32::consts::FRAC_2_PI;

use ductus_numeric::dot;
use rayon::prelude::*;

pub use basis::Basis;
use votes::{GROUP, LINE, MOST_PLANES, Question};

/// The pages in one line of a plane.
const LINE_PAGES: usize = 8 * LINE;
/// The pages in a segment of [`Index::in_memory`].
const IN_MEMORY_PAGES: usize = 16_384;

/// Bytes that a segment reads in place: a memory map, or a vector.
pub type Bytes = Box<dyn AsRef<[u8]> + Send + Sync>;

/// The places of the `count` values that are largest in size, in order.
fn largest(values: &[f32], count: usize) -> Vec<usize> {
    // The bits of a float that is not negative sort as the float does.
    let size = |value: &f32| value.abs().to_bits();
    let mut sizes: Vec<u32> = values.iter().map(size).collect();
    let least = *sizes.select_nth_unstable(values.len() - count.max(1)).1;
    (0..values.len()).filter(|&at| size(&values[at]) >= least).take(count).collect()
}

/// The index of a run of pages: their sign planes, then c·v and ‖v‖ of each, little-endian.
pub struct Segment {
    bytes: Bytes,
    pages: usize,
}

impl Segment {
    /// The bytes of the segment that indexes `rows` in that `basis`.
    pub fn encode(rows: &[&[f32]], basis: &Basis) -> Vec<u8> {
        let blocks: Vec<(Vec<u8>, Vec<u8>)> =
            rows.par_chunks(LINE_PAGES).map(|rows| encode_block(rows, basis)).collect();
        let mut bytes = Vec::with_capacity(Self::size(rows.len(), basis));
        for plane in 0..basis.planes.len() {
            blocks.iter().for_each(|(lines, _)| bytes.extend(&lines[plane * LINE..][..LINE]));
        }
        blocks.iter().for_each(|(_, terms)| bytes.extend(terms));
        bytes
    }

    /// Takes what [`Segment::encode`] made of that many pages. Nothing, if its size is wrong.
    pub fn new(bytes: Bytes, pages: usize, basis: &Basis) -> Option<Self> {
        ((*bytes).as_ref().len() == Self::size(pages, basis)).then_some(Self { bytes, pages })
    }

    fn stride(pages: usize) -> usize {
        pages.div_ceil(LINE_PAGES) * LINE
    }

    fn size(pages: usize, basis: &Basis) -> usize {
        basis.planes.len() * Self::stride(pages) + 8 * pages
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
fn encode_block(rows: &[&[f32]], basis: &Basis) -> (Vec<u8>, Vec<u8>) {
    let (centre, dimensions) = (&basis.centre, basis.centre.len());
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
    let line = |&dimension: &usize| -> [u8; LINE] {
        std::array::from_fn(|byte| by_byte[byte * dimensions + dimension])
    };
    (basis.planes.iter().map(line).collect::<Vec<_>>().into_flattened(), terms)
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
    basis: Basis,
    segments: Vec<Segment>,
}

impl Index {
    /// Joins segments that were encoded in that `basis`.
    pub fn new(basis: Basis, segments: Vec<Segment>) -> Self {
        Self { basis, segments }
    }

    /// An index of `rows` that is kept nowhere.
    pub fn in_memory(rows: &[&[f32]]) -> Self {
        let basis = Basis::of(rows);
        let segment = |rows: &[&[f32]]| Segment {
            bytes: Box::new(Segment::encode(rows, &basis)),
            pages: rows.len(),
        };
        let segments = rows.chunks(IN_MEMORY_PAGES).map(segment).collect();
        Self { basis, segments }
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
            query.iter().zip(&self.basis.centre).map(|(value, centre)| value - centre).collect();
        // The smaller half of the elements would add more noise than signal.
        let count = planes.min(MOST_PLANES).min(offset.len() / 2) / GROUP * GROUP;
        let indexed: Vec<f32> =
            self.basis.planes.iter().map(|&dimension| offset[dimension]).collect();
        let ask = |plane: usize| Question { plane, bit: indexed[plane] > 0.0 };
        let questions: Vec<Question> = largest(&indexed, count).into_iter().map(ask).collect();

        let (dimensions, length) = (offset.len() as f32, dot(&offset, &offset).sqrt());
        let chosen: f32 = questions.iter().map(|question| indexed[question.plane].abs()).sum();
        // With nothing to go by, a vote is worth nothing and every page must be scored.
        let (per_vote, deviation) = if chosen > 0.0 {
            let m = (FRAC_2_PI * dimensions).sqrt() * chosen / length;
            (2.0 * length / m, length * (count as f32 / (m * m) - 1.0 / dimensions).sqrt())
        } else {
            (0.0, length)
        };
        Ballot { questions, along_centre: dot(query, &self.basis.centre), per_vote, deviation }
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
        let basis = Basis::of(&rows);
        let segment = |rows: &[&[f32]]| {
            Segment::new(Box::new(Segment::encode(rows, &basis)), rows.len(), &basis)
        };
        let segments = rows.chunks(700).filter_map(segment).collect();
        let index = Index::new(basis, segments);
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
