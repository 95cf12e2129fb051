//! Scanned PDF: the images of a page, at the resolution they were scanned with.
//!
//! Text, drawings and annotations are left out. On a scanned page they are what software added
//! afterwards: recognised text, page numbers and stamps.

mod colour;
mod content;
mod geometry;
mod layers;
mod raster;

use std::sync::Arc;

use hayro_syntax::LoadPdfError;
use hayro_syntax::object::Dict;
use image::GrayImage;

use crate::error::{Fault, Result};
use crate::{Cost, File, Pages};
use layers::Sheet;

pub(crate) struct Pdf {
    document: hayro_syntax::Pdf,
    /// Whether pages are missing. A last page that fails then stands for them.
    incomplete: bool,
}

/// The parser's share in the file.
struct Shared(File);

impl AsRef<[u8]> for Shared {
    fn as_ref(&self) -> &[u8] {
        (*self.0).as_ref()
    }
}

impl Pdf {
    pub fn open(file: &File) -> Result<Self> {
        let bytes = Shared(Arc::clone(file));
        // The parser would mend a cut-off file, and quietly leave out the images that are lost.
        let mut marks = bytes.as_ref().windows(5).rev();
        if marks.find(|&mark| mark == b"%%EOF" || mark == b"endob" || mark == b"0 obj")
            != Some(b"%%EOF")
        {
            return Err(Fault::CutOff);
        }
        let document = hayro_syntax::Pdf::new(Arc::new(bytes)).map_err(|error| match error {
            LoadPdfError::Decryption(_) => Fault::unsupported("a password"),
            LoadPdfError::Invalid => Fault::damaged("its pages cannot be found"),
        })?;
        // The parser makes do with whichever pages it finds, so compare them with the stated count.
        let xref = document.xref();
        let found = document.pages().len();
        let stated = xref
            .get::<Dict>(xref.root_id())
            .and_then(|root| root.get::<Dict>("Pages")?.get::<usize>("Count"));
        let incomplete = found == 0 || stated.is_some_and(|stated| stated > found);
        Ok(Self { document, incomplete })
    }

    fn sheet(&self, index: usize) -> Result<Sheet<'_>> {
        Sheet::new(
            self.document.pages().get(index).ok_or_else(|| Fault::damaged("pages are missing"))?,
        )
    }
}

impl Pages for Pdf {
    fn count(&self) -> usize {
        self.document.pages().len() + usize::from(self.incomplete)
    }

    fn cost(&self, index: usize) -> Result<Cost> {
        Ok(self.sheet(index)?.cost())
    }

    fn decode(&self, index: usize) -> Result<GrayImage> {
        self.sheet(index)?.paint()
    }
}
