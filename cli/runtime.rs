//! What the long-running commands share: threads, memory, signals and the way to a coordinator.

use std::{num::NonZeroUsize, path::PathBuf};

use anyhow::Context;
use ductus_proto::Dialer;
use tokio_util::sync::CancellationToken;

/// What a process may use.
#[derive(clap::Args, Default)]
pub struct Resources {
    /// Threads for computing [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Memory to plan for, such as 4G; a page that needs more runs alone [default: 1G a thread, at
    /// most 60% of the machine's]
    #[arg(long, value_name = "SIZE", value_parser = parse_memory)]
    memory: Option<u64>,
}

fn parse_memory(text: &str) -> Result<u64, String> {
    let bytes = parse_size::Config::new().with_binary().parse_size(text).ok();
    bytes
        .filter(|&bytes| bytes >= 16 << 20)
        .ok_or("expected a size of 16M or more, such as 4G".into())
}

impl Resources {
    /// Starts the threads, and returns the options for each of `workers` that share this process.
    pub fn start(
        &self,
        workers: usize,
    ) -> anyhow::Result<impl Fn(Dialer) -> ductus_worker::Options + use<>> {
        if let Some(threads) = self.threads {
            anyhow::ensure!(threads.get() <= 4096, "--threads must be at most 4096");
            rayon::ThreadPoolBuilder::new().num_threads(threads.get()).build_global()?;
        }
        let memory = self
            .memory
            .unwrap_or_else(|| ductus_worker::default_memory(rayon::current_num_threads()));
        let (memory, program) = (memory / workers.max(1) as u64, std::env::current_exe().ok());
        Ok(move |dialer| ductus_worker::Options {
            memory,
            program: program.clone(),
            ..ductus_worker::Options::new(dialer)
        })
    }
}

/// Where a coordinator is.
#[derive(clap::Args)]
pub struct Contact {
    /// The coordinator's host:port; with --join-file, it replaces the file's
    #[arg(long, value_name = "ADDR")]
    coordinator: Option<String>,
    /// The coordinator's join file, which any other machine needs
    #[arg(long, value_name = "FILE")]
    join_file: Option<PathBuf>,
}

impl Contact {
    pub fn dialer(self) -> anyhow::Result<Dialer> {
        Ok(match self.join_file {
            Some(join_file) => Dialer::Secure { join_file, address: self.coordinator },
            None => {
                Dialer::Loopback(self.coordinator.context("give --coordinator or --join-file")?)
            }
        })
    }
}

/// Runs `work` to its end, with a token that Ctrl-C and SIGTERM cancel.
pub fn block_on<T>(
    work: impl AsyncFnOnce(CancellationToken) -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    // The computing is rayon's; these threads only move messages.
    let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(4));
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build()?;
    let result = runtime.block_on(async {
        let stop = CancellationToken::new();
        let (signal, guard) = (signal()?, stop.clone().drop_guard());
        tokio::spawn(async move {
            signal.await;
            drop(guard);
        });
        work(stop).await
    });
    // A page that is still being computed is of no use now.
    runtime.shutdown_background();
    result
}

#[cfg(unix)]
fn signal() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn signal() -> std::io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move { drop(interrupt.recv().await) })
}
