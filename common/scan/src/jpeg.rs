//! JPEG, on its own and inside TIFF and PDF.
//!
//! A colour JPEG nearly always stores the grey that we want as its first plane, so the other two
//! are skipped: never transformed, enlarged or mixed.

use std::borrow::Cow;

use image::GrayImage;
use zune_jpeg::errors::DecodeErrors;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;
use zune_jpeg::{JpegDecoder, SampleRatios};

use crate::error::{Fault, Result};
use crate::samples::{Colour, Converter, Layout};
use crate::{Cost, Pages, Size, orientation};

const END_MARKER: &[u8] = b"\xff\xd9";

/// A JPEG file.
pub(crate) struct Jpeg<'a>(pub &'a [u8]);

impl Pages for Jpeg<'_> {
    fn cost(&self, _: usize) -> Result<Cost> {
        Ok(Stream::open(self.0)?.cost())
    }

    fn decode(&self, _: usize) -> Result<GrayImage> {
        let stream = Stream::open(self.0)?;
        let turn = orientation::from_exif(stream.decoder.exif().map(Vec::as_slice));
        // Adobe's programs, which write nearly all CMYK files, invert the inks.
        let inverted = matches!(stream.planes, ColorSpace::CMYK | ColorSpace::YCCK);
        Ok(orientation::upright(stream.decode(inverted)?, turn))
    }
}

/// A JPEG whose headers have been read.
pub(crate) struct Stream<'a> {
    decoder: JpegDecoder<ZCursor<Cow<'a, [u8]>>>,
    size: Size,
    planes: ColorSpace,
}

impl<'a> Stream<'a> {
    pub fn open(bytes: &'a [u8]) -> Result<Self> {
        let stream = Self::read_headers(bytes.into())?;
        // Some writers leave out the end marker. A single baseline scan shows whether it is whole.
        let is_baseline = stream.decoder.info().is_some_and(|info| info.sof == Default::default());
        if is_baseline && stream.has_one_scan() && !bytes.ends_with(END_MARKER) {
            return Self::read_headers([bytes, END_MARKER].concat().into());
        }
        Ok(stream)
    }

    fn read_headers(bytes: Cow<'a, [u8]>) -> Result<Self> {
        // Headers are read leniently, as viewers do: stray bytes among them cost no pixel.
        let options =
            DecoderOptions::default().set_max_width(usize::MAX).set_max_height(usize::MAX);
        let mut decoder =
            JpegDecoder::new_with_options(ZCursor::new(bytes), options.set_strict_mode(false));
        decoder.decode_headers()?;
        let (Some(info), Some(planes)) = (decoder.info(), decoder.input_colorspace()) else {
            return Err(Fault::CutOff);
        };
        Ok(Self { size: Size::new(info.width, info.height)?, planes, decoder })
    }

    /// Takes three planes as red, green and blue, for a container that says so.
    pub fn assume_rgb(&mut self) {
        if self.planes == ColorSpace::YCbCr {
            self.planes = ColorSpace::RGB;
        }
    }

    fn has_one_scan(&self) -> bool {
        self.decoder.buffers_all_coefficients() == Some(false)
    }

    /// Whether the decoder can give the grey plane alone. It miscounts the rows of a file whose
    /// colours are halved only vertically, as they are after a lossless quarter turn.
    fn has_grey_plane(&self) -> bool {
        let halved_vertically =
            self.decoder.info().is_some_and(|info| info.sample_ratio == SampleRatios::V);
        self.planes == ColorSpace::Luma || (self.planes == ColorSpace::YCbCr && !halved_vertically)
    }

    pub fn cost(&self) -> Cost {
        let planes = self.planes.num_components() as u64;
        let samples = if self.has_grey_plane() { 0 } else { planes };
        // A file of several scans is held whole until the last, as 16-bit coefficients.
        let coefficients = if self.has_one_scan() { 0 } else { 2 * planes };
        Cost { size: self.size, scratch: (samples + coefficients) * self.size.pixels() }
    }

    /// Decodes the pixels as stored, unturned. `inverted` says that the samples count downwards.
    pub fn decode(mut self, inverted: bool) -> Result<GrayImage> {
        let stored = self.decoder.input_colorspace().unwrap_or(self.planes);
        let output = if self.has_grey_plane() { ColorSpace::Luma } else { stored };
        // Unless strict, the decoder paints missing pixels grey and reports nothing.
        self.decoder.set_options(
            self.decoder.options().set_strict_mode(true).jpeg_set_out_colorspace(output),
        );

        if self.has_grey_plane() {
            let mut page = self.size.canvas();
            self.decoder.decode_into(&mut page)?;
            if inverted {
                crate::samples::invert(&mut page);
            }
            return Ok(page);
        }
        let mut samples = self.decoder.decode()?;
        if self.planes == ColorSpace::YCCK {
            // Y is the luma of the three stored inks, and so stands for each of them.
            samples
                .as_chunks_mut::<4>()
                .0
                .iter_mut()
                .for_each(|pixel| *pixel = [!pixel[0], !pixel[0], !pixel[0], pixel[3]]);
        }
        let colour = match self.planes {
            ColorSpace::CMYK | ColorSpace::YCCK => Colour::Cmyk,
            ColorSpace::RGB => Colour::Rgb,
            _ => Colour::Grey,
        };
        let channels = output.num_components();
        Converter::new(Layout { inverted, channels, ..Layout::new(colour, 8) })?
            .convert_all(&samples[..], self.size)
    }
}

impl From<DecodeErrors> for Fault {
    fn from(error: DecodeErrors) -> Self {
        if error.is_recoverable_eof() { Self::CutOff } else { Self::damaged(error) }
    }
}
