//! The REPL on its own facilitator.

use std::collections::VecDeque;
use std::path::Path;
use std::time::Duration;

use kqml::diagram::Diagram;
use kqml::facilitator::{AgentInfo, Session, Trace, Via};
use kqml::lint::Linter;
use kqml::protocol::Declarations;
use kqml::recording::{Event, Record, Threads};
use kqml::{Message, MessageType, Performative, Priority, Timestamp};

use super::Backend;
use super::bases::{Base, Bases};
use super::commands::usage;
use crate::define::Define;
use crate::input::{Inputs, Stamps};
use crate::outcome::{Outcome, Status, Stop};
use crate::output::{Output, count};
use crate::{diagnostic, diagram, explain, facts, route};

/// `/save` and `/diagram` have at most this many steps, the newest.
const MAX_PLAYED: usize = 100_000;

pub struct Local {
    session: Session,
    bases: Bases,
    as_json: bool,
    /// What has happened, oldest first.
    played: VecDeque<Step>,
    /// The session's time, which only `/wait` moves.
    now: Timestamp,
    linter: Linter,
}

/// The traces of one message and of those that it caused, or the traces of one `/wait`.
struct Step {
    traces: Vec<Trace>,
    time: Timestamp,
}

impl Local {
    pub fn new(declarations: Declarations) -> Outcome<Self> {
        let now = Stamps::from_environment()?.now;
        let mut local = Local {
            session: Session::new(now),
            now,
            linter: Linter::new(),
            bases: Bases::default(),
            as_json: false,
            played: VecDeque::new(),
        };
        local.set_declarations(declarations);
        Ok(local)
    }

    fn set_declarations(&mut self, declarations: Declarations) {
        self.linter = std::mem::take(&mut self.linter).declarations(&declarations);
        self.session.set_declarations(declarations);
    }

    fn define(&mut self, source: &str, out: &Output) -> Outcome<()> {
        let define = Define { sources: vec![file_path(source).into()] };
        self.set_declarations(define.load_onto(self.session.facilitator().declarations(), out)?);
        out.aside(&explain::runs::declared(&self.session.facilitator().declarations()));
        Ok(())
    }

    fn runs(&self, out: &Output) -> Outcome<()> {
        out.text(&explain::runs::declared(&self.session.facilitator().declarations()))?;
        let runs = explain::runs::open(&self.session);
        out.text(if runs.is_empty() { "No run is open.\n" } else { "Open runs:\n" })?;
        out.text(&runs)
    }

    /// Explains the traces of one step with any findings, and keeps them for `/diagram` and `/save`.
    fn show(&mut self, step: Step, origin: Option<&str>, out: &Output) -> Outcome<()> {
        let shown = explain::show(&step.traces, origin, self.as_json, out);
        for finding in step.traces.iter().flat_map(|trace| self.linter.add_played(trace)) {
            out.aside(&(diagnostic::of_finding(None, &finding, out.error_palette) + "\n"));
        }
        if self.played.len() >= MAX_PLAYED {
            self.played.pop_front();
        }
        self.played.push_back(step);
        shown
    }

    fn show_typed(&mut self, traces: Vec<Trace>, out: &Output) -> Outcome<()> {
        self.show(Step { traces, time: self.now }, None, out)
    }

    fn agents(&self, out: &Output) -> Outcome<()> {
        let agents = self.session.facilitator().agents();
        if agents.is_empty() {
            out.text("No agent has been mentioned yet.\n")?;
        }
        for agent in &agents {
            out.data_line(&describe(agent))?;
        }
        Ok(())
    }

    fn diagram(&self, label: &str, out: &Output) -> Outcome<()> {
        let mut diagram = Diagram::new();
        if !label.is_empty() {
            diagram = diagram.label(label);
        }
        for step in &self.played {
            diagram.add(&step.traces);
        }
        out.text(&diagram.draw(diagram::for_terminal(out)))
    }

    fn inbox(&mut self, name: &str, out: &Output) -> Outcome<()> {
        let mail = self
            .session
            .take_inbox(name)
            .ok_or_else(|| Stop::about(name, "there is no such agent"))?;
        if mail.is_empty() {
            out.data_line(&format!("{name} has no mail"))?;
        }
        for message in &mail {
            let text =
                if self.as_json { serde_json::to_string(message)? } else { format!("{message:#}") };
            out.data_line(&text)?;
        }
        Ok(())
    }

    fn pending(&self, out: &Output) -> Outcome<()> {
        let questions = self.session.facilitator().open_questions(usize::MAX);
        out.text(if questions.is_empty() {
            "No question is open.\n"
        } else {
            "Open questions:\n"
        })?;
        out.text(&explain::questions(&questions))?;
        for breaker in self.session.facilitator().open_breakers() {
            let state = match breaker.time_left.as_secs_f64() {
                0.0 => "will let one probe through".into(),
                seconds => format!("is open for {seconds:.1} s more"),
            };
            out.data_line(&format!(
                "The breaker from {} to {} {state}.",
                breaker.asker, breaker.receiver
            ))?;
        }
        Ok(())
    }

    fn add_agent(&mut self, name: &str, file: &str, out: &Output) -> Outcome<()> {
        let facts = facts::read(&Path::new(".").join(file), Default::default(), None, out)?;
        let known = count(facts.len() as u64, "fact");
        let adverts = facts.adverts();
        let base = Base::new(facts);
        let agent = base.clone();
        self.session.attach(name, move |message| agent.lock().handle(message));
        if self.session.facilitator().agents().iter().all(|agent| agent.name != name) {
            return Err(Stop::about(name, "that name is not free for an agent"));
        }
        self.bases.add(name, base);
        for advert in adverts {
            self.session.play(advert.with("sender", name)?);
        }
        out.aside(&format!("{} is answering from {known}.\n", kqml::syntax::Printable(name)));
        Ok(())
    }

    fn wait(&mut self, seconds: &str, out: &Output) -> Outcome<()> {
        let duration =
            seconds.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let duration = duration.ok_or_else(|| usage("wait"))?;
        let traces = self.session.wait(duration);
        self.now = self.now + duration;
        if traces.is_empty() && !self.as_json {
            out.text("Time passes, and no question ends.\n")?;
        }
        self.show_typed(traces, out)
    }

    fn stats(&self, out: &Output) -> Outcome<()> {
        let stats = self.session.facilitator().stats();
        let types = MessageType::ALL.iter().map(|kind| (kind.as_str(), stats.by_type(*kind)));
        let priorities =
            Priority::ALL.iter().map(|priority| (priority.as_str(), stats.by_priority(*priority)));
        let tables: [(&str, Vec<_>); 3] = [
            ("channel", stats.by_channel().collect()),
            ("type", types.collect()),
            ("priority", priorities.collect()),
        ];
        for (title, rows) in tables {
            out.text(&format!("{title:16} {:>6} {:>9} {:>8}\n", "sent", "received", "refused"))?;
            for (name, counts) in rows.iter().filter(|(_, counts)| *counts != Default::default()) {
                out.text(&format!(
                    "  {name:14} {:>6} {:>9} {:>8}\n",
                    counts.sent, counts.received, counts.refused
                ))?;
            }
        }
        out.text(&format!(
            "Unwanted: {}. Replies that came too late: {}.\n",
            stats.unwanted(),
            stats.late_replies()
        ))
    }

    fn load(&mut self, file: &str, out: &Output) -> Outcome<()> {
        let tally = Inputs::of(file_path(file)).each_recording(out, |source| {
            let mut threads = Threads::new();
            while let Some(event) = source.next_event() {
                if let Event::Gap { .. } = event {
                    threads = Threads::new();
                }
                let Event::Message(record) = event else { continue };
                let traces = route::play(&record, &mut self.session, &mut threads);
                let logged = record.time.filter(|_| record.receivers.is_some());
                let step = Step { traces, time: logged.unwrap_or(self.now) };
                self.show(step, Some(&format!("{file}:{}", record.line)), out)?;
            }
            Ok(())
        })?;
        if tally.status() == Status::Success { Ok(()) } else { Err(Stop::Reported) }
    }

    fn save(&self, file: &str, out: &Output) -> Outcome<()> {
        let (mut records, mut threads) = (Vec::<Record>::new(), Threads::new());
        for Step { traces, time } in &self.played {
            for trace in traces {
                let record = trace.to_record(*time);
                // The session lets an agent answer an unaddressed question from before its first
                // mention. In the log, it is one of those who were asked.
                if let Some(question) =
                    threads.add(&Record::new(trace.message.clone(), None, None, 0))
                    && let Some(Record { message, receivers: Some(asked), .. }) =
                        records.get_mut(question)
                    && trace.answers.is_some()
                    && trace.via != Via::Recorded
                    && message.recipient().is_none()
                    && message.is_question()
                    && !asked.iter().any(|name| {
                        [trace.message.sender(), "facilitator"].contains(&name.as_str())
                    })
                    && trace.message.sender() != "facilitator"
                {
                    asked.push(trace.message.sender().into());
                }
                records.push(record);
            }
        }
        let text: String = records.iter().map(|record| format!("{record}\n")).collect();
        std::fs::write(file, text)
            .map_err(|error| Stop::about(format_args!("cannot write {file}"), error))?;
        out.data_line(&format!("Saved {} to {file}.", count(records.len() as u64, "message")))
    }
}

/// The REPL is reading standard input, so `-` can only be a file's name.
fn file_path(file: &str) -> &Path {
    Path::new(if file == "-" { "./-" } else { file })
}

/// An agent as `/agents` lists it.
fn describe(agent: &AgentInfo) -> String {
    let mut text = format!("{}: {} waiting", agent.name, count(agent.queued as u64, "message"));
    if let Some(level) = agent.level {
        text += &format!(", {level}");
    }
    if !agent.groups.is_empty() {
        text += &format!(", in {}", explain::names(&agent.groups));
    }
    for (what, (listed, total)) in
        [("subscribes to", &agent.subscriptions), ("advertises", &agent.adverts)]
    {
        for each in listed {
            text += &format!("\n  {what} {each}");
        }
        if *total > listed.len() {
            text += &format!("\n  {what} {} more", total - listed.len());
        }
    }
    text
}

impl Backend for Local {
    fn greeting(&self) -> String {
        format!(
            "kqml {}. Type a KQML message to see it parsed and routed, or /help.\n",
            env!("CARGO_PKG_VERSION")
        )
    }

    fn send(&mut self, message: Performative, out: &Output) -> Outcome<()> {
        let traces = self.session.play(message);
        self.show_typed(traces, out)
    }

    fn send_json(&mut self, message: Message, out: &Output) -> Outcome<()> {
        let traces = self.session.play_message(message);
        self.show_typed(traces, out)
    }

    fn command(&mut self, name: &str, arguments: &str, out: &Output) -> Outcome<()> {
        let first_and_rest =
            arguments.split_once(char::is_whitespace).map(|(first, rest)| (first, rest.trim()));
        match (name, arguments, first_and_rest) {
            ("agents", "", _) => self.agents(out),
            ("diagram", label, _) => self.diagram(label, out),
            ("pending", "", _) => self.pending(out),
            ("runs", "", _) => self.runs(out),
            ("stats", "", _) => self.stats(out),
            ("json", "", _) => {
                self.as_json = !self.as_json;
                out.aside(if self.as_json { "Showing JSON.\n" } else { "Showing words.\n" });
                Ok(())
            }
            (_, "", _) => Err(usage(name)),
            ("facts", agent, _) => self.bases.list(agent, out),
            ("why", goal, _) => self.bases.why(goal, out),
            ("inbox", agent, _) => self.inbox(agent, out),
            ("subscribe", _, Some((agent, filter))) => {
                self.send(super::subscription(agent, filter)?, out)
            }
            ("agent", _, Some((agent, file))) => self.add_agent(agent, file, out),
            ("rule", _, Some(_)) if !arguments.ends_with([')', '}']) => {
                let (filter, channel) =
                    arguments.rsplit_once(char::is_whitespace).ok_or_else(|| usage(name))?;
                self.session.add_rule(filter.parse()?, channel)?;
                out.data_line(&format!("Messages that match now go to the {channel} channel."))
            }
            ("wait", seconds, _) => self.wait(seconds, out),
            ("define", source, _) => self.define(source, out),
            ("load", file, _) => self.load(file, out),
            ("save", file, _) => self.save(file, out),
            _ => Err(usage(name)),
        }
    }

    fn agent_names(&self) -> Vec<String> {
        self.session.facilitator().agents().iter().map(|agent| agent.name.to_string()).collect()
    }
}
