//! `kqml probe`

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use kqml::probe::{Fault, Next, Probe};
use kqml::syntax::Printable;
use kqml::{Message, Name};

use crate::connect::{self, Connect};
use crate::define::Define;
use crate::outcome::{Outcome, Status, Stop};
use crate::output::{Output, count};
use crate::stage::{self, Heard, Stage};

/// How long to wait for the agent to connect, unless `--timeout` says.
const ARRIVAL: Duration = Duration::from_secs(5);
/// After this much quiet, the facilitator is asked whether the agent is still there.
const ROLL_CALL: Duration = Duration::from_millis(200);
/// How long the last words of an agent that has left may take to arrive.
const LAST_WORDS: Duration = Duration::from_millis(50);

/// Test a live agent: play every other role of a protocol against it, and report what it does wrong
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  kqml probe --define examples/lending/rules.kqml --protocol lending --role desk --agent library"
)]
pub struct Args {
    #[command(flatten)]
    define: Define,
    /// The protocol, which is declared or stock
    #[arg(long, value_name = "NAME")]
    protocol: String,
    /// The agent's role in it
    #[arg(long, value_name = "ROLE")]
    role: String,
    /// The agent to test, which is connected to the facilitator
    #[arg(long, value_name = "NAME")]
    agent: String,
    /// Play a role under this name, in place of the role's own; may be repeated
    #[arg(long, value_name = "ROLE=NAME", value_parser = casting)]
    play: Vec<(String, String)>,
    /// The longest wait for a move [default: the state's `after`, or else 5]
    #[arg(long, value_name = "SECONDS", value_parser = connect::seconds)]
    timeout: Option<Duration>,
    /// The most runs; it stops sooner when they bring nothing new
    #[arg(long, value_name = "N", default_value = "500", value_parser = clap::value_parser!(u64).range(1..))]
    runs: u64,
    /// Repeat the probe that printed this seed
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    #[command(flatten)]
    to: Connect,
}

fn casting(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((role, name)) if !name.is_empty() => Ok((role.into(), name.into())),
        _ => Err("give a role and a name, such as buyer=ann"),
    }
}

pub fn run(args: &Args, out: &Output) -> Outcome {
    let seed = args.seed.unwrap_or_else(|| RandomState::new().hash_one(0) % 1_000_000);
    let mut probe = Probe::new(&args.define.load(out)?, &args.protocol, &args.role, &args.agent)?;
    probe = probe.seed(seed).max_runs(args.runs);
    if let Some(timeout) = args.timeout {
        probe = probe.timeout(timeout);
    }
    for (role, name) in &args.play {
        probe = probe.playing(role, name)?;
    }
    let others = Vec::from_iter(probe.names().map(|name| (name.clone(), Vec::new())));
    let arrival = args.timeout.unwrap_or(ARRIVAL);
    let stage = Stage::open(&Name::from(&*args.agent), &others, &args.to, arrival, out)?;
    let mut run =
        Run { probe, stage, out, start: Instant::now(), arrival, reasons: HashSet::new() };
    // What has been found is shown even if the connection breaks.
    let outcome = run.play();
    run.stage.close();
    show(&run.probe, args, seed, out)?;
    outcome?;
    if run.probe.findings().is_empty() && run.probe.is_vain() {
        return Err(Stop::about(&args.agent, "no run got as far as a move of its own"));
    }
    Ok(Status::unsatisfied_if(!run.probe.findings().is_empty()))
}

/// A probe in real time.
struct Run<'a> {
    probe: Probe,
    stage: Stage,
    out: &'a Output,
    start: Instant,
    arrival: Duration,
    /// The reasons of the facilitator's complaints that have been shown.
    reasons: HashSet<String>,
}

impl Run<'_> {
    fn play(&mut self) -> Outcome<()> {
        loop {
            let now = self.start.elapsed();
            let wait = match self.probe.poll(now) {
                Next::Send(message) => self.stage.send(message).map(|()| Duration::ZERO)?,
                Next::WaitUntil(time) => time.saturating_sub(now),
                Next::Done => return Ok(()),
            };
            let has_left = match self.stage.hear(wait.min(ROLL_CALL))? {
                Some(Heard::Notice(notice)) if is_of_absence(&notice) => true,
                Some(heard) => {
                    self.take(heard);
                    false
                }
                None => wait >= ROLL_CALL && !self.stage.has_agent()?,
            };
            if has_left && !self.await_return()? {
                return Ok(());
            }
        }
    }

    fn take(&mut self, heard: Heard) {
        let said = match &heard {
            Heard::Said(said) => said,
            Heard::Notice(notice) => {
                let reason = notice.performative().get("reason").filter(|it| !it.is("timeout"));
                if reason.is_some_and(|it| self.reasons.insert(it.as_str().into())) {
                    stage::warn(notice, self.out);
                }
                notice.performative()
            }
        };
        self.probe.hear(said, self.start.elapsed());
    }

    /// Takes note that the agent has left, and returns whether it has come back.
    fn await_return(&mut self) -> Outcome<bool> {
        let start = Instant::now();
        while let Some(left) = LAST_WORDS.checked_sub(start.elapsed())
            && let Some(heard) = self.stage.hear(left)?
        {
            if let Heard::Said(_) = heard {
                self.take(heard);
            }
        }
        self.probe.leave(self.start.elapsed());
        self.stage.await_agent(self.arrival)
    }
}

fn is_of_absence(notice: &Message) -> bool {
    let reason = notice.performative().get("reason");
    reason.is_some_and(|it| it.is("disconnected") || it.is("unknown-agent"))
}

/// Prints the report. All but its messages are comments, so it is a transcript itself.
fn show(probe: &Probe, args: &Args, seed: u64, out: &Output) -> Outcome<()> {
    let agent = Printable(&args.agent);
    for finding in probe.findings() {
        let kind = match finding.fault {
            Fault::IllegalMove => "illegal move",
            Fault::Silence => "silence",
            _ => "exit",
        };
        out.text(&format!("; {kind} of {agent}: {}\n", finding.problem))?;
        for record in &finding.transcript {
            out.data_line(&record.to_string())?;
        }
        out.text("\n")?;
    }
    let (mut moves, mut covered) = (0, 0);
    for (step, times) in probe.moves() {
        (moves, covered) = (moves + 1, covered + u64::from(times > 0));
        out.text(&format!("; {:11}  {step}\n", if times > 0 { "covered" } else { "not covered" }))?;
    }
    let (moves, runs) = (count(moves, "move"), count(probe.runs(), "run"));
    let faults = count(probe.findings().len() as u64, "fault");
    out.text(&format!(
        "; {agent}: {covered} of {moves} covered in {runs}, {faults} (--seed {seed})\n"
    ))
}
