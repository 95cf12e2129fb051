//! Keeps everyone but the user out.
//!
//! Other people on a shared machine can reach a loopback port, so every path starts with a random
//! token. It is not a cookie, which a browser would also send to their servers on other ports.
//! Pages from other sites can reach the port too, through the user's own browser: Host must name
//! this machine, against DNS rebinding, and Origin must be this server.

use axum::extract::{Request, State};
use axum::http::header::{
    CONTENT_SECURITY_POLICY, HOST, ORIGIN, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::uri::Authority;
use axum::http::{HeaderName, HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

const POLICY: &str = "default-src 'self'; base-uri 'none'; frame-ancestors 'none'";

/// Refuses a request unless it is the user's. `token` is the token's hash, which compares in
/// constant time.
pub(crate) async fn check(
    State(token): State<blake3::Hash>,
    request: Request,
    next: Next,
) -> Response {
    let mut response = match refusal(token, &request) {
        Some(reason) => (StatusCode::FORBIDDEN, reason).into_response(),
        None => next.run(request).await,
    };
    let headers = [
        (CONTENT_SECURITY_POLICY, POLICY),
        (REFERRER_POLICY, "same-origin"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    response
        .headers_mut()
        .extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

fn refusal(token: blake3::Hash, request: &Request) -> Option<&'static str> {
    let host = header(request, HOST).unwrap_or_default();
    let origin = header(request, ORIGIN);
    // Any port will do, since an SSH tunnel may end at another.
    let is_local = host
        .parse::<Authority>()
        .is_ok_and(|host| ["127.0.0.1", "localhost", "[::1]"].contains(&host.host()));
    let given = request.uri().path().split('/').nth(1).unwrap_or_default();
    if !is_local {
        Some("This server answers only as 127.0.0.1 or localhost.")
    } else if origin.is_some_and(|origin| origin.strip_prefix("http://") != Some(host)) {
        Some("This server answers only its own page.")
    } else if blake3::hash(given.as_bytes()) != token {
        Some(
            "Open the whole link that was printed when the server started. It is new at every start.",
        )
    } else {
        None
    }
}

/// A header's text, if the request has it. One that is not text counts as empty.
fn header(request: &Request, name: HeaderName) -> Option<&str> {
    Some(request.headers().get(name)?.to_str().unwrap_or_default())
}
