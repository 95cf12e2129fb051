//! The local web page and the HTML reports.
//!
//! The page is the plain JavaScript modules in `page/`, embedded as they are. The [`Server`] gives
//! them a small JSON interface to a `ductus_answers::Collection`.

mod api;
mod guard;
pub mod report;
mod server;
mod session;

pub use server::{Server, ServerError};
