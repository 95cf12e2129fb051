//! `ductus cluster`.

use ductus_answers::Collection;
use ductus_archive::Location;
use serde::Serialize;

use crate::output::{Format, number, text};

#[derive(clap::Args)]
pub struct Args {
    /// The archive that `ductus run` made
    dir: Location,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Page<'a> {
    id: &'a str,
    hand: u32,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let collection = Collection::open(&args.dir, None)?;
    let hands = collection.hands()?;
    let pages =
        (1..).zip(&hands).flat_map(|(hand, pages)| pages.iter().map(move |&page| (hand, page)));
    let pages: Vec<Page> =
        pages.map(|(hand, page)| Page { id: collection.id(page), hand }).collect();
    args.format.print(
        &pages,
        ["id", "hand"],
        pages.iter().map(|page| [text(page.id), number(page.hand)]),
    )?;
    let single = hands.iter().filter(|pages| pages.len() == 1).count();
    tracing::info!(
        "pages: {}; hands: {}, of which {single} with a single page",
        pages.len(),
        hands.len()
    );
    Ok(())
}
