//! The live page, `/metrics` and `/healthz`, and the same page for a recording.

mod agents;
mod compose;
mod describe;
mod detail;
mod history;
mod lanes;
mod lists;
mod metrics;
mod outcome;
mod picture;
mod routes;
mod rows;
mod save;
mod selection;
mod shared;
mod state;
#[cfg(test)]
mod tests;
mod thread;
mod view;

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::Response;
use axum::routing::{get, post};
use axum::{Extension, Router};

pub use view::Viewer;

use crate::net::Http;
use crate::net::http::{Ends, HttpError, bearer};
use crate::net::server::Hub;
use history::History;
use shared::Shared;

/// The memory for a live facilitator's traffic.
const MAX_HISTORY_BYTES: usize = 64 << 20;

const SCRIPT: &str = "text/javascript; charset=utf-8";
/// The page's files: path, content type and text.
const FILES: [(&str, &str, &str); 19] = [
    ("/", "text/html; charset=utf-8", include_str!("page/index.html")),
    ("/page.css", "text/css; charset=utf-8", include_str!("page/page.css")),
    ("/address.js", SCRIPT, include_str!("page/address.js")),
    ("/agents.js", SCRIPT, include_str!("page/agents.js")),
    ("/common.js", SCRIPT, include_str!("page/common.js")),
    ("/compose.js", SCRIPT, include_str!("page/compose.js")),
    ("/detail.js", SCRIPT, include_str!("page/detail.js")),
    ("/feed.js", SCRIPT, include_str!("page/feed.js")),
    ("/header.js", SCRIPT, include_str!("page/header.js")),
    ("/items.js", SCRIPT, include_str!("page/items.js")),
    ("/lanes.js", SCRIPT, include_str!("page/lanes.js")),
    ("/list.js", SCRIPT, include_str!("page/list.js")),
    ("/page.js", SCRIPT, include_str!("page/page.js")),
    ("/panels.js", SCRIPT, include_str!("page/panels.js")),
    ("/redraw.js", SCRIPT, include_str!("page/redraw.js")),
    ("/rows.js", SCRIPT, include_str!("page/rows.js")),
    ("/session.js", SCRIPT, include_str!("page/session.js")),
    ("/text.js", SCRIPT, include_str!("page/text.js")),
    ("/traffic.js", SCRIPT, include_str!("page/traffic.js")),
];

fn files() -> Router {
    let mut routes = Router::new();
    for (path, content_type, text) in FILES {
        let serve = move || async move { ([(header::CONTENT_TYPE, content_type)], text) };
        routes = routes.route(path, get(serve));
    }
    routes
}

/// Has `http` serve the page at `/`, `/metrics` and `/healthz`. From now on the facilitator keeps
/// its latest messages for the page. Call this once.
pub fn attach(http: &mut Http) {
    let hub = http.hub.clone();
    let stored = hub.with(|facilitator, _| {
        facilitator.open_feed();
        facilitator.snapshot().gauges().stored
    });
    let shared =
        Shared::new(History::live(MAX_HISTORY_BYTES, stored.count == 0), Some(hub.clone()));
    hub.spawn(shared.clone().follow(hub.clone()));
    let routes = routes::of(shared)
        .route("/page/check", post(compose::check))
        .route("/page/send", post(compose::send))
        .layer(Extension(Arc::new(compose::PageSession::default())))
        .route_layer(middleware::from_fn_with_state(hub.clone(), require_admin))
        // Routes that are added after that layer need no token.
        .route("/metrics", get(metrics::scrape))
        .route("/healthz", get(metrics::health));
    http.routes = std::mem::take(&mut http.routes).merge(routes.with_state(hub)).merge(files());
}

/// Lets only admins through, because the page shows everyone's messages. Without credentials, an
/// admin is any client on this machine. A proxy is on this machine too, but its clients are not.
async fn require_admin(
    State(hub): State<Arc<Hub>>,
    Extension(ends): Extension<Ends>,
    request: Request,
    next: Next,
) -> Result<Response, HttpError> {
    match bearer(&hub, request.headers())? {
        Some(credential) if !credential.is_admin => {
            Err(HttpError(StatusCode::UNAUTHORIZED, "only an admin may watch".into()))
        }
        None if !ends.peer.is_loopback() => Err(HttpError(
            StatusCode::FORBIDDEN,
            "without credentials, only this machine may watch".into(),
        )),
        None if ends.is_public => Err(HttpError(
            StatusCode::FORBIDDEN,
            "without credentials, the page is not served by the public name or through a proxy"
                .into(),
        )),
        _ => Ok(next.run(request).await),
    }
}
