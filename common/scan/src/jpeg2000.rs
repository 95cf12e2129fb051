//! JPEG 2000, on its own and inside PDF.

use image::GrayImage;
use rusty_jpx::{ChannelRole, ColorSpace, DecodeOptions, Info, Jpx, JpxError};

use crate::error::{Fault, Result};
use crate::samples::{Alpha, Colour, Converter, Layout};
use crate::{Cost, MAX_PIXELS, Pages, Size};

/// The decoder holds every sample of the page in 32 bits. A lossy page that would take more than
/// this is read from a smaller level of its wavelet pyramid. A lossless one never is, since it must
/// give the pixels of its copies in other formats.
const MOST_SCRATCH: u64 = 800_000_000;
/// What the largest page takes in colour with transparency. Only a header can ask for more.
const MOST_LOSSLESS_SCRATCH: u64 = 20 * MAX_PIXELS;

/// A lossy page of more pixels than this, as A4 has at 600 dpi, is read at half its size, in a third
/// of the time. Its writing is far larger than the size at which it will be described.
const MOST_LOSSY_PIXELS: u64 = 30_000_000;

pub(crate) struct Jpeg2000<'a>(pub &'a [u8]);

impl Jpeg2000<'_> {
    /// How many times to halve the page, and what decoding then takes.
    fn plan(&self) -> Result<(u8, Cost)> {
        let info = rusty_jpx::info(self.0)?;
        let is_oversampled = Size::new(info.width, info.height)?.pixels() > MOST_LOSSY_PIXELS;
        let is_lossless = info.reversible;
        let most_halvings = if is_lossless { 0 } else { info.max_reduce.min(16) };
        let most_scratch = if is_lossless { MOST_LOSSLESS_SCRATCH } else { MOST_SCRATCH };
        let fewest_halvings = u8::from(is_oversampled).min(most_halvings);
        for halvings in fewest_halvings..=most_halvings {
            let size =
                Size::new(info.width.div_ceil(1 << halvings), info.height.div_ceil(1 << halvings))?;
            let scratch = 4 * planes_held(&info) * size.pixels();
            if scratch <= most_scratch {
                return Ok((halvings, Cost { size, scratch: scratch + self.0.len() as u64 }));
            }
        }
        Err(Fault::unsupported("more samples than can be held"))
    }
}

/// The decoder works in one plane more than it returns.
fn planes_held(info: &Info) -> u64 {
    info.components.len() as u64 + if info.has_palette { 4 } else { 1 }
}

impl Pages for Jpeg2000<'_> {
    fn cost(&self, _: usize) -> Result<Cost> {
        Ok(self.plan()?.1)
    }

    fn decode(&self, _: usize) -> Result<GrayImage> {
        let mut options = DecodeOptions::new().with_reduce(self.plan()?.0);
        // The plan has bounded the samples, and the decoder's own bound is lower than ours.
        options.limits.max_samples = MOST_LOSSLESS_SCRATCH / 4;
        let image = rusty_jpx::decode_jpx_with(self.0, &options)?;
        let size = Size::new(image.width, image.height)?;
        let (layout, components) = channels(&image);
        let mut planes = Vec::new();
        for index in components {
            let samples =
                image.upsampled(index).ok_or_else(|| Fault::damaged("a component is empty"))?;
            planes.push((samples, &image.components[index]));
        }

        let mut row = vec![0; layout.row_bytes(size.width())];
        let mut converter = Converter::new(layout)?;
        let mut page = size.canvas();
        for (y, grey) in page.chunks_exact_mut(size.width()).enumerate() {
            for (channel, (samples, component)) in planes.iter().enumerate() {
                // Each component has a depth and a sign of its own, and is brought to 0..=255.
                let levels = f32::from(component.bits).exp2();
                let zero = if component.signed { levels / 2.0 } else { 0.0 };
                let scale = 255.0 / (levels - 1.0);
                for (pixel, &sample) in
                    row.chunks_exact_mut(planes.len()).zip(&samples[y * size.width()..])
                {
                    pixel[channel] = ((sample as f32 + zero) * scale + 0.5) as u8;
                }
            }
            converter.convert(&row, grey);
        }
        Ok(page)
    }
}

/// The components that make the grey, and their layout once interleaved in 8 bits.
fn channels(image: &Jpx) -> (Layout, Vec<usize>) {
    let has_lightness = matches!(image.color, ColorSpace::Sycc | ColorSpace::ESycc | ColorSpace::CieLab)
        // Only chroma is ever subsampled.
        || image.colors().any(|component| component.width < image.width);
    let colour = match image.colors().count() {
        4.. if image.color == ColorSpace::Cmyk => Colour::Cmyk,
        3.. if !has_lightness => Colour::Rgb,
        _ => Colour::Grey,
    };
    let mut components: Vec<_> = (0..colour.channels()).collect();
    let mut layout = Layout::new(colour, 8);
    for (index, component) in image.components.iter().enumerate() {
        layout.alpha = match component.role {
            ChannelRole::Opacity => Alpha::Straight,
            ChannelRole::PremultipliedOpacity => Alpha::Premultiplied,
            _ => continue,
        };
        components.push(index);
    }
    (Layout { channels: components.len(), ..layout }, components)
}

impl From<JpxError> for Fault {
    fn from(error: JpxError) -> Self {
        match error {
            JpxError::Truncated => Self::CutOff,
            JpxError::Unsupported(feature) => Self::unsupported(feature),
            error => Self::damaged(error),
        }
    }
}
