//! Standard input as a client, whose mail goes to standard error.

use std::io::Write;
use std::sync::Arc;

use crate::facilitator::Peer;
use crate::net::server::{Hub, Link};
use crate::net::wire;
use crate::syntax::{Printable, Reader};

/// Serves standard input as a client. The connection stays open after the input ends, so that the
/// answers to a start script's questions are still shown.
pub(super) async fn serve(hub: Arc<Hub>) {
    let link = hub.link(Peer::Init);
    let reading = async {
        read(&link).await;
        std::future::pending().await
    };
    tokio::select! {
        () = reading => {}
        () = show_mail(&link) => {}
    }
}

async fn read(link: &Link) {
    let mut input = tokio::io::stdin();
    let mut reader = Reader::typed().limits(link.hub.options.limits);
    loop {
        let has_ended =
            !wire::read(&mut input, |bytes| reader.feed(bytes)).await.is_ok_and(|len| len > 0);
        if has_ended {
            reader.finish();
        }
        link.submit(crate::net::server::Input::all(reader.by_ref()).collect(), reader.buffered())
            .await;
        if has_ended {
            return;
        }
    }
}

async fn show_mail(link: &Link) {
    while let Some(batch) = link.mail().await {
        let lines: String = batch
            .iter()
            .map(|message| {
                format!(
                    "{}\n",
                    Printable(&wire::spelled(
                        message.performative().as_str(),
                        link.hub.options.limits
                    ))
                )
            })
            .collect();
        // If nobody reads standard error, only this client waits.
        let _ = tokio::task::spawn_blocking(move || std::io::stderr().write_all(lines.as_bytes()))
            .await;
    }
}
