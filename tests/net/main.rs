//! The server and the client, on real loopback sockets.
#![cfg(feature = "net")]

mod accounts;
mod agent;
mod bases;
mod bystanders;
mod client;
mod defaults;
mod durable;
mod endings;
mod fairness;
mod gateway;
mod http;
mod listeners;
mod message_box;
mod server;

use std::time::Duration;

use kqml::net::{Options, Server};
use kqml::{Filter, Message};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

/// Long enough never to pass in a test that works.
const TEST_TIMEOUT: Duration = Duration::from_secs(30);

async fn serve(change: impl FnOnce(&mut Options)) -> Server {
    let mut options = Options::default();
    change(&mut options);
    Server::bind("127.0.0.1:0", options).await.unwrap()
}

/// Stops tokio's clock until the result is dropped, so that the machine's speed does not matter.
fn stop_clock() -> impl Sized {
    tokio::time::pause();
    // A paused clock jumps to the next timer, unless a blocking task is running.
    let (guard, dropped) = std::sync::mpsc::channel::<()>();
    tokio::task::spawn_blocking(move || dropped.recv_timeout(TEST_TIMEOUT));
    guard
}

/// An agent that is nothing but a socket.
struct Raw(BufReader<TcpStream>);

impl Raw {
    async fn open(server: &Server) -> Self {
        Raw(BufReader::new(TcpStream::connect(server.local_addr()).await.unwrap()))
    }

    async fn named(server: &Server, name: &str) -> Self {
        let mut agent = Self::open(server).await;
        agent.confirm(&format!("register :name {name}")).await;
        agent
    }

    async fn send(&mut self, text: impl AsRef<[u8]>) {
        self.0.write_all(text.as_ref()).await.unwrap();
    }

    async fn confirm(&mut self, inside: &str) {
        self.send(format!("({inside} :receipt r)")).await;
        self.expect("(reply :in-reply-to r)").await;
    }

    /// `None` means that the connection has closed.
    async fn next(&mut self) -> Option<Message> {
        let mut line = String::new();
        let read = tokio::time::timeout(TEST_TIMEOUT, self.0.read_line(&mut line))
            .await
            .expect("no mail came");
        read.is_ok_and(|len| len > 0).then(|| line.parse().unwrap())
    }

    async fn expect(&mut self, pattern: &str) -> Message {
        let message = self.next().await.expect(pattern);
        let wanted: Filter = pattern.replacen(' ', " &key ", 1).parse().unwrap();
        assert!(wanted.matches(&message), "wanted {pattern}, got {message}");
        message
    }
}
