//! Accepts connections, up to a limit.

use std::sync::Arc;
use std::time::Duration;

use axum::{Extension, Router};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const MOST_CONNECTIONS: usize = 512;
/// The time in which a connection must send a request's whole head.
const IDLE: Duration = Duration::from_secs(30);
const FULL: &str = r#"{"error":"the server has its 512 connections; reuse one, or try again"}"#;

/// A connection's permit, which counts against the limit while any clone lives, such as a WebSocket's.
#[derive(Clone)]
pub struct Seat {
    _permit: Arc<OwnedSemaphorePermit>,
}

pub async fn accept(listener: TcpListener, router: Router) {
    let permits = Arc::new(Semaphore::new(MOST_CONNECTIONS));
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // The process is most likely out of file handles until some connection ends.
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        let Ok(permit) = Arc::clone(&permits).try_acquire_owned() else {
            tokio::spawn(tokio::time::timeout(Duration::from_millis(500), reject(stream)));
            continue;
        };
        let _ = stream.set_nodelay(true);
        let service = tower::Layer::layer(&Extension(Seat { _permit: Arc::new(permit) }), router.clone());
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(IDLE)
            .serve_connection(TokioIo::new(stream), TowerToHyperService::new(service));
        tokio::spawn(connection.with_upgrades());
    }
}

async fn reject(mut stream: TcpStream) -> std::io::Result<()> {
    let head = "HTTP/1.1 503 Service Unavailable\r\nContent-Type: application/json\r\nConnection: close\r\nRetry-After: 1";
    stream.write_all(format!("{head}\r\nContent-Length: {}\r\n\r\n{FULL}", FULL.len()).as_bytes()).await?;
    stream.shutdown().await?;
    // Closing with the request unread would reset the connection, and the client might miss the answer.
    while stream.read(&mut [0; 1024]).await? > 0 {}
    Ok(())
}
