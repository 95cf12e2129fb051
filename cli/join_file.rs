//! `ductus join-file`.

use std::path::PathBuf;

#[derive(clap::Args)]
#[command(after_help = "`ductus run --join-file` makes the file by itself. Use this when workers \
share no disk with the coordinator, to put the file into a secret store first.")]
pub struct Args {
    /// The file for workers; the coordinator's key goes beside it, as FILE.key
    file: PathBuf,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    ductus::create_join_file(&args.file)?;
    let file = args.file.display();
    tracing::info!(
        "Wrote {file} for the coordinator and its workers, and {file}.key for the coordinator alone"
    );
    Ok(())
}
