//! Decodes an image's strips or tiles into the grey page, never holding more than a row in colour.

use std::borrow::Cow;
use std::io::Read;

use image::GrayImage;

use super::compression::Compression;
use super::tags::{Coding, Image};
use crate::error::{Fault, Result};
use crate::jpeg;
use crate::samples::{Colour, Converter, Layout};

/// The bytes that [`decode`] holds beside the page.
pub(super) fn scratch(image: &Image) -> Result<u64> {
    let longest = image.blocks.iter().map(|data| data.len() as u64).max().unwrap_or(0);
    Ok(match image.coding {
        Coding::Jpeg { tables } => {
            let cost = jpeg::Stream::open(&whole_jpeg(tables, image.blocks[0]))?.cost();
            longest + cost.size.pixels() + cost.scratch
        }
        _ if image.reversed_bits => longest * image.planes as u64,
        _ => 0,
    })
}

pub(super) fn decode(image: &Image) -> Result<GrayImage> {
    let mut converter = Converter::new(image.layout.clone())?;
    let mut page = image.size.canvas();
    let width = image.size.width();
    let block = image.block;
    for (down, band) in page.chunks_mut(width * block.height()).enumerate() {
        for across in 0..image.blocks_across() {
            let columns = across * block.width()..width.min((across + 1) * block.width());
            let rows = band.chunks_exact_mut(width).map(|row| &mut row[columns.clone()]);
            // With separate planes, each has a block for this place.
            let planes = image.blocks[down * image.blocks_across() + across..]
                .iter()
                .step_by(image.blocks_in_plane());
            let planes: Vec<_> =
                planes.map(|data| in_bit_order(data, image.reversed_bits)).collect();
            match image.coding {
                Coding::Fax(fax) => fax.decode(&planes[0], block.width(), rows)?,
                Coding::Jpeg { tables } => {
                    decode_jpeg(&whole_jpeg(tables, &planes[0]), &image.layout, rows)?
                }
                Coding::Samples { compression, differenced } => {
                    let mut source = SampleRows::new(image, &planes, compression, differenced);
                    for grey in rows {
                        converter.convert(source.next()?, grey);
                    }
                    source.finish()?;
                }
            }
        }
    }
    Ok(page)
}

fn in_bit_order(data: &[u8], reversed: bool) -> Cow<'_, [u8]> {
    if reversed { data.iter().map(|byte| byte.reverse_bits()).collect() } else { data.into() }
}

/// Joins the shared tables, less their closing marker, to a block, less its opening one.
fn whole_jpeg<'a>(tables: &[u8], block: &'a [u8]) -> Cow<'a, [u8]> {
    match (tables.strip_suffix(b"\xff\xd9"), block.strip_prefix(b"\xff\xd8")) {
        (Some(tables), Some(block)) => [tables, block].concat().into(),
        _ => block.into(),
    }
}

fn decode_jpeg<'a>(
    data: &[u8],
    layout: &Layout,
    rows: impl Iterator<Item = &'a mut [u8]>,
) -> Result<()> {
    let mut stream = jpeg::Stream::open(data)?;
    if matches!(layout.colour, Colour::Rgb) {
        stream.assume_rgb();
    }
    let block = stream.decode(layout.inverted)?;
    let mut decoded = block.chunks_exact(block.width() as usize);
    for grey in rows {
        let row = decoded.next().and_then(|row| row.get(..grey.len()));
        grey.copy_from_slice(
            row.ok_or_else(|| Fault::damaged("a JPEG is smaller than its strip or tile"))?,
        );
    }
    Ok(())
}

/// The rows of one block, with the samples of each pixel together.
struct SampleRows<'a> {
    layout: &'a Layout,
    planes: Vec<Box<dyn Read + 'a>>,
    has_checksum: bool,
    differenced: bool,
    row: Vec<u8>,
    plane_row: Vec<u8>,
}

impl<'a> SampleRows<'a> {
    fn new(
        image: &'a Image,
        planes: &'a [Cow<[u8]>],
        compression: Compression,
        differenced: bool,
    ) -> Self {
        let row_bytes = image.layout.row_bytes(image.block.width());
        Self {
            layout: &image.layout,
            planes: planes.iter().map(|data| compression.reader(data)).collect(),
            has_checksum: compression == Compression::Deflate,
            differenced,
            row: vec![0; row_bytes],
            plane_row: vec![0; row_bytes / planes.len()],
        }
    }

    fn next(&mut self) -> Result<&[u8]> {
        let sample_bytes = self.layout.bits / 8;
        let channels = self.layout.channels;
        if let [only_plane] = &mut self.planes[..] {
            only_plane.read_exact(&mut self.row)?;
        } else {
            // Each plane's samples are put in their places among the other channels'.
            for (channel, plane) in self.planes.iter_mut().enumerate() {
                plane.read_exact(&mut self.plane_row)?;
                for byte in 0..sample_bytes {
                    let places = self.row[channel * sample_bytes + byte..]
                        .iter_mut()
                        .step_by(channels * sample_bytes);
                    places
                        .zip(self.plane_row[byte..].iter().step_by(sample_bytes))
                        .for_each(|(to, &from)| *to = from);
                }
            }
        }
        if self.differenced {
            accumulate(&mut self.row, self.layout);
        }
        Ok(&self.row)
    }

    /// Reads on to the checksum, if the last row is followed by one.
    fn finish(self) -> Result<()> {
        for plane in self.planes.into_iter().filter(|_| self.has_checksum) {
            plane.take(1).read_to_end(&mut Vec::new())?;
        }
        Ok(())
    }
}

/// Undoes the predictor, which stores each sample less the one a pixel to its left.
fn accumulate(row: &mut [u8], layout: &Layout) {
    match (layout.bits, layout.channels) {
        (8, 1) => accumulate_pixels::<1>(row),
        (8, 3) => accumulate_pixels::<3>(row),
        (8, channels) => {
            (channels..row.len()).for_each(|i| row[i] = row[i].wrapping_add(row[i - channels]))
        }
        (_, channels) => {
            let rotation = layout.byte_rotation();
            let samples = row.as_chunks_mut().0;
            for i in channels..samples.len() {
                let [left, own] =
                    [i - channels, i].map(|i| u16::from_le_bytes(samples[i]).rotate_left(rotation));
                samples[i] = left.wrapping_add(own).rotate_left(rotation).to_le_bytes();
            }
        }
    }
}

/// With the number of channels known, the running sums stay in registers.
fn accumulate_pixels<const CHANNELS: usize>(row: &mut [u8]) {
    let mut sums = [0_u8; CHANNELS];
    for pixel in row.as_chunks_mut::<CHANNELS>().0 {
        sums = std::array::from_fn(|channel| sums[channel].wrapping_add(pixel[channel]));
        *pixel = sums;
    }
}
