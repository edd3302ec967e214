//! What `kqml serve` does at SIGHUP.

use std::path::{Path, PathBuf};

use kqml::net::{Identity, Server};
use kqml::syntax::Printable;
use tokio::task::spawn_blocking;

use crate::credentials;
use crate::outcome::{Outcome, Stop};

/// The files that a running server reads again.
pub struct Reload {
    credentials: Option<PathBuf>,
    identity: Option<Identity>,
}

impl Reload {
    pub fn new(credentials: Option<&Path>, identity: Option<Identity>) -> Outcome<Self> {
        // A `chdir` request may change the working directory.
        Ok(Reload { credentials: credentials.map(std::path::absolute).transpose()?, identity })
    }

    /// Reloads at each SIGHUP. The signal is caught from this call on, and the future never ends.
    #[cfg(unix)]
    pub fn on_hangup(self) -> std::io::Result<impl AsyncFnOnce(&Server)> {
        use tokio::signal::unix::{SignalKind, signal};
        let mut hangups = signal(SignalKind::hangup())?;
        Ok(async move |server: &Server| {
            while hangups.recv().await.is_some() {
                self.run(server).await;
            }
        })
    }

    #[cfg(not(unix))]
    pub fn on_hangup(self) -> std::io::Result<impl AsyncFnOnce(&Server)> {
        Ok(async |_: &Server| std::future::pending().await)
    }

    /// Files are read on another thread, so that a slow disk holds up no agent.
    #[cfg_attr(not(unix), expect(dead_code))]
    async fn run(&self, server: &Server) {
        server.reopen_log();
        if let Some(path) = self.credentials.clone() {
            let reading = async {
                let credentials = spawn_blocking(move || credentials::read(&path)).await??;
                Ok(server.set_credentials(credentials)?)
            };
            report("credentials", reading.await);
        }
        if let Some(identity) = self.identity.clone() {
            let reading = async { Ok(spawn_blocking(move || identity.reload()).await??) };
            report("certificate and key", reading.await);
        }
        tracing::info!("SIGHUP has been handled");
    }
}

fn report(what: &str, outcome: Outcome<()>) {
    match outcome {
        Ok(()) => tracing::info!("read the {what} again"),
        Err(Stop::Trouble(why)) => tracing::error!("kept the old {what}: {}", Printable(&why)),
        Err(_) => tracing::error!("kept the old {what}"),
    }
}
