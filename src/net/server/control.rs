//! The operator's input, and the requests that only it may make.

use std::path::Path;
use std::sync::Arc;

use super::hub::{ControlResult, Hub, Link};
use super::modules;
use crate::facilitator::{ConnectionId, Peer};
use crate::message::{Message, Verb};
use crate::syntax::{Performative, Printable};

/// Handles the start-up messages. The task that this returns logs the mail that they get.
pub(super) async fn start(
    hub: &Arc<Hub>,
    init: Vec<Performative>,
) -> impl Future<Output = ()> + use<> {
    let link = hub.link(Peer::Init);
    tokio::select! {
        biased;
        () = link.submit(init.into_iter().map(Into::into).collect(), 0) => {}
        () = log_mail(&link) => {}
    }
    async move { log_mail(&link).await }
}

async fn log_mail(link: &Link) {
    while let Some(batch) = link.mail().await {
        for message in batch {
            let text = Printable(message.performative().as_str());
            if message.verb() == Verb::Error {
                tracing::warn!("a start-up message failed: {text}");
            } else {
                tracing::info!("mail for the start-up input: {text}");
            }
        }
    }
}

/// Executes an `exit`, `chdir` or `start-module` request that the facilitator has authorized.
pub(super) fn execute(hub: &Arc<Hub>, from: ConnectionId, request: &Message) -> ControlResult {
    let content = request.content_expr().ok_or("the request has no content")?;
    let name = content.item(0).map_or("", |name| Verb::bare(name.as_str()));
    match name.to_ascii_lowercase().as_str() {
        "exit" => {
            let status = match content.get("status").or(content.item(1)) {
                Some(status) => {
                    status.text().parse().map_err(|_| "an exit status is a number from 0 to 255")?
                }
                None => 0,
            };
            hub.exit.send_replace(Some(status));
            Ok(())
        }
        "chdir" => {
            let folder = content.item(1).ok_or("write (chdir FOLDER)")?.text();
            let changed = match hub.options.find_log {
                Some(find_log) => find_log(Path::new(&*folder)).map(|file| hub.move_log(file)),
                None => std::env::set_current_dir(&*folder),
            };
            Ok(changed.map_err(|error| format!("cannot change to {folder}: {error}"))?)
        }
        _ => Ok(modules::launch(hub, from, content)?),
    }
}
