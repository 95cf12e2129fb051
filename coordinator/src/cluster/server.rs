//! The ways to reach the service: a pipe within the process, and a socket if one was asked for.

use std::{io, net::SocketAddr, path::Path, sync::Arc, time::Duration};

use axum::{
    extract::{Request, State},
    http::{StatusCode, header},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::get,
};
use ductus_proto::{
    Dialer, JoinFile, MAX_MESSAGE, WINDOW, describe, wire::coordinator_server::CoordinatorServer,
};
use tokio::{net::TcpListener, sync::mpsc, task::JoinSet};
use tokio_stream::{StreamExt, wrappers::UnboundedReceiverStream};
use tonic::{
    service::Routes,
    transport::{self, ServerTlsConfig, server::TcpIncoming},
};

use super::{metrics, pool::Pool, service::Service};
use crate::error::JobError;

/// Pings find a connection that was cut. The same time bounds a TLS handshake that never ends.
const KEEPALIVE: Duration = Duration::from_secs(20);
/// Reports run to megabytes, and HTTP/2's default would cut them into frames of 16 kB.
const FRAME_BYTES: u32 = 1 << 18;

/// Serves until it is dropped.
pub(crate) struct Server {
    pub dialer: Dialer,
    pub address: Option<SocketAddr>,
    transports: JoinSet<Result<(), transport::Error>>,
}

fn builder() -> transport::Server {
    transport::Server::builder()
        .initial_stream_window_size(WINDOW)
        .initial_connection_window_size(WINDOW)
        .max_frame_size(FRAME_BYTES)
}

fn routes(pool: &Arc<Pool>, in_process: bool) -> Routes {
    let service = CoordinatorServer::new(Service { pool: Arc::clone(pool), in_process });
    Routes::new(service.max_decoding_message_size(MAX_MESSAGE))
}

impl Server {
    /// Opens the pipe.
    pub fn new(pool: &Arc<Pool>) -> Self {
        let (pipe, streams) = mpsc::unbounded_channel();
        let streams = UnboundedReceiverStream::new(streams).map(Ok::<_, io::Error>);
        let mut transports = JoinSet::new();
        transports.spawn(builder().add_routes(routes(pool, true)).serve_with_incoming(streams));
        Self { dialer: Dialer::InProcess(pipe), address: None, transports }
    }

    /// Binds `address`, unless other machines could reach it and it will not be `protected`.
    pub async fn bind(address: &str, protected: bool) -> Result<TcpListener, JobError> {
        let sockets: Vec<SocketAddr> =
            tokio::net::lookup_host(address).await.map_err(cannot_listen(address))?.collect();
        if !protected && !sockets.iter().all(|socket| socket.ip().is_loopback()) {
            return Err(JobError::Unprotected(address.to_owned()));
        }
        TcpListener::bind(&sockets[..]).await.map_err(cannot_listen(address))
    }

    /// Serves the workers, the health service and `/metrics` on `listener`.
    pub async fn listen(
        &mut self,
        pool: &Arc<Pool>,
        listener: TcpListener,
        join_file: Option<&Path>,
    ) -> Result<(), JobError> {
        let address = listener.local_addr().expect("a bound socket has an address");
        let mut builder = builder().http2_keepalive_interval(Some(KEEPALIVE));
        let mut secret = None;
        if let Some(path) = join_file {
            let file = advertise(path, address)?;
            let tls = ServerTlsConfig::new().identity(file.identity(path)?).timeout(KEEPALIVE);
            builder = builder
                .tls_config(tls)
                .map_err(|error| {
                    io::Error::other(format!("{}: {}", path.display(), describe(&error)))
                })
                .map_err(cannot_listen(&address.to_string()))?;
            secret = Some(blake3::hash(file.authorization().as_bytes()));
        }

        let scrape = get(scrape).with_state(Arc::clone(pool));
        let guarded = routes(pool, false).into_axum_router().route("/metrics", scrape);
        let guarded = guarded.route_layer(middleware::from_fn_with_state(secret, guard));
        // Probes cannot carry a token, and learn only that the process lives.
        let (_, health) = tonic_health::server::health_reporter();
        let routes = Routes::from(guarded).add_service(health);
        let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
        self.transports
            .spawn(builder.accept_http1(true).add_routes(routes).serve_with_incoming(incoming));
        self.address = Some(address);
        Ok(())
    }
}

fn cannot_listen(address: &str) -> impl FnOnce(io::Error) -> JobError {
    move |cause| JobError::Listen { address: address.to_owned(), cause }
}

async fn scrape(State(pool): State<Arc<Pool>>) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, metrics::CONTENT_TYPE)], metrics::render(&pool.status()))
}

/// Lets a request through if it carries the token. Hashes compare in constant time.
async fn guard(
    State(secret): State<Option<blake3::Hash>>,
    request: Request,
    next: Next,
) -> Response {
    let given =
        request.headers().get(header::AUTHORIZATION).map(|value| blake3::hash(value.as_bytes()));
    if secret.is_none_or(|secret| given == Some(secret)) {
        next.run(request).await
    } else if request.uri().path() == "/metrics" {
        StatusCode::UNAUTHORIZED.into_response()
    } else {
        tonic::Status::unauthenticated("the token is wrong: use this job's join file").into_http()
    }
}

/// Makes sure of the join file, and notes in it where workers find us.
fn advertise(path: &Path, bound: SocketAddr) -> Result<JoinFile, JobError> {
    let mut file = JoinFile::read_or_create(path)?;
    let address = if bound.ip().is_unspecified() {
        format!("{}:{}", gethostname::gethostname().display(), bound.port())
    } else {
        bound.to_string()
    };
    if file.address.as_ref() != Some(&address) {
        file.address = Some(address);
        if file.write(path).is_err() {
            let path = path.display();
            tracing::info!(
                "{path} is read-only, so workers need the coordinator's address as well"
            );
        }
    }
    Ok(file)
}
