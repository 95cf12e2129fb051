//! The stored form of the index, for a run of rows. The letters are those of the
//! [index's formulas](super).
//!
//! A segment holds one plane for each dimension of the basis, with one sign of each row. Each
//! row's c·v and ‖v‖ follow, as little-endian floats.

use std::ops::Range;

use ductus_numeric::dot;
use rayon::prelude::*;

use super::agreements::{self, LINE};
use super::{Basis, QuerySigns};
use crate::store::{StoreError, Vector, VectorStore};

/// The rows in one line of a plane.
const LINE_ROWS: usize = 8 * LINE;
/// The bytes of a row's c·v and ‖v‖.
const TERM_BYTES: usize = 8;

/// Bytes that a segment reads in place: a memory map, or a vector.
pub type Bytes = Box<dyn AsRef<[u8]> + Send + Sync>;

/// The index of a run of rows.
pub struct Segment {
    bytes: Bytes,
    rows: usize,
}

impl Segment {
    /// Indexes those `rows` of the store in that `basis`.
    pub fn encode(
        store: &dyn VectorStore,
        rows: Range<usize>,
        basis: &Basis,
    ) -> Result<Self, StoreError> {
        let row_count = rows.len();
        let blocks = rows
            .into_par_iter()
            .chunks(LINE_ROWS)
            .map(|rows| Ok(Block::encode(&store.fetch(&rows)?, basis)))
            .collect::<Result<Vec<_>, StoreError>>()?;
        let mut bytes = Vec::with_capacity(size(row_count, basis));
        for plane in 0..basis.planes.len() {
            for block in &blocks {
                bytes.extend_from_slice(&block.lines[plane]);
            }
        }
        for block in &blocks {
            bytes.extend_from_slice(&block.terms);
        }
        Ok(Self { bytes: Box::new(bytes), rows: row_count })
    }

    /// Takes the [`bytes`](Self::bytes) of a segment of that many rows, unless their size is wrong.
    pub fn from_bytes(bytes: Bytes, rows: usize, basis: &Basis) -> Option<Self> {
        let segment = Self { bytes, rows };
        (segment.bytes().len() == size(rows, basis)).then_some(segment)
    }

    /// The stored form.
    pub fn bytes(&self) -> &[u8] {
        (*self.bytes).as_ref()
    }

    pub(super) fn rows(&self) -> usize {
        self.rows
    }

    /// Writes each row's estimated score, plus that many `deviations` of its error.
    pub(super) fn estimate(&self, query: &QuerySigns, deviations: f32, estimates: &mut [f32]) {
        let (planes, terms) = self.bytes().split_at(self.bytes().len() - TERM_BYTES * self.rows);
        let (groups, _) = query.bits.as_chunks();
        let agreements = agreements::count(planes, plane_bytes(self.rows), groups);
        // Half of the signs agree by chance.
        let by_chance = query.per_agreement * query.bits.len() as f32 / 2.0;
        let base = deviations * query.deviation - by_chance;
        let (floats, _) = terms.as_chunks::<4>();
        let (terms, _) = floats.as_chunks::<2>();
        for ((estimate, agreements), terms) in estimates.iter_mut().zip(agreements).zip(terms) {
            let [along_centre, length] = terms.map(f32::from_le_bytes);
            let off_centre = length * (query.per_agreement * f32::from(agreements) + base);
            *estimate = query.along_centre + along_centre + off_centre;
        }
    }
}

fn plane_bytes(rows: usize) -> usize {
    rows.div_ceil(LINE_ROWS) * LINE
}

fn size(rows: usize, basis: &Basis) -> usize {
    basis.planes.len() * plane_bytes(rows) + TERM_BYTES * rows
}

/// What at most [`LINE_ROWS`] rows add to a segment.
struct Block {
    /// One line of each plane.
    lines: Vec<[u8; LINE]>,
    terms: Vec<u8>,
}

impl Block {
    fn encode(vectors: &[Vector], basis: &Basis) -> Self {
        let centre = &basis.centre;
        let dimensions = centre.len();
        // A vector is read in order, so its signs are first written in order too: each byte of a
        // line has a run of all dimensions here. They are transposed into lines at the end.
        let mut by_byte = vec![0u8; LINE * dimensions];
        let mut terms = Vec::with_capacity(TERM_BYTES * vectors.len());
        let mut v = vec![0.0; dimensions];
        for (row, vector) in vectors.iter().enumerate() {
            let (byte, bit) = agreements::place(row);
            let signs = &mut by_byte[byte * dimensions..][..dimensions];
            for ((v, signs), (x, c)) in v.iter_mut().zip(signs).zip(vector.iter().zip(centre)) {
                *v = x - c;
                *signs |= u8::from(*v > 0.0) << bit;
            }
            terms.extend(dot(centre, &v).to_le_bytes());
            terms.extend(dot(&v, &v).sqrt().to_le_bytes());
        }
        let mut lines = Vec::with_capacity(basis.planes.len());
        for &dimension in &basis.planes {
            lines.push(std::array::from_fn(|byte| by_byte[byte * dimensions + dimension]));
        }
        Self { lines, terms }
    }
}
