//! The steps from a page's pixels to its ink, in each version that a stored model may name.

use image::GrayImage;
use serde::{Deserialize, Serialize};

use crate::binarise::{self, Binarised};
use crate::frame::Frame;
use crate::runs::Runs;
use crate::{Ink, NoWriting, clutter, verdict};

/// A version of the ink finder. A released version never changes, since stored models need it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Finder {
    /// The finder of format 1 archives.
    V1,
    /// It also keeps pencil whole and pale ink beside black, reads dithered scans and single words,
    /// and leaves out textured backdrops, show-through, and ruling that is dashed or skewed.
    V2,
}

/// The marks that a finder left out, to be drawn. Both parts are in the scan's own frame. Either
/// may be empty, and then its sizes are not numbers.
#[derive(Clone, Debug)]
pub struct LeftOut {
    /// Ruled lines, and the straight edges of leaves and rulers.
    pub ruling: Ink,
    /// Specks, blots and marks that lie far from any letter, or all marks if they are no writing.
    pub clutter: Ink,
}

impl Finder {
    /// Finds the writing, dark on light or light on dark, and leaves out stains, borders, ruled
    /// lines and specks.
    pub fn find(self, page: &GrayImage) -> Result<Ink, NoWriting> {
        let binarised = binarise::find(page, self)?;
        let unruled = clutter::without_ruling(&binarised.runs, binarised.pen, self);
        self.writing_among(unruled, &binarised, page)
    }

    /// The `marks` without strays, if they are writing.
    fn writing_among(
        self,
        mut marks: clutter::Image,
        binarised: &Binarised,
        page: &GrayImage,
    ) -> Result<Ink, NoWriting> {
        let &Binarised { step, light_on_dark, mottled, .. } = binarised;
        marks.remove_strays();
        let ink = Ink::measured(marks.rows, marks.columns, step, Frame::of(page), light_on_dark);
        let is_writing = verdict::is_writing(&ink, binarised.runs.len(), mottled, self);
        if is_writing { Ok(ink) } else { Err(NoWriting::Clutter) }
    }

    /// What stands out from the paper but is not in the ink that [`find`](Self::find) gives, unless
    /// nothing stands out. It takes as long as finding the ink does.
    pub fn left_out(self, page: &GrayImage) -> Option<LeftOut> {
        let binarised = binarise::find(page, self).ok()?;
        let Binarised { ref runs, step, pen, light_on_dark, .. } = binarised;
        let marks = clutter::without_ruling(runs, pen, self);
        let unruled = marks.rows.clone();
        let strays = match self.writing_among(marks, &binarised, page) {
            Ok(ink) => unruled.without(&ink.rows),
            Err(_) => unruled.clone(),
        };
        let [ruling, clutter] = [runs.without(&unruled), strays].map(|rows: Runs| {
            let columns = rows.transposed();
            Ink::measured(rows, columns, step, Frame::of(page), light_on_dark)
        });
        Some(LeftOut { ruling, clutter })
    }
}
