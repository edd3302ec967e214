//! `kqml replay`

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use kqml::Filter;
use kqml::recording::Event;
use kqml::replay::{Collector, Difference, Error, Rehearsal, Script};
use kqml::syntax::Printable;

use crate::connect::{self, Connect};
use crate::excerpt;
use crate::input::Inputs;
use crate::outcome::{Outcome, Status, Stop};
use crate::output::{Output, count};
use crate::palette::{GREEN, RED};
use crate::stage::Stage;

/// How long to go on listening after a changed message, and after the end of the recording.
const GRACE: Duration = Duration::from_millis(500);

/// Past this many differences, the agent has left the recording behind.
const MAX_DIFFERENCES: u64 = 100;

/// Test a live agent: play everyone else's part in a recording, and compare what it says
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kqml replay facilitator.log --agent parser --ignore :time")]
pub struct Args {
    /// A transcript, a TRIPS log or a --log file; - is standard input
    file: PathBuf,
    /// The agent to test, which is connected to the facilitator
    #[arg(long, value_name = "NAME")]
    agent: String,
    /// How long to wait for each expected message
    #[arg(long, value_name = "SECONDS", default_value = "5", value_parser = connect::seconds)]
    timeout: Duration,
    /// Do not compare this parameter, at any depth; may be repeated
    #[arg(long, value_name = ":KEY", value_parser = key)]
    ignore: Vec<String>,
    /// Neither play nor compare the messages that match this filter; may be repeated
    #[arg(long, value_name = "FILTER")]
    skip: Vec<String>,
    #[command(flatten)]
    to: Connect,
}

/// A parameter's name, with or without its colon.
pub fn key(text: &str) -> Result<String, &'static str> {
    let name = text.strip_prefix(':').unwrap_or(text);
    let is_word = kqml::ExprBuf::word(name).is_ok();
    is_word.then(|| text.to_string()).ok_or("give a parameter such as :time")
}

/// An agent's part in a file.
pub struct Part {
    pub script: Script,
    /// The file's name, as messages give it.
    pub file: String,
    /// Whether all of the file could be understood.
    pub status: Status,
}

pub fn read(path: &Path, agent: &str, skipped: &[String], out: &Output) -> Outcome<Part> {
    let (mut collector, mut file) = (Collector::new(), String::new());
    for filter in skipped {
        collector.skip(filter.parse::<Filter>()?);
    }
    let tally = Inputs::of(path).each_recording(out, |source| {
        file.clone_from(&source.name);
        while let Some(event) = source.next_event() {
            match event {
                Event::Message(record) => {
                    collector.add(&record).map_err(|problem| Stop::about(&file, problem))?;
                }
                Event::Gap { .. } => collector.add_gap(),
                _ => {}
            }
        }
        Ok(())
    })?;
    if tally.status() == Status::Trouble {
        return Err(Stop::about(file, "nothing is replayed"));
    }
    match collector.script(agent) {
        Ok(script) => Ok(Part { script, file, status: tally.status() }),
        Err(Error::NoSuchAgent { agent, known }) => {
            Err(Stop::Trouble(format!("{file} has no agent `{agent}`; it has: {known}")))
        }
        Err(error) => Err(Stop::about(file, error)),
    }
}

pub fn run(args: &Args, out: &Output) -> Outcome {
    let Part { mut script, file, status } = read(&args.file, &args.agent, &args.skip, out)?;
    let file = file.as_str();
    if script.steps().is_empty() {
        let problem = format!("{} exchanges nothing that can be replayed", args.agent);
        return Err(Stop::about(file, problem));
    }
    if let Some(line) = script.stop_at_gap() {
        out.aside(&format!(
            "{}:{line}: from here on nothing is replayed, since it follows a gap\n",
            Printable(file)
        ));
    }
    for line in &script.orders {
        out.warning(&format!("{file}:{line}: an exit, chdir or start-module is never repeated"));
    }
    let stage = Stage::open(&script.agent, &script.others, &args.to, args.timeout, out)?;
    let (rehearsal, now) = (Rehearsal::new(&script, &args.ignore), Instant::now());
    let mut run =
        Run { args, out, file, stage, rehearsal, progress: now, last_message: now, differences: 0 };
    let (mut played, mut expected) = (0, 0);
    for (at, step) in script.steps().iter().enumerate() {
        if run.differences >= MAX_DIFFERENCES {
            out.text(&format!("{}:{}: stopping here\n", Printable(file), step.line))?;
            run.stage.close();
            let (agent, verdict) = (Printable(&args.agent), count(run.differences, "difference"));
            out.text(&format!("{agent}: {verdict} so far\n"))?;
            return Ok(Status::Unsatisfied);
        }
        if step.is_said {
            run.expect(at)?;
            expected += 1;
        } else if run.play(at)? {
            played += 1;
        }
    }
    let differences = run.finish()?;
    let (agent, played) = (Printable(&args.agent), count(played, "message"));
    let verdict = count(differences, "difference");
    out.text(&format!("{agent}: {played} played, {expected} expected, {verdict}\n"))?;
    Ok(status.max(Status::unsatisfied_if(differences > 0)))
}

/// A rehearsal in real time.
struct Run<'a> {
    args: &'a Args,
    out: &'a Output,
    file: &'a str,
    stage: Stage,
    rehearsal: Rehearsal<'a>,
    /// When a step was last played or said, in any order. Messages that are missing in a row share one wait.
    progress: Instant,
    /// When a message was last played, or heard and kept for comparison.
    last_message: Instant,
    differences: u64,
}

impl Run<'_> {
    /// Plays a step. Returns whether there was anything to send.
    fn play(&mut self, at: usize) -> Outcome<bool> {
        let start = Instant::now();
        while self.rehearsal.has_room() && start.elapsed() < GRACE && self.hear(Duration::ZERO)? {}
        let Some(message) = self.rehearsal.play(at) else { return Ok(false) };
        self.stage.send(message)?;
        (self.progress, self.last_message) = (Instant::now(), Instant::now());
        Ok(true)
    }

    /// Waits for the agent to say a step.
    fn expect(&mut self, at: usize) -> Outcome<()> {
        let has_come = loop {
            if self.rehearsal.find(at) {
                break true;
            }
            let left = self.args.timeout.saturating_sub(self.progress.elapsed());
            // After a wrong message, the right one is waited for only while the agent goes on talking.
            let grace = GRACE.saturating_sub(self.last_message.elapsed());
            let is_quiet = grace.is_zero() || !self.rehearsal.has_room();
            if left.is_zero() || is_quiet && self.rehearsal.has_rival(at) {
                break self.rehearsal.give_up(at);
            }
            self.hear(if is_quiet { left } else { left.min(grace) })?;
        };
        if has_come {
            self.progress = Instant::now();
        }
        self.show_differences()
    }

    /// Listens for last words, and leaves. Returns the number of differences.
    fn finish(mut self) -> Outcome<u64> {
        let end = Instant::now();
        while let Some(left) = GRACE.checked_sub(end.elapsed())
            && self.hear(left)?
        {}
        self.rehearsal.finish();
        self.show_differences()?;
        self.stage.close();
        Ok(self.differences)
    }

    /// Takes one message of the agent's. Returns whether one came within `limit`.
    fn hear(&mut self, limit: Duration) -> Outcome<bool> {
        let Some(said) = self.stage.listen(limit, self.out)? else { return Ok(false) };
        let progress = self.rehearsal.progress();
        if self.rehearsal.hear(said) {
            self.last_message = Instant::now();
        }
        if self.rehearsal.progress() > progress {
            self.progress = Instant::now();
        }
        self.show_differences().map(|()| true)
    }

    fn show_differences(&mut self) -> Outcome<()> {
        for difference in self.rehearsal.take_differences() {
            self.differences += 1;
            show(&difference, self.file, self.args, self.out)?;
        }
        Ok(())
    }
}

fn show(difference: &Difference<'_>, file: &str, args: &Args, out: &Output) -> Outcome<()> {
    let unmarked = |text: &str| (excerpt::start(text), String::new());
    let (line, problem, expected, got) = match difference {
        Difference::Changed(step, got, place) => (
            Some(step.line),
            "said something else",
            excerpt::marked(step.message.as_str(), place.expected.clone()),
            excerpt::marked(got.as_str(), place.got.clone()),
        ),
        Difference::Missing(step) => (
            Some(step.line),
            "did not say this",
            unmarked(step.message.as_str()),
            unmarked("nothing"),
        ),
        Difference::Extra(after, got) => {
            (*after, "said what the recording lacks", unmarked("nothing"), unmarked(got.as_str()))
        }
    };
    let line = line.map(|line| format!(":{line}")).unwrap_or_default();
    out.text(&format!("{}{line}: {} {problem}\n", Printable(file), Printable(&args.agent)))?;
    for (title, style, (text, marks)) in [("expected:", GREEN, expected), ("got:", RED, got)] {
        out.text(&format!("{title:>11} {}\n", out.palette.paint(style, text)))?;
        if !marks.is_empty() {
            out.text(&format!("{:11} {}\n", "", out.palette.paint(style, marks)))?;
        }
    }
    out.flush()
}
