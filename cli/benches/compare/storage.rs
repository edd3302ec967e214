//! Durable mail: the rate with receipts, and what a long backlog costs.

use std::io::{BufRead, BufReader, BufWriter, Write};
use std::net::{Shutdown, TcpStream};
use std::path::Path;
use std::time::Instant;

use crate::process::Server;
use crate::{Outcome, measured, pairs, row};

const BATCH: usize = 200_000;
const BACKLOG: usize = 1_000_000;
const NATS_BATCH: usize = 50_000;
/// How many publishes to JetStream may be unanswered.
const WINDOW: usize = 4096;

fn message(n: usize) -> String {
    format!(
        "(tell :sender a :receiver b :receipt r{n} :ontology printers :content (price (printer laser-jet-4) (amount 120 euro) (stock warehouse-7) {n}))\n"
    )
}

/// On the disk that holds the build, since the system's temporary folder may be memory.
fn folder() -> Outcome<tempfile::TempDir> {
    Ok(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?)
}

fn serve(folder: &Path) -> Outcome<Server> {
    Server::kqml(&["--data", folder.to_str().ok_or("the folder's name is not text")?])
}

fn register(server: &Server, what: &str) -> Outcome<BufReader<TcpStream>> {
    let mut socket = BufReader::new(TcpStream::connect(("127.0.0.1", server.config.port))?);
    write!(socket.get_mut(), "(register :name {what} :receipt r)")?;
    take(&mut socket, 1, "(reply")?;
    Ok(socket)
}

fn take(socket: &mut impl BufRead, count: usize, start: &str) -> Outcome {
    let mut line = String::new();
    for _ in 0..count {
        line.clear();
        if socket.read_line(&mut line)? == 0 || !line.starts_with(start) {
            return Err(format!("wanted {start}, and got: {line}").into());
        }
    }
    Ok(())
}

/// Sends without waiting, and returns the rate at which the receipts came.
fn pipelined(server: &Server, count: usize) -> Outcome<f64> {
    let (mut socket, start) = (register(server, "a")?, Instant::now());
    let mut out = BufWriter::new(socket.get_ref().try_clone()?);
    let sending = std::thread::spawn(move || {
        (0..count).try_for_each(|n| out.write_all(message(n).as_bytes()))
    });
    take(&mut socket, count, "(reply")?;
    sending.join().map_err(|_| "the sender panicked")??;
    Ok(count as f64 / start.elapsed().as_secs_f64())
}

fn stored(count: usize, folder: &Path) -> Outcome<(Server, f64)> {
    let server = serve(folder)?;
    drop(register(&server, "b :durable t")?);
    let rate = pipelined(&server, count)?;
    Ok((server, rate))
}

fn in_memory() -> Outcome<f64> {
    let server = Server::kqml(&[])?;
    let mut reader = register(&server, "b")?;
    let reading = std::thread::spawn(move || take(&mut reader, BATCH, "(tell").is_ok());
    let rate = pipelined(&server, BATCH)?;
    reading.join().is_ok_and(|is_whole| is_whole).then_some(rate).ok_or("mail was lost".into())
}

/// redb alone, with its plainest synced commit.
fn one_commit_each() -> Outcome<f64> {
    let (folder, count) = (folder()?, 1000);
    let (database, start) = (redb::Database::create(folder.path().join("plain"))?, Instant::now());
    for n in 0..count {
        let writing = database.begin_write()?;
        writing
            .open_table(redb::TableDefinition::<u64, &str>::new("mail"))?
            .insert(n as u64, &*message(n))?;
        writing.commit()?;
    }
    Ok(count as f64 / start.elapsed().as_secs_f64())
}

/// After SIGKILL: the milliseconds until it listens, and the most memory until all is read.
fn backlog(count: usize) -> Outcome<[f64; 2]> {
    let folder = folder()?;
    let writing = stored(count, folder.path())?.0.peak_mib()?;
    let start = Instant::now();
    let server = serve(folder.path())?;
    let started = start.elapsed().as_secs_f64() * 1000.0;
    take(&mut register(&server, "b :durable t")?, count, "(tell")?;
    Ok([started, writing.max(server.peak_mib()?)])
}

/// Reads `count` stored messages and confirms each. Returns the rate, up to the last one's receipt.
fn drained(server: &Server, count: usize) -> Outcome<f64> {
    let start = Instant::now();
    let mut socket = register(server, "b :durable t")?;
    let (mut out, mut line) = (BufWriter::new(socket.get_ref().try_clone()?), String::new());
    for left in (0..count).rev() {
        line.clear();
        socket.read_line(&mut line)?;
        let (_, number) =
            line.rsplit_once(":delivery ").ok_or_else(|| format!("not mail: {line}"))?;
        let receipt = if left == 0 { " :receipt r" } else { "" };
        write!(out, "(ack :delivery {}{receipt})", number.trim_end_matches([')', '\n']))?;
        if socket.buffer().is_empty() {
            out.flush()?;
        }
    }
    out.flush()?;
    take(&mut socket, 1, "(reply")?;
    Ok(count as f64 / start.elapsed().as_secs_f64())
}

/// A new NATS server with JetStream, for each run, so that none inherits another's data.
fn with_jetstream<T>(run: impl FnOnce(&Server) -> Outcome<T>) -> Outcome<T> {
    let folder = folder()?;
    let nats = Server::nats_with(&["-js", "-sd", &folder.path().to_string_lossy()])?;
    run(&nats)
}

/// The rates of storing mail through one node, and of reading it back.
fn through_node(nats: &Server) -> Outcome<[f64; 2]> {
    let node = Server::kqml(&["--nats", &format!("nats://127.0.0.1:{}", nats.config.port)])?;
    let mut absent = register(&node, "b :durable t")?;
    // The node closes its end once the agent is away.
    absent.get_ref().shutdown(Shutdown::Write)?;
    std::io::copy(&mut absent, &mut std::io::sink())?;
    Ok([pipelined(&node, NATS_BATCH)?, drained(&node, NATS_BATCH)?])
}

/// The rate at which JetStream acknowledges the same messages, in a stream with default settings.
fn published(nats: &Server) -> Outcome<f64> {
    let mut socket = BufReader::new(TcpStream::connect(("127.0.0.1", nats.config.port))?);
    socket.get_ref().set_nodelay(true)?;
    let mut out = BufWriter::with_capacity(1 << 16, socket.get_ref().try_clone()?);
    let publish = |out: &mut BufWriter<_>, subject: &str, text: &str| {
        write!(out, "PUB {subject} answers {}\r\n{text}\r\n", text.len())
    };
    let mut line = String::new();
    let mut await_answers = |out: &mut BufWriter<TcpStream>, mut count: usize| -> Outcome {
        out.flush()?;
        while count > 0 {
            line.clear();
            socket.read_line(&mut line)?;
            match line.as_bytes() {
                [b'M', b'S', b'G', ..] | [b'I', b'N', b'F', b'O', ..] => {}
                b"PING\r\n" => out.write_all(b"PONG\r\n")?,
                [b'{', ..] if !line.contains("\"error\"") => count -= 1,
                _ => return Err(format!("JetStream said: {line}").into()),
            }
        }
        Ok(())
    };
    out.write_all(b"CONNECT {\"verbose\":false}\r\nSUB answers 0\r\n")?;
    publish(&mut out, "$JS.API.STREAM.CREATE.plain", r#"{"name":"plain","storage":"file"}"#)?;
    await_answers(&mut out, 1)?;

    let (start, mut unanswered) = (Instant::now(), 0);
    for n in 0..NATS_BATCH {
        publish(&mut out, "plain", message(n).trim_end())?;
        unanswered += 1;
        if unanswered == WINDOW {
            unanswered /= 2;
            await_answers(&mut out, WINDOW - unanswered)?;
        }
    }
    await_answers(&mut out, unanswered)?;
    Ok(NATS_BATCH as f64 / start.elapsed().as_secs_f64())
}

pub fn through_nats() -> Outcome {
    let runs = (0..5).map(|_| Ok((with_jetstream(through_node)?, with_jetstream(published)?)));
    let runs = runs.collect::<Outcome<Vec<_>>>()?;
    let [ours, theirs] =
        pairs::with_median_ratio(runs.iter().map(|(ours, theirs)| [ours[0], *theirs]).collect());
    row("Stored mail with receipts, through NATS", ours, "JetStream's own publishes", theirs, "/s");
    let [read, stored] =
        pairs::with_median_ratio(runs.iter().map(|([stored, read], _)| [*read, *stored]).collect());
    row("Reading that mail back, with an `ack` for each", read, "storing it", stored, "/s");
    Ok(())
}

pub fn all() -> Outcome {
    let mut ours = || measured(folder().and_then(|folder| stored(BATCH, folder.path()))).1;
    let [rate, plain] = pairs::typical(5, [&mut ours, &mut || measured(one_commit_each())]);
    row("Stored mail with receipts", rate, "one commit a message", plain, "/s");
    let [rate, unstored] = pairs::typical(5, [&mut ours, &mut || measured(in_memory())]);
    row("Stored mail with receipts", rate, "in memory", unstored, "/s");
    let (long, short) = (backlog(BACKLOG)?, backlog(BACKLOG / 100)?);
    row("Start after SIGKILL, 1,000,000 waiting", long[0], "10,000 waiting", short[0], "ms");
    row("Most memory, writing or reading those", long[1], "10,000 waiting", short[1], "MiB");
    Ok(())
}
