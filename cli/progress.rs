//! Standard error: bars with a time estimate on a terminal, plain log lines elsewhere.

use std::{
    fmt,
    io::{self, IsTerminal, Write},
    sync::{LazyLock, Mutex},
    time::{Duration, Instant},
};

use indicatif::{HumanCount, HumanDuration, MultiProgress, ProgressBar, ProgressStyle};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::{
    filter::Targets,
    fmt::{FmtContext, FormatEvent, FormatFields, format::Writer, time::FormatTime},
    layer::SubscriberExt,
    registry::LookupSpan,
    util::SubscriberInitExt,
};

/// How often a long stage gets a line in a log.
const LOG_INTERVAL: Duration = Duration::from_secs(15);

static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Sends our own `tracing` events to standard error.
pub fn start_logging() {
    let lines = tracing_subscriber::fmt::layer().event_format(Line).with_writer(|| AboveBars);
    let ours = Targets::new().with_target("ductus", Level::INFO);
    tracing_subscriber::registry().with(lines).with(ours).init();
}

/// The progress of one stage. The bar goes away when this is dropped.
pub struct Progress {
    bar: ProgressBar,
    logged: Mutex<Instant>,
}

impl Progress {
    /// Starts a stage of `total` things, which `unit` names in the plural.
    pub fn new(stage: &str, total: u64, unit: &str) -> Self {
        Self::resumed(stage, 0, total, unit)
    }

    /// Takes up a stage of which `done` things were done earlier. A total of 0 means unknown.
    pub fn resumed(stage: &str, done: u64, total: u64, unit: &str) -> Self {
        let template = match total {
            0 => "{prefix:.bold} {spinner:.cyan}",
            _ => "{prefix:.bold} {wide_bar:.cyan/dim} {human_pos}/{human_len} {msg}, {eta} left",
        };
        let style = ProgressStyle::with_template(template).expect("the template is valid");
        let bar = BARS.add(ProgressBar::new(total)).with_style(style.progress_chars("━╸─"));
        let bar =
            bar.with_prefix(stage.to_owned()).with_message(unit.to_owned()).with_position(done);
        bar.reset_eta();
        Self { bar, logged: Mutex::new(Instant::now()) }
    }

    /// Says how many things are done.
    pub fn set(&self, done: u64) {
        self.bar.set_position(done);
        let mut logged = self.logged.lock().expect("logging does not panic");
        if self.bar.is_hidden() && self.bar.length() > Some(0) && logged.elapsed() >= LOG_INTERVAL {
            *logged = Instant::now();
            let (stage, unit) = (self.bar.prefix(), self.bar.message());
            let total = HumanCount(self.bar.length().unwrap_or(0));
            let left = match done {
                0 => String::new(),
                _ => format!(", about {} left", HumanDuration(self.bar.eta())),
            };
            tracing::info!("{stage}: {} of {total} {unit}{left}", HumanCount(done));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
        BARS.remove(&self.bar);
    }
}

/// The message alone for a person, with the time in front for a log file.
struct Line;

impl<S, N> FormatEvent<S, N> for Line
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(
        &self,
        context: &FmtContext<'_, S, N>,
        mut line: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        if !io::stderr().is_terminal() {
            tracing_subscriber::fmt::time::SystemTime.format_time(&mut line)?;
            line.write_char(' ')?;
        }
        match *event.metadata().level() {
            Level::ERROR => line.write_str("error: ")?,
            Level::WARN => line.write_str("warning: ")?,
            _ => {}
        }
        context.format_fields(line.by_ref(), event)?;
        writeln!(line)
    }
}

/// Standard error, with the bars lifted while a line is written.
struct AboveBars;

impl Write for AboveBars {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // A job must outlive the reader of its log.
        let _ = BARS.suspend(|| io::stderr().write_all(bytes));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
