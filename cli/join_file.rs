//! `ductus join-file`.

use std::path::PathBuf;

use ductus_proto::JoinFile;

#[derive(clap::Args)]
#[command(after_help = "`ductus run --join-file` makes the file by itself. Use this when workers \
share no disk with the coordinator, to put the file into a secret store first.")]
pub struct Args {
    /// The file for workers; the coordinator's key goes beside it, as FILE.key
    file: PathBuf,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let file = args.file.display();
    anyhow::ensure!(!args.file.exists(), "{file} exists already; delete it to make a new token");
    JoinFile::read_or_create(&args.file)?;
    tracing::info!(
        "Wrote {file} for the coordinator and its workers, and {file}.key for the coordinator alone"
    );
    Ok(())
}
