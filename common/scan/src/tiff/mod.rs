//! TIFF: which of a file's images are pages.

mod blocks;
mod compression;
mod directory;
mod lzw;
mod tags;

use std::io::{self, Cursor, Read, Seek};

use image::GrayImage;

use crate::error::{Fault, Result};
use crate::{Cost, Pages, orientation};
use directory::{Chain, Directory, Tag};
use tags::Image;

pub(crate) struct Tiff<'a> {
    file: &'a [u8],
    pages: Vec<Result<Directory>>,
}

impl<'a> Tiff<'a> {
    pub fn open(file: &'a [u8]) -> Result<Self> {
        Ok(Self { file, pages: pages(Chain::read(Cursor::new(file))?) })
    }

    fn image(&self, index: usize) -> Result<Image<'a>> {
        Image::new(self.pages[index].as_ref().map_err(Fault::clone)?, self.file)
    }
}

impl Pages for Tiff<'_> {
    fn count(&self) -> usize {
        self.pages.len()
    }

    fn cost(&self, index: usize) -> Result<Cost> {
        let image = self.image(index)?;
        Ok(Cost { size: image.size, scratch: blocks::scratch(&image)? })
    }

    fn decode(&self, index: usize) -> Result<GrayImage> {
        let image = self.image(index)?;
        Ok(orientation::upright(blocks::decode(&image)?, image.orientation))
    }
}

pub(crate) fn count_pages(file: impl Read + Seek) -> io::Result<usize> {
    Ok(pages(Chain::read(file)?).len())
}

/// At least one page. Where the chain breaks off, a page that fails stands for all that is lost.
fn pages(chain: Chain) -> Vec<Result<Directory>> {
    let (mut pages, copies): (Vec<_>, Vec<_>) = chain.directories.into_iter().partition(is_page);
    // A raw file's chain may hold only a preview, with the sensor's data in a sub-directory.
    let hides_raw_data = pages.is_empty() && copies.iter().any(|copy| copy.has(Tag::SubIfds));
    if hides_raw_data || pages.iter().any(|page| page.has(Tag::DngVersion)) {
        return vec![Err(Fault::unsupported("camera raw data (DNG, NEF or the like)"))];
    }
    if pages.is_empty() && !chain.broken {
        // A level that was cut out of a pyramid is still marked as a copy.
        pages.extend(copies.into_iter().max_by_key(|copy| copy.number(Tag::ImageWidth)));
    }
    let lost = (chain.broken || pages.is_empty()).then_some(Err(Fault::CutOff));
    pages.into_iter().map(Ok).chain(lost).collect()
}

/// Whether an image is neither a smaller copy of another nor a mask for one.
fn is_page(directory: &Directory) -> bool {
    const REDUCED_OR_MASK: u64 = 0b101;
    // The older tag has a value where the newer has bits.
    const REDUCED: u64 = 2;
    directory.number(Tag::NewSubfileType).unwrap_or(0) & REDUCED_OR_MASK == 0
        && directory.number(Tag::SubfileType) != Some(REDUCED)
}
