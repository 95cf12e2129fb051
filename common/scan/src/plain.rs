//! BMP, GIF, PNM and WebP, which the `image` crate decodes whole.

use std::io::Cursor;

use image::{GrayImage, ImageDecoder, ImageError, ImageFormat, ImageReader};

use crate::error::{Fault, Result};
use crate::samples::{Colour, Converter, Layout};
use crate::{Cost, Pages, Size, orientation};

pub(crate) struct Plain<'a> {
    pub bytes: &'a [u8],
    pub format: ImageFormat,
}

impl Plain<'_> {
    fn header(&self) -> Result<(impl ImageDecoder, Size)> {
        let mut reader = ImageReader::with_format(Cursor::new(self.bytes), self.format);
        let mut limits = image::Limits::no_limits();
        limits.max_alloc = Some(4 * crate::MAX_PIXELS);
        reader.limits(limits);
        let decoder = reader.into_decoder()?;
        let (width, height) = decoder.dimensions();
        Ok((decoder, Size::new(width, height)?))
    }
}

impl Pages for Plain<'_> {
    fn cost(&self, _: usize) -> Result<Cost> {
        let (decoder, size) = self.header()?;
        // These two decode a frame of their own, with alpha, before they copy it out.
        let has_frame = matches!(self.format, ImageFormat::WebP | ImageFormat::Gif);
        Ok(Cost {
            size,
            scratch: decoder.total_bytes() + if has_frame { 4 * size.pixels() } else { 0 },
        })
    }

    fn decode(&self, _: usize) -> Result<GrayImage> {
        let (mut decoder, size) = self.header()?;
        let kind = decoder.color_type();
        let turn = decoder.orientation()?;
        let colour = if kind.has_color() { Colour::Rgb } else { Colour::Grey };
        let bits = usize::from(kind.bits_per_pixel()) / usize::from(kind.channel_count());
        let layout =
            Layout { little_endian: cfg!(target_endian = "little"), ..Layout::new(colour, bits) };
        let converter = Converter::new(layout.with_alpha(kind.has_alpha()))?;

        let mut samples = vec![0; decoder.total_bytes() as usize];
        decoder.read_image(&mut samples)?;
        let page = converter.convert_all(&samples[..], size)?;
        Ok(orientation::upright(page, turn))
    }
}

impl From<ImageError> for Fault {
    fn from(error: ImageError) -> Self {
        match error {
            ImageError::IoError(error) => error.into(),
            error => Self::damaged(error),
        }
    }
}
