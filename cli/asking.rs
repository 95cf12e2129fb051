//! The arguments that the commands which question an archive share.

use ductus::{AnswerError, Archive, Location};

pub const QUERY_HELP: &str = "A page's id, a scan, one page of a scan (letters.pdf#3) or a folder of \
    scans. Add @X,Y,WIDTH,HEIGHT, in pixels or percent, for a region: page.jpg@0,50%,100%,50%";

/// An archive whose scans may be read.
#[derive(clap::Args)]
pub struct ArchiveArgs {
    /// The archive that `ductus run` made
    dir: Location,
    /// The folder that the archive's scans are in now, if they have moved
    #[arg(long, value_name = "FOLDER")]
    scans: Option<Location>,
}

impl ArchiveArgs {
    pub fn open(&self) -> Result<Archive, AnswerError> {
        let archive = Archive::open_at(&self.dir)?;
        Ok(match &self.scans {
            Some(scans) => archive.with_scans(scans.clone()),
            None => archive,
        })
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
