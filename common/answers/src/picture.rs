//! Pages as JPEG files that any browser can show.

use image::codecs::jpeg::JpegEncoder;
use image::{GrayImage, imageops};

use crate::{AnswerError, Archive, Query};

/// JPEG's quality. Thin strokes show no ringing at it.
const QUALITY: u8 = 85;

impl Archive {
    /// The query's pixels, shrunk if need be to the area of a square of `side`, as a JPEG file.
    pub fn picture(&self, query: &Query, side: u16) -> Result<Vec<u8>, AnswerError> {
        Ok(jpeg(self.pixels(self.model()?, query)?, side))
    }
}

fn jpeg(mut page: GrayImage, side: u16) -> Vec<u8> {
    let width = f64::from(page.width());
    let height = f64::from(page.height());
    let scale_for_area = f64::from(side) / (width * height).sqrt();
    // JPEG stores each side in 16 bits.
    let scale = scale_for_area.min(f64::from(u16::MAX) / width.max(height));
    if scale < 1.0 {
        let [width, height] = [width, height].map(|side| (side * scale).round().max(1.0) as u32);
        page = imageops::thumbnail(&page, width, height);
    }
    let mut bytes = Vec::new();
    JpegEncoder::new_with_quality(&mut bytes, QUALITY)
        .encode_image(&page)
        .expect("both sides fit in 16 bits");
    bytes
}
