//! PNG, a row at a time.

use std::io::Cursor;

use image::GrayImage;
use png::{
    ColorType, Decoder, DecodingError, Encoder, EncodingError, Info, Reader, Transformations,
};

use crate::error::{Fault, Result};
use crate::samples::{Colour, Converter, Layout, blend, luma};
use crate::{Cost, Pages, Size, orientation};

type Rows<'a> = Reader<Cursor<&'a [u8]>>;

pub(crate) struct Png<'a>(pub &'a [u8]);

impl Png<'_> {
    fn header(&self) -> Result<(Rows<'_>, Size, Layout)> {
        let mut decoder = Decoder::new(Cursor::new(self.0));
        decoder.set_ignore_text_chunk(true);
        decoder.set_ignore_iccp_chunk(true);
        let header = decoder.read_header_info()?;
        let size = Size::new(header.width, header.height)?;
        // Expanding makes an alpha sample of a transparent colour, but slows packed pixels down.
        if header.color_type != ColorType::Indexed && header.bit_depth as u8 >= 8 {
            decoder.set_transformations(Transformations::EXPAND);
        }
        let reader = decoder.read_info()?;
        let (kind, depth) = reader.output_color_type();
        let colour = match kind {
            ColorType::Grayscale | ColorType::GrayscaleAlpha => Colour::Grey,
            ColorType::Rgb | ColorType::Rgba => Colour::Rgb,
            ColorType::Indexed => palette(reader.info())?,
        };
        let has_alpha = matches!(kind, ColorType::GrayscaleAlpha | ColorType::Rgba);
        Ok((reader, size, Layout::new(colour, depth as usize).with_alpha(has_alpha)))
    }
}

impl Pages for Png<'_> {
    fn cost(&self, _: usize) -> Result<Cost> {
        let (reader, size, layout) = self.header()?;
        let rows = if reader.info().interlaced { size.height() } else { 1 };
        Ok(Cost { size, scratch: (rows * layout.row_bytes(size.width())) as u64 })
    }

    fn decode(&self, _: usize) -> Result<GrayImage> {
        let (mut reader, size, layout) = self.header()?;
        let row_bytes = layout.row_bytes(size.width());
        let mut converter = Converter::new(layout)?;
        // No row of an interlaced file is whole before the last pass, so it is decoded at once.
        let page = if reader.info().interlaced {
            let mut frame = vec![0; row_bytes * size.height()];
            reader.next_frame(&mut frame)?;
            converter.convert_all(&frame[..], size)?
        } else {
            let mut page = size.canvas();
            for grey in page.chunks_exact_mut(size.width()) {
                converter.convert(reader.next_row()?.ok_or(Fault::CutOff)?.data(), grey);
            }
            page
        };
        // The last checksum, and perhaps the EXIF block, follow the pixels. A lost end costs none.
        match reader.finish().map_err(Fault::from) {
            Ok(()) | Err(Fault::CutOff) => {}
            Err(fault) => return Err(fault),
        }
        Ok(orientation::upright(
            page,
            orientation::from_exif(reader.info().exif_metadata.as_deref()),
        ))
    }
}

/// Makes a file around the compressed rows of an 8-bit image.
pub(crate) fn wrap_rows(
    rows: &[u8],
    size: Size,
    kind: ColorType,
) -> Result<Vec<u8>, EncodingError> {
    let mut file = Vec::with_capacity(rows.len() + 100);
    let mut encoder = Encoder::new(&mut file, size.width() as u32, size.height() as u32);
    encoder.set_color(kind);
    encoder.write_header()?.write_chunk(png::chunk::IDAT, rows)?;
    Ok(file)
}

fn palette(info: &Info) -> Result<Colour> {
    let colours = info.palette.as_deref().ok_or_else(|| Fault::damaged("it has no palette"))?;
    // Entries beyond the last listed opacity are opaque.
    let opacities = info.trns.as_deref().unwrap_or_default().iter().chain(std::iter::repeat(&255));
    let greys = colours.as_chunks().0.iter().zip(opacities);
    Ok(Colour::Palette(
        greys.map(|(&[r, g, b], &opacity)| blend(luma(r, g, b), 255, opacity)).collect(),
    ))
}

impl From<DecodingError> for Fault {
    fn from(error: DecodingError) -> Self {
        match error {
            DecodingError::IoError(error) => error.into(),
            error => Self::damaged(error),
        }
    }
}
