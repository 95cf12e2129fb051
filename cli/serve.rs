//! `ductus serve`.

use std::io::{self, Write};

use ductus_web::Server;

use crate::asking::ArchiveArgs;
use crate::remedy;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    archive: ArchiveArgs,
    /// The port on 127.0.0.1 to listen on [default: any free one]
    #[arg(long)]
    port: Option<u16>,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let archive = args.archive.open()?;
    let port = args.port.unwrap_or(0);
    tokio::runtime::Runtime::new()?.block_on(async {
        let server = Server::bind(archive, port, remedy::questions::explain).await?;
        tracing::info!("open this link, and keep it to yourself; Ctrl-C stops the server");
        writeln!(io::stdout(), "{}", server.link())?;
        Ok(server.run().await?)
    })
}
