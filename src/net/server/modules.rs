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
use tokio::sync::watch;
use tokio::time::timeout;

use super::{Hub, Link, connection};
use crate::facilitator::{ConnectionId, Peer};
use crate::net::{Error, wire};
use crate::syntax::{Expr, Performative, Printable};
use spec::ModuleSpec;

const MAX_MODULES: usize = 1000;
/// How long a module has between being asked to end and being killed.
const STOP_TIMEOUT: Duration = Duration::from_secs(2);
const STDERR_TAIL_BYTES: usize = 400;

/// Each running module holds a receiver, and ends when the value turns true.
#[derive(Default)]
pub(crate) struct Modules(watch::Sender<bool>);

impl Modules {
    /// For anything else that has to wind up before the server has stopped.
    #[cfg(feature = "cluster")]
    pub fn enlist(&self) -> watch::Receiver<bool> {
        self.0.subscribe()
    }

    pub fn abandon(&self) {
        self.0.send_replace(true);
    }

    pub async fn stop(&self) {
        self.abandon();
        self.0.closed().await;
    }
}

pub(super) fn launch(hub: &Arc<Hub>, asker: ConnectionId, request: Expr<'_>) -> Result<(), String> {
    let ModuleSpec { name, mut command, is_connected, registration } = ModuleSpec::read(request)?;
    let cannot = |why: String| format!("cannot start the module {name}: {why}");
    if hub.modules.0.receiver_count() >= MAX_MODULES {
        return Err(cannot(format!("{MAX_MODULES} are running already")));
    }
    let link = is_connected.then(|| hub.link(peer(hub)));
    if let Some((link, registration)) = link.as_ref().zip(registration) {
        register(link, registration).map_err(cannot)?;
    }
    let (input, output) = if is_connected {
        (Stdio::piped(), Stdio::piped())
    } else {
        (Stdio::null(), Stdio::inherit())
    };
    command.stdin(input).stdout(output).stderr(Stdio::piped()).kill_on_drop(true);
    // A module is often a script, and what that starts has to end too.
    #[cfg(unix)]
    command.process_group(0);
    let program = command.as_std().get_program().display().to_string();
    let mut child = command.spawn().map_err(|error| cannot(format!("{program}: {error}")))?;
    if let (Some(link), Some(said), Some(heard)) = (link, child.stdout.take(), child.stdin.take()) {
        tokio::spawn(connection::serve(link, said, heard));
    }
    let (hub, mut stopping) = (hub.clone(), hub.modules.0.subscribe());
    tokio::spawn(async move {
        let group = ProcessGroup(child.id());
        let living = async {
            if let Some(failure) = wait_for_failure(&mut child).await {
                let failure = format!("the module {name} ended with {failure}");
                tracing::warn!("{}", Printable(&failure));
                hub.with(|facilitator, _| facilitator.report_mishap(asker, &failure));
            }
            group.wait_until_empty(Duration::from_secs(1)).await;
        };
        tokio::select! {
            biased;
            () = async { _ = stopping.wait_for(|stops| *stops).await } => {}
            () = living => return,
        }
        group.signal(false);
        let ending =
            async { tokio::join!(child.wait(), group.wait_until_empty(STOP_TIMEOUT / 100)) };
        if timeout(STOP_TIMEOUT, ending).await.is_err() {
            group.signal(true);
            let _ = child.kill().await;
        }
    });
    Ok(())
}

/// A module has the rights of a connection from this machine, and needs no token.
fn peer(hub: &Hub) -> Peer {
    let has_credentials = hub.options.facilitator.credentials.is_some();
    if has_credentials { Peer::InProcess } else { Peer::Remote(Ipv4Addr::LOCALHOST.into()) }
}

fn register(link: &Link, registration: Performative) -> Result<(), String> {
    link.hub.with(|facilitator, now| {
        facilitator.handle(link.id, registration, now);
        if facilitator.has_name(link.id) {
            return Ok(());
        }
        let refusal = facilitator.take_mail(link.id).as_ref().and_then(Error::from_reply);
        Err(refusal.map(|refusal| refusal.to_string()).unwrap_or_default())
    })
}

/// Waits for a module to end, and says how if it failed.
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
        // The module must not be held up if nobody reads this.
        let _ = own.write_all(&chunk).await;
        let _ = own.flush().await;
        end.append(&mut chunk);
        end.drain(..end.len().saturating_sub(STDERR_TAIL_BYTES));
    }
    String::from_utf8_lossy(&end).trim().into()
}

/// A module's process, and all that it starts. These may outlive it.
struct ProcessGroup(#[cfg_attr(not(unix), expect(dead_code))] Option<u32>);

#[cfg(unix)]
impl ProcessGroup {
    fn leader(&self) -> Option<Pid> {
        Pid::from_raw(self.0?.try_into().ok()?)
    }

    fn signal(&self, kills: bool) {
        // This fails only if they have all gone.
        let _ = self
            .leader()
            .map(|id| kill_process_group(id, if kills { Signal::KILL } else { Signal::TERM }));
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
