//! Why a request has no answer. The response is plain text, written for the user.

use std::sync::Arc;

use axum::http::StatusCode;
use ductus::AnswerError;

/// Puts an error into words for the page. Whoever starts a server supplies it, since a remedy may
/// be to start the server in another way.
pub type Explain = fn(&AnswerError) -> String;

#[derive(Clone)]
pub(crate) enum Failure {
    /// The request names something that is not there.
    Missing(String),
    /// The archive cannot answer the question.
    Unanswered(Arc<AnswerError>),
    /// The server itself is at fault.
    Internal(String),
}

impl Failure {
    pub(crate) fn internal(fault: impl ToString) -> Self {
        Self::Internal(fault.to_string())
    }

    pub(crate) fn response(self, explain: Explain) -> (StatusCode, String) {
        match self {
            Self::Missing(message) => (StatusCode::NOT_FOUND, message),
            Self::Unanswered(error) => {
                (StatusCode::UNPROCESSABLE_ENTITY, format!("{}.", explain(&error)))
            }
            Self::Internal(message) => (StatusCode::INTERNAL_SERVER_ERROR, message),
        }
    }
}

impl From<AnswerError> for Failure {
    fn from(error: AnswerError) -> Self {
        Self::Unanswered(Arc::new(error))
    }
}
