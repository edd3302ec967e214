//! The comparison behind `docs/performance.md`: `cargo bench --bench compare [-- PART...]`.
//!
//! The parts are `check`, `lint`, `network`, `memory`, `scaling`, `declared`, `crowd`, `trouble`,
//! `storage` and `nodes`, by default all. Others run only when they are named: `python`, which needs `kqmlkit`
//! and pykqml; `soak`, which takes ten minutes;
//! and the path of a file of real KQML. It needs Linux, and `nats-server` on the PATH.
//! Everything runs on loopback.

#[path = "../../../benches/support/corpus.rs"]
mod corpus;
mod crowd;
mod declared;
mod load;
mod pairs;
mod process;
mod reading;
mod scaling;
mod storage;
mod trouble;

use std::error::Error;

use load::{Client, Config, Protocol, Rate};
use process::Server;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

const RUNS: usize = 9;

fn row(work: &str, ours: f64, beside: &str, theirs: f64, unit: &str) {
    let places = usize::from(theirs < 1000.0) + usize::from(theirs < 10.0);
    println!(
        "| {work} | {ours:.places$} {unit} | {beside} | {theirs:.places$} | {:.2} |",
        ours / theirs
    );
}

/// A failed run is no result, so it ends the comparison.
fn measured<T, E: std::fmt::Display>(result: Result<T, E>) -> T {
    result.unwrap_or_else(|error| panic!("a measurement failed: {error}"))
}

fn network() -> Outcome {
    let (kqml, nats) = (Server::kqml(&[])?, Server::nats()?);
    type Scenario = fn(Config) -> std::io::Result<Rate>;
    let scenarios: [(&str, Scenario); 4] = [
        ("A question and its answer", load::ask),
        ("One to one", load::p2p),
        ("One to eight", load::fanout),
        ("One match among 10,000 patterns", load::subs),
    ];
    for (name, run) in scenarios {
        let runs = (0..RUNS).map(|_| [kqml.config, nats.config].map(|it| measured(run(it))));
        let [ours, theirs] = pairs::with_median_ratio_of(runs.collect(), |rate| rate.per_second);
        row(name, ours.per_second, "nats-server", theirs.per_second, "/s");
        row("Its CPU time", ours.cpu_micros, "nats-server", theirs.cpu_micros, "µs");
    }
    let unsigned = Config { protocol: Protocol::KqmlWithoutSender, ..kqml.config };
    let [without, with] = pairs::typical(
        RUNS,
        [&mut || measured(load::p2p(unsigned)).per_second, &mut || {
            measured(load::p2p(kqml.config)).per_second
        }],
    );
    row("One to one, with no `:sender`", without, "with one", with, "/s");
    let trips: Vec<_> = (0..RUNS)
        .map(|_| [kqml.config, nats.config].map(|config| measured(load::rtt(config))))
        .collect();
    for (at, name) in ["Round trip, median", "Round trip, 99th percentile"].into_iter().enumerate()
    {
        let [ours, theirs] =
            pairs::with_median_ratio(trips.iter().map(|both| both.map(|trip| trip[at])).collect());
        row(name, ours, "nats-server", theirs, "µs");
    }
    Ok(())
}

fn nodes() -> Outcome {
    let folder = tempfile::tempdir()?;
    let nats = Server::nats_with(&["-js", "-sd", &folder.path().to_string_lossy()])?;
    let url = format!("nats://127.0.0.1:{}", nats.config.port);
    let (near, far) = (Server::kqml(&["--nats", &url])?, Server::kqml(&["--nats", &url])?);
    let [ours, theirs] = pairs::typical(
        RUNS,
        [&mut || measured(load::p2p_between(near.config, far.config)).per_second, &mut || {
            measured(load::p2p(nats.config)).per_second
        }],
    );
    row("One to one, between two nodes", ours, "nats-server", theirs, "/s");
    drop((near, far, nats));
    storage::through_nats()
}

fn memory() -> Outcome {
    for (name, connections) in [("Memory, idle", 0), ("Memory, 1,000 connections", 1000)] {
        let resident = |server: Outcome<Server>| {
            let server = measured(server);
            // Either contender is still settling when it begins to listen.
            std::thread::sleep(std::time::Duration::from_millis(100));
            let _clients: Vec<_> = (0..connections)
                .map(|_| measured(Client::connect(server.config, "idle")))
                .collect();
            measured(server.resident_mib())
        };
        let [ours, theirs] = pairs::typical(
            RUNS,
            [&mut || resident(Server::kqml(&[])), &mut || resident(Server::nats())],
        );
        row(name, ours, "nats-server", theirs, "MiB");
    }
    Ok(())
}

fn main() -> Outcome {
    rlimit::increase_nofile_limit(1 << 16)?;
    // Cargo adds `--bench` to the arguments.
    let mut parts: Vec<String> =
        std::env::args().skip(1).filter(|part| !part.starts_with("--")).collect();
    if parts.is_empty() {
        parts = [
            "check", "lint", "network", "memory", "scaling", "declared", "crowd", "trouble",
            "storage", "nodes",
        ]
        .map(String::from)
        .into();
    }
    println!("| Work | kqml | Beside | That | Ratio |\n|---|---|---|---|---|");
    parts.iter().try_for_each(|part| match part.as_str() {
        "check" => reading::generated(),
        "lint" => reading::lint(),
        "python" => reading::python(),
        "network" => network(),
        "memory" => memory(),
        "scaling" => scaling::all(),
        "declared" => declared::all(),
        "crowd" => crowd::ask_all(),
        "trouble" => trouble::all(),
        "nodes" => nodes(),
        "storage" => storage::all(),
        "soak" => crowd::soak(),
        path => reading::real(path),
    })
}
