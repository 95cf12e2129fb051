//! Turns a row of stored samples into grey, the same way for every container.
//!
//! Samples of any depth are first rounded to 8 bits. Then, as in JPEG and OpenCV,
//!
//! ```text
//! grey = 0.299 R + 0.587 G + 0.114 B
//! ```
//!
//! with R = (1 − C)(1 − K) and so on for CMYK, and a pixel of opacity α is laid on white:
//! α grey + (1 − α). Colour profiles are ignored: they change no stroke's shape.

use std::io::Read;

use fearless_simd::dispatch;
use image::GrayImage;

use crate::Size;
use crate::error::{Fault, Result};

/// No scan has more samples in a pixel; this bounds the size of a row.
const MAX_CHANNELS: usize = 16;

/// What a pixel's first samples mean.
#[derive(Clone)]
pub(crate) enum Colour {
    Grey,
    Rgb,
    Cmyk,
    /// The grey for each value of the first sample, which has at most 8 bits.
    Palette(Vec<u8>),
}

impl Colour {
    pub fn channels(&self) -> usize {
        match self {
            Self::Grey | Self::Palette(_) => 1,
            Self::Rgb => 3,
            Self::Cmyk => 4,
        }
    }
}

/// What the sample after the colour means.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Alpha {
    None,
    Straight,
    Premultiplied,
}

/// How a row's pixels are stored.
#[derive(Clone)]
pub(crate) struct Layout {
    pub colour: Colour,
    pub alpha: Alpha,
    /// Samples in a pixel. Those past the colour and the alpha are ignored.
    pub channels: usize,
    /// Bits in a sample, packed from the most significant.
    pub bits: usize,
    /// Whether 16-bit samples have their low byte first.
    pub little_endian: bool,
    /// Whether the colour samples count downwards.
    pub inverted: bool,
}

impl Layout {
    /// Opaque, big-endian samples that count upwards.
    pub fn new(colour: Colour, bits: usize) -> Self {
        let channels = colour.channels();
        Self { colour, alpha: Alpha::None, channels, bits, little_endian: false, inverted: false }
    }

    /// Adds a last sample of opacity, if `present`.
    pub fn with_alpha(self, present: bool) -> Self {
        if present {
            Self { alpha: Alpha::Straight, channels: self.channels + 1, ..self }
        } else {
            self
        }
    }

    /// The rotation that puts right a 16-bit sample which was read as little-endian. It spares the
    /// loops over samples a branch.
    #[inline(always)]
    pub fn byte_rotation(&self) -> u32 {
        if self.little_endian { 0 } else { 8 }
    }

    pub fn row_bytes(&self, width: usize) -> usize {
        (width * self.channels * self.bits).div_ceil(8)
    }
}

/// Converts rows of one layout.
pub(crate) struct Converter {
    layout: Layout,
    /// The 8-bit samples in each byte of 1-, 2- or 4-bit ones.
    unpacked: Vec<[u8; 8]>,
    /// The current row, in 8 bits a sample.
    samples: Vec<u8>,
}

impl Converter {
    pub fn new(mut layout: Layout) -> Result<Self> {
        let Layout { bits, channels, .. } = layout;
        let needed = layout.colour.channels() + usize::from(layout.alpha != Alpha::None);
        if !(needed..=MAX_CHANNELS).contains(&channels) {
            return Err(Fault::damaged(format!(
                "{channels} samples a pixel do not suit its colours"
            )));
        }
        if !(1..=16).contains(&bits) {
            return Err(Fault::unsupported(format!("{bits} bits a sample")));
        }
        if let Colour::Palette(greys) = &mut layout.colour {
            if bits > 8 {
                return Err(Fault::unsupported("a palette of more than 256 colours"));
            }
            *greys = stretch_palette(greys, bits);
        }
        let mut unpacked = Vec::new();
        if matches!(bits, 1 | 2 | 4) {
            for byte in 0..=u8::MAX {
                unpacked.push(std::array::from_fn(|place| unpack(&[byte], place, bits)));
            }
        }
        Ok(Self { layout, unpacked, samples: Vec::new() })
    }

    /// Fills `grey` from the start of `row`, which must hold as many pixels.
    pub fn convert(&mut self, row: &[u8], grey: &mut [u8]) {
        // The loops are plain; compiling them for each SIMD level lets the compiler widen them.
        dispatch!(ductus_numeric::level(), _ => self.convert_inlined(row, grey));
    }

    /// Converts the rows of a whole page.
    pub fn convert_all(mut self, mut samples: impl Read, size: Size) -> Result<GrayImage> {
        let mut row = vec![0; self.layout.row_bytes(size.width())];
        let mut page = size.canvas();
        for grey in page.chunks_exact_mut(size.width()) {
            samples.read_exact(&mut row)?;
            self.convert(&row, grey);
        }
        Ok(page)
    }

    #[inline(always)]
    fn convert_inlined(&mut self, row: &[u8], grey: &mut [u8]) {
        let row = &row[..self.layout.row_bytes(grey.len())];
        let Layout { bits, channels, inverted, .. } = self.layout;
        if bits == 8 && !inverted {
            return to_grey(&self.layout, row, grey);
        }
        self.widen(row, grey.len() * channels);
        let colours = self.layout.colour.channels();
        if inverted && colours == channels {
            invert(&mut self.samples);
        } else if inverted {
            self.samples.chunks_exact_mut(channels).for_each(|pixel| invert(&mut pixel[..colours]));
        }
        to_grey(&self.layout, &self.samples, grey);
    }

    /// Brings `count` samples to 8 bits each.
    #[inline(always)]
    fn widen(&mut self, row: &[u8], count: usize) {
        let Self { layout, unpacked, samples } = self;
        // The last byte of a row is unpacked whole, even if only some of its bits are samples.
        samples.resize(count.next_multiple_of(8), 0);
        match layout.bits {
            1 => unpack_bytes::<8>(row, unpacked, samples),
            2 => unpack_bytes::<4>(row, unpacked, samples),
            4 => unpack_bytes::<2>(row, unpacked, samples),
            8 => samples[..count].copy_from_slice(row),
            16 => {
                let rotation = layout.byte_rotation();
                for (sample, &pair) in samples.iter_mut().zip(row.as_chunks().0) {
                    let value = u16::from_le_bytes(pair).rotate_left(rotation);
                    // 65,535 is 255 × 257.
                    *sample = (value.saturating_add(128) / 257) as u8;
                }
            }
            bits => samples
                .iter_mut()
                .enumerate()
                .for_each(|(place, sample)| *sample = unpack(row, place, bits)),
        }
    }
}

/// Indices of this many `bits` are stretched to 8 like any sample, so the palette must follow them.
fn stretch_palette(greys: &[u8], bits: usize) -> Vec<u8> {
    let most = (1 << bits) - 1;
    let indices = (0..256).map(|sample: usize| (sample * most + 127) / 255);
    indices.map(|index| greys.get(index).copied().unwrap_or(0)).collect()
}

/// Rounds the sample at `place` among packed ones to 8 bits.
fn unpack(row: &[u8], place: usize, bits: usize) -> u8 {
    // A sample of up to 16 bits lies within three bytes, wherever it starts.
    let first = place * bits / 8;
    let mut window = 0;
    for at in first..first + 3 {
        window = window << 8 | u32::from(row.get(at).copied().unwrap_or(0));
    }
    let most = (1 << bits) - 1;
    let value = window >> (24 - place * bits % 8 - bits) & most;
    ((value * 255 + most / 2) / most) as u8
}

#[inline(always)]
fn unpack_bytes<const PER_BYTE: usize>(row: &[u8], unpacked: &[[u8; 8]], samples: &mut [u8]) {
    for (samples, &byte) in samples.as_chunks_mut::<PER_BYTE>().0.iter_mut().zip(row) {
        samples.copy_from_slice(&unpacked[usize::from(byte)][..PER_BYTE]);
    }
}

#[inline(always)]
fn to_grey(layout: &Layout, samples: &[u8], grey: &mut [u8]) {
    // The common layouts get loops with a constant number of channels, which can be vectorised.
    match (&layout.colour, layout.channels, layout.alpha) {
        (Colour::Grey, 1, _) => grey.copy_from_slice(&samples[..grey.len()]),
        (Colour::Palette(greys), 1, _) => {
            map_pixels(samples, grey, |&[index]| greys[usize::from(index)])
        }
        (Colour::Rgb, 3, _) => map_pixels(samples, grey, |&[r, g, b]| luma(r, g, b)),
        (Colour::Rgb, 4, Alpha::Straight) => {
            map_pixels(samples, grey, |&[r, g, b, alpha]| blend(luma(r, g, b), 255, alpha));
        }
        (Colour::Cmyk, 4, _) => map_pixels(samples, grey, |&[c, m, y, k]| cmyk_luma(c, m, y, k)),
        (colour, channels, alpha) => {
            for (grey, pixel) in grey.iter_mut().zip(samples.chunks_exact(channels)) {
                let value = match colour {
                    Colour::Grey => pixel[0],
                    Colour::Palette(greys) => greys[usize::from(pixel[0])],
                    Colour::Rgb => luma(pixel[0], pixel[1], pixel[2]),
                    Colour::Cmyk => cmyk_luma(pixel[0], pixel[1], pixel[2], pixel[3]),
                };
                *grey = match alpha {
                    Alpha::None => value,
                    Alpha::Straight => blend(value, 255, pixel[colour.channels()]),
                    Alpha::Premultiplied => value.saturating_add(!pixel[colour.channels()]),
                };
            }
        }
    }
}

#[inline(always)]
fn map_pixels<const CHANNELS: usize>(
    samples: &[u8],
    grey: &mut [u8],
    value: impl Fn(&[u8; CHANNELS]) -> u8,
) {
    for (grey, pixel) in grey.iter_mut().zip(samples.as_chunks().0) {
        *grey = value(pixel);
    }
}

#[inline(always)]
pub(crate) fn invert(samples: &mut [u8]) {
    samples.iter_mut().for_each(|sample| *sample = !*sample);
}

/// The weights sum to 256, so the sum fits 16 bits and a grey stored as colour comes back exactly.
#[inline(always)]
pub(crate) fn luma(r: u8, g: u8, b: u8) -> u8 {
    ((77 * u16::from(r) + 150 * u16::from(g) + 29 * u16::from(b) + 128) >> 8) as u8
}

#[inline(always)]
fn cmyk_luma(c: u8, m: u8, y: u8, k: u8) -> u8 {
    blend(0, luma(!c, !m, !y), k)
}

/// Lays `over` on `under`, with an opacity out of 255.
#[inline(always)]
pub(crate) fn blend(over: u8, under: u8, opacity: u8) -> u8 {
    ((u16::from(over) * u16::from(opacity) + u16::from(under) * u16::from(!opacity) + 127) / 255)
        as u8
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    /// The module's formulas in floating point, from samples between 0 and 1.
    fn naive(layout: &Layout, pixel: &[f64]) -> f64 {
        let at = |i: usize| if layout.inverted { 1.0 - pixel[i] } else { pixel[i] };
        let weighted = || 0.299 * at(0) + 0.587 * at(1) + 0.114 * at(2);
        let grey = match layout.colour {
            Colour::Rgb => weighted(),
            Colour::Cmyk => (1.0 - weighted()) * (1.0 - at(3)),
            _ => at(0),
        };
        let alpha = if layout.alpha == Alpha::None { 1.0 } else { pixel[layout.colour.channels()] };
        255.0 * (alpha * grey + 1.0 - alpha)
    }

    #[test]
    fn random_layouts_agree_with_the_formulas() {
        let mut rng = rand_pcg::Pcg64::seed_from_u64(1);
        for _ in 0..2000 {
            let colour = [Colour::Grey, Colour::Rgb, Colour::Cmyk][rng.random_range(0..3)].clone();
            let mut layout = Layout::new(colour, rng.random_range(1..=16)).with_alpha(rng.random());
            layout.channels += rng.random_range(0..2);
            layout.inverted = rng.random();
            let mut grey = vec![0; rng.random_range(1..70)];
            let row: Vec<u8> = (0..layout.row_bytes(grey.len())).map(|_| rng.random()).collect();
            Converter::new(layout.clone()).unwrap().convert(&row, &mut grey);

            let bits: Vec<u8> =
                row.iter().flat_map(|byte| (0..8).rev().map(move |bit| byte >> bit & 1)).collect();
            let value = |bits: &[u8]| bits.iter().fold(0.0, |sum, &bit| 2.0 * sum + f64::from(bit));
            let most = value(&vec![1; layout.bits]);
            let samples: Vec<f64> =
                bits.chunks(layout.bits).map(|bits| value(bits) / most).collect();
            for (&grey, pixel) in grey.iter().zip(samples.chunks(layout.channels)) {
                assert!((f64::from(grey) - naive(&layout, pixel)).abs() < 2.5);
            }
        }
    }

    #[test]
    fn a_palette_is_indexed_rightly_at_every_depth() {
        for bits in 1..=8 {
            let greys: Vec<u8> = (0..1 << bits).map(|index: u32| (index * 37 + 5) as u8).collect();
            let mut converter =
                Converter::new(Layout::new(Colour::Palette(greys.clone()), bits)).unwrap();
            for (index, &expected) in greys.iter().enumerate() {
                let mut grey = [0];
                converter.convert(&[(index << (8 - bits)) as u8], &mut grey);
                assert_eq!(grey, [expected]);
            }
        }
    }
}
