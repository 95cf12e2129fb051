//! Turns a page upright.

use image::GrayImage;
use image::metadata::Orientation;

/// The side of the squares that are transposed one at a time, to stay in the first-level cache.
const BLOCK: usize = 32;

/// The orientation that an EXIF block gives, if any.
pub(crate) fn from_exif(exif: Option<&[u8]>) -> Orientation {
    exif.and_then(Orientation::from_exif_chunk).unwrap_or(Orientation::NoTransforms)
}

/// Does what `image`'s `apply_orientation` does, several times faster on a page of this size.
pub(crate) fn upright(page: GrayImage, orientation: Orientation) -> GrayImage {
    let (transpose, mirror, flip) = match orientation {
        Orientation::NoTransforms => return page,
        Orientation::FlipHorizontal => (false, true, false),
        Orientation::Rotate180 => (false, true, true),
        Orientation::FlipVertical => (false, false, true),
        Orientation::Rotate90FlipH => (true, false, false),
        Orientation::Rotate90 => (true, true, false),
        Orientation::Rotate270FlipH => (true, true, true),
        Orientation::Rotate270 => (true, false, true),
    };
    let mut page = if transpose { transposed(&page) } else { page };
    let width = page.width() as usize;
    // Reversing all the pixels both flips and mirrors.
    if flip {
        page.reverse();
    }
    if mirror != flip {
        page.chunks_exact_mut(width).for_each(<[u8]>::reverse);
    }
    page
}

fn transposed(page: &GrayImage) -> GrayImage {
    let (width, height) = (page.width() as usize, page.height() as usize);
    let mut turned = GrayImage::new(page.height(), page.width());
    for (band, rows) in turned.chunks_mut(BLOCK * height).enumerate() {
        for (block, source) in page.chunks(BLOCK * width).enumerate() {
            for (x, row) in (band * BLOCK..).zip(rows.chunks_exact_mut(height)) {
                for (pixel, source_row) in
                    row[block * BLOCK..].iter_mut().zip(source.chunks_exact(width))
                {
                    *pixel = source_row[x];
                }
            }
        }
    }
    turned
}

#[cfg(test)]
mod tests {
    use image::DynamicImage;

    use super::*;

    #[test]
    fn all_eight_orientations_agree_with_the_image_crate() {
        let page = GrayImage::from_fn(75, 41, |x, y| [(x * 7 + y * y) as u8].into());
        for orientation in (1..=8).filter_map(Orientation::from_exif) {
            let mut expected = DynamicImage::from(page.clone());
            expected.apply_orientation(orientation);
            assert!(upright(page.clone(), orientation) == expected.into_luma8(), "{orientation:?}");
        }
    }
}
