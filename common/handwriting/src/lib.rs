//! Tells handwriting from print, and finds which way up a page is.
//!
//! ```
//! use ductus_handwriting::Classifier;
//!
//! let ink = ductus_ink::Finder::V2.find(&ductus_synth::page(0, 1, 1))?.turned(1);
//! let examination = Classifier::built_in().examine(&ink);
//! assert!(examination.split().is_none(), "there is no print");
//! assert_eq!(examination.quarter_turns(), 3);
//! # Ok::<(), ductus_ink::NoWriting>(())
//! ```
//!
//! Two small networks do the work. The first judges points of the ink by their contour descriptors.
//! The second judges each connected mark by its points, by its neighbours, and by the marks that
//! are most like it. `builtin/make.py` trains both.

mod examination;
mod features;
mod file;
mod graph;
mod layer;
mod mark_network;
mod point_network;
mod points;
mod shape;

use std::sync::{Arc, LazyLock};

use ductus_ink::Ink;
use safetensors::SafeTensors;

pub use crate::examination::Examination;
pub use crate::features::Features;
pub use crate::file::ClassifierError;
use crate::mark_network::MarkNetwork;
use crate::point_network::PointNetwork;
pub use crate::points::Point;

/// A page whose way up is in doubt is looked at again, at this many times the points.
const SECOND_EFFORT: f32 = 5.0;

/// The trained networks.
#[derive(Clone, Debug)]
pub struct Classifier {
    bytes: Arc<[u8]>,
    points: PointNetwork,
    marks: MarkNetwork,
}

impl Classifier {
    /// The classifier that comes with the program.
    pub fn built_in() -> &'static Self {
        static BUILT_IN: LazyLock<Classifier> = LazyLock::new(|| {
            Classifier::from_bytes(include_bytes!("../../../builtin/handwriting.safetensors"))
                .expect("the built-in classifier is sound")
        });
        &BUILT_IN
    }

    /// Reads and checks a stored classifier.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, ClassifierError> {
        let file = SafeTensors::deserialize(bytes)?;
        Ok(Self {
            points: PointNetwork::read(&file)?,
            marks: MarkNetwork::read(&file)?,
            bytes: bytes.into(),
        })
    }

    /// The very bytes that it was read from.
    pub fn to_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Examines a page's ink, which may lie at any quarter turn but should be level.
    pub fn examine<'a>(&self, ink: &'a Ink) -> Examination<'a> {
        let first = Some(self.examine_with(ink, 1.0)).filter(Examination::is_sure_of_turn);
        first.unwrap_or_else(|| self.examine_with(ink, SECOND_EFFORT))
    }

    fn examine_with<'a>(&self, ink: &'a Ink, effort: f32) -> Examination<'a> {
        let marks = ink.marks();
        let features = Features::of(ink, &marks, effort);
        let point_scores = self.points.score(features.descriptors.view());
        let mark_scores = self.marks.score(&features, &point_scores);
        Examination::new(marks, &features, &point_scores, &mark_scores)
    }
}
