//! The endpoints that the page calls. A failure is plain text, written for the user.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Query, State};
use axum::http::StatusCode;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get, post};
use axum::{Json, Router};
use ductus_answers::{AnswerError, Exclude, SearchOptions};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::session::{Session, UPLOAD_LIMIT};

/// The items in one answer of a long list, and the pages shown of each hand.
const BATCH: usize = 60;
const FIRST_PAGES: usize = 6;
const MOST_MATCHES: usize = 200;

/// Why a request has no answer.
#[derive(Clone)]
pub(crate) struct Failure(StatusCode, String);

impl Failure {
    pub(crate) fn missing(message: String) -> Self {
        Self(StatusCode::NOT_FOUND, message)
    }

    pub(crate) fn internal(fault: impl ToString) -> Self {
        Self(StatusCode::INTERNAL_SERVER_ERROR, fault.to_string())
    }
}

impl From<AnswerError> for Failure {
    fn from(error: AnswerError) -> Self {
        Self(StatusCode::UNPROCESSABLE_ENTITY, format!("{error}."))
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.0, self.1).into_response()
    }
}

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

/// Only decoding needs much memory, and so has to take turns.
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
        aside(session, kind, move |session| answer(session, parameters))
    })
}

/// Does blocking work off the server's threads.
async fn aside<R: Send + 'static>(
    session: Arc<Session>,
    kind: Work,
    work: impl FnOnce(&Session) -> Result<R, Failure> + Send + 'static,
) -> Result<R, Failure> {
    // The turn goes with the work, which goes on even if the browser stops waiting for it.
    let turn = match kind {
        Work::Listing => None,
        Work::Decoding => Some(Arc::clone(&session.turns).acquire_owned().await),
    };
    let done = tokio::task::spawn_blocking(move || (work(&session), drop(turn)).0).await;
    done.unwrap_or_else(|fault| Err(Failure::internal(fault)))
}

async fn archive(State(session): State<Arc<Session>>) -> Json<Value> {
    let archive = session.collection.archive();
    let name = archive.location().as_str().rsplit('/').next();
    let (pages, skipped) = (archive.manifest().pages, archive.manifest().skipped);
    Json(json!({ "name": name, "pages": pages, "skipped": skipped, "upload_limit": UPLOAD_LIMIT }))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Listing {
    offset: usize,
    filter: String,
    hand: Option<usize>,
}

impl Listing {
    fn batch<T>(&self, items: &[T], show: impl Fn(usize, &T) -> Value) -> Json<Value> {
        let shown = items.iter().enumerate().skip(self.offset).take(BATCH);
        Json(
            json!({ "total": items.len(), "items": shown.map(|(at, item)| show(at, item)).collect::<Value>() }),
        )
    }
}

fn pages(session: &Session, listing: Listing) -> Result<Json<Value>, Failure> {
    let pages = match listing.hand {
        Some(hand) => session
            .hands()?
            .get(hand.wrapping_sub(1))
            .ok_or_else(|| Failure::missing(format!("There is no hand {hand}.")))?,
        None => session.collection.in_order(),
    };
    let filter = listing.filter.to_lowercase();
    let ids = pages.iter().map(|&page| session.collection.id(page));
    let ids: Vec<&str> =
        ids.filter(|id| filter.is_empty() || id.to_lowercase().contains(&filter)).collect();
    Ok(listing.batch(&ids, |_, id| json!(id)))
}

fn hands(session: &Session, listing: Listing) -> Result<Json<Value>, Failure> {
    Ok(listing.batch(session.hands()?, |at, pages| {
        let first: Value =
            pages.iter().take(FIRST_PAGES).map(|&page| session.collection.id(page)).collect();
        json!({ "hand": at + 1, "pages": pages.len(), "first": first })
    }))
}

fn skipped(session: &Session, listing: Listing) -> Result<Json<Value>, Failure> {
    Ok(listing.batch(&session.skipped, |_, page| json!(page)))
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
    let jpeg = session.collection.picture(&session.source(&source)?.0, size as u16)?;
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
    let samples = session.collection.samples(vec![query])?;
    let answers = session
        .collection
        .search(&samples, SearchOptions { top: top.min(MOST_MATCHES), rerank, exclude })?;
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
) -> Result<Json<Value>, Failure> {
    aside(session, Work::Decoding, move |session| {
        Ok(Json(json!({ "source": session.upload(&name, scan.into())? })))
    })
    .await
}
