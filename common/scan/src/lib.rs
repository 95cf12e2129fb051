//! Turns the bytes of a scan into upright grey pages.
//!
//! A file is recognised by its content, never by its name. Whatever the container, a page comes out
//! as 8-bit grey, turned as its metadata says and laid on white, so that lossless copies of a page
//! give equal pixels. A page with pixels missing is an error, and no input panics.

mod error;
mod fax;
mod format;
mod jpeg;
mod jpeg2000;
mod litter;
mod memory_map;
mod orientation;
mod pdf;
mod plain;
mod png;
mod samples;
mod size;
mod tiff;

use std::io::{self, Read, Seek};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use image::GrayImage;

pub use error::ScanError;
use error::{Fault, Result};
use format::Format;
pub use litter::is_candidate;
use size::Size;
pub use size::{MAX_PIXELS, MAX_SIDE};

/// What a format's module knows of one file.
trait Pages: Send + Sync {
    fn count(&self) -> usize {
        1
    }

    /// Reads no more than the page's header.
    fn cost(&self, index: usize) -> Result<Cost>;

    fn decode(&self, index: usize) -> Result<GrayImage>;
}

/// What it takes to decode a page.
struct Cost {
    size: Size,
    /// The bytes that the decoder holds at its peak, beside the page.
    scratch: u64,
}

/// A file's contents, wherever they are held. A volume may be gigabytes, so they are never copied.
type File = Arc<dyn AsRef<[u8]> + Send + Sync>;
type Parsed<'a> = Box<dyn Pages + 'a>;

self_cell::self_cell!(
    struct Contents {
        owner: File,
        #[covariant]
        dependent: Parsed,
    }
);

/// A file of one or more pages, which are decoded on demand.
pub struct Scan {
    format: Format,
    contents: Contents,
}

impl Scan {
    /// Recognises the file and finds its pages, without decoding any.
    pub fn open(bytes: impl AsRef<[u8]> + Send + Sync + 'static) -> Result<Self, ScanError> {
        let format = Format::of(bytes.as_ref())?;
        let contents = guarded(format, || {
            Contents::try_new(Arc::new(bytes), |file| {
                let bytes = (**file).as_ref();
                Ok(match format {
                    Format::Tiff => Box::new(tiff::Tiff::open(bytes)?),
                    Format::Jpeg => Box::new(jpeg::Jpeg(bytes)),
                    Format::Png => Box::new(png::Png(bytes)),
                    Format::Jpeg2000 => Box::new(jpeg2000::Jpeg2000(bytes)),
                    Format::Pdf => Box::new(pdf::Pdf::open(file)?),
                    Format::Plain(format) => Box::new(plain::Plain { bytes, format }),
                })
            })
        })?;
        Ok(Self { format, contents })
    }

    /// The whole file.
    pub fn bytes(&self) -> &[u8] {
        (**self.contents.borrow_owner()).as_ref()
    }

    /// How many pages the file has: at least one. Thumbnails and pyramid levels do not count.
    pub fn pages(&self) -> usize {
        self.contents.borrow_dependent().count()
    }

    /// How many pixels a page has, by its header; 0 if [`Self::page`] will refuse it at once.
    pub fn pixels(&self, index: usize) -> u64 {
        self.read(index, |pages| pages.cost(index)).map_or(0, |cost| cost.size.pixels())
    }

    /// The most bytes that [`Self::page`] will hold, by the header: the page, a turned copy of it
    /// and the decoder's own needs.
    pub fn memory(&self, index: usize) -> u64 {
        let cost = self.read(index, |pages| pages.cost(index));
        cost.map_or(0, |cost| 2 * cost.size.pixels() + cost.scratch)
    }

    /// Decodes a page, counting from 0.
    pub fn page(&self, index: usize) -> Result<GrayImage, ScanError> {
        self.read(index, |pages| pages.decode(index))
    }

    fn read<T>(
        &self,
        index: usize,
        what: impl FnOnce(&dyn Pages) -> Result<T>,
    ) -> Result<T, ScanError> {
        if index >= self.pages() {
            return Err(ScanError::NoSuchPage {
                number: index.saturating_add(1),
                pages: self.pages(),
            });
        }
        guarded(self.format, || what(&**self.contents.borrow_dependent()))
    }
}

impl std::fmt::Debug for Scan {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "a {} of {} pages", self.format.name(), self.pages())
    }
}

/// Counts a file's pages as [`Scan::pages`] would, reading only the headers of all but a PDF.
///
/// A damaged or foreign file counts as one page, so that decoding it reports the cause. An error
/// means that the reader itself failed.
pub fn count_pages(mut file: impl Read + Seek) -> io::Result<usize> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.by_ref().take(format::SIGNATURE_BYTES).read_to_end(&mut bytes)?;
    match Format::of(&bytes) {
        Ok(Format::Tiff) => tiff::count_pages(file),
        Ok(Format::Pdf) => {
            file.read_to_end(&mut bytes)?;
            Ok(Scan::open(bytes).map_or(1, |scan| scan.pages()))
        }
        _ => Ok(1),
    }
}

/// Names the format in a fault. A decoder that panics on a damaged file costs that page alone.
fn guarded<T>(format: Format, work: impl FnOnce() -> Result<T>) -> Result<T, ScanError> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(Fault::damaged("its decoder gave up")))
        .map_err(|fault| fault.in_format(format.name()))
}
