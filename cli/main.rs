//! The `ductus` command: one module for each subcommand, over the library.

mod asking;
mod calibrate;
mod cluster;
mod compare;
mod demo;
mod evaluate;
mod identify;
mod inspect;
mod join_file;
mod output;
mod process_args;
mod progress;
mod remedy;
mod run;
mod search;
mod serve;
mod signals;
mod status;
mod train_network;
mod verify;
mod worker;

use std::{io, process::ExitCode};

use clap::{CommandFactory, Parser};

/// Finds out who wrote what in archives of scanned handwriting.
///
/// `ductus run` turns every page into a vector that stands for its writer's hand. The other
/// commands answer questions from those vectors. Try `ductus demo` first.
#[derive(Parser)]
#[command(version, max_term_width = 100)]
enum Command {
    /// Draw a small synthetic archive, run the job on it and show a search
    Demo(demo::Args),
    /// Score how alike the hands of two pages are, without an archive
    Compare(compare::Args),
    /// Turn scans into an archive of vectors; run it again to resume or to add pages
    Run(Box<run::Args>),
    /// Find the pages whose hand is most like a scan's or a page's
    Search(search::Args),
    /// Name a page's writer among known ones, or say that it is none of them
    Identify(identify::Args),
    /// Learn from labelled pages how scores turn into likelihood ratios
    Calibrate(calibrate::Args),
    /// Weigh a questioned page against pages of a known writer
    Verify(verify::Args),
    /// Group the archive's pages into hands
    Cluster(cluster::Args),
    /// Browse and search the archive in a local web page
    Serve(serve::Args),
    /// Measure the archive's accuracy against known writers
    Evaluate(evaluate::Args),
    /// Draw what is taken as handwriting on a scan, and what is left out
    Inspect(inspect::Args),
    /// Train a neural network of your own for the gcpr15 and best presets
    TrainNetwork(train_network::Args),
    /// Work for a `ductus run --listen` on another machine
    Worker(worker::Args),
    /// Show a running job's stage, rate, time left and workers
    Status(status::Args),
    /// Make a token and certificate for a job's workers ahead of time
    JoinFile(join_file::Args),
    /// A worker's child process, which tries pages that may crash it
    #[command(hide = true)]
    TryPages,
    /// Print a shell's completion script
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

fn main() -> ExitCode {
    let command = Command::parse();
    progress::start_logging();
    match dispatch(command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!("{}", remedy::explain(&error));
            ExitCode::FAILURE
        }
    }
}

fn dispatch(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Demo(args) => demo::run(args),
        Command::Compare(args) => compare::run(args),
        Command::Run(args) => run::run(*args),
        Command::Search(args) => search::run(args),
        Command::Identify(args) => identify::run(args),
        Command::Calibrate(args) => calibrate::run(args),
        Command::Verify(args) => verify::run(args),
        Command::Cluster(args) => cluster::run(args),
        Command::Serve(args) => serve::run(args),
        Command::Evaluate(args) => evaluate::run(args),
        Command::Inspect(args) => inspect::run(args),
        Command::TrainNetwork(args) => train_network::run(args),
        Command::Worker(args) => worker::run(args),
        Command::Status(args) => status::run(args),
        Command::JoinFile(args) => join_file::run(args),
        Command::TryPages => Ok(ductus::try_pages(io::stdin())?),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "ductus", &mut script);
            Ok(io::Write::write_all(&mut io::stdout(), &script)?)
        }
    }
}

/// Whether the reader of our output went away, as `head` does.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
