//! TIFF's LZW, in which archives keep most of their masters.
//!
//! Each code after a clear code adds an entry to the table: the string just written and the byte
//! that follows it. So an entry is only a place in the output, and decoding a code is one short
//! copy from there. That is several times faster than walking a chain of prefixes.

use std::io::{self, Read};

const CLEAR: usize = 256;
const END: usize = 257;
/// Codes have at most 12 bits. Like libtiff, allow for writers that clear the table late.
const MOST_ENTRIES: usize = 4096 + 1024;
/// Strings up to this length are copied as one piece, whatever their true length.
const PIECE: usize = 16;
/// The output opens with each byte once, so that a literal is an entry like any other.
const LITERALS: usize = 256;

pub(super) struct Lzw<'a> {
    data: &'a [u8],
    /// How many bits of the data have been taken.
    bit: usize,
    /// The start and the length of each code's string in `output`.
    entries: Box<[[u32; 2]; MOST_ENTRIES]>,
    /// The literals, then all that was decoded since the last clear code.
    output: Vec<u8>,
    unread: std::ops::Range<usize>,
    state: State,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Going,
    Ended,
    Failed,
}

impl<'a> Lzw<'a> {
    pub fn new(data: &'a [u8]) -> Self {
        let mut entries = Box::new([[0; 2]; MOST_ENTRIES]);
        entries.iter_mut().zip(0..LITERALS as u32).for_each(|(entry, byte)| *entry = [byte, 1]);
        Self {
            data,
            bit: 0,
            entries,
            output: (0..=255).collect(),
            unread: 0..0,
            state: State::Going,
        }
    }

    /// Decodes up to the next clear code.
    fn refill(&mut self) {
        // As locals these stay in registers; as fields, any byte written might have changed them.
        let data = self.data;
        let entries = &mut *self.entries;
        let mut output = &mut self.output[..];
        let mut bit = self.bit;
        let mut end = LITERALS;
        // This stands if the table fills up without a clear code.
        self.state = State::Failed;
        // `newest` is the last entry that a code may name: the one whose final byte it will write.
        for newest in END..MOST_ENTRIES - 1 {
            // Codes widen one entry earlier than they need to.
            let width = ((newest + 1).ilog2() as usize + 1).min(12);
            let code = code_at(data, bit, width);
            bit += width;
            if code == CLEAR || code == END || code > newest {
                self.state = match code {
                    CLEAR => State::Going,
                    END => State::Ended,
                    _ => State::Failed,
                };
                break;
            }
            let [start, length] = entries[code].map(|value| value as usize);
            if output.len() < end + length + PIECE {
                self.output.resize(2 * (end + length + PIECE), 0);
                output = &mut self.output;
            }
            if length <= PIECE {
                output.copy_within(start..start + PIECE, end);
            } else {
                output.copy_within(start..start + length, end);
            }
            // The newest entry ends with its own first byte, which the copy could not yet find.
            if code == newest {
                output[end + length - 1] = output[start];
            }
            entries[newest + 1] = [end as u32, length as u32 + 1];
            end += length;
        }
        self.bit = bit;
        self.unread = LITERALS..end;
    }
}

/// The code at a bit's place, most significant bit first. Many writers leave out the last one.
#[inline(always)]
fn code_at(data: &[u8], bit: usize, width: usize) -> usize {
    let rest = &data[bit / 8..];
    let window = match rest.first_chunk() {
        Some(&window) => window,
        None if bit + width > 8 * data.len() => return END,
        None => std::array::from_fn(|index| rest.get(index).copied().unwrap_or(0)),
    };
    (u32::from_be_bytes(window) << (bit % 8) >> (32 - width)) as usize
}

impl Read for Lzw<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.unread.is_empty() {
            match self.state {
                State::Going => self.refill(),
                State::Ended => break,
                // A bad code counts only if the pixels behind it are asked for.
                State::Failed => return Err(io::Error::other("an LZW code is invalid")),
            }
        }
        let count = (&self.output[self.unread.clone()]).read(out)?;
        self.unread.start += count;
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use weezl::BitOrder;
    use weezl::encode::Encoder;

    use super::*;

    #[test]
    fn decodes_what_another_crate_encodes() {
        let mut rng = rand_pcg::Pcg64::seed_from_u64(1);
        for _ in 0..200 {
            let most = 255_u32 >> rng.random_range(0..=8);
            let length = rng.random_range(0..100_000) >> rng.random_range(0..12);
            let bytes: Vec<u8> = (0..length).map(|_| rng.random_range(0..=most) as u8).collect();
            let coded = Encoder::with_tiff_size_switch(BitOrder::Msb, 8).encode(&bytes).unwrap();
            let mut decoded = Vec::new();
            Lzw::new(&coded).read_to_end(&mut decoded).unwrap();
            assert!(decoded == bytes, "{length} bytes up to {most}");
        }
    }
}
