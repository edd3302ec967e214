//! The store: on a bus, under a real process that is killed, and as files.
#![cfg(unix)]

mod bus;
mod crashes;
mod files;

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use kqml::Message;

const KQML: &str = env!("CARGO_BIN_EXE_kqml");

fn exported(folder: &Path) -> String {
    let mut text = Vec::new();
    kqml::store::export(folder, &mut text).unwrap();
    String::from_utf8(text).unwrap()
}

/// `kqml serve --data`, which gets SIGKILL when this is dropped.
struct Process(Child, String);

impl Process {
    /// `prelude` is run first, in the same shell.
    fn start(folder: &Path, prelude: &str) -> Self {
        let script = format!("{prelude} exec \"$0\" serve --listen 127.0.0.1:0 --data \"$1\"");
        let mut child = Command::new("sh")
            .args(["-c", &script, KQML])
            .arg(folder)
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut said = String::new();
        BufReader::new(child.stderr.as_mut().unwrap()).read_line(&mut said).unwrap();
        Process(child, said.split_once("listening on ").expect(&said).1.trim().into())
    }

    fn agent(&self, registration: &str) -> Wire {
        let socket = TcpStream::connect(&self.1).unwrap();
        socket.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        socket.set_nodelay(true).unwrap();
        let mut wire = Wire(BufReader::new(socket));
        assert_eq!(
            wire.exchange(&format!("register :name {registration}")).performative().verb(),
            "reply"
        );
        wire
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

struct Wire(BufReader<TcpStream>);

impl Wire {
    fn send(&mut self, text: &str) {
        self.0.get_mut().write_all(text.as_bytes()).unwrap();
    }

    /// `None` at the end of the connection, which may come in the middle of a line.
    fn next(&mut self) -> Option<Message> {
        let mut line = String::new();
        self.0.read_line(&mut line).ok().and_then(|_| line.parse().ok())
    }

    fn exchange(&mut self, inside: &str) -> Message {
        self.send(&format!("({inside} :receipt r)"));
        self.next().unwrap()
    }
}
