//! The options that the long-running commands share: threads, memory and the way to a coordinator.

use std::{num::NonZeroUsize, path::PathBuf};

use anyhow::Context;
use ductus::{ChildCommand, Contact, Resources};

/// Less is a slip, such as `--memory 4` for 4G.
const LEAST_MEMORY: u64 = 16 << 20;

/// What a process may use.
#[derive(clap::Args, Default)]
pub struct ResourceArgs {
    /// Threads for computing [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Memory to plan for, such as 4G; a page that needs more runs alone [default: 1G a thread, at
    /// most 60% of the machine's]
    #[arg(long, value_name = "SIZE", value_parser = parse_memory)]
    memory: Option<u64>,
}

fn parse_memory(text: &str) -> Result<u64, &'static str> {
    let bytes = parse_size::Config::new().with_binary().parse_size(text).ok();
    bytes.filter(|&bytes| bytes >= LEAST_MEMORY).ok_or("expected a size of 16M or more, such as 4G")
}

impl ResourceArgs {
    pub fn resources(&self) -> Resources {
        let child_command = std::env::current_exe()
            .map(|program| ChildCommand { program, arguments: vec!["try-pages".into()] });
        Resources { threads: self.threads, memory: self.memory, child_command: child_command.ok() }
    }
}

/// Where a coordinator is.
#[derive(clap::Args)]
pub struct ContactArgs {
    /// The coordinator's host:port; with --join-file, it replaces the file's
    #[arg(long, value_name = "ADDR")]
    coordinator: Option<String>,
    /// The coordinator's join file, which any other machine needs
    #[arg(long, value_name = "FILE")]
    join_file: Option<PathBuf>,
}

impl ContactArgs {
    pub fn contact(self) -> anyhow::Result<Contact> {
        Ok(match self.join_file {
            Some(path) => Contact::JoinFile { path, address: self.coordinator },
            None => {
                Contact::Loopback(self.coordinator.context("give --coordinator or --join-file")?)
            }
        })
    }
}
