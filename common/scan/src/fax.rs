//! Group 3 and Group 4 fax coding, painted as runs straight into the grey page.

use hayro_ccitt::{DecodeError, DecodeSettings, Decoder, EncodingMode};

use crate::error::{Fault, Result};
use crate::samples::invert;

/// How a block of rows is coded.
#[derive(Clone, Copy)]
pub(crate) struct Fax {
    pub encoding: EncodingMode,
    pub end_of_line: bool,
    pub byte_aligned: bool,
    /// Whether the runs that the code calls white are black.
    pub inverted: bool,
}

impl Fax {
    /// Fills `rows`, each the start of a coded row of `columns` pixels.
    pub fn decode<'a>(
        self,
        data: &[u8],
        columns: usize,
        rows: impl ExactSizeIterator<Item = &'a mut [u8]>,
    ) -> Result<()> {
        let settings = DecodeSettings {
            columns: columns as u32,
            rows: rows.len() as u32,
            end_of_block: true,
            end_of_line: self.end_of_line,
            rows_are_byte_aligned: self.byte_aligned,
            encoding: self.encoding,
            strict: true,
            cancel: None,
        };
        let mut painter = Painter { rows, inverted: self.inverted };
        match hayro_ccitt::decode(data, &mut painter, &settings) {
            // Whatever follows the last row does not matter.
            _ if painter.rows.len() == 0 => Ok(()),
            Ok(_) | Err(DecodeError::UnexpectedEof) => Err(Fault::CutOff),
            Err(error) => Err(Fault::damaged(error)),
        }
    }
}

struct Painter<Rows> {
    rows: Rows,
    inverted: bool,
}

impl<'a, Rows: Iterator<Item = &'a mut [u8]>> Decoder for Painter<Rows> {
    fn push_row(&mut self, changes: &[u32]) {
        let Some(row) = self.rows.next() else { return };
        let width = row.len();
        row.fill(255);
        // A row starts white, so each two changes of colour bound a black run.
        for run in changes.chunks(2) {
            let end = run.get(1).map_or(width, |&end| width.min(end as usize));
            row[end.min(run[0] as usize)..end].fill(0);
        }
        if self.inverted {
            invert(row);
        }
    }
}
