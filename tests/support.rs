//! Running the real binary.

use std::{path::Path, process::Command};

/// The binary, to be run in `dir`, with `line` split at spaces as its arguments.
pub fn ductus(dir: &Path, line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ductus"));
    command.current_dir(dir).args(line.split_whitespace());
    command
}

/// Runs a command that must succeed, and returns its standard output and standard error.
#[track_caller]
pub fn succeed(dir: &Path, line: &str) -> (String, String) {
    let output = ductus(dir, line).output().unwrap();
    let log = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "`ductus {line}` failed:\n{log}");
    (String::from_utf8(output.stdout).unwrap(), log)
}

/// Runs a command that must fail without a panic, and returns its standard error.
#[track_caller]
pub fn fail(dir: &Path, line: &str) -> String {
    let output = ductus(dir, line).output().unwrap();
    let log = String::from_utf8(output.stderr).unwrap();
    assert!(
        matches!(output.status.code(), Some(1 | 2)),
        "`ductus {line}`: {}\n{log}",
        output.status
    );
    log
}

/// Runs a command with `--json`, and parses what it prints.
#[track_caller]
pub fn json(dir: &Path, line: &str) -> serde_json::Value {
    serde_json::from_str(&succeed(dir, &format!("{line} --json")).0).unwrap()
}
