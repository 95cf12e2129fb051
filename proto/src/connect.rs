//! Reaching a coordinator: over TLS, over loopback, or within the process.

use std::{io, path::PathBuf, time::Duration};

use hyper_util::rt::TokioIo;
use tokio::{io::DuplexStream, sync::mpsc};
use tonic::{
    Request, Status,
    metadata::AsciiMetadataValue,
    service::{Interceptor, interceptor::InterceptedService},
    transport::{Certificate, Channel, ClientTlsConfig, Endpoint},
};

use crate::{
    CredentialsError, JoinFile, MAX_MESSAGE, WINDOW, credentials::SERVER_NAME, describe,
    wire::coordinator_client::CoordinatorClient,
};

/// A connection on which every call carries the token.
pub type Client = CoordinatorClient<InterceptedService<Channel, Token>>;

/// Hands one end of an in-memory stream to a coordinator in this process.
pub type Pipe = mpsc::UnboundedSender<DuplexStream>;

/// How long a silent connection is trusted. Without pings a cut one would hang for many minutes.
const SILENCE: Duration = Duration::from_secs(10);

/// The in-memory stream holds a whole piece of a model, so that its two ends seldom take turns.
const PIPE_BYTES: usize = 1 << 20;

/// The way to a coordinator.
#[derive(Clone, Debug)]
pub enum Dialer {
    /// No TLS and no token, and so only on this machine.
    Loopback(String),
    /// TLS and a token from a join file, which is read anew at each attempt.
    Secure {
        /// The join file.
        join_file: PathBuf,
        /// Overrides the file's address.
        address: Option<String>,
    },
    /// No socket at all, so nobody else can join.
    InProcess(Pipe),
}

/// Why there is no connection.
#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    /// Nobody answered as our coordinator.
    #[error("no coordinator answers at {0}: {1}")]
    Unreachable(String, String),
    /// Not a host and port.
    #[error("{0:?} is not an address: give it as host:port")]
    Address(String),
    /// Another machine, without TLS.
    #[error("{0} is not on this machine: use the coordinator's join file")]
    NeedsJoinFile(String),
    /// A join file that no coordinator has used yet.
    #[error("{} has no address yet: start the coordinator, or give its address", .0.display())]
    NoAddress(PathBuf),
    /// An unreadable join file.
    #[error(transparent)]
    Credentials(#[from] CredentialsError),
}

impl ConnectError {
    /// Whether a coordinator that starts later would mend this.
    pub fn is_temporary(&self) -> bool {
        match self {
            Self::Unreachable(..) | Self::NoAddress(_) => true,
            Self::Credentials(error) => error.cause.kind() == io::ErrorKind::NotFound,
            Self::Address(_) | Self::NeedsJoinFile(_) => false,
        }
    }
}

/// Adds the `authorization` header.
#[derive(Clone)]
pub struct Token(Option<AsciiMetadataValue>);

impl Interceptor for Token {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        if let Some(value) = &self.0 {
            request.metadata_mut().insert("authorization", value.clone());
        }
        Ok(request)
    }
}

impl Dialer {
    /// Makes one attempt to connect.
    pub async fn connect(&self) -> Result<Client, ConnectError> {
        let (channel, token) = match self {
            Self::Loopback(address) => (connect_loopback(host_and_port(address)?).await?, None),
            Self::Secure { join_file, address } => {
                let file = JoinFile::read(join_file)?;
                let address = address.as_ref().or(file.address.as_ref());
                let address = address.ok_or_else(|| ConnectError::NoAddress(join_file.clone()))?;
                let channel = connect_tls(host_and_port(address)?, &file).await?;
                (channel, file.authorization().parse().ok())
            }
            Self::InProcess(pipe) => (connect_pipe(pipe.clone()).await?, None),
        };
        let client = CoordinatorClient::with_interceptor(channel, Token(token));
        Ok(client.max_decoding_message_size(MAX_MESSAGE))
    }
}

fn host_and_port(address: &str) -> Result<&str, ConnectError> {
    let bare = address.split_once("://").map_or(address, |(_, rest)| rest).trim_end_matches('/');
    match bare.rsplit_once(':') {
        Some((host, port)) if !host.is_empty() && port.parse::<u16>().is_ok() => Ok(bare),
        _ => Err(ConnectError::Address(address.to_owned())),
    }
}

fn endpoint(scheme: &str, address: &str) -> Result<Endpoint, ConnectError> {
    let endpoint = Endpoint::from_shared(format!("{scheme}://{address}"));
    Ok(endpoint
        .map_err(|_| ConnectError::Address(address.to_owned()))?
        .connect_timeout(SILENCE)
        .http2_keep_alive_interval(SILENCE)
        .keep_alive_timeout(2 * SILENCE)
        .initial_stream_window_size(WINDOW)
        .initial_connection_window_size(WINDOW))
}

fn unreachable<E: std::error::Error + 'static>(address: &str) -> impl Fn(E) -> ConnectError {
    move |error| ConnectError::Unreachable(address.to_owned(), describe(&error))
}

async fn connect_loopback(address: &str) -> Result<Channel, ConnectError> {
    let resolved = tokio::net::lookup_host(address).await.map_err(unreachable(address))?;
    let mut result = Err(ConnectError::NeedsJoinFile(address.to_owned()));
    for socket in resolved.filter(|socket| socket.ip().is_loopback()) {
        result =
            endpoint("http", &socket.to_string())?.connect().await.map_err(unreachable(address));
        if result.is_ok() {
            break;
        }
    }
    result
}

async fn connect_tls(address: &str, file: &JoinFile) -> Result<Channel, ConnectError> {
    let trusted = Certificate::from_pem(&file.certificate);
    let tls =
        ClientTlsConfig::new().ca_certificate(trusted).domain_name(SERVER_NAME).timeout(SILENCE);
    let endpoint = endpoint("https", address)?.tls_config(tls).map_err(unreachable(address))?;
    endpoint.connect().await.map_err(unreachable(address))
}

async fn connect_pipe(pipe: Pipe) -> Result<Channel, ConnectError> {
    let connector = tower::service_fn(move |_| {
        let (ours, theirs) = tokio::io::duplex(PIPE_BYTES);
        let sent = pipe.send(theirs).map_err(|_| io::Error::from(io::ErrorKind::ConnectionRefused));
        std::future::ready(sent.map(|()| TokioIo::new(ours)))
    });
    let connected = endpoint("http", SERVER_NAME)?.connect_with_connector(connector).await;
    connected.map_err(unreachable("this process"))
}
