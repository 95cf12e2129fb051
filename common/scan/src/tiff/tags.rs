//! What a directory's tags say about its image.

use hayro_ccitt::EncodingMode;
use image::metadata::Orientation;

use super::compression::Compression;
use super::directory::{Directory, Tag};
use crate::Size;
use crate::error::{Fault, Result};
use crate::fax::Fax;
use crate::samples::{Alpha, Colour, Layout, luma};

/// Values of [`Tag::PhotometricInterpretation`].
const WHITE_IS_ZERO: u64 = 0;
const BLACK_IS_ZERO: u64 = 1;
const RGB: u64 = 2;
const PALETTE: u64 = 3;
const CMYK: u64 = 5;
const YCBCR: u64 = 6;
const CIE_LAB: u64 = 8;
const ICC_LAB: u64 = 9;

/// Values of [`Tag::Compression`].
const UNCOMPRESSED: u64 = 1;
const MODIFIED_HUFFMAN: u64 = 2;
const GROUP_3: u64 = 3;
const GROUP_4: u64 = 4;
const LZW: u64 = 5;
const OLD_JPEG: u64 = 6;
const JPEG: u64 = 7;
const DEFLATE: u64 = 8;
const PACK_BITS: u64 = 32773;
const OLD_DEFLATE: u64 = 32946;

/// The [`Tag::PlanarConfiguration`] in which each channel has blocks of its own.
const SEPARATE_PLANES: u64 = 2;
/// The [`Tag::FillOrder`] in which a byte's first pixel is its lowest bit.
const LOW_BIT_FIRST: u64 = 2;

pub(super) struct Image<'a> {
    pub size: Size,
    pub orientation: Orientation,
    pub layout: Layout,
    pub coding: Coding<'a>,
    /// The size of a strip or a tile.
    pub block: Size,
    /// The data of each block, row by row, for each plane in turn.
    pub blocks: Vec<&'a [u8]>,
    /// 1, or as many as there are channels.
    pub planes: usize,
    /// Whether the bits of each stored byte are in reverse order.
    pub reversed_bits: bool,
}

pub(super) enum Coding<'a> {
    /// Rows of samples, each perhaps stored as its difference from the one to its left.
    Samples {
        compression: Compression,
        differenced: bool,
    },
    Fax(Fax),
    /// Each block is a JPEG, less the tables that they share.
    Jpeg {
        tables: &'a [u8],
    },
}

impl<'a> Image<'a> {
    pub fn new(tags: &Directory, file: &'a [u8]) -> Result<Self> {
        let width = required(tags, Tag::ImageWidth)?;
        let height = required(tags, Tag::ImageLength)?;
        let size = Size::new(width, height)?;
        let layout = layout(tags, file)?;
        let coding = coding(tags, file, &layout)?;
        let orientation =
            tags.number(Tag::Orientation).and_then(|code| Orientation::from_exif(code as u8));
        let mut image = Self {
            size,
            orientation: orientation.unwrap_or(Orientation::NoTransforms),
            block: size,
            blocks: Vec::new(),
            planes: if tags.number(Tag::PlanarConfiguration) == Some(SEPARATE_PLANES) {
                layout.channels
            } else {
                1
            },
            reversed_bits: tags.number(Tag::FillOrder) == Some(LOW_BIT_FIRST)
                && !matches!(coding, Coding::Jpeg { .. }),
            layout,
            coding,
        };
        if image.planes > 1
            && !(matches!(image.coding, Coding::Samples { .. })
                && image.layout.bits.is_multiple_of(8))
        {
            return Err(Fault::unsupported("separate planes of packed or JPEG samples"));
        }
        if tags.number(Tag::Compression) == Some(OLD_JPEG) {
            // The withdrawn way to hold JPEG: most of its writers stored one whole file.
            let start = tags.number(Tag::JpegInterchangeFormat).or(tags.number(Tag::StripOffsets));
            let start = start.ok_or_else(|| Fault::unsupported("old-style JPEG strips"))?;
            image.blocks.push(file.get(start as usize..).ok_or(Fault::CutOff)?);
            return Ok(image);
        }

        if tags.has(Tag::TileWidth) {
            let across = required(tags, Tag::TileWidth)?;
            let down = required(tags, Tag::TileLength)?;
            image.block = Size::new(across, down)?;
            // The padding of the last tiles must be decoded too.
            Size::new(width.next_multiple_of(across), height)?;
        } else {
            let rows = tags.number(Tag::RowsPerStrip).filter(|&rows| rows > 0);
            image.block = Size::new(width, rows.unwrap_or(height).min(height))?;
        }
        image.blocks = blocks(tags, file, image.blocks_in_plane() * image.planes)?;
        Ok(image)
    }

    pub fn blocks_across(&self) -> usize {
        self.size.width().div_ceil(self.block.width())
    }

    pub fn blocks_in_plane(&self) -> usize {
        self.blocks_across() * self.size.height().div_ceil(self.block.height())
    }
}

fn required(tags: &Directory, tag: Tag) -> Result<u64> {
    tags.number(tag).ok_or_else(|| Fault::damaged(format!("it has no {tag:?}")))
}

/// The data of the first `count` strips or tiles.
fn blocks<'a>(tags: &Directory, file: &'a [u8], count: usize) -> Result<Vec<&'a [u8]>> {
    let (offsets, lengths) = match tags.has(Tag::TileOffsets) {
        true => (Tag::TileOffsets, Tag::TileByteCounts),
        false => (Tag::StripOffsets, Tag::StripByteCounts),
    };
    let offsets = tags.numbers(offsets, file)?;
    let lengths = tags.numbers(lengths, file)?;
    let offsets =
        offsets.get(..count).ok_or_else(|| Fault::damaged("it lists too few strips or tiles"))?;
    let mut blocks = Vec::with_capacity(count);
    for (index, &offset) in offsets.iter().enumerate() {
        let rest = file.get(offset as usize..).ok_or(Fault::CutOff)?;
        // A length may be absent or overstated. If data is really missing, decoding will tell.
        let length = lengths.get(index).filter(|&&length| length > 0 || count > 1);
        blocks.push(length.and_then(|&length| rest.get(..length as usize)).unwrap_or(rest));
    }
    Ok(blocks)
}

fn layout(tags: &Directory, file: &[u8]) -> Result<Layout> {
    let depths = tags.numbers(Tag::BitsPerSample, file)?;
    let bits = depths.first().map_or(1, |&bits| bits as usize);
    let channels = tags.number(Tag::SamplesPerPixel).unwrap_or(1) as usize;
    if depths.iter().take(channels).any(|&depth| depth as usize != bits) {
        return Err(Fault::unsupported("channels of different depths"));
    }
    if matches!(tags.numbers(Tag::SampleFormat, file)?.first(), Some(2 | 3)) {
        return Err(Fault::unsupported("signed or floating-point samples"));
    }
    // The tag is required, but a file that lacks it can still be read by a guess.
    let usual = match (channels, bits) {
        (3.., _) => RGB,
        (_, 1) => WHITE_IS_ZERO,
        _ => BLACK_IS_ZERO,
    };
    let photometric = tags.number(Tag::PhotometricInterpretation).unwrap_or(usual);
    let (colour, colours) = match photometric {
        WHITE_IS_ZERO | BLACK_IS_ZERO => (Colour::Grey, 1),
        // The first of their three channels is the lightness.
        YCBCR | CIE_LAB | ICC_LAB => (Colour::Grey, 3),
        RGB => (Colour::Rgb, 3),
        CMYK => (Colour::Cmyk, 4),
        PALETTE => (palette(&tags.numbers(Tag::ColorMap, file)?)?, 1),
        other => return Err(Fault::unsupported(format!("photometric interpretation {other}"))),
    };
    let alpha = match tags.numbers(Tag::ExtraSamples, file)?.first() {
        _ if channels <= colours || colours != colour.channels() => Alpha::None,
        Some(1) => Alpha::Premultiplied,
        Some(2) => Alpha::Straight,
        _ => Alpha::None,
    };
    let inverted = photometric == WHITE_IS_ZERO;
    Ok(Layout { colour, alpha, channels, bits, little_endian: tags.little_endian, inverted })
}

/// A colour map holds all the reds, then the greens, then the blues.
fn palette(map: &[u64]) -> Result<Colour> {
    let count = map.len() / 3;
    if count == 0 {
        return Err(Fault::damaged("it has no palette"));
    }
    // The values should have 16 bits, but old writers stored 8.
    let shift = if map.iter().all(|&value| value < 256) { 0 } else { 8 };
    let levels: Vec<u8> = map.iter().map(|&value| (value >> shift) as u8).collect();
    let (reds, rest) = levels.split_at(count);
    let (greens, blues) = rest.split_at(count);
    Ok(Colour::Palette(
        (0..count).map(|index| luma(reds[index], greens[index], blues[index])).collect(),
    ))
}

/// The fax coding that a value of [`Tag::Compression`] stands for, if any.
fn fax(code: u64, tags: &Directory, layout: &Layout) -> Option<Fax> {
    let two_dimensional = tags.number(Tag::T4Options).unwrap_or(0) & 1 == 1;
    let encoding = match code {
        GROUP_3 if two_dimensional => EncodingMode::Group3_2D,
        GROUP_3 | MODIFIED_HUFFMAN => EncodingMode::Group3_1D,
        GROUP_4 => EncodingMode::Group4,
        _ => return None,
    };
    // The code's white runs are zeros, whatever a zero looks like.
    let inverted = match &layout.colour {
        Colour::Palette(greys) => greys.first() < greys.get(1),
        _ => !layout.inverted,
    };
    Some(Fax {
        encoding,
        end_of_line: code == GROUP_3,
        byte_aligned: code == MODIFIED_HUFFMAN,
        inverted,
    })
}

fn coding<'a>(tags: &Directory, file: &'a [u8], layout: &Layout) -> Result<Coding<'a>> {
    let code = tags.number(Tag::Compression).unwrap_or(UNCOMPRESSED);
    if let Some(fax) = fax(code, tags, layout) {
        return Ok(Coding::Fax(fax));
    }
    let compression = match code {
        UNCOMPRESSED => Compression::None,
        LZW => Compression::Lzw,
        JPEG | OLD_JPEG => return Ok(Coding::Jpeg { tables: tags.bytes(Tag::JpegTables, file)? }),
        DEFLATE | OLD_DEFLATE => Compression::Deflate,
        PACK_BITS => Compression::PackBits,
        other => {
            return Err(Fault::unsupported(format!("{} compression", compression_name(other))));
        }
    };
    if tags.number(Tag::PhotometricInterpretation) == Some(YCBCR)
        && tags.numbers(Tag::YCbCrSubSampling, file)? != [1, 1]
    {
        return Err(Fault::unsupported("subsampled YCbCr outside JPEG"));
    }
    // The predictor belongs to these two compressions. Under any other its tag means nothing.
    let predicts = matches!(compression, Compression::Lzw | Compression::Deflate);
    let differenced = match tags.number(Tag::Predictor).filter(|_| predicts).unwrap_or(1) {
        1 => false,
        2 if layout.bits.is_multiple_of(8) => true,
        other => {
            return Err(Fault::unsupported(format!(
                "predictor {other} on {}-bit samples",
                layout.bits
            )));
        }
    };
    Ok(Coding::Samples { compression, differenced })
}

fn compression_name(code: u64) -> String {
    let name = match code {
        34661 => "JBIG",
        33003..=33005 | 34712 => "JPEG 2000",
        34925 => "LZMA",
        50000 => "Zstandard",
        50001 => "WebP",
        50002 | 52546 => "JPEG XL",
        _ => return format!("type {code}"),
    };
    name.to_owned()
}
