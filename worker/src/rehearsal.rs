//! Finding the page that kills workers.
//!
//! A coordinator cannot tell a crash from a pre-emption, but a worker can tell its child's. So a
//! task whose last worker vanished is first tried in a child process, and halved for as long as
//! the child dies. A page is blamed only when it has killed three children on its own while this
//! process lived on, which no pre-emption does.

use std::{
    collections::BTreeMap,
    io::{self, Read, Write},
    path::Path,
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use ductus_archive::{Location, Page, scratch};
use ductus_model::Model;
use ductus_proto::{CRASHED, Malformed, Task, Work};
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use crate::{
    TaskError,
    tasks::{Attempt, Site},
    watchdog::PATIENCE,
};

const STRIKES: usize = 3;
/// A child hangs if it takes [`PATIENCE`], and this much more for each page.
const PER_PAGE: Duration = Duration::from_secs(10);

/// What the child reads from its standard input.
#[derive(Serialize, Deserialize)]
struct Script {
    root: Location,
    pages: Vec<Page>,
    /// Empty when the pages are only to be counted.
    #[serde(with = "serde_bytes")]
    model: Vec<u8>,
    threads: usize,
    memory: u64,
}

/// The child's side: reads the pages that `input` names, and keeps nothing.
///
/// A program that passes its own path as [`Options::program`](crate::Options::program) must call
/// this when it is started with the one argument `rehearse`.
pub fn rehearse(mut input: impl Read) -> Result<(), TaskError> {
    let mut bytes = Vec::new();
    input.read_to_end(&mut bytes)?;
    let script: Script =
        scratch::decode(&bytes).ok_or(Malformed("not a rehearsal of this release"))?;
    rayon::ThreadPoolBuilder::new()
        .num_threads(script.threads)
        .build_global()
        .map_err(io::Error::other)?;
    let site = Site::new(script.root.clone(), script.root.clone(), script.memory);
    let attempt = Attempt { site: &site, root: &script.root, cancel: &CancellationToken::new() };
    let pages: Vec<&Page> = script.pages.iter().collect();
    if script.model.is_empty() {
        attempt.count(&pages).map(drop)
    } else {
        attempt.describe(&Model::from_bytes(&script.model)?, &pages, |_, _| ()).map(drop)
    }
}

/// The parent's side.
pub(crate) struct Rehearsal<'a> {
    pub attempt: &'a Attempt<'a>,
    pub program: &'a Path,
    pub memory: u64,
}

impl Rehearsal<'_> {
    /// The reasons for those of the task's pages that kill a process, by position.
    pub fn culprits(
        &self,
        task: &Task,
        model: Option<&Model>,
    ) -> Result<BTreeMap<u32, String>, TaskError> {
        let mut suspects: Vec<u32> = (0..task.pages.len() as u32).collect();
        if let Work::Encode { reuse, .. } = &task.work {
            suspects
                .retain(|&at| reuse.iter().flat_map(|source| &source.rows).all(|row| row.0 != at));
        }
        let model = model.map(|model| model.bytes().to_vec()).unwrap_or_default();
        // The child takes this worker's memory, so that no page is blamed for a crowded machine.
        let _memory =
            (!suspects.is_empty()).then(|| self.attempt.site.page_memory.borrow(u64::MAX));
        let mut culprits = BTreeMap::new();
        let mut groups = vec![&suspects[..]];
        while let Some(group) = groups.pop().filter(|group| !group.is_empty()) {
            let script = scratch::encode(&Script {
                root: task.root.clone(),
                pages: group.iter().map(|&at| task.pages[at as usize].clone()).collect(),
                model: model.clone(),
                threads: rayon::current_num_threads(),
                memory: self.memory,
            });
            let limit = PATIENCE + PER_PAGE * group.len() as u32;
            let mut deaths = 0;
            while deaths < if group.len() == 1 { STRIKES } else { 1 }
                && self.dies(&script, limit)?
            {
                deaths += 1;
            }
            if let (&[at], STRIKES) = (group, deaths) {
                tracing::warn!("{} {CRASHED}", task.pages[at as usize].id());
                culprits.insert(at, format!("{CRASHED}; it may need more memory"));
            } else if group.len() > 1 && deaths > 0 {
                let (left, right) = group.split_at(group.len() / 2);
                groups.extend([right, left]);
            }
        }
        Ok(culprits)
    }

    fn dies(&self, script: &[u8], limit: Duration) -> Result<bool, TaskError> {
        let mut command = Command::new(self.program);
        command.arg("rehearse").stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let mut child = Reaped(command.spawn()?);
        // A child that dies before it has read its pages says nothing about them.
        child.0.stdin.take().expect("it is piped").write_all(script)?;
        let start = Instant::now();
        while start.elapsed() < limit {
            std::thread::sleep(Duration::from_millis(10));
            let status = child.0.try_wait()?;
            self.attempt.go_on()?;
            // 1 is an orderly error, such as the storage's, which the real attempt will report.
            if let Some(status) = status {
                return Ok(!matches!(status.code(), Some(0 | 1)));
            }
        }
        Ok(true)
    }
}

/// A child that does not outlive its use.
struct Reaped(Child);

impl Drop for Reaped {
    fn drop(&mut self) {
        // Both fail only if the child has ended already.
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
