//! Accepting connections, and turning away those that there is no room for.

use std::io::{self, Write};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use socket2::{Domain, SockRef, Socket, Type};
use tokio::net::{TcpListener, TcpSocket, TcpStream, lookup_host};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use super::seats::{Seat, Seats};
use super::{Hub, Link, connection};
use crate::net::{Error, wire};

const BACKLOG: u32 = 4096;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

/// Binds `address`. Unless it `may_be_public`, only a loopback address is allowed.
pub(crate) async fn bind(address: &str, may_be_public: bool) -> Result<TcpListener, Error> {
    let cannot_listen = || Error::io(format!("cannot listen on {address}"));
    let mut candidates: Vec<SocketAddr> =
        lookup_host(address).await.map_err(cannot_listen())?.collect();
    candidates.sort_by_key(SocketAddr::is_ipv6);
    let chosen =
        *candidates.first().ok_or_else(|| cannot_listen()(io::ErrorKind::NotFound.into()))?;
    if !may_be_public && !chosen.ip().to_canonical().is_loopback() {
        return Err(Error::Options(format!(
            "anyone who can reach {address} could pose as any agent; require credentials, or accept that it is insecure"
        )));
    }
    let listen = || {
        let socket = if chosen.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(chosen)?;
        socket.listen(BACKLOG)
    };
    listen().map_err(cannot_listen())
}

pub(super) async fn accept_all(listener: TcpListener, hub: Arc<Hub>) {
    let mut seats = Seats::new(hub.options.max_connections);
    // With no file descriptor left, a connection can be neither accepted nor refused. So one
    // descriptor is kept in reserve, and is freed for long enough to send the refusal.
    let reserve = || Socket::new(Domain::IPV4, Type::STREAM, None).ok();
    let mut spare = reserve();
    loop {
        match listener.accept().await {
            Ok((socket, peer)) => {
                spare = spare.or_else(reserve);
                if spare.is_none() {
                    refuse(&socket, &hub, "the facilitator has run out of file descriptors");
                    drop(socket);
                    spare = reserve();
                } else if let Some(seat) = seats.take(&hub).await {
                    hub.sockets.spawn(serve(socket, peer, hub.clone(), seat));
                } else {
                    let most = seats.most;
                    refuse(
                        &socket,
                        &hub,
                        &format!("the facilitator has its limit of {most} connections"),
                    );
                }
            }
            Err(_) if spare.take().is_some() => {}
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

fn refuse(socket: &TcpStream, hub: &Hub, why: &str) {
    tracing::warn!("refused a connection: {why}");
    if hub.options.tls.is_none() {
        // A new socket's buffer has room for one line, so the write fails only if the peer has
        // gone.
        let line = format!("(error :sender facilitator :reason too-large :comment \"{why}\")\n");
        let _ = (&*SockRef::from(socket)).write(line.as_bytes());
    }
}

async fn serve(mut socket: TcpStream, peer: SocketAddr, hub: Arc<Hub>, seat: Arc<Seat>) {
    wire::tune(&socket);
    // Otherwise the kernel takes megabytes at a time, and a slow reader looks like a stalled one.
    #[cfg(target_os = "linux")]
    let _ = SockRef::from(&socket).set_tcp_notsent_lowat(4 * wire::CHUNK_BYTES as u32);
    tracing::debug!(%peer, "accepted a connection");
    let serving = async {
        if let Some(identity) = &hub.options.tls {
            // This is boxed because it is large, and plain connections should not pay for it.
            let acceptor = identity.acceptor();
            if let Err(error) =
                Box::pin(serve_tls(acceptor, &mut socket, || seat.link(&hub, peer))).await
            {
                tracing::warn!(%peer, %error, "a TLS handshake failed");
            }
        } else {
            let (input, output) = socket.split();
            connection::serve(seat.link(&hub, peer), input, output).await;
        }
    };
    if seat.displaced.run_until_cancelled(Box::pin(serving)).await.is_none() {
        refuse(&socket, &hub, "the facilitator is full, and this connection had not signed in");
    }
}

async fn serve_tls(
    acceptor: TlsAcceptor,
    socket: &mut TcpStream,
    link: impl FnOnce() -> Link,
) -> io::Result<()> {
    let (input, output) =
        tokio::io::split(timeout(HANDSHAKE_TIMEOUT, acceptor.accept(socket)).await??);
    connection::serve(link(), input, output).await;
    Ok(())
}
