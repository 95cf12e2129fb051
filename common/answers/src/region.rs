//! A rectangle on a page, for pages that hold several hands.

use std::ops::Range;
use std::str::FromStr;

use image::{GrayImage, imageops};

use crate::AnswerError;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Length {
    Pixels(f64),
    Percent(f64),
}

impl Length {
    fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let percent = text.strip_suffix('%');
        let value: f64 = percent.unwrap_or(text).trim().parse().ok()?;
        if !value.is_finite() || value < 0.0 {
            return None;
        }
        Some(if percent.is_some() { Self::Percent(value) } else { Self::Pixels(value) })
    }

    /// The length in pixels, along a side of the page that has `side` pixels.
    fn pixels(self, side: u32) -> u32 {
        match self {
            Self::Pixels(pixels) => pixels.round() as u32,
            Self::Percent(percent) => (percent / 100.0 * f64::from(side)).round() as u32,
        }
    }
}

/// `X,Y,WIDTH,HEIGHT` from the upright page's top left corner, each in pixels or with a `%`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Region {
    x: Length,
    y: Length,
    width: Length,
    height: Length,
}

impl FromStr for Region {
    type Err = AnswerError;

    fn from_str(text: &str) -> Result<Self, AnswerError> {
        let lengths: Option<Vec<Length>> = text.split(',').map(Length::parse).collect();
        match lengths.as_deref() {
            Some(&[x, y, width, height]) => Ok(Self { x, y, width, height }),
            _ => Err(AnswerError::Region(text.into())),
        }
    }
}

impl Region {
    /// Its X, Y, width and height in the pixels of `page`.
    pub(crate) fn on(&self, page: &GrayImage) -> [u32; 4] {
        let (width, height) = page.dimensions();
        [
            self.x.pixels(width),
            self.y.pixels(height),
            self.width.pixels(width),
            self.height.pixels(height),
        ]
    }

    /// The part of `page` that the region covers. Nothing, if that is no pixel.
    pub(crate) fn crop(&self, page: &GrayImage) -> Option<GrayImage> {
        let [x, y, width, height] = self.on(page);
        let part = imageops::crop_imm(page, x, y, width, height).to_image();
        (!part.is_empty()).then_some(part)
    }
}

/// Where in its file some pixels lie.
#[derive(Clone, Debug)]
pub(crate) struct Place {
    page: usize,
    /// The columns, and then the rows.
    ranges: [Range<u32>; 2],
}

impl Place {
    /// The place of `pixels` that begin at this `corner` of a page.
    pub fn new(page: usize, [x, y]: [u32; 2], pixels: &GrayImage) -> Self {
        Self { page, ranges: [x..x + pixels.width(), y..y + pixels.height()] }
    }

    /// Whether the two share over a quarter of the smaller one. Boxes that are drawn around two
    /// neighbouring passages overlap by less.
    pub fn overlaps(&self, other: &Self) -> bool {
        let shared = [0, 1].map(|axis| {
            let [ours, theirs] = [&self.ranges[axis], &other.ranges[axis]];
            ours.start.max(theirs.start)..ours.end.min(theirs.end)
        });
        self.page == other.page && 4 * area(&shared) > area(&self.ranges).min(area(&other.ranges))
    }
}

fn area([columns, rows]: &[Range<u32>; 2]) -> usize {
    columns.len() * rows.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The size and the first pixel of that region of a page whose pixels are x + y.
    fn crop(region: &str) -> Option<((u32, u32), u8)> {
        let page = GrayImage::from_fn(200, 100, |x, y| [(x + y) as u8].into());
        let part = region.parse::<Region>().unwrap().crop(&page)?;
        Some((part.dimensions(), part[(0, 0)][0]))
    }

    #[test]
    fn pixels_and_percent_mix_and_stop_at_the_page() {
        assert_eq!(crop("10, 50%, 25%, 20"), Some(((50, 20), 60)));
        assert_eq!(crop("150,0,1e12,100%"), Some(((50, 100), 150)));
        assert_eq!(crop("200,0,10,10"), None);
        for text in ["1,2,3", "1,2,3,4,5", "-1,0,5,5", "nan,0,5,5", "a,b,c,d"] {
            assert!(text.parse::<Region>().is_err(), "{text}");
        }
    }
}
