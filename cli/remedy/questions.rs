//! The options and commands that mend the errors of questions, and of the web page's server.

use ductus::{AnswerError, Declined, Reason};
use ductus_web::ServerError;

use super::{Cause, jobs};

pub fn reword(cause: &Cause) -> Option<String> {
    match cause.downcast_ref() {
        Some(error) => server(error),
        None => answer(cause.downcast_ref()?),
    }
}

/// The whole message for an error, whether or not an option mends it.
pub fn explain(error: &AnswerError) -> String {
    answer(error).unwrap_or_else(|| error.to_string())
}

fn answer(error: &AnswerError) -> Option<String> {
    let how = match error {
        AnswerError::Archive(error) => return jobs::archive(error),
        AnswerError::Moved(_) => "--scans FOLDER",
        AnswerError::LearntWriters(_) => "`ductus run` without --labels",
        AnswerError::Calibration(..) => "run `ductus calibrate` again",
        _ => return None,
    };
    Some(format!("{error} ({how})"))
}

fn server(error: &ServerError) -> Option<String> {
    match error {
        ServerError::Archive(error) => answer(error),
        ServerError::Listen(..) => Some(format!("{error} (--port)")),
        ServerError::Random(_) => None,
    }
}

/// Names the command that would get a verification its ratio.
pub fn name_command(reason: &mut Reason) {
    reason.remedy = match reason.cause {
        Declined::NotCalibrated => Some("run `ductus calibrate` with labelled pages"),
        Declined::AnotherModel => Some("run `ductus calibrate` again"),
        Declined::SameWriting | Declined::TooLittleWriting { .. } => reason.remedy,
    };
}
