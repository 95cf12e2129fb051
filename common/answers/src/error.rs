//! Why a question has no answer. Each message says what to do, in words that suit any caller.

use ductus_archive::{ArchiveError, Location};
use ductus_labels::LabelError;
use ductus_model::NoWriting;
use ductus_retrieval::StoreError;
use ductus_retrieval::calibrate::FEWEST_WRITERS;
use ductus_retrieval::evaluate::EvaluationError;
use ductus_scan::ScanError;

use crate::compare::MOST_PAGES;

/// Why a question has no answer.
#[derive(Debug, thiserror::Error)]
pub enum AnswerError {
    /// The archive, or a file, cannot be read.
    #[error(transparent)]
    Archive(#[from] ArchiveError),
    /// The vectors cannot be read.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// The labels allow no evaluation.
    #[error(transparent)]
    Evaluation(#[from] EvaluationError),
    /// The labels cannot be used.
    #[error(transparent)]
    Labels(#[from] LabelError),
    /// The query names nothing.
    #[error("{name:?} is neither a file nor a page of the archive, whose ids look like {like:?}")]
    Unknown {
        /// The query.
        name: String,
        /// The id that is most like it.
        like: String,
    },
    /// The query names nothing, and there is no archive to look in.
    #[error("there is no file or folder {0:?}")]
    NoSuchFile(String),
    /// One side of a comparison is a whole collection.
    #[error(
        "{name:?} holds {pages} pages, and at most {MOST_PAGES} are compared: make an archive of them"
    )]
    TooManyPages {
        /// The query.
        name: String,
        /// How many pages it names.
        pages: usize,
    },
    /// The query names two things.
    #[error("{0:?} is a page of the archive and also a different file here: write id:{0} or ./{0}")]
    Ambiguous(String),
    /// The query is a page that the job skipped.
    #[error("{id:?} was skipped when the archive was made ({reason}): choose another page")]
    Skipped {
        /// The page.
        id: String,
        /// Why it has no vector.
        reason: String,
    },
    /// The query is no image that can be decoded.
    #[error("cannot read {name:?}: {cause}. Save it again as PNG, JPEG or TIFF")]
    Unreadable {
        /// The query.
        name: String,
        /// What is wrong with it.
        cause: ScanError,
    },
    /// The query's file does not have the page that was asked for.
    #[error("{name:?} is not in its file, whose pages are numbered 1 to {pages}")]
    NoSuchPage {
        /// The query.
        name: String,
        /// How many pages there are.
        pages: usize,
    },
    /// There is nothing on the query to describe.
    #[error("{name:?} has {cause}. Choose a page or a region with a line of handwriting or more")]
    Blank {
        /// The query.
        name: String,
        /// What was found.
        cause: NoWriting,
    },
    /// A folder or a file of several pages gave no query.
    #[error("{0:?} holds no readable page with writing on it")]
    Empty(String),
    /// A region is not four lengths.
    #[error(
        "{0:?} is no region: write X,Y,WIDTH,HEIGHT in pixels or percent, as in 0,50%,100%,50%"
    )]
    Region(String),
    /// A region misses its page.
    #[error("the region of {name:?} lies outside the page, which is {} × {} pixels", size.0, size.1)]
    Outside {
        /// The query.
        name: String,
        /// The page's width and height.
        size: (u32, u32),
    },
    /// A page's scan is not where the job read it.
    #[error("the scan {0} is gone. If the scans have moved, give their new folder")]
    Moved(Location),
    /// One page was needed, and the query is several.
    #[error("{name:?} holds several pages: question one of them, such as {first:?}")]
    SeveralQuestioned {
        /// The query.
        name: String,
        /// Its first page with writing.
        first: String,
    },
    /// A verification was given nothing to compare with.
    #[error("there is no known page to compare with: name one or more")]
    NoKnownPage,
    /// The labels are too few to calibrate on.
    #[error(
        "a calibration needs {FEWEST_WRITERS} writers with two or more different pages each, and \
         the labels give {0}: label more pages"
    )]
    TooFewWriters(usize),
    /// Too few of the labelled writers are new to the model.
    #[error(
        "the labels that the job was given taught the model {0} of these writers, who so score \
         better than anyone new would. Calibrate on {FEWEST_WRITERS} or more others, or on an \
         archive made without labels"
    )]
    LearntWriters(usize),
    /// The calibration that was asked for is not there.
    #[error("the calibration {0} does not exist")]
    NoCalibration(Location),
    /// A calibration's file is damaged, or of another format.
    #[error("cannot use the calibration in {0} ({1}): calibrate again")]
    Calibration(Location, String),
    /// The model could not be fitted again without some writers.
    #[error("cannot calibrate for new scans: {0}")]
    Refit(#[from] ductus_model::ModelError),
}
