//! Decodes one of a PDF's images to grey.

use std::borrow::Cow;
use std::io::Read;

use flate2::bufread::ZlibDecoder;
use hayro_ccitt::EncodingMode;
use hayro_syntax::Filter;
use hayro_syntax::object::{Array, Dict, Object, Stream};
use image::GrayImage;
use png::ColorType;

use super::colour;
use crate::error::{Fault, Result};
use crate::fax::Fax;
use crate::jpeg2000::Jpeg2000;
use crate::png::Png;
use crate::samples::{Colour, Converter, Layout, invert};
use crate::{Cost, MAX_PIXELS, Pages, Size, jpeg};

/// The values of `Predictor`: 1 is none, and from 10 on the rows are filtered as in PNG.
const NO_PREDICTOR: u8 = 1;
const FIRST_PNG_PREDICTOR: u8 = 10;
/// PDF's default width for fax data, which is that of an A4 fax.
const FAX_COLUMNS: u32 = 1728;

/// An image's keys have a short form too, for images that stand among the page's instructions.
macro_rules! entry {
    ($dict:expr, $long:literal | $short:literal as $kind:ty) => {
        $dict.get::<$kind>($long).or_else(|| $dict.get::<$kind>($short))
    };
}

pub(super) struct Raster<'a> {
    stream: Stream<'a>,
    /// As the dictionary gives it. JPEG and JPEG 2000 have headers of their own, which prevail.
    size: Size,
    layout: Layout,
    /// Whether the image only says where to paint: wherever it decodes to black.
    pub is_stencil: bool,
}

impl<'a> Raster<'a> {
    pub fn new(stream: Stream<'a>, colour_spaces: &Dict) -> Result<Self> {
        let dict = stream.dict();
        let width = entry!(dict, "Width" | "W" as u32).unwrap_or(0);
        let height = entry!(dict, "Height" | "H" as u32).unwrap_or(0);
        let size = Size::new(width, height)?;
        let is_stencil = entry!(dict, "ImageMask" | "IM" as bool).unwrap_or(false);
        let mut layout = match entry!(dict, "ColorSpace" | "CS" as Object) {
            Some(space) if !is_stencil => colour::layout(&space, colour_spaces)?,
            _ => Layout::new(Colour::Grey, 8),
        };
        layout.bits = entry!(dict, "BitsPerComponent" | "BPC" as u8).unwrap_or(1).into();
        // A range that runs backwards inverts the samples. Other ranges are not applied.
        let range = entry!(dict, "Decode" | "D" as Vec<f32>).unwrap_or_default();
        layout.inverted ^= matches!(range[..], [from, to, ..] if from > to);
        Ok(Self { stream, size, layout, is_stencil })
    }

    pub fn cost(&self) -> Result<Cost> {
        let scratch = match self.stream.filters().last() {
            Some(Filter::DctDecode) => return Ok(jpeg::Stream::open(&self.coded()?)?.cost()),
            Some(Filter::JpxDecode) => return Jpeg2000(&self.coded()?).cost(0),
            Some(Filter::CcittFaxDecode) => 0,
            Some(Filter::Jbig2Decode) => self.jbig2_memory(),
            Some(Filter::FlateDecode) if self.predictor() == NO_PREDICTOR => 0,
            Some(Filter::FlateDecode) if self.png_kind().is_some() => self.stream.raw_data().len(),
            // The samples are unpacked whole, into a buffer that grows by doubling.
            _ => 2 * self.layout.row_bytes(self.size.width()) * self.size.height(),
        };
        Ok(Cost { size: self.size, scratch: scratch as u64 })
    }

    pub fn decode(&self) -> Result<GrayImage> {
        match self.stream.filters().last() {
            Some(Filter::DctDecode) => {
                let data = self.coded()?;
                let mut jpeg = jpeg::Stream::open(&data)?;
                if self.parameters().get::<u8>("ColorTransform") == Some(0) {
                    jpeg.assume_rgb();
                }
                jpeg.decode(self.layout.inverted)
            }
            Some(Filter::JpxDecode) if matches!(self.layout.colour, Colour::Palette(_)) => {
                Err(Fault::unsupported("an indexed JPEG 2000 image"))
            }
            Some(Filter::JpxDecode) => {
                let mut image = Jpeg2000(&self.coded()?).decode(0)?;
                if self.layout.inverted {
                    invert(&mut image);
                }
                Ok(image)
            }
            Some(Filter::CcittFaxDecode) => self.shade(self.decode_fax()?),
            Some(Filter::Jbig2Decode) => self.shade(self.decode_jbig2()?),
            Some(Filter::FlateDecode) if self.predictor() == NO_PREDICTOR => {
                Converter::new(self.layout.clone())?
                    .convert_all(ZlibDecoder::new(&*self.coded()?), self.size)
            }
            Some(Filter::FlateDecode) if let Some(kind) = self.png_kind() => {
                let file = crate::png::wrap_rows(&self.coded()?, self.size, kind);
                Png(&file.map_err(Fault::damaged)?).decode(0)
            }
            _ => {
                let samples = self
                    .stream
                    .decoded()
                    .map_err(|_| Fault::damaged("an image cannot be unpacked"))?;
                Converter::new(self.layout.clone())?.convert_all(&samples[..], self.size)
            }
        }
    }

    fn predictor(&self) -> u8 {
        self.parameters().get("Predictor").unwrap_or(NO_PREDICTOR)
    }

    /// The kind of PNG whose data this image is, byte for byte. As such it is read a row at a time.
    fn png_kind(&self) -> Option<ColorType> {
        let Layout { channels, bits, inverted, .. } = self.layout;
        let parameters = self.parameters();
        let is_png = self.predictor() >= FIRST_PNG_PREDICTOR
            && parameters.get::<usize>("Columns").unwrap_or(1) == self.size.width()
            && parameters.get::<usize>("Colors").unwrap_or(1) == channels
            && parameters.get::<usize>("BitsPerComponent").unwrap_or(8) == 8
            && bits == 8
            && !inverted;
        match (&self.layout.colour, channels) {
            (Colour::Grey, 1) if is_png => Some(ColorType::Grayscale),
            (Colour::Rgb, 3) if is_png => Some(ColorType::Rgb),
            _ => None,
        }
    }

    fn decode_fax(&self) -> Result<GrayImage> {
        let parameters = self.parameters();
        let fax = Fax {
            encoding: match parameters.get::<i32>("K").unwrap_or(0) {
                ..0 => EncodingMode::Group4,
                0 => EncodingMode::Group3_1D,
                1.. => EncodingMode::Group3_2D,
            },
            end_of_line: parameters.get("EndOfLine").unwrap_or(false),
            byte_aligned: parameters.get("EncodedByteAlign").unwrap_or(false),
            inverted: parameters.get("BlackIs1").unwrap_or(false),
        };
        let columns = parameters.get("Columns").unwrap_or(FAX_COLUMNS);
        // It need not be the image's width, so it is held to the limits on a size as well.
        let columns = Size::new(columns, 1_u32)?.width();
        let mut image = self.size.canvas();
        fax.decode(&self.coded()?, columns, image.chunks_exact_mut(self.size.width()))?;
        Ok(image)
    }

    fn decode_jbig2(&self) -> Result<GrayImage> {
        use hayro_jbig2::{DecodeSettings, Globals, Page};

        let settings =
            DecodeSettings { memory_limit: Some(self.jbig2_memory()), ..DecodeSettings::default() };
        let shared = self
            .parameters()
            .get::<Stream>("JBIG2Globals")
            .and_then(|stream| stream.decoded().ok());
        let globals = shared
            .map(|data| Globals::new(&data, &settings))
            .transpose()
            .map_err(Fault::damaged)?;
        let data = self.coded()?;
        let page =
            Page::new_embedded(&data, globals.as_ref(), &settings).map_err(Fault::damaged)?;
        let mut image = Size::new(page.width(), page.height())?.canvas();
        page.decode().map_err(Fault::damaged)?.store_u8_into(&mut image).map_err(Fault::damaged)?;
        Ok(image)
    }

    /// Room for a few one-bit copies of the page, and for the symbols that a whole book shares.
    fn jbig2_memory(&self) -> usize {
        self.size.pixels() as usize / 2 + (64 << 20)
    }

    /// Gives a one-bit image, decoded as black zeros and white ones, the greys that its bits mean.
    fn shade(&self, mut image: GrayImage) -> Result<GrayImage> {
        let mut greys = [0; 2];
        if self.layout.channels != 1 {
            return Err(Fault::damaged("a one-bit image claims to have colours"));
        }
        // A row of two pixels, a 0 and a 1, shows what each bit means.
        Converter::new(Layout { bits: 1, ..self.layout.clone() })?
            .convert(&[0b0100_0000], &mut greys);
        if greys != [0, 255] {
            image
                .iter_mut()
                .for_each(|pixel| *pixel = if *pixel == 0 { greys[0] } else { greys[1] });
        }
        Ok(image)
    }

    /// The parameters of the last filter.
    fn parameters(&self) -> Dict<'a> {
        let dict = self.stream.dict();
        if let Some(parameters) = entry!(dict, "DecodeParms" | "DP" as Dict) {
            return parameters;
        }
        // With several filters there is an array, with an entry for each.
        let array = entry!(dict, "DecodeParms" | "DP" as Array);
        array.and_then(|array| array.iter::<Object>().last()?.into_dict()).unwrap_or_default()
    }

    /// The data as the last filter takes it. The parser applies all of the filters or none.
    fn coded(&self) -> Result<Cow<'a, [u8]>> {
        let filters = self.stream.filters();
        let mut data = self.stream.raw_data();
        for filter in &filters[..filters.len() - 1] {
            match filter {
                Filter::Crypt => {}
                Filter::Ascii85Decode => data = ascii85(&data).into(),
                Filter::FlateDecode => {
                    let mut inflated = Vec::new();
                    // A small stream can inflate to any size, so it is cut off.
                    ZlibDecoder::new(&*data).take(MAX_PIXELS).read_to_end(&mut inflated)?;
                    data = inflated.into();
                }
                other => {
                    return Err(Fault::unsupported(format!("{other:?} around a compressed image")));
                }
            }
        }
        Ok(data)
    }
}

/// Five digits from `!` to `u` make four bytes, `z` stands for four zeros, and `~` is the end.
fn ascii85(text: &[u8]) -> Vec<u8> {
    let mut digits = Vec::new();
    for &character in text.iter().take_while(|&&character| character != b'~') {
        match character {
            b'z' => digits.extend([0; 5]),
            b'!'..=b'u' => digits.push(character - b'!'),
            _ => {}
        }
    }
    let mut bytes = Vec::with_capacity(digits.len());
    for group in digits.chunks(5) {
        // A short last group is filled up with the highest digit, and gives as many bytes fewer.
        let padded = group.iter().chain(&[84; 4]).take(5);
        let value =
            padded.fold(0_u32, |value, &digit| value.wrapping_mul(85).wrapping_add(digit.into()));
        bytes.extend(&value.to_be_bytes()[..group.len() - 1]);
    }
    bytes
}
