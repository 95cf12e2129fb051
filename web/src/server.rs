//! The listener, and the page's embedded files.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use axum::http::header::CONTENT_TYPE;
use axum::response::Redirect;
use axum::routing::get;
use axum::{Router, middleware};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use ductus::{AnswerError, Archive};
use tokio::net::TcpListener;

use crate::session::Session;
use crate::{Explain, api, guard};

macro_rules! files {
    ($($kind:literal: $($name:literal),+;)+) => {
        &[$($(($name, $kind, include_str!(concat!("../page/", $name)))),+),+]
    };
}

/// The name, media type and text of each file of the page.
const FILES: &[(&str, &str, &str)] = files! {
    "text/html": "index.html";
    "image/svg+xml": "icon.svg";
    "text/css": "theme.css", "page.css";
    "text/javascript": "api.js", "browse.js", "compare.js", "main.js", "parts.js", "region.js", "search.js";
};

/// The web page of one archive, on a loopback port.
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    token: String,
    session: Session,
}

/// Why a server does not start.
#[derive(Debug, thiserror::Error)]
pub enum ServerError {
    /// The archive cannot be read.
    #[error(transparent)]
    Archive(#[from] AnswerError),
    /// The port cannot be had.
    #[error("cannot listen on port {0} ({1}); try another port")]
    Listen(u16, io::Error),
    /// There is no token to protect the page with.
    #[error("the system gives no random numbers: {0}")]
    Random(getrandom::Error),
}

impl Server {
    /// Listens on `port` of 127.0.0.1, or on a free one if that is 0.
    pub async fn bind(archive: Archive, port: u16, explain: Explain) -> Result<Self, ServerError> {
        let session = tokio::task::block_in_place(|| Session::new(archive, explain))?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .await
            .map_err(|cause| ServerError::Listen(port, cause))?;
        let address = listener.local_addr().map_err(|cause| ServerError::Listen(port, cause))?;
        let mut secret = [0; 24];
        getrandom::fill(&mut secret).map_err(ServerError::Random)?;
        let token = BASE64_URL_SAFE_NO_PAD.encode(secret);
        Ok(Self { listener, address, token, session })
    }

    /// The page's address. Whoever has it can read the archive.
    pub fn link(&self) -> String {
        format!("http://{}/{}/", self.address, self.token)
    }

    /// Answers requests until the process ends.
    pub async fn run(self) -> io::Result<()> {
        let root = format!("/{}/", self.token);
        let to_root = Redirect::temporary(&root);
        let mut router = Router::new().route(root.trim_end_matches('/'), get(to_root));
        for &(name, kind, text) in FILES {
            let path = format!("{root}{}", name.trim_end_matches("index.html"));
            router = router
                .route(&path, get(([(CONTENT_TYPE, format!("{kind}; charset=utf-8"))], text)));
        }
        let token_hash = blake3::hash(self.token.as_bytes());
        let router = router
            .nest(&format!("{root}api"), api::routes(Arc::new(self.session)))
            .layer(middleware::from_fn_with_state(token_hash, guard::check));
        axum::serve(self.listener, router).await
    }
}
