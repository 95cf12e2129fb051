//! The arguments that the commands which question an archive share.

use ductus_answers::{AnswerError, Collection};
use ductus_archive::Location;

pub const QUERY_HELP: &str = "A page's id, a scan, one page of a scan (letters.pdf#3) or a folder of \
    scans. Add @X,Y,WIDTH,HEIGHT, in pixels or percent, for a region: page.jpg@0,50%,100%,50%";

/// An archive whose scans may be read.
#[derive(clap::Args)]
pub struct ArchiveArgs {
    /// The archive that `ductus run` made
    pub dir: Location,
    /// The folder that the archive's scans are in now, if they have moved
    #[arg(long, value_name = "FOLDER")]
    scans: Option<Location>,
}

impl ArchiveArgs {
    pub fn open(&self) -> Result<Collection, AnswerError> {
        Collection::open(&self.dir, self.scans.clone())
    }
}

/// Parses a rate, written as `0.01` or `1%`.
pub fn rate(text: &str) -> Result<f64, &'static str> {
    let rate = match text.strip_suffix('%') {
        Some(percent) => percent.trim().parse().map(|percent: f64| percent / 100.0),
        None => text.parse(),
    };
    rate.ok()
        .filter(|&rate| 0.0 < rate && rate < 1.0)
        .ok_or("write a rate between 0 and 1, such as 0.01 or 1%")
}
