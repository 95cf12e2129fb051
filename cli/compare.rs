//! `ductus compare`.

use ductus::Exhibit;

use crate::output::{Format, decimal, text};

const QUERY_HELP: &str = "A and B are each a scan, one page of a scan (letters.pdf#3) or a folder \
    of one writer's scans. Add @X,Y,WIDTH,HEIGHT, in pixels or percent, for a region: \
    page.jpg@0,50%,100%,50%";

#[derive(clap::Args)]
#[command(after_help = QUERY_HELP)]
pub struct Args {
    /// One piece of handwriting
    a: String,
    /// The other
    b: String,
    #[command(flatten)]
    format: Format,
}

pub fn run(Args { a, b, format }: Args) -> anyhow::Result<()> {
    let comparison = ductus::compare(&a, &b)?;
    let row = [
        text(name(a, &comparison.first)),
        text(name(b, &comparison.second)),
        decimal(comparison.score),
    ];
    format.print(&comparison, ["first", "second", "score"], [row])?;
    Ok(format.remark(&comparison.statement())?)
}

fn name(typed: String, pages: &[Exhibit]) -> String {
    if pages.len() > 1 { format!("{typed} ({} pages)", pages.len()) } else { typed }
}
