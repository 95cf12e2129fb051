//! Errors as a user of the command needs them.
//!
//! The library states a cause and its remedy in plain words, because Python and the web page show
//! the same errors. The files here add the option or the command that carries the remedy out.

mod jobs;
pub mod questions;

/// One error in a chain of causes.
type Cause = dyn std::error::Error + 'static;

/// Each of these gives the whole message for the errors that it knows, and nothing for others.
const REWORDINGS: &[fn(&Cause) -> Option<String>] = &[jobs::reword, questions::reword];

/// The error and its causes, on one line.
pub fn explain(error: &anyhow::Error) -> String {
    error.chain().map(explain_cause).collect::<Vec<_>>().join(": ")
}

fn explain_cause(cause: &Cause) -> String {
    REWORDINGS.iter().find_map(|reword| reword(cause)).unwrap_or_else(|| cause.to_string())
}
