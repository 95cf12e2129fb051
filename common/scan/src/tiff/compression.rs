//! TIFF's general-purpose compressions, each as a stream: a strip may be the whole page.

use std::io::{self, BufReader, Read};

use flate2::bufread::ZlibDecoder;
use weezl::decode::Decoder;
use weezl::{BitOrder, LzwStatus};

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

struct Lzw<'a> {
    data: &'a [u8],
    decoder: Decoder,
    failed: bool,
}

impl<'a> Lzw<'a> {
    fn new(data: &'a [u8]) -> Self {
        // Before TIFF 6.0 codes were packed from the low bit, which shows in the opening code.
        let decoder = match data {
            [0, second, ..] if second & 1 == 1 => Decoder::new(BitOrder::Lsb, 8),
            _ => Decoder::with_tiff_size_switch(BitOrder::Msb, 8),
        };
        Self { data, decoder, failed: false }
    }
}

impl Read for Lzw<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        // Many writers leave out the end code, so a bad code counts only if more is asked for.
        while !self.failed {
            let step = self.decoder.decode_bytes(self.data, out);
            self.data = &self.data[step.consumed_in..];
            self.failed = step.status.is_err();
            if step.consumed_out > 0
                || matches!(step.status, Ok(LzwStatus::Done | LzwStatus::NoProgress))
            {
                return Ok(step.consumed_out);
            }
        }
        Err(io::Error::other("an LZW code is invalid"))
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
