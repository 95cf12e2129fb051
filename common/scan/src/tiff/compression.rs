//! TIFF's general-purpose compressions, each as a stream: a strip may be the whole page.

use std::io::{self, BufReader, Read};

use flate2::bufread::ZlibDecoder;

use super::lzw::Lzw;

/// Inflating is fastest with room to write ahead.
const BUFFER_BYTES: usize = 1 << 16;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Compression {
    None,
    Lzw,
    Deflate,
    PackBits,
}

impl Compression {
    pub fn reader(self, data: &[u8]) -> Box<dyn Read + '_> {
        match self {
            Self::None => Box::new(data),
            Self::Lzw => Box::new(Lzw::new(data)),
            Self::Deflate => {
                Box::new(BufReader::with_capacity(BUFFER_BYTES, ZlibDecoder::new(data)))
            }
            Self::PackBits => Box::new(PackBits { data, left: 0, repeats: false }),
        }
    }
}

/// A header byte n is followed by n + 1 literal bytes or, if negative, by one byte for 1 − n.
struct PackBits<'a> {
    data: &'a [u8],
    /// The bytes that the current run has yet to give.
    left: usize,
    repeats: bool,
}

impl Read for PackBits<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.left == 0 {
            let Some(&header) = self.data.split_off_first() else { return Ok(0) };
            let header = header.cast_signed();
            self.repeats = header < 0;
            self.left = if header == i8::MIN { 0 } else { usize::from(header.unsigned_abs()) + 1 };
        }
        let count = self.left.min(out.len());
        self.left -= count;
        if self.repeats {
            let Some(&byte) = self.data.first() else { return Ok(0) };
            out[..count].fill(byte);
            self.data = &self.data[usize::from(self.left == 0)..];
        } else {
            self.data.read_exact(&mut out[..count])?;
        }
        Ok(count)
    }
}
