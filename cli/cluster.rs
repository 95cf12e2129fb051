//! `ductus cluster`.

use ductus::{Archive, Location};

use crate::output::{Format, number, text};

#[derive(clap::Args)]
pub struct Args {
    /// The archive that `ductus run` made
    dir: Location,
    #[command(flatten)]
    format: Format,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let hands = Archive::open_at(&args.dir)?.hands()?;
    let pages = hands.pages();
    let rows = pages.iter().map(|page| [text(page.id), number(page.hand)]);
    args.format.print(&pages, ["id", "hand"], rows)?;
    tracing::info!("{}", hands.summary());
    Ok(())
}
