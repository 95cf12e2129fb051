//! `ductus worker`.

use std::time::Duration;

use crate::runtime::{self, Contact, Resources};

#[derive(clap::Args)]
#[command(after_help = "A worker opens no port and keeps no state. It needs the job's inputs and \
output at the same paths as the coordinator, and it exits when the job ends.")]
pub struct Args {
    #[command(flatten)]
    contact: Contact,
    #[command(flatten)]
    resources: Resources,
    /// How long to wait for a coordinator that is not there, at the start or later
    #[arg(long, value_name = "SECONDS", default_value_t = 600)]
    wait: u32,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let options = args.resources.start(1)?(args.contact.dialer()?);
    let options =
        ductus_worker::Options { patience: Duration::from_secs(args.wait.into()), ..options };
    runtime::block_on(async |stop| {
        ductus_worker::work(options, stop.clone()).await?;
        // An engine restarts what fails, and a pre-empted worker is wanted back.
        anyhow::ensure!(
            !stop.is_cancelled(),
            "stopped. This worker's tasks went back to the coordinator"
        );
        tracing::info!("The job is done");
        Ok(())
    })
}
