//! `ductus search`.

use std::num::NonZeroUsize;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use ductus::{Exclude, Matches, SearchOptions};

use crate::asking::{ArchiveArgs, QUERY_HELP};
use crate::output::{Format, decimal, number, text};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    archive: ArchiveArgs,
    #[arg(value_name = "QUERY", required = true, help = QUERY_HELP)]
    queries: Vec<String>,
    /// How many matches to show for each query
    #[arg(long, value_name = "K", default_value = "10")]
    top: NonZeroUsize,
    /// Add to each page its nearest pages by the same hand before scoring; finds more of a hand's pages
    #[arg(long)]
    rerank: bool,
    /// Leave out the pages of the query's own file or folder
    #[arg(long, value_name = "OWN", value_parser = exclusion())]
    exclude: Option<Exclude>,
    #[command(flatten)]
    format: Format,
}

fn exclusion() -> impl TypedValueParser<Value = Exclude> {
    PossibleValuesParser::new(["file", "folder"])
        .map(|own| if own == "file" { Exclude::File } else { Exclude::Folder })
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let archive = args.archive.open()?;
    let options = SearchOptions { top: args.top.get(), rerank: args.rerank, exclude: args.exclude };
    let answers = archive.search_samples(&archive.samples_of(&args.queries)?, options)?;
    Ok(print(&answers, args.format)?)
}

pub fn print(answers: &[Matches], format: Format) -> std::io::Result<()> {
    let mut rows = Vec::new();
    for answer in answers {
        for (rank, found) in (1..).zip(&answer.matches) {
            // A table for people names each query once.
            let query = if rank > 1 && format.is_for_people() { "" } else { &answer.query };
            let note = if found.duplicate { "duplicate" } else { "" };
            rows.push([
                text(query),
                number(rank),
                decimal(found.score),
                text(&found.id),
                text(note),
            ]);
        }
    }
    format.print(&answers, ["query", "rank", "score", "id", "note"], rows)
}
