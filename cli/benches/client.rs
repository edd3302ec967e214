//! How fast the Rust client sends over loopback: `cargo bench -p kqml-cli --bench client`.
//! The writer, the facilitator and the reader share one thread.

use std::time::Instant;

use kqml::net::{Agent, Error, HandlerResult, Options, Server};
use kqml::{Performative, kqml};
use tokio::task::JoinSet;

const MESSAGES: usize = 100_000;
const AT_ONCE: usize = 100;

/// Prints the rate of `sending`, up to the arrival of its last message.
async fn measure(
    name: &str,
    reader: &Agent,
    sending: impl Future<Output = Result<(), Error>>,
) -> HandlerResult {
    let (mut mail, began) = (reader.mail(), Instant::now());
    let reading = tokio::spawn(async move {
        for _ in 0..MESSAGES {
            mail.next().await;
        }
    });
    sending.await?;
    reading.await?;
    println!("{name:<24}{:>10.0} messages/s", MESSAGES as f64 / began.elapsed().as_secs_f64());
    Ok(())
}

async fn send_from_tasks(
    writer: &Agent,
    message: &Performative,
    count: usize,
    is_confirmed: bool,
) -> Result<(), Error> {
    let mut tasks = JoinSet::new();
    for _ in 0..count {
        let (writer, message) = (writer.clone(), message.clone());
        tasks.spawn(async move {
            for _ in 0..MESSAGES / count {
                if is_confirmed {
                    writer.tell(Some("reader"), ("PRIX", "JET", 120)).await?;
                } else {
                    writer.send(message.clone()).await?;
                }
            }
            Ok(())
        });
    }
    tasks.join_all().await.into_iter().collect()
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> HandlerResult {
    let server = Server::bind("127.0.0.1:0", Options::default()).await?;
    let address = server.local_addr().to_string();
    let reader = Agent::builder().name("reader").keep_mail().connect(&address).await?;
    let writer = Agent::connect(&address, "writer").await?;
    let message = kqml!("(tell :receiver reader :content (PRIX JET 120))")?;

    measure("send_all", &reader, writer.send_all(vec![message.clone(); MESSAGES])).await?;
    for (call, is_confirmed) in [("send", false), ("tell", true)] {
        for at_once in [1, AT_ONCE] {
            let sending = send_from_tasks(&writer, &message, at_once, is_confirmed);
            measure(&format!("{call}, {at_once} at a time"), &reader, sending).await?;
        }
    }
    Ok(writer.close().await?)
}
