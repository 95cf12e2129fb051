//! Real processes in the background, to be watched, frozen and killed.

use std::{
    io::{BufRead, BufReader, Lines},
    path::Path,
    process::{Child, ChildStderr, Command, ExitStatus, Stdio},
    time::{Duration, Instant},
};

use crate::support::ductus;

/// Only a test that hangs waits this long.
const PATIENCE: Duration = Duration::from_secs(180);

/// Killed when dropped.
pub struct Process {
    child: Child,
    lines: Lines<BufReader<ChildStderr>>,
    log: String,
}

impl Process {
    pub fn start(dir: &Path, line: &str) -> Self {
        Self::spawn(ductus(dir, line))
    }

    /// Starts the binary from a shell that first runs `setup`, such as a `ulimit`.
    pub fn start_after(setup: &str, dir: &Path, line: &str) -> Self {
        let mut shell = Command::new("sh");
        shell.current_dir(dir).args([
            "-c",
            &format!("{setup}; exec \"$0\" {line}"),
            env!("CARGO_BIN_EXE_ductus"),
        ]);
        Self::spawn(shell)
    }

    fn spawn(mut command: Command) -> Self {
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        Self {
            lines: BufReader::new(child.stderr.take().unwrap()).lines(),
            child,
            log: String::new(),
        }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Reads the log up to a line with `part` in it, and returns what follows `part` there.
    #[track_caller]
    pub fn wait_for(&mut self, part: &str) -> String {
        for line in self.lines.by_ref().map(Result::unwrap) {
            self.log += &format!("{line}\n");
            if let Some((_, rest)) = line.split_once(part) {
                return rest.trim().to_owned();
            }
        }
        panic!("the process ended without saying {part:?}:\n{}", self.log);
    }

    pub fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    /// Sends SIGKILL, and returns how the process ended and its whole log.
    pub fn kill(mut self) -> (ExitStatus, String) {
        self.child.kill().unwrap();
        self.finish()
    }

    /// Waits for the end, and returns how it came and the whole log.
    #[track_caller]
    pub fn finish(mut self) -> (ExitStatus, String) {
        let status = eventually(|| self.child.try_wait().unwrap());
        let rest: String = self.lines.by_ref().map(|line| line.unwrap() + "\n").collect();
        (status, format!("{}{rest}", self.log))
    }

    /// Waits for an end with this exit code, and returns the whole log.
    #[track_caller]
    pub fn exits(self, code: i32) -> String {
        let (status, log) = self.finish();
        assert_eq!(status.code(), Some(code), "{status}\n{log}");
        log
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// Asks again and again until there is an answer.
#[track_caller]
pub fn eventually<T>(mut ask: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(answer) = ask() {
            return answer;
        }
        assert!(start.elapsed() < PATIENCE, "waited in vain");
        std::thread::sleep(Duration::from_millis(5));
    }
}
