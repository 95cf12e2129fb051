//! The local web page and the HTML reports.
//!
//! The page is the plain JavaScript modules in `page/`, embedded as they are. The [`Server`] gives
//! them a small JSON interface to a [`ductus::Archive`].

mod api;
mod failure;
mod guard;
pub mod report;
mod server;
mod session;

pub use failure::Explain;
pub use server::{Server, ServerError};
