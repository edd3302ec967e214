//! Programs that `start-module` launches. They are reaped, and end with the facilitator.

mod spec;

use std::net::Ipv4Addr;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

#[cfg(unix)]
use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, ChildStderr};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::connection;
use super::hub::{Hub, Link};
use crate::facilitator::{ConnectionId, Peer};
use crate::net::{Error, wire};
use crate::syntax::{Expr, Performative, Printable};
use spec::{ModuleSpec, SpecError};

const MAX_MODULES: usize = 1000;
/// How long a module has between being asked to end and being killed.
const STOP_TIMEOUT: Duration = Duration::from_secs(2);
const STDERR_TAIL_BYTES: usize = 400;

/// Why a module was not launched.
#[derive(Debug, thiserror::Error)]
pub(super) enum LaunchError {
    #[error(transparent)]
    Spec(#[from] SpecError),
    #[error("cannot start the module {0}: {MAX_MODULES} are running already")]
    TooMany(String),
    #[error("cannot start the module {0}: {1}")]
    NameRefused(String, #[source] Error),
    #[error("cannot start the module {name}: {program}: {source}")]
    Spawn { name: String, program: String, source: std::io::Error },
}

/// Starts the program that `request` describes. `asker` is told if the program fails later.
pub(super) fn launch(
    hub: &Arc<Hub>,
    asker: ConnectionId,
    request: Expr<'_>,
) -> Result<(), LaunchError> {
    let ModuleSpec { name, mut command, is_connected, registration } = ModuleSpec::read(request)?;
    if hub.modules.running() >= MAX_MODULES {
        return Err(LaunchError::TooMany(name));
    }
    let link = if is_connected { Some(hub.link(peer(hub))) } else { None };
    if let (Some(link), Some(registration)) = (&link, registration) {
        register(link, registration)
            .map_err(|error| LaunchError::NameRefused(name.clone(), error))?;
    }
    let (input, output) = if is_connected {
        (Stdio::piped(), Stdio::piped())
    } else {
        (Stdio::null(), Stdio::inherit())
    };
    command.stdin(input).stdout(output).stderr(Stdio::piped()).kill_on_drop(true);
    // A module is often a script. A process group lets its children be stopped with it.
    #[cfg(unix)]
    command.process_group(0);
    let program = command.as_std().get_program().display().to_string();
    let mut child = match command.spawn() {
        Ok(child) => child,
        Err(source) => return Err(LaunchError::Spawn { name, program, source }),
    };
    if let (Some(link), Some(stdout), Some(stdin)) = (link, child.stdout.take(), child.stdin.take())
    {
        tokio::spawn(connection::serve(link, stdout, stdin));
    }
    hub.modules.spawn(|stopping| supervise(hub.clone(), asker, name, child, stopping));
    Ok(())
}

/// Waits for a module's processes to end. If the server stops first, it terminates them, and
/// kills those that are left after `STOP_TIMEOUT`.
async fn supervise(
    hub: Arc<Hub>,
    asker: ConnectionId,
    name: String,
    mut child: Child,
    stopping: CancellationToken,
) {
    let group = ProcessGroup(child.id());
    let running = async {
        if let Some(failure) = wait_for_failure(&mut child).await {
            let failure = format!("the module {name} ended with {failure}");
            tracing::warn!("{}", Printable(&failure));
            hub.with(|facilitator, _| facilitator.transport(asker).report_failure(&failure));
        }
        group.wait_until_empty(Duration::from_secs(1)).await;
    };
    tokio::select! {
            biased;
            () = stopping.cancelled() => {}
            () = running => return,
    }
    group.signal(false);
    let ending = async { tokio::join!(child.wait(), group.wait_until_empty(STOP_TIMEOUT / 100)) };
    if timeout(STOP_TIMEOUT, ending).await.is_err() {
        group.signal(true);
        let _ = child.kill().await;
    }
}

/// A module has the rights of a connection from this machine, and needs no token.
fn peer(hub: &Hub) -> Peer {
    let has_credentials = hub.options.facilitator.credentials.is_some();
    if has_credentials { Peer::InProcess } else { Peer::Remote(Ipv4Addr::LOCALHOST.into()) }
}

fn register(link: &Link, registration: Performative) -> Result<(), Error> {
    link.hub.with(|facilitator, now| {
        facilitator.handle(link.id, registration, now);
        if facilitator.transport(link.id).has_name() {
            return Ok(());
        }
        let refusal = facilitator.take_mail(link.id).as_ref().and_then(Error::from_reply);
        Err(refusal.unwrap_or_else(|| Error::Options("its name was not registered".into())))
    })
}

/// Waits for a module to end. If it failed, returns its status and the end of its standard error.
async fn wait_for_failure(child: &mut Child) -> Option<String> {
    let stderr_tail = tokio::spawn(relay_stderr(child.stderr.take()));
    let status = child.wait().await.ok().filter(|status| !status.success())?;
    let said =
        timeout(STOP_TIMEOUT, stderr_tail).await.ok().and_then(Result::ok).unwrap_or_default();
    Some(if said.is_empty() { status.to_string() } else { format!("{status}, saying: {said}") })
}

/// Copies a module's standard error to the facilitator's, and returns the end of it.
async fn relay_stderr(errors: Option<ChildStderr>) -> String {
    let Some(mut errors) = errors else { return String::new() };
    let (mut own, mut end, mut chunk) = (tokio::io::stderr(), Vec::new(), Vec::new());
    while wire::read(&mut errors, |bytes| chunk = bytes.to_vec()).await.is_ok_and(|len| len > 0) {
        // Write errors are ignored, so that the module runs on if the facilitator's is closed.
        let _ = own.write_all(&chunk).await;
        let _ = own.flush().await;
        end.append(&mut chunk);
        end.drain(..end.len().saturating_sub(STDERR_TAIL_BYTES));
    }
    String::from_utf8_lossy(&end).trim().into()
}

/// A module's process and its descendants, which may outlive it.
struct ProcessGroup(#[cfg_attr(not(unix), expect(dead_code))] Option<u32>);

#[cfg(unix)]
impl ProcessGroup {
    fn leader(&self) -> Option<Pid> {
        Pid::from_raw(self.0?.try_into().ok()?)
    }

    fn signal(&self, kills: bool) {
        if let Some(leader) = self.leader() {
            // This fails only if every process of the group has ended.
            let _ = kill_process_group(leader, if kills { Signal::KILL } else { Signal::TERM });
        }
    }

    async fn wait_until_empty(&self, period: Duration) {
        while self.leader().is_some_and(|id| test_kill_process_group(id).is_ok()) {
            tokio::time::sleep(period).await;
        }
    }
}

#[cfg(not(unix))]
impl ProcessGroup {
    fn signal(&self, _: bool) {}

    async fn wait_until_empty(&self, _: Duration) {}
}
