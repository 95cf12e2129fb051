//! Notices a page whose decoder never returns.
//!
//! A thread cannot be stopped, so the worker has to end. Whoever takes its task next tries it in a
//! child process. Time is counted in heartbeats, so that a sleeping laptop blames no page.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard};
use std::thread::{self, ThreadId};
use std::time::Duration;

/// Ten times what the largest page that is read takes.
pub(crate) const PAGE_TIME_LIMIT: Duration = Duration::from_secs(600);

/// The page that each thread is working on, and for how long it has.
#[derive(Default)]
pub(crate) struct Watchdog(Mutex<HashMap<ThreadId, (String, Duration)>>);

impl Watchdog {
    fn pages(&self) -> MutexGuard<'_, HashMap<ThreadId, (String, Duration)>> {
        self.0.lock().expect("no holder panics")
    }

    /// Does `work`, which must not panic, for the page called `name`.
    pub fn watch<T>(&self, name: String, work: impl FnOnce() -> T) -> T {
        self.pages().insert(thread::current().id(), (name, Duration::ZERO));
        let result = work();
        self.pages().remove(&thread::current().id());
        result
    }

    /// Lets `time` pass, and names a page that has by now taken too long.
    pub fn hung_after(&self, time: Duration) -> Option<String> {
        let mut pages = self.pages();
        for (_, taken) in pages.values_mut() {
            *taken += time;
        }
        pages.values().find(|(_, taken)| *taken > PAGE_TIME_LIMIT).map(|(name, _)| name.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_page_that_is_still_under_way_is_named() {
        let watchdog = Watchdog::default();
        let pass = || watchdog.hung_after(PAGE_TIME_LIMIT * 2 / 3);
        assert_eq!(watchdog.watch("slow".into(), pass), None);
        assert_eq!(watchdog.watch("hung".into(), || [pass(), pass()]), [None, Some("hung".into())]);
        assert_eq!(pass(), None);
    }
}
