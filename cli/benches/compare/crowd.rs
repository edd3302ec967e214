//! Many agents at once, and agents coming and going for a long time.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use crate::process::Server;
use crate::{Outcome, row};

const SOAK_MINUTES: u64 = 10;

pub struct Agent(pub BufReader<TcpStream>);

impl Agent {
    pub fn connect(port: u16) -> Outcome<Self> {
        let socket = TcpStream::connect(("127.0.0.1", port))?;
        socket.set_read_timeout(Some(Duration::from_secs(20)))?;
        socket.set_nodelay(true)?;
        Ok(Agent(BufReader::with_capacity(1024, socket)))
    }

    pub fn join(server: &Server, name: &str, group: &str) -> Outcome<Self> {
        let mut agent = Self::connect(server.config.port)?;
        agent.send(&format!("(register :name {name} :group {group} :receipt r)"))?;
        agent.expect("(accepted)")?;
        Ok(agent)
    }

    /// Waits until the facilitator has handled all that was sent, and passes over any other mail.
    pub fn sync(&mut self) -> Outcome {
        self.send("(tell :receiver nobody :receipt in-step)")?;
        for line in (&mut self.0).lines() {
            if line?.contains("in-step") {
                return Ok(());
            }
        }
        Err("the connection was closed".into())
    }

    pub fn send(&mut self, text: &str) -> Outcome {
        Ok(self.0.get_mut().write_all(text.as_bytes())?)
    }

    pub fn expect(&mut self, part: &str) -> Outcome {
        let mut line = String::new();
        self.0.read_line(&mut line)?;
        if line.contains(part) {
            Ok(())
        } else {
            Err(format!("wanted {part}, and got: {line}").into())
        }
    }
}

pub fn ask_all() -> Outcome {
    let server = Server::kqml(&[])?;
    let join = |n: usize| {
        Agent::join(&server, &format!("a{n}"), if n < 1000 { "shops" } else { "others" })
    };
    let mut agents = (0..5000).map(join).collect::<Outcome<Vec<_>>>()?;
    let (mut asker, start) = (Agent::join(&server, "asker", "others")?, Instant::now());
    asker.send("(ask-all :receiver shops :reply-with q :content (price ?p))")?;
    for shop in &mut agents[..1000] {
        shop.expect("ask-all")?;
        shop.send("(tell :in-reply-to q :content (price 1))")?;
    }
    (0..1000).try_for_each(|_| asker.expect("(price 1)"))?;
    asker.expect(":declined () :failed ()")?;
    let (millis, resident) = (start.elapsed().as_millis(), server.resident_mib()?);
    println!(
        "| `ask-all` answered by 1,000 of 5,000 connected | {millis} ms, in {resident:.1} MiB | | | |"
    );
    Ok(())
}

/// One visit, with names, topics and labels that are never used again.
fn visit(server: &Server, resident: &mut Agent, n: u64) -> Outcome {
    let mut visitor = Agent::join(server, &format!("v{n}"), &format!("g{n}"))?;
    visitor.send(&format!(
        "(subscribe :topic t{n})(advertise :content (ask-one :content (p{n} ?x)))(tell :topic t{n} :content {n})
         (request :receiver facilitator :content (join c{n}))(tell :receiver nobody)(oops"
    ))?;
    visitor.send(" bad)")?;
    [":topic", "unknown-agent", "syntax"].into_iter().try_for_each(|part| visitor.expect(part))?;
    for each in 0..20 {
        resident
            .send(&format!("(ask-one :receiver v{n} :reply-with q{n}-{each} :timeout 0.001)"))?;
    }
    (0..20).try_for_each(|_| resident.expect("(error "))?;
    resident.send(&format!("(ask-one :reply-with last{n} :content (p{n} ?x) :receipt r)"))?;
    resident.expect("(accepted)")?;
    drop(visitor);
    resident.expect("disconnected")
}

pub fn soak() -> Outcome {
    let server = Server::kqml(&["--breaker-failures", "19"])?;
    let mut resident = Agent::join(&server, "resident", "residents")?;
    let (start, mut visits, mut by_minute) = (Instant::now(), 0, Vec::new());
    for minute in 1..=SOAK_MINUTES {
        while start.elapsed().as_secs() < minute * 60 {
            visits += 1;
            visit(&server, &mut resident, visits)?;
        }
        by_minute.push(server.resident_mib()?);
        eprintln!("minute {minute}: {visits} visits, {:.1} MiB", by_minute[by_minute.len() - 1]);
    }
    row(
        &format!("Memory after {visits} visits in ten minutes"),
        by_minute[by_minute.len() - 1],
        "after three",
        by_minute[2],
        "MiB",
    );
    Ok(())
}
