//! A bystander's round trip beside each kind of trouble, and beside none.

use std::io::{self, Write};
use std::net::TcpStream;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use crate::crowd::Agent;
use crate::process::{Server, free_port};
use crate::{Outcome, row};

const LENGTH: Duration = Duration::from_secs(4);
const INTERVAL: Duration = Duration::from_millis(2);

/// Sets one kind of trouble up, and returns a step of it, which is repeated.
type Trouble = fn(&Server, u16) -> Outcome<Step>;
type Step = Box<dyn FnMut() -> Outcome + Send>;

const TROUBLES: [(&str, Trouble); 6] = [
    ("a flood for 20 stalled subscribers", stalled_subscribers),
    ("8 MiB messages for 100 stalled subscribers", large_messages),
    ("askers who open rounds to 1,000 and leave", departing_askers),
    ("a flood past 100,000 patterns that differ by sender", |server, _| {
        patterns(server, 100_000, |n| format!("(tell &key :sender s{n})"))
    }),
    ("a flood past 10,000 patterns that no index tells apart", |server, _| {
        patterns(server, 10_000, |n| format!("(tell &key :content (?a{n} ?a{n}))"))
    }),
    ("A2A requests of 8 MB", large_requests),
];

fn subscribers(server: &Server, count: usize) -> Outcome<Vec<Agent>> {
    let mut agents = Vec::new();
    for n in 0..count {
        let mut agent = Agent::join(server, &format!("s{n}"), "all")?;
        agent.send("(subscribe :topic t)")?;
        agent.sync()?;
        agents.push(agent);
    }
    Ok(agents)
}

/// Sends `text` over and over. The step also keeps `others` connected.
fn flood(server: &Server, text: String, others: Vec<Agent>) -> Outcome<Step> {
    let mut sender = Agent::join(server, "sender", "senders")?;
    Ok(Box::new(move || {
        let _ = &others;
        sender.send(&text)?;
        sender.sync()
    }))
}

fn stalled_subscribers(server: &Server, _: u16) -> Outcome<Step> {
    let message = format!("(tell :topic t :content \"{}\")", "x".repeat(100));
    flood(server, message.repeat(100), subscribers(server, 20)?)
}

fn large_messages(server: &Server, _: u16) -> Outcome<Step> {
    let message = format!("(tell :topic t :content \"{}\")", "x".repeat(8 << 20));
    flood(server, message, subscribers(server, 100)?)
}

fn patterns(server: &Server, count: usize, pattern: fn(usize) -> String) -> Outcome<Step> {
    let mut hoarder = Agent::join(server, "hoarder", "all")?;
    hoarder.send(
        &(0..count).map(|n| format!("(subscribe :content {})", pattern(n))).collect::<String>(),
    )?;
    hoarder.sync()?;
    flood(server, "(tell :content (1 2))".repeat(300), vec![hoarder])
}

fn departing_askers(server: &Server, _: u16) -> Outcome<Step> {
    let mut host = Agent::join(server, "host", "all")?;
    host.send(&(1..1000).map(|n| format!("(register :name h{n} :group all)")).collect::<String>())?;
    host.sync()?;
    thread::spawn(move || io::copy(&mut host.0, &mut io::sink()));
    let rounds: String = (0..300)
        .map(|n| format!("(ask-all :receiver all :reply-with q{n} :timeout 600)"))
        .collect();
    let port = server.config.port;
    Ok(Box::new(move || {
        let mut asker = Agent::connect(port)?;
        asker.send(&rounds)?;
        asker.sync()
    }))
}

fn large_requests(_: &Server, http: u16) -> Outcome<Step> {
    let body = format!("[{}0]", "0,".repeat(4_000_000));
    let head =
        format!("POST /agents/b HTTP/1.0\r\nHost: localhost\r\nContent-Length: {}", body.len());
    let request = format!("{head}\r\n\r\n{body}");
    Ok(Box::new(move || {
        let mut socket = TcpStream::connect(("127.0.0.1", http))?;
        socket.write_all(request.as_bytes())?;
        io::copy(&mut socket, &mut io::sink())?;
        Ok(())
    }))
}

/// The 99th percentile in microseconds. Pings go out at a fixed rate whether or not earlier ones have
/// come back, so that one long stall counts as many slow pings.
fn percentile(bystander: &mut Agent) -> Outcome<f64> {
    let count = (LENGTH.as_micros() / INTERVAL.as_micros()) as usize;
    let (mut socket, (sent, times)) = (bystander.0.get_ref().try_clone()?, mpsc::channel());
    thread::spawn(move || {
        for _ in 0..count {
            thread::sleep(INTERVAL);
            crate::measured(sent.send(Instant::now()));
            crate::measured(socket.write_all(b"(tell :receiver bystander :content ping)"));
        }
    });
    let mut waits = Vec::new();
    for _ in 0..count {
        bystander.expect("ping")?;
        waits.push(times.recv()?.elapsed());
    }
    waits.sort();
    Ok(waits[count * 99 / 100].as_secs_f64() * 1e6)
}

pub fn all() -> Outcome {
    for (name, trouble) in TROUBLES {
        let http = free_port()?;
        let server = Server::kqml(&["--http", &format!("127.0.0.1:{http}")])?;
        let mut bystander = Agent::join(&server, "bystander", "bystanders")?;
        let quiet = percentile(&mut bystander)?;
        let (mut step, is_over) = (trouble(&server, http)?, AtomicBool::new(false));
        let troubled = thread::scope(|scope| {
            scope.spawn(|| {
                while !is_over.load(SeqCst) {
                    crate::measured(step());
                }
            });
            let troubled = percentile(&mut bystander);
            is_over.store(true, SeqCst);
            troubled
        })?;
        row(&format!("Beside {name}"), troubled, "no trouble", quiet, "µs");
    }
    Ok(())
}
