//! Load on a facilitator or a NATS server. Both carry the same KQML, of about 150 bytes, and every
//! receiver checks that it gets each message once, in order, and nothing else.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::sync::atomic::Ordering::{Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};
use std::{process, thread};

const IO_TIMEOUT: Duration = Duration::from_secs(20);
const FANOUT: usize = 8;
const DECOY_SUBSCRIPTIONS: usize = 10_000;
/// Bounds on messages in flight. The window grows with the number delivered, so
/// a slow server drains promptly and a fast one never sees a slow consumer.
const MIN_WINDOW: u64 = 16;
const MAX_WINDOW: u64 = 16_384;
/// Messages per `write`, at most.
const BATCH: u64 = 256;
const WARM_UP: Duration = Duration::from_millis(300);
const MEASURED: Duration = Duration::from_millis(600);
static CLIENTS: AtomicU64 = AtomicU64::new(0);
const TOPIC: &str = "price";
const SEQ_MARK: &[u8] = b" seq-";
const SEQ_DIGITS: usize = 10;
const FIRST_SEQ: &str = "seq-0000000000";
const OPEN_QUESTIONS: u64 = 4096;

#[derive(Clone, Copy, PartialEq)]
pub enum Protocol {
    Kqml,
    /// As pykqml sends it, for the facilitator to fill in.
    KqmlWithoutSender,
    /// Each question begins a run of the protocol `quote`.
    KqmlDeclared,
    Nats,
}

#[derive(Clone, Copy)]
pub struct Config {
    pub protocol: Protocol,
    pub port: u16,
    pub process: u32,
}

/// What a server did in the measured time.
#[derive(Clone, Copy)]
pub struct Rate {
    pub per_second: f64,
    /// The server's CPU time for each, in microseconds.
    pub cpu_micros: f64,
}

/// The CPU seconds, user and system, that all threads of a running process have used.
fn cpu_seconds_so_far(process: u32) -> io::Result<f64> {
    const TICKS_A_SECOND: f64 = 100.0;
    let figures = std::fs::read_to_string(format!("/proc/{process}/stat"))?;
    let times = figures.rsplit(')').next().unwrap_or_default().split_whitespace().skip(11).take(2);
    let ticks: Result<f64, _> = times.map(str::parse::<f64>).sum();
    Ok(ticks.map_err(io::Error::other)? / TICKS_A_SECOND)
}

/// Runs `pump` to warm up, and then to measure. It returns how many it got through in that time.
fn measure(config: Config, mut pump: impl FnMut(Duration) -> u64) -> Rate {
    pump(WARM_UP);
    let (start, cpu) = (Instant::now(), or_exit(cpu_seconds_so_far(config.process)));
    let count = pump(MEASURED) as f64;
    Rate {
        per_second: count / start.elapsed().as_secs_f64(),
        cpu_micros: (or_exit(cpu_seconds_so_far(config.process)) - cpu) * 1e6 / count,
    }
}

fn error(text: impl Into<String>) -> io::Error {
    io::Error::other(text.into())
}

/// Ends the whole process on an error, whichever thread met it.
fn or_exit<T>(result: io::Result<T>) -> T {
    result.unwrap_or_else(|e| {
        match e.kind() {
            io::ErrorKind::WouldBlock => eprintln!("compare: timed out"),
            _ => eprintln!("compare: {e}"),
        }
        process::exit(1)
    })
}

/// One framed message whose sequence number is patched in place.
struct Template {
    bytes: Vec<u8>,
    /// Where each copy of the number ends.
    seq_ends: Vec<usize>,
}

impl Template {
    /// Addressed to `receiver`, or published on `TOPIC` if there is none.
    fn new(protocol: Protocol, sender: &str, receiver: Option<&str>) -> Self {
        let address = receiver.map_or(String::new(), |name| format!(" :receiver {name}"));
        let sender = if protocol == Protocol::KqmlWithoutSender {
            String::new()
        } else {
            format!(" :sender {sender}")
        };
        let text = format!(
            "(tell{sender}{address} :reply-with id12345 :ontology nyse-ticks \
             :language lprolog :content ({TOPIC} ibm 123.45 {FIRST_SEQ}))"
        );
        Self::framed(protocol, receiver.unwrap_or(TOPIC), &text)
    }

    /// For NATS, the label is also the subject to reply on.
    fn question(protocol: Protocol, asker: &str, responder: &str) -> Self {
        let named = if protocol == Protocol::KqmlDeclared { " :protocol quote" } else { "" };
        let text = format!(
            "(ask-one :sender {asker} :receiver {responder}{named} :timeout 30 :ontology nyse-ticks \
             :content ({TOPIC} ibm ?p) :reply-with {FIRST_SEQ})"
        );
        Self::framed(protocol, &format!("{responder} {asker}.{FIRST_SEQ}"), &text)
    }

    fn answer(protocol: Protocol, responder: &str, asker: &str) -> Self {
        let text = format!(
            "(tell :sender {responder} :receiver {asker} :ontology nyse-ticks \
             :content ({TOPIC} ibm 123.45) :in-reply-to {FIRST_SEQ})"
        );
        Self::framed(protocol, &format!("{asker}.{FIRST_SEQ}"), &text)
    }

    fn framed(protocol: Protocol, subjects: &str, text: &str) -> Self {
        let frame = match protocol {
            Protocol::Kqml | Protocol::KqmlWithoutSender | Protocol::KqmlDeclared => {
                format!("{text}\n")
            }
            Protocol::Nats => format!("PUB {subjects} {}\r\n{text}\r\n", text.len()),
        };
        let seq_ends = frame.match_indices(FIRST_SEQ).map(|(at, seq)| at + seq.len()).collect();
        Template { bytes: frame.into_bytes(), seq_ends }
    }

    fn with_seq(&mut self, seq: u64) -> &[u8] {
        for end in &self.seq_ends {
            let mut rest = seq;
            for digit in self.bytes[end - SEQ_DIGITS..*end].iter_mut().rev() {
                *digit = b'0' + (rest % 10) as u8;
                rest /= 10;
            }
        }
        &self.bytes
    }
}

/// The offset of the sequence number's first digit.
fn find_seq(line: &[u8]) -> Option<usize> {
    line.windows(SEQ_MARK.len())
        .rposition(|window| window.eq_ignore_ascii_case(SEQ_MARK))
        .map(|at| at + SEQ_MARK.len())
}

fn parse_seq(line: &[u8]) -> Option<u64> {
    let digits = line[find_seq(line)?..].get(..SEQ_DIGITS)?;
    digits.iter().try_fold(0, |seq, digit| {
        digit.is_ascii_digit().then(|| seq * 10 + u64::from(digit - b'0'))
    })
}

pub struct Client {
    protocol: Protocol,
    name: String,
    stream: BufReader<TcpStream>,
    line: Vec<u8>,
    subscriptions: usize,
}

impl Client {
    /// Connects and registers. No name is used twice, in case a server is slow to forget one.
    pub fn connect(config: Config, role: &str) -> io::Result<Self> {
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, config.port));
        let stream = TcpStream::connect_timeout(&address, IO_TIMEOUT)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(IO_TIMEOUT))?;
        stream.set_write_timeout(Some(IO_TIMEOUT))?;
        let name = format!("{role}-{:07}", CLIENTS.fetch_add(1, SeqCst));
        let hello = match config.protocol {
            Protocol::Kqml | Protocol::KqmlWithoutSender | Protocol::KqmlDeclared => {
                format!("(register :name {name} :receipt r)\n")
            }
            Protocol::Nats => format!("CONNECT {{\"verbose\":false}}\r\nSUB {name} 0\r\n"),
        };
        let mut client = Client {
            protocol: config.protocol,
            name,
            stream: BufReader::with_capacity(1 << 18, stream),
            line: Vec::new(),
            subscriptions: 0,
        };
        client.send(hello.as_bytes())?;
        // Only the receipt says that other nodes know the name too.
        if config.protocol != Protocol::Nats {
            client.read_line()?;
            if !client.line.ends_with(b"(accepted))\n") {
                return Err(client.unexpected("a receipt"));
            }
        }
        client.sync()?;
        Ok(client)
    }

    fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.stream.get_mut().write_all(bytes)
    }

    fn subscribe(&mut self, topic: &str) -> io::Result<()> {
        self.subscriptions += 1;
        let request = match self.protocol {
            Protocol::Kqml | Protocol::KqmlWithoutSender | Protocol::KqmlDeclared => {
                format!("(subscribe :content (tell &key :content ({topic} . *)))\n")
            }
            Protocol::Nats => format!("SUB {topic} {}\r\n", self.subscriptions),
        };
        self.send(request.as_bytes())
    }

    /// Reads the next line that is not NATS framing or housekeeping.
    fn read_line(&mut self) -> io::Result<()> {
        loop {
            self.line.clear();
            if self.stream.read_until(b'\n', &mut self.line)? == 0 {
                return Err(error(format!("{}: connection closed", self.name)));
            }
            match (self.protocol, self.line.as_slice()) {
                (Protocol::Nats, [b'M', b'S', b'G', ..] | [b'I', b'N', b'F', b'O', ..]) => {}
                (Protocol::Nats, b"PING\r\n") => self.send(b"PONG\r\n")?,
                _ => return Ok(()),
            }
        }
    }

    fn unexpected(&self, wanted: &str) -> io::Error {
        let line = String::from_utf8_lossy(&self.line);
        error(format!("{}: wanted {wanted}, got {line:?}", self.name))
    }

    /// Waits until the server has handled all that this client sent, and fails
    /// if anything else arrives first.
    fn sync(&mut self) -> io::Result<()> {
        let name = &self.name;
        let (request, answer) = match self.protocol {
            Protocol::Kqml | Protocol::KqmlWithoutSender | Protocol::KqmlDeclared => (
                format!("(tell :sender {name} :receiver {name} :content (sync))\n"),
                ":content (sync)",
            ),
            Protocol::Nats => ("PING\r\n".to_string(), "pong"),
        };
        self.send(request.as_bytes())?;
        self.read_line()?;
        let line = String::from_utf8_lossy(&self.line).to_lowercase();
        if !line.contains(answer) {
            return Err(self.unexpected(answer));
        }
        Ok(())
    }

    fn expect(&mut self, seq: u64) -> io::Result<()> {
        self.read_line()?;
        if parse_seq(&self.line) != Some(seq) {
            return Err(self.unexpected(&format!("sequence number {seq}")));
        }
        Ok(())
    }
}

/// A receiver's count of messages, on a cache line of its own.
#[derive(Default)]
#[repr(align(128))]
struct Progress(AtomicU64);

/// Receives until `total`, which the sender sets before its last message.
fn receive_all(client: &mut Client, progress: &Progress, total: &AtomicU64) -> io::Result<()> {
    let mut count = 0;
    while count < total.load(SeqCst) {
        client.expect(count)?;
        count += 1;
        progress.0.store(count, Release);
    }
    client.sync()
}

/// Pipelines messages to `receivers` and counts the deliveries.
fn throughput(config: Config, receivers: &mut [Client], to: Option<&str>) -> io::Result<Rate> {
    let mut sender = Client::connect(config, "a")?;
    let mut template = Template::new(config.protocol, &sender.name, to);
    let progress: Vec<Progress> = receivers.iter().map(|_| Progress::default()).collect();
    let counts = || progress.iter().map(|p| p.0.load(SeqCst));
    let total = AtomicU64::new(u64::MAX);
    let (mut sent, mut batch) = (0, Vec::new());

    let rate = thread::scope(|scope| {
        for (client, progress) in receivers.iter_mut().zip(&progress) {
            let total = &total;
            scope.spawn(move || or_exit(receive_all(client, progress, total)));
        }
        let pump = |duration: Duration| {
            let (start, before) = (Instant::now(), counts().sum::<u64>());
            while start.elapsed() < duration {
                let delivered = counts().min().unwrap_or(0);
                let window = (delivered / 4).clamp(MIN_WINDOW, MAX_WINDOW);
                let room = (delivered + window).saturating_sub(sent);
                if room < BATCH.min(window / 2) {
                    thread::sleep(Duration::from_micros(100));
                    continue;
                }
                batch.clear();
                for _ in 0..room.min(BATCH) {
                    batch.extend_from_slice(template.with_seq(sent));
                    sent += 1;
                }
                or_exit(sender.send(&batch));
            }
            counts().sum::<u64>() - before
        };
        let rate = measure(config, pump);
        total.store(sent + 1, SeqCst);
        or_exit(sender.send(template.with_seq(sent)));
        rate
    });
    sender.sync()?;
    Ok(rate)
}

fn subscribers(config: Config, count: usize) -> io::Result<Vec<Client>> {
    (0..count)
        .map(|index| {
            let mut client = Client::connect(config, &format!("s{index}"))?;
            client.subscribe(TOPIC)?;
            client.sync()?;
            Ok(client)
        })
        .collect()
}

pub fn p2p(config: Config) -> io::Result<Rate> {
    p2p_between(config, config)
}

pub fn p2p_between(config: Config, far: Config) -> io::Result<Rate> {
    let receiver = Client::connect(far, "b")?;
    let name = receiver.name.clone();
    throughput(config, &mut [receiver], Some(&name))
}

pub fn fanout(config: Config) -> io::Result<Rate> {
    throughput(config, &mut subscribers(config, FANOUT)?, None)
}

pub fn subs(config: Config) -> io::Result<Rate> {
    let mut decoy = Client::connect(config, "decoy")?;
    for index in 0..DECOY_SUBSCRIPTIONS {
        decoy.subscribe(&format!("topic-{index}"))?;
    }
    decoy.sync()?;
    let rate = throughput(config, &mut subscribers(config, 1)?, None)?;
    decoy.sync()?;
    Ok(rate)
}

/// Keeps many questions open, each with its own label and a deadline, and counts the answers.
pub fn ask(config: Config) -> io::Result<Rate> {
    let (mut asker, mut responder) = (Client::connect(config, "a")?, Client::connect(config, "b")?);
    if config.protocol == Protocol::Nats {
        asker.subscribe(&format!("{}.*", asker.name))?;
        asker.sync()?;
    }
    let mut question = Template::question(config.protocol, &asker.name, &responder.name);
    let answer = Template::answer(config.protocol, &responder.name, &asker.name);
    let total = AtomicU64::new(u64::MAX);
    let (mut sent, mut answered, mut batch) = (0, 0, Vec::new());

    // Sends one batch, and reads answers until no more than `open` questions lack theirs.
    let mut ask_more = |open: u64| {
        batch.clear();
        for _ in 0..BATCH {
            batch.extend_from_slice(question.with_seq(sent));
            sent += 1;
        }
        if open == 0 {
            total.store(sent, SeqCst);
        }
        or_exit(asker.send(&batch));
        let before = answered;
        while sent - answered > open {
            or_exit(asker.expect(answered));
            answered += 1;
        }
        answered - before
    };
    let rate = thread::scope(|scope| {
        scope.spawn(|| or_exit(answer_all(&mut responder, answer, &total)));
        let rate = measure(config, |duration| {
            let (start, mut count) = (Instant::now(), 0);
            while start.elapsed() < duration {
                count += ask_more(OPEN_QUESTIONS);
            }
            count
        });
        ask_more(0);
        rate
    });
    asker.sync()?;
    Ok(rate)
}

/// Answers until `total`, which the asker sets before its last questions.
fn answer_all(client: &mut Client, mut answer: Template, total: &AtomicU64) -> io::Result<()> {
    let (mut count, mut batch) = (0, Vec::new());
    while count < total.load(SeqCst) {
        client.expect(count)?;
        batch.extend_from_slice(answer.with_seq(count));
        count += 1;
        if count % BATCH == 0 || client.stream.buffer().is_empty() {
            client.send(&batch)?;
            batch.clear();
        }
    }
    client.sync()
}

/// One request in flight: a -> server -> b -> server -> a.
/// Returns the median and the 99th percentile, in microseconds.
pub fn rtt(config: Config) -> io::Result<[f64; 2]> {
    let mut a = Client::connect(config, "a")?;
    let mut b = Client::connect(config, "b")?;
    let mut request = Template::new(config.protocol, &a.name, Some(&b.name));
    let mut reply = Template::new(config.protocol, &b.name, Some(&a.name));
    let stopping = AtomicBool::new(false);
    let mut samples = Vec::new();

    thread::scope(|scope| {
        scope.spawn(|| {
            for seq in 0.. {
                or_exit(b.expect(seq));
                let last = stopping.load(SeqCst);
                or_exit(b.send(reply.with_seq(seq)));
                if last {
                    break;
                }
            }
        });
        let start = Instant::now();
        for seq in 0.. {
            let sent_at = Instant::now();
            let last = sent_at - start >= WARM_UP + MEASURED;
            stopping.store(last, SeqCst);
            or_exit(a.send(request.with_seq(seq)));
            or_exit(a.expect(seq));
            if sent_at - start >= WARM_UP {
                samples.push(sent_at.elapsed());
            }
            if last {
                break;
            }
        }
    });
    a.sync()?;
    b.sync()?;
    samples.sort();
    let micros = |percent: usize| samples[samples.len() * percent / 100].as_secs_f64() * 1e6;
    Ok([micros(50), micros(99)])
}
