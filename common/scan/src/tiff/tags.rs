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
        let required =
            |tag| tags.number(tag).ok_or_else(|| Fault::damaged(format!("it has no {tag:?}")));
        let (width, height) = (required(Tag::ImageWidth)?, required(Tag::ImageLength)?);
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
            planes: if tags.number(Tag::PlanarConfiguration) == Some(2) {
                layout.channels
            } else {
                1
            },
            reversed_bits: tags.number(Tag::FillOrder) == Some(2)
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
        if tags.number(Tag::Compression) == Some(6) {
            // The withdrawn way to hold JPEG: most of its writers stored one whole file.
            let start = tags.number(Tag::JpegInterchangeFormat).or(tags.number(Tag::StripOffsets));
            let start = start.ok_or_else(|| Fault::unsupported("old-style JPEG strips"))?;
            image.blocks.push(file.get(start as usize..).ok_or(Fault::CutOff)?);
            return Ok(image);
        }

        if tags.has(Tag::TileWidth) {
            let (across, down) = (required(Tag::TileWidth)?, required(Tag::TileLength)?);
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

fn blocks<'a>(tags: &Directory, file: &'a [u8], count: usize) -> Result<Vec<&'a [u8]>> {
    let (offsets, lengths) = match tags.has(Tag::TileOffsets) {
        true => (Tag::TileOffsets, Tag::TileByteCounts),
        false => (Tag::StripOffsets, Tag::StripByteCounts),
    };
    let (offsets, lengths) = (tags.numbers(offsets, file)?, tags.numbers(lengths, file)?);
    let offsets =
        offsets.get(..count).ok_or_else(|| Fault::damaged("it lists too few strips or tiles"))?;
    let block = |(index, &offset): (usize, &u64)| {
        let rest = file.get(offset as usize..).ok_or(Fault::CutOff)?;
        // A length may be absent or overstated. If data is really missing, decoding will tell.
        let length = lengths.get(index).filter(|&&length| length > 0 || count > 1);
        Ok(length.and_then(|&length| rest.get(..length as usize)).unwrap_or(rest))
    };
    offsets.iter().enumerate().map(block).collect()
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
    let level = |channel: usize, index: usize| (map[channel * count + index] >> shift) as u8;
    let grey = |index| luma(level(0, index), level(1, index), level(2, index));
    Ok(Colour::Palette((0..count).map(grey).collect()))
}

fn coding<'a>(tags: &Directory, file: &'a [u8], layout: &Layout) -> Result<Coding<'a>> {
    let fax = |encoding, end_of_line, byte_aligned| {
        // The code's white runs are zeros, whatever a zero looks like.
        let inverted = match &layout.colour {
            Colour::Palette(greys) => greys.first() < greys.get(1),
            _ => !layout.inverted,
        };
        Ok(Coding::Fax(Fax { encoding, end_of_line, byte_aligned, inverted }))
    };
    let two_dimensional = tags.number(Tag::T4Options).unwrap_or(0) & 1 == 1;
    let compression = match tags.number(Tag::Compression).unwrap_or(1) {
        1 => Compression::None,
        2 => return fax(EncodingMode::Group3_1D, false, true),
        3 if two_dimensional => return fax(EncodingMode::Group3_2D, true, false),
        3 => return fax(EncodingMode::Group3_1D, true, false),
        4 => return fax(EncodingMode::Group4, false, false),
        5 => Compression::Lzw,
        6 | 7 => return Ok(Coding::Jpeg { tables: tags.bytes(Tag::JpegTables, file)? }),
        8 | 32946 => Compression::Deflate,
        32773 => Compression::PackBits,
        other => {
            return Err(Fault::unsupported(format!("{} compression", compression_name(other))));
        }
    };
    if tags.number(Tag::PhotometricInterpretation) == Some(YCBCR)
        && tags.numbers(Tag::YCbCrSubSampling, file)? != [1, 1]
    {
        return Err(Fault::unsupported("subsampled YCbCr outside JPEG"));
    }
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
