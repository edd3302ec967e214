//! Running a server as the whole of a process.

use kqml::net::Server;

use crate::outcome::{Outcome, Status, Stop};
use crate::output::Output;
use crate::reload::Reload;
use crate::telemetry::Telemetry;

/// Runs a server until a signal or an `exit` request stops it. `starting` gives the server, and
/// the URL of its live page if it has one.
///
/// With `reload`, SIGHUP runs that. Without it, the server and its modules end with their terminal.
pub fn host(
    starting: impl Future<Output = Outcome<(Server, Option<String>)>>,
    reload: Option<Reload>,
    telemetry: Telemetry,
    out: &Output,
) -> Outcome {
    let _log = telemetry.start();
    // If the limit on open files cannot be raised, connections past it are refused with an error.
    let _ = rlimit::increase_nofile_limit(1 << 20);
    // One thread is as fast as several, since all routing happens under one lock.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let status = runtime.block_on(async {
        let interrupted = stop_signal(reload.is_none())?;
        let on_hangup = reload.map(Reload::on_hangup).transpose()?;
        tokio::spawn(give_memory_back());
        let (server, page) = starting.await.map_err(with_flag_hint)?;
        telemetry.announce(&format!("kqml facilitator listening on {}", server.local_addr()), out);
        if let Some(url) = page {
            telemetry.announce(&format!("kqml live page at {url}"), out);
        }
        let reloading = async {
            if let Some(on_hangup) = on_hangup {
                on_hangup(&server).await;
            }
            std::future::pending().await
        };
        let code = tokio::select! {
            code = reloading => code,
            () = interrupted => 0,
            code = server.exit_requested() => code,
        };
        server.shutdown().await;
        Ok(Status::Requested(code))
    });
    runtime.shutdown_background();
    status
}

/// The allocator returns free memory to the system only while it is being used, so an idle server has
/// to prompt it. This runs on the routing thread, since each thread has pages of its own.
async fn give_memory_back() {
    loop {
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
        mimalloc::collect(false);
    }
}

/// Names the flags that mend a refusal to listen beyond loopback, which the library cannot know.
fn with_flag_hint(stop: Stop) -> Stop {
    match stop {
        Stop::Trouble(problem) if problem.contains("could pose as any agent") => {
            Stop::Trouble(format!("{problem} (--credentials or --insecure)"))
        }
        stop => stop,
    }
}

/// Waits for a signal to stop, or for the terminal to close.
pub fn interruption() -> std::io::Result<impl Future<Output = ()>> {
    stop_signal(true)
}

#[cfg(unix)]
fn stop_signal(ends_with_terminal: bool) -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let heeds_hangups = ends_with_terminal && !ignores_hangups();
    let mut hangup = if heeds_hangups { Some(signal(SignalKind::hangup())?) } else { None };
    // With a handler for SIGXFSZ, a write past the limit on file size fails as on a full disk,
    // instead of killing the process.
    drop(signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            Some(()) = async { hangup.as_mut()?.recv().await } => {}
        }
    })
}

/// Whether the process ignores SIGHUP, as it does under `nohup`. A handler would undo that, so the
/// answer is yes on systems where it cannot be found out.
#[cfg(unix)]
fn ignores_hangups() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status
        .lines()
        .find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    ignored.is_none_or(|mask| mask & 1 == 1)
}

#[cfg(not(unix))]
fn stop_signal(_: bool) -> std::io::Result<impl Future<Output = ()>> {
    Ok(async { _ = tokio::signal::ctrl_c().await })
}
