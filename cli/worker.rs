//! `ductus worker`.

use std::time::Duration;

use crate::{
    process_args::{ContactArgs, ResourceArgs},
    signals,
};

#[derive(clap::Args)]
#[command(after_help = "A worker opens no port and keeps no state. It needs the job's inputs and \
output at the same paths as the coordinator, and it exits when the job ends.")]
pub struct Args {
    #[command(flatten)]
    contact: ContactArgs,
    #[command(flatten)]
    resources: ResourceArgs,
    /// How long to wait for a coordinator that is not there, at the start or later
    #[arg(long, value_name = "SECONDS", default_value_t = ductus::DEFAULT_WAIT.as_secs() as u32)]
    wait: u32,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let contact = args.contact.contact()?;
    let wait = Duration::from_secs(args.wait.into());
    ductus::work(&contact, &args.resources.resources(), wait, &signals::stop_token()?)?;
    tracing::info!("The job is done");
    Ok(())
}
