//! TIFF's and BigTIFF's chain of directories, each the tags of one image.
//!
//! The `tiff` crate gives no tag unless it could also decode the image, and it cannot decode many
//! that scanners write. Reading tags is small beside that.

use std::collections::HashSet;
use std::io::{self, Read, Seek, SeekFrom};

/// Far more tags than any writer sets: a directory with more is damage.
const MAX_TAGS: u64 = 4096;
/// The version in a BigTIFF's header. A classic TIFF has 42.
const BIG_TIFF: u64 = 43;

/// The tags that matter here, by their names in the TIFF 6.0 and DNG specifications.
#[derive(Clone, Copy, Debug)]
pub(super) enum Tag {
    NewSubfileType = 254,
    SubfileType = 255,
    ImageWidth = 256,
    ImageLength = 257,
    BitsPerSample = 258,
    Compression = 259,
    PhotometricInterpretation = 262,
    FillOrder = 266,
    StripOffsets = 273,
    Orientation = 274,
    SamplesPerPixel = 277,
    RowsPerStrip = 278,
    StripByteCounts = 279,
    PlanarConfiguration = 284,
    T4Options = 292,
    Predictor = 317,
    ColorMap = 320,
    TileWidth = 322,
    TileLength = 323,
    TileOffsets = 324,
    TileByteCounts = 325,
    SubIfds = 330,
    ExtraSamples = 338,
    SampleFormat = 339,
    JpegTables = 347,
    JpegInterchangeFormat = 513,
    YCbCrSubSampling = 530,
    DngVersion = 50706,
}

/// A tag's unsigned integers.
#[derive(Clone, Copy)]
struct Field {
    tag: u16,
    /// The bytes in each value.
    width: u8,
    count: u64,
    /// Where in the file the values lie.
    offset: u64,
    /// The first value, if the values lie in the directory itself.
    inline: Option<u64>,
}

pub(super) struct Directory {
    pub little_endian: bool,
    fields: Vec<Field>,
}

impl Directory {
    pub fn has(&self, tag: Tag) -> bool {
        self.field(tag).is_some()
    }

    /// The value of a tag that has only one.
    pub fn number(&self, tag: Tag) -> Option<u64> {
        self.field(tag)?.inline
    }

    /// A tag's values as they are stored; none if the tag is absent.
    pub fn bytes<'a>(&self, tag: Tag, file: &'a [u8]) -> io::Result<&'a [u8]> {
        let Some(field) = self.field(tag) else { return Ok(&[]) };
        let end = field.offset.saturating_add(field.count.saturating_mul(field.width.into()));
        file.get(field.offset as usize..end as usize).ok_or(io::ErrorKind::UnexpectedEof.into())
    }

    /// A tag's values; none if the tag is absent.
    pub fn numbers(&self, tag: Tag, file: &[u8]) -> io::Result<Vec<u64>> {
        let width = self.field(tag).map_or(1, |field| field.width.into());
        Ok(self
            .bytes(tag, file)?
            .chunks_exact(width)
            .map(|bytes| integer(bytes, self.little_endian))
            .collect())
    }

    fn field(&self, tag: Tag) -> Option<&Field> {
        self.fields.iter().find(|field| field.tag == tag as u16)
    }
}

/// The directories of a file, in order.
pub(super) struct Chain {
    pub directories: Vec<Directory>,
    /// Whether the last link leads out of the file or to no directory, so that images are lost.
    pub broken: bool,
}

impl Chain {
    /// Fails only if the reader does.
    pub fn read(mut file: impl Read + Seek) -> io::Result<Self> {
        let length = file.seek(SeekFrom::End(0))?;
        let mut directories = Vec::new();
        let broken = ChainReader { file, length }.follow(&mut directories)?.is_none();
        Ok(Self { directories, broken })
    }
}

struct ChainReader<File> {
    file: File,
    length: u64,
}

impl<File: Read + Seek> ChainReader<File> {
    /// Returns `None` at a broken link.
    fn follow(&mut self, directories: &mut Vec<Directory>) -> io::Result<Option<()>> {
        let Some(header) = self.read(0, 16)? else { return Ok(None) };
        let little_endian = header[0] == b'I';
        let is_big = integer(&header[2..4], little_endian) == BIG_TIFF;
        let offset_bytes = if is_big { 8 } else { 4 };
        let count_bytes = if is_big { 8 } else { 2 };
        // A tag and a type of two bytes each, and then a count and a value of an offset's size.
        let entry_bytes = 4 + 2 * offset_bytes;

        // A damaged chain may run in a circle.
        let mut seen = HashSet::new();
        // Directories do not overlap, so together they are no longer than the file.
        let mut unread = self.length;
        let mut offset = integer(&header[offset_bytes..2 * offset_bytes], little_endian);
        while offset != 0 && seen.insert(offset) {
            let Some(count) = self.read(offset, count_bytes)? else { return Ok(None) };
            let count = integer(&count, little_endian);
            if count > MAX_TAGS {
                return Ok(None);
            }
            let start = offset + count_bytes as u64;
            let bytes = count as usize * entry_bytes;
            let Some(entries) = self.read(start, bytes)? else { return Ok(None) };
            let Some(rest) = unread.checked_sub(bytes as u64) else { return Ok(None) };
            unread = rest;

            let places = (start..).step_by(entry_bytes);
            let fields = entries.chunks_exact(entry_bytes).zip(places);
            let fields =
                fields.filter_map(|(entry, place)| field(entry, place, little_endian)).collect();
            let directory = Directory { little_endian, fields };
            // Every image has a width, so this link has led into other data.
            if !directory.has(Tag::ImageWidth) {
                return Ok(None);
            }
            directories.push(directory);
            // Some writers end the file where the last link should be.
            let link = self.read(start + bytes as u64, offset_bytes)?;
            offset = link.map_or(0, |link| integer(&link, little_endian));
        }
        Ok(Some(()))
    }

    /// Returns `None` past the end of the file.
    fn read(&mut self, offset: u64, count: usize) -> io::Result<Option<Vec<u8>>> {
        if offset.saturating_add(count as u64) > self.length {
            return Ok(None);
        }
        let mut bytes = vec![0; count];
        self.file.seek(SeekFrom::Start(offset))?;
        self.file.read_exact(&mut bytes)?;
        Ok(Some(bytes))
    }
}

/// Reads the entry that lies at `place`: a tag, a type, a count, and the values or their offset.
fn field(entry: &[u8], place: u64, little_endian: bool) -> Option<Field> {
    let (count, value) = entry[4..].split_at(entry.len() / 2 - 2);
    // The types of integers, by their size. No tag that matters here is text, a fraction or a float.
    let width: u8 = match integer(&entry[2..4], little_endian) {
        1 | 6 | 7 => 1,
        3 | 8 => 2,
        4 | 9 | 13 => 4,
        16..=18 => 8,
        _ => return None,
    };
    let count = integer(count, little_endian);
    if count == 0 {
        return None;
    }
    // Values that fit stand in the entry itself, in place of their offset.
    let is_inline = count.saturating_mul(width.into()) <= value.len() as u64;
    let offset = if is_inline {
        place + (entry.len() - value.len()) as u64
    } else {
        integer(value, little_endian)
    };
    Some(Field {
        tag: integer(&entry[..2], little_endian) as u16,
        width,
        count,
        offset,
        inline: is_inline.then(|| integer(&value[..width.into()], little_endian)),
    })
}

fn integer(bytes: &[u8], little_endian: bool) -> u64 {
    let bytes = bytes.iter().copied();
    if little_endian { bytes.rev().fold(0, append_byte) } else { bytes.fold(0, append_byte) }
}

fn append_byte(value: u64, byte: u8) -> u64 {
    value << 8 | u64::from(byte)
}
