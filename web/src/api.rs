//! The endpoints that the page calls.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Query, State};
use axum::http::StatusCode;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get, post};
use axum::{Json, Router};
use ductus::{Exclude, SearchOptions};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::failure::Failure;
use crate::session::{Session, UPLOAD_LIMIT};

/// The items in one answer of a long list.
const BATCH: usize = 60;
/// The pages that are shown of each hand in the list of hands.
const FIRST_PAGES: usize = 6;
/// Each match costs the page a thumbnail, and so the decoding of a scan.
const MOST_MATCHES: usize = 200;

pub(crate) fn routes(session: Arc<Session>) -> Router {
    Router::new()
        .route("/archive", get(archive))
        .route("/pages", endpoint(Work::Listing, pages))
        .route("/hands", endpoint(Work::Listing, hands))
        .route("/skipped", endpoint(Work::Listing, skipped))
        .route("/about", endpoint(Work::Listing, about))
        .route("/image", endpoint(Work::Decoding, image))
        .route("/search", endpoint(Work::Decoding, search))
        .route("/uploads", post(upload).layer(DefaultBodyLimit::max(UPLOAD_LIMIT)))
        .with_state(session)
}

/// Only decoding needs much memory, and so waits for a permit.
#[derive(Clone, Copy)]
enum Work {
    Listing,
    Decoding,
}

/// A GET endpoint whose parameters are in the query string.
fn endpoint<P, R>(
    kind: Work,
    answer: fn(&Session, P) -> Result<R, Failure>,
) -> MethodRouter<Arc<Session>>
where
    P: DeserializeOwned + Send + Sync + 'static,
    R: IntoResponse + Send + 'static,
{
    get(move |State(session), Query(parameters)| {
        run_blocking(session, kind, move |session| answer(session, parameters))
    })
}

/// Does blocking work off the server's threads.
async fn run_blocking<R: Send + 'static>(
    session: Arc<Session>,
    kind: Work,
    work: impl FnOnce(&Session) -> Result<R, Failure> + Send + 'static,
) -> Result<R, (StatusCode, String)> {
    let permit = match kind {
        Work::Listing => None,
        Work::Decoding => Some(Arc::clone(&session.decoding_permits).acquire_owned().await),
    };
    let explain = session.explain;
    let task = tokio::task::spawn_blocking(move || {
        // The work holds the permit, since it goes on even if the browser stops waiting for it.
        let _permit = permit;
        work(&session)
    });
    let outcome = task.await.unwrap_or_else(|fault| Err(Failure::internal(fault)));
    outcome.map_err(|failure| failure.response(explain))
}

async fn archive(State(session): State<Arc<Session>>) -> Json<Value> {
    let archive = &session.archive;
    Json(json!({
        "name": archive.location().as_str().rsplit('/').next(),
        "pages": archive.manifest().pages,
        "skipped": archive.manifest().skipped,
        "upload_limit": UPLOAD_LIMIT,
    }))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Listing {
    offset: usize,
    filter: String,
    hand: Option<usize>,
}

impl Listing {
    /// The items from the offset on, each as `show` gives it, and how many there are in all.
    fn batch<T>(&self, items: &[T], show: impl Fn(&T) -> Value) -> Json<Value> {
        let shown: Value = items.iter().skip(self.offset).take(BATCH).map(show).collect();
        Json(json!({ "total": items.len(), "items": shown }))
    }
}

fn pages(session: &Session, listing: Listing) -> Result<Json<Value>, Failure> {
    let hand = listing.hand.map(|number| session.hand(number)).transpose()?;
    let ids = session.archive.ids_containing(&listing.filter, hand);
    Ok(listing.batch(&ids, |id| json!(id)))
}

fn hands(session: &Session, listing: Listing) -> Result<Json<Value>, Failure> {
    Ok(listing.batch(session.hands()?.all(), |hand| {
        let first = &hand.pages[..FIRST_PAGES.min(hand.pages.len())];
        json!({ "hand": hand.number, "pages": hand.pages.len(), "first": first })
    }))
}

fn skipped(session: &Session, listing: Listing) -> Result<Json<Value>, Failure> {
    Ok(listing.batch(&session.skipped, |page| json!(page)))
}

#[derive(Deserialize)]
struct About {
    source: String,
}

fn about(session: &Session, About { source }: About) -> Result<Json<Value>, Failure> {
    let (query, pages) = session.source(&source)?;
    Ok(Json(json!({ "name": query.name, "pages": pages })))
}

#[derive(Deserialize)]
struct Image {
    source: String,
    size: Size,
}

/// The side of a square that is as large as the picture.
#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Size {
    Thumbnail = 420,
    Page = 3400,
}

fn image(session: &Session, Image { source, size }: Image) -> Result<Response, Failure> {
    let (query, _) = session.source(&source)?;
    let jpeg = session.archive.picture(&query, size as u16)?;
    // The token makes every address new at each start, so the browser may keep what it has.
    Ok(([(CONTENT_TYPE, "image/jpeg"), (CACHE_CONTROL, "private, max-age=86400")], jpeg)
        .into_response())
}

#[derive(Deserialize)]
struct Search {
    source: String,
    region: Option<String>,
    top: usize,
    #[serde(default)]
    rerank: bool,
    exclude: Option<Exclude>,
}

fn search(
    session: &Session,
    Search { source, region, top, rerank, exclude }: Search,
) -> Result<Json<Value>, Failure> {
    let (mut query, _) = session.source(&source)?;
    query.region = region.as_deref().map(str::parse).transpose()?;
    let samples = session.archive.samples(vec![query])?;
    let options = SearchOptions { top: top.min(MOST_MATCHES), rerank, exclude };
    let answers = session.archive.search_samples(&samples, options)?;
    Ok(Json(json!(answers[0].matches)))
}

#[derive(Deserialize)]
struct Upload {
    name: String,
}

async fn upload(
    State(session): State<Arc<Session>>,
    Query(Upload { name }): Query<Upload>,
    scan: Bytes,
) -> impl IntoResponse {
    run_blocking(session, Work::Decoding, move |session| {
        Ok(Json(json!({ "source": session.upload(&name, scan.into())? })))
    })
    .await
}
