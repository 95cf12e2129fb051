//! A page with its kinds of ink painted over it.

use ductus_model::Ink;
use image::{GrayImage, Rgb, RgbImage};

/// A drawing brings small letters to this height, so that the dots do not hide them.
const TEXT_SIZE: f32 = 32.0;
/// It never has a longer side than this, which keeps it within 75 MB.
const LONGEST_SIDE: f32 = 5000.0;
/// The side of a sample's dot, in pixels: the least that can be seen.
const DOT: u32 = 2;

/// What an [`Inspection`](crate::Inspection)'s drawing shows in a colour of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layer {
    /// The ink that is described.
    Handwriting,
    /// The points at which it is described.
    Samples,
    /// Left out as print, type or a stamp.
    Print,
    /// Left out as a ruled line or an edge.
    Ruling,
    /// Left out as a speck, a blot or a stray mark.
    Clutter,
}

impl Layer {
    /// What it shows, in words.
    pub fn meaning(self) -> &'static str {
        match self {
            Self::Handwriting => "handwriting",
            Self::Samples => "the points that are described",
            Self::Print => "left out as print, type or stamps",
            Self::Ruling => "left out as ruling or edges",
            Self::Clutter => "left out as specks, blots or stray marks",
        }
    }

    /// Its colour's name, and its red, green and blue. They differ in lightness as well as in hue.
    pub fn colour(self) -> (&'static str, [u8; 3]) {
        match self {
            Self::Handwriting => ("blue", [0, 90, 200]),
            Self::Samples => ("orange", [255, 110, 0]),
            Self::Print => ("purple", [150, 0, 110]),
            Self::Ruling => ("green", [70, 200, 140]),
            Self::Clutter => ("yellow", [225, 200, 60]),
        }
    }
}

pub(crate) struct Drawing {
    image: RgbImage,
    /// The drawing's pixels to one of the page's.
    scale: f32,
}

impl Drawing {
    /// The page, made pale, at a scale that suits writing of this size.
    pub fn new(page: &GrayImage, text_size: f32) -> Self {
        let longest = page.width().max(page.height()) as f32;
        let scale = (TEXT_SIZE / text_size).max(1.0).min(LONGEST_SIDE / longest);
        let [width, height] =
            [page.width(), page.height()].map(|side| (side as f32 * scale).ceil() as u32);
        let image = RgbImage::from_fn(width, height, |x, y| {
            let [x, y] = [x, y].map(|place| ((place as f32 + 0.5) / scale) as u32);
            let grey = page[(x.min(page.width() - 1), y.min(page.height() - 1))][0];
            Rgb([128 + grey / 2; 3])
        });
        Self { image, scale }
    }

    /// Paints ink where it lies on the scan, however it has been turned and levelled since.
    pub fn paint(&mut self, ink: &Ink, layer: Layer) {
        let (_, colour) = layer.colour();
        let coverage = ink.render(self.scale);
        for (x, y, pixel) in self.image.enumerate_pixels_mut() {
            let on_scan = [x, y].map(|place| (place as f32 + 0.5) / self.scale);
            let [x, y] = ink.from_scan(on_scan).map(|place| (place * self.scale) as u32);
            let Some(cover) = coverage.get_pixel_checked(x, y).filter(|cover| cover[0] > 0) else {
                continue;
            };
            let share = f32::from(cover[0]) / 255.0;
            for (old, new) in pixel.0.iter_mut().zip(colour) {
                *old = (f32::from(*old) + share * (f32::from(new) - f32::from(*old))) as u8;
            }
        }
    }

    /// Puts a dot at a point of the scan.
    pub fn dot(&mut self, point: [f32; 2], layer: Layer) {
        let [left, top] = point.map(|place| (place * self.scale - (DOT / 2) as f32) as u32);
        for y in top..(top + DOT).min(self.image.height()) {
            for x in left..(left + DOT).min(self.image.width()) {
                self.image[(x, y)] = Rgb(layer.colour().1);
            }
        }
    }

    pub fn into_image(self) -> RgbImage {
        self.image
    }
}
