//! The page for a log or transcript.

use axum::Router;
use axum::http::{StatusCode, Uri};

use super::history::History;
use super::shared::Shared;
use super::{files, routes};
use crate::logs::lint::Linter;
use crate::logs::recording::Event;
use crate::logs::survey::Survey;
use crate::net::Error;
use crate::net::http::{HttpError, Port};

/// Shows a recording in a browser, with its `lint` findings and its report.
///
/// It holds the whole recording in memory, compressed.
pub struct Viewer {
    history: History,
}

impl std::fmt::Debug for Viewer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Viewer").field("entries", &self.history.last).finish_non_exhaustive()
    }
}

impl Viewer {
    /// A viewer with nothing to show yet. `title` is usually the file's name.
    pub fn new(title: &str) -> Self {
        Viewer { history: History::of_file(title, Linter::new()) }
    }

    /// Has `linter` make the findings, with its declarations. Call it before `add`.
    #[must_use]
    pub fn linter(mut self, linter: Linter) -> Self {
        self.history.survey = Survey::of_file(linter);
        self
    }

    /// Takes the recording's next event.
    pub fn add(&mut self, event: Event) {
        self.history.add_event(&event);
    }

    /// Says that the recording goes on in the file with this name, as a rotated log does.
    pub fn next_file(&mut self, name: &str) {
        self.history.begin_file(name);
    }

    /// Serves the page at `address`, which is `HOST:PORT` on loopback, for as long as the tokio
    /// runtime lasts. Returns its URL, whose path is a secret without which nothing is served.
    pub async fn start(mut self, address: &str) -> Result<String, Error> {
        let port = Port::bind(address, false).await.map_err(|error| match error {
            Error::Options(_) => Error::Options(format!(
                "anyone who can reach {address} could read the recording; use a loopback address, such as 127.0.0.1:0"
            )),
            error => error,
        })?;
        self.history.finish();
        // Every user of this machine can reach the port.
        let path = format!("/{}/", uuid::Uuid::new_v4().simple());
        let url = format!("http://{}{path}", port.address);
        let page = routes::of(Shared::new(self.history, None)).merge(files());
        let routes = Router::new().nest(&path, page).fallback(|uri: Uri| async move {
            // Only a page that was once served asks for these.
            let why = if uri.path().contains("/page/") {
                "kqml view has restarted at a new address. Open the whole address that it printed."
            } else {
                "Open the whole address that kqml view printed, with its last slash."
            };
            HttpError(StatusCode::NOT_FOUND, why.into())
        });
        tokio::spawn(port.serve(routes, None));
        Ok(url)
    }
}
