//! From a page to its handwriting: upright, level, and without print.

use ductus_ink::{Ink, NoWriting};
use image::GrayImage;

use crate::Model;

/// What was done to a page's ink before it was described.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Corrections {
    /// The degrees by which the writing was skewed clockwise. It is 0 if the ink was not levelled.
    pub skew: f32,
    /// The right angles by which the ink was turned clockwise.
    pub quarter_turns: u8,
    /// The share of the ink that was left out as print.
    pub print_share: f32,
}

/// A page's ink, sorted and set straight.
#[derive(Clone, Debug)]
pub struct Prepared {
    /// The ink that is described, or why there is none.
    pub handwriting: Result<Ink, NoWriting>,
    /// The ink that was left out as print, type or stamps, if any was.
    pub print: Option<Ink>,
    /// What was done.
    pub corrections: Corrections,
}

impl Model {
    /// The ink that the recipe describes on a page. It does not depend on training.
    pub fn ink(&self, page: &GrayImage) -> Result<Ink, NoWriting> {
        self.prepare(page).handwriting
    }

    /// Takes a page through those of the recipe's steps that come before the descriptors.
    pub fn prepare(&self, page: &GrayImage) -> Prepared {
        let steps = &self.recipe.steps;
        let mut corrections = Corrections::default();
        let mut ink = match steps.ink.find(page) {
            Ok(ink) => ink,
            Err(cause) => return Prepared { handwriting: Err(cause), print: None, corrections },
        };
        // Levelling comes first, since print is known by its straight base line.
        if steps.level.is_some() {
            corrections.skew = ink.skew();
            ink = ink.levelled(corrections.skew);
        }
        let Some(classifier) = &self.classifier else {
            return Prepared { handwriting: Ok(ink), print: None, corrections };
        };

        let mut examination = classifier.examine(&ink);
        if steps.print_removal.is_none() {
            examination.keep_print();
        }
        if steps.upright.is_some() {
            corrections.quarter_turns = examination.quarter_turns();
        }
        let (mut handwriting, print) = match examination.split() {
            Some(split) => {
                corrections.print_share = split.left_out.area() / ink.area();
                (split.kept, Some(split.left_out))
            }
            None => (Ok(ink), None),
        };
        if let Ok(ink) = &mut handwriting {
            // A hand may slope across a form, whose straight lines have decided the first levelling.
            if steps.level.is_some() && print.is_some() {
                let skew = ink.skew();
                corrections.skew += skew;
                *ink = ink.levelled(skew);
            }
            *ink = ink.turned(corrections.quarter_turns);
        }
        Prepared { handwriting, print, corrections }
    }
}
