//! What the server's process really holds, as Linux reports it.
#![cfg(target_os = "linux")]

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};
use std::time::Duration;

struct Server(Child, String);

impl Server {
    fn start() -> Self {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_kqml"));
        command.args(["serve", "--listen", "127.0.0.1:0"]).stderr(Stdio::piped());
        let (mut child, mut said) = (command.spawn().unwrap(), String::new());
        BufReader::new(child.stderr.as_mut().unwrap()).read_line(&mut said).unwrap();
        Server(child, said.split_once("listening on ").unwrap().1.trim().into())
    }

    /// A new connection that has sent `text`, and has had a receipt for it.
    fn after(&self, text: &str) -> BufReader<TcpStream> {
        let mut socket = BufReader::new(TcpStream::connect(&self.1).unwrap());
        socket.get_mut().write_all(text.as_bytes()).unwrap();
        let receipt = socket.by_ref().lines().next().unwrap().unwrap();
        assert!(receipt.contains("accepted"), "{receipt}");
        socket
    }

    fn resident_mib(&self) -> usize {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.0.id())).unwrap();
        let kib = status.split_once("RssAnon:").unwrap().1.split_whitespace().next().unwrap();
        kib.parse::<usize>().unwrap() >> 10
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
fn stalled_monitors_are_written_to_from_one_buffer() {
    let server = Server::start();
    let monitor = |n| server.after(&format!("(monitor :reply-with m{n} :receipt r :content ?x)"));
    let mut monitors: Vec<_> = (0..20).map(monitor).collect();
    let tell = format!("(tell :sender p :receipt r :content \"{}\"", "x".repeat(6 << 20));
    let _sender = server.after(&format!("{tell})"));
    for monitor in &mut monitors {
        assert!(!monitor.fill_buf().unwrap().is_empty());
    }
    assert!(server.resident_mib() < 64, "{} MiB", server.resident_mib());
    let copy = monitors.remove(19).lines().next().unwrap().unwrap();
    assert!(copy.ends_with("x\" :in-reply-to m19)") && copy.len() > 6 << 20);
}

#[test]
fn an_idle_server_gives_back_the_memory_of_a_backlog() {
    const MESSAGES: usize = 12_000;
    let server = Server::start();
    let reader = server.after("(register :name r :receipt r)");
    let before = server.resident_mib();
    let backlog = format!("(tell :receiver r :content \"{}\")", "x".repeat(4000)).repeat(MESSAGES);
    let _sender = server.after(&format!("{backlog}(tell :receiver r :receipt r)"));
    assert!(server.resident_mib() > before + 32);
    assert_eq!(reader.lines().take(MESSAGES + 1).count(), MESSAGES + 1);
    for _ in 0..600 {
        if server.resident_mib() < before + 16 {
            return;
        }
        std::thread::sleep(Duration::from_millis(50));
    }
    panic!("{} MiB are still resident", server.resident_mib());
}
