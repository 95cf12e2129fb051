//! The limits on a page's size.

use image::GrayImage;

use crate::error::{Fault, Result};
use crate::memory_map::prefer_large_pages;

/// The most pixels that a page may have. A0 at 600 dpi has 558 million.
pub const MAX_PIXELS: u64 = 600_000_000;

/// The most pixels along either side of a page: a roll of eight metres at 600 dpi.
pub const MAX_SIDE: u64 = 200_000;

/// A size within the limits. Pixels are only ever allocated through one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Size {
    width: u32,
    height: u32,
}

impl Size {
    pub fn new(width: impl Into<u64>, height: impl Into<u64>) -> Result<Self> {
        let (width, height) = (width.into(), height.into());
        if width == 0 || height == 0 {
            return Err(Fault::damaged("its header gives no width or no height"));
        }
        if width.max(height) > MAX_SIDE || width * height > MAX_PIXELS {
            return Err(Fault::TooLarge { width, height });
        }
        Ok(Self { width: width as u32, height: height as u32 })
    }

    pub fn width(self) -> usize {
        self.width as usize
    }

    pub fn height(self) -> usize {
        self.height as usize
    }

    pub fn pixels(self) -> u64 {
        u64::from(self.width) * u64::from(self.height)
    }

    /// A black page. The system backs it only as it is written, so a lying header costs nothing.
    pub fn canvas(self) -> GrayImage {
        let mut page = GrayImage::new(self.width, self.height);
        prefer_large_pages(&mut page);
        page
    }
}
