//! Starting the contenders, and reading what they use from `/proc`.

use std::io::Read;
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use crate::Outcome;
use crate::load::{Config, Protocol};

pub const KQML: &str = env!("CARGO_BIN_EXE_kqml");

pub struct Server {
    child: Child,
    pub config: Config,
}

impl Server {
    pub fn kqml(flags: &[&str]) -> Outcome<Self> {
        let port = free_port()?;
        let mut command = Command::new(KQML);
        Self::start(
            command.args(["serve", "--listen", &format!("127.0.0.1:{port}")]).args(flags),
            Protocol::Kqml,
            port,
        )
    }

    pub fn nats() -> Outcome<Self> {
        Self::nats_with(&[])
    }

    pub fn nats_with(flags: &[&str]) -> Outcome<Self> {
        let port = free_port()?;
        Self::start(
            Command::new("nats-server")
                .args(["-a", "127.0.0.1", "-p", &port.to_string()])
                .args(flags),
            Protocol::Nats,
            port,
        )
    }

    fn start(command: &mut Command, protocol: Protocol, port: u16) -> Outcome<Self> {
        let child = command
            .stderr(Stdio::null())
            .spawn()
            .map_err(|error| format!("cannot start {command:?}: {error}"))?;
        let server = Server { config: Config { protocol, port, process: child.id() }, child };
        for _ in 0..5000 {
            std::thread::sleep(Duration::from_millis(2));
            if TcpStream::connect(("127.0.0.1", port)).is_ok() {
                return Ok(server);
            }
        }
        Err(format!("{command:?} is not listening").into())
    }

    pub fn resident_mib(&self) -> Outcome<f64> {
        self.mib("VmRSS:")
    }

    pub fn peak_mib(&self) -> Outcome<f64> {
        self.mib("VmHWM:")
    }

    fn mib(&self, field: &str) -> Outcome<f64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id()))?;
        let kib =
            status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next());
        Ok(kib.ok_or("the server has ended")?.parse::<f64>()? / 1024.0)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

pub fn free_port() -> Outcome<u16> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?.port())
}

/// The CPU seconds, user and system, of a single-threaded command that must count `messages`.
pub fn cpu_seconds(command: &mut Command, messages: usize) -> Outcome<f64> {
    let (seconds, said) = run_timed(command)?;
    if !said.starts_with(&format!("{messages} messages")) {
        return Err(
            format!("{command:?} should have read {messages} messages, and said: {said}").into()
        );
    }
    Ok(seconds)
}

/// Runs a single-threaded command, and returns its CPU seconds and its output.
fn run_timed(command: &mut Command) -> Outcome<(f64, String)> {
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let mut said = String::new();
    child.stdout.take().ok_or("no output")?.read_to_string(&mut said)?;
    // Its output has closed, so it has ended, and its figures stay until it is waited for.
    let figures = std::fs::read_to_string(format!("/proc/{}/schedstat", child.id()))?;
    if !child.wait()?.success() {
        return Err(format!("{command:?} failed").into());
    }
    Ok((figures.split(' ').next().unwrap_or_default().parse::<f64>()? / 1e9, said))
}
