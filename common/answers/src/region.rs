//! A rectangle on a page, for pages that hold several hands.

use std::str::FromStr;

use image::{GrayImage, imageops};

use crate::AnswerError;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Length {
    Pixels(f64),
    Percent(f64),
}

/// `X,Y,WIDTH,HEIGHT` from the upright page's top left corner, each in pixels or with a `%`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Region([Length; 4]);

impl FromStr for Region {
    type Err = AnswerError;

    fn from_str(text: &str) -> Result<Self, AnswerError> {
        let number = |text: &str| {
            text.trim().parse().ok().filter(|value: &f64| value.is_finite() && *value >= 0.0)
        };
        let length = |text: &str| match text.trim().strip_suffix('%') {
            Some(percent) => number(percent).map(Length::Percent),
            None => number(text).map(Length::Pixels),
        };
        let lengths: Option<Vec<Length>> = text.split(',').map(length).collect();
        lengths
            .and_then(|lengths| lengths.try_into().ok())
            .map(Self)
            .ok_or_else(|| AnswerError::Region(text.into()))
    }
}

impl Region {
    /// The part of `page` that the region covers. Nothing, if that is no pixel.
    pub(crate) fn crop(&self, page: &GrayImage) -> Option<GrayImage> {
        let pixels = |at: usize| match self.0[at] {
            Length::Pixels(pixels) => pixels.round() as u32,
            Length::Percent(percent) => {
                (percent / 100.0 * f64::from([page.width(), page.height()][at % 2])).round() as u32
            }
        };
        let part = imageops::crop_imm(page, pixels(0), pixels(1), pixels(2), pixels(3)).to_image();
        (!part.is_empty()).then_some(part)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pixels_and_percent_mix_and_stop_at_the_page() {
        let page = GrayImage::from_fn(200, 100, |x, y| [(x + y) as u8].into());
        let crop = |text: &str| {
            text.parse::<Region>()
                .unwrap()
                .crop(&page)
                .map(|part| (part.dimensions(), part[(0, 0)][0]))
        };
        assert_eq!(crop("10, 50%, 25%, 20"), Some(((50, 20), 60)));
        assert_eq!(crop("150,0,1e12,100%"), Some(((50, 100), 150)));
        assert_eq!(crop("200,0,10,10"), None);
        for text in ["1,2,3", "1,2,3,4,5", "-1,0,5,5", "nan,0,5,5", "a,b,c,d"] {
            assert!(text.parse::<Region>().is_err(), "{text}");
        }
    }
}
