//! Standard error: bars with a time estimate on a terminal, plain log lines elsewhere.

use std::{
    fmt,
    io::{self, IsTerminal, Write},
    sync::LazyLock,
    time::{Duration, Instant},
};

use ductus::Progress;
use indicatif::{HumanCount, HumanDuration, MultiProgress, ProgressBar, ProgressStyle};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::{
    filter::Targets,
    fmt::{FmtContext, FormatEvent, FormatFields, format::Writer, time::FormatTime},
    layer::SubscriberExt,
    registry::LookupSpan,
    util::SubscriberInitExt,
};

/// How often a long stage gets a line in a log: a sign of life, and only 240 lines an hour.
const LOG_INTERVAL: Duration = Duration::from_secs(15);

static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Sends our own `tracing` events to standard error.
pub fn start_logging() {
    let lines = tracing_subscriber::fmt::layer().event_format(Line).with_writer(|| AboveBars);
    let ours = Targets::new().with_target("ductus", Level::INFO);
    tracing_subscriber::registry().with(lines).with(ours).init();
}

/// Shows one stage after another. The last bar goes away when this is dropped.
#[derive(Default)]
pub struct Bars(Option<StageBar>);

impl Bars {
    pub fn show(&mut self, progress: &Progress) {
        // The old bar must go before the new one is drawn.
        drop(self.0.take_if(|current| !current.is_for(progress)));
        self.0.get_or_insert_with(|| StageBar::new(progress)).update(progress);
    }
}

struct StageBar {
    bar: ProgressBar,
    /// When the stage last had a line in the log.
    logged: Instant,
}

impl StageBar {
    fn new(Progress { stage, unit, done, total }: &Progress) -> Self {
        let template = match total {
            0 => "{prefix:.bold} {spinner:.cyan}",
            _ => "{prefix:.bold} {wide_bar:.cyan/dim} {human_pos}/{human_len} {msg}, {eta} left",
        };
        let style = ProgressStyle::with_template(template).expect("the template is valid");
        let bar = BARS
            .add(ProgressBar::new(*total))
            .with_style(style.progress_chars("━╸─"))
            .with_prefix(stage.clone())
            .with_message(unit.clone())
            .with_position(*done);
        // What an earlier run did says nothing about this one's speed.
        bar.reset_eta();
        Self { bar, logged: Instant::now() }
    }

    fn is_for(&self, progress: &Progress) -> bool {
        self.bar.prefix() == progress.stage && self.bar.length() == Some(progress.total)
    }

    fn update(&mut self, Progress { stage, unit, done, total }: &Progress) {
        self.bar.set_position(*done);
        if self.bar.is_hidden() && *total > 0 && self.logged.elapsed() >= LOG_INTERVAL {
            self.logged = Instant::now();
            let left = match done {
                0 => String::new(),
                _ => format!(", about {} left", HumanDuration(self.bar.eta())),
            };
            tracing::info!("{stage}: {} of {} {unit}{left}", HumanCount(*done), HumanCount(*total));
        }
    }
}

impl Drop for StageBar {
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
