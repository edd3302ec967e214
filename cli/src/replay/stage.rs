//! The connection on which everyone but the live agent is played.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::{Duration, Instant};

use kqml::bus::Failure;
use kqml::net::blocking::{self, Agent, Answers};
use kqml::net::{self, Error};
use kqml::replay::{self, Script};
use kqml::{ExprBuf, Filter, Message, Name, Performative};

use crate::connect::{self, Connect};
use crate::outcome::{Outcome, Stop};
use crate::output::Output;

const MAX_QUEUED: usize = 64;
const POLL: Duration = Duration::from_millis(50);
/// How long the facilitator gets for a request of replay's own, and for the leave-taking.
const PATIENCE: Duration = Duration::from_secs(10);

enum Heard {
    Said(Performative),
    /// The facilitator's complaint about something that was played.
    Notice(String),
    /// Why nothing more can be heard.
    Broken(String),
}

pub struct Stage {
    connection: Agent,
    heard: Receiver<Heard>,
    /// What the agent said before it was known to be connected.
    early: Option<Performative>,
    /// The connected agents that have no part. What the live agent says to them does not count.
    bystanders: HashSet<Name>,
}

impl Stage {
    /// Takes the other agents' names, and waits up to `timeout` for the live agent to be connected.
    pub fn open(script: &Script, to: &Connect, timeout: Duration, out: &Output) -> Outcome<Self> {
        let (sender, heard) = sync_channel(MAX_QUEUED);
        let is_tapped = Arc::new(AtomicBool::new(true));
        let (mail, tapped, agent) = (sender.clone(), is_tapped.clone(), script.agent.clone());
        let handler = blocking::handler(move |_, message: Message| {
            if message.sender().eq_ignore_ascii_case("facilitator") {
                if let Some(error) = Error::from_reply(&message) {
                    let label = message.reply_to().map(|it| format!("{it}: ")).unwrap_or_default();
                    let _ = mail.send(Heard::Notice(format!("{label}{error}")));
                }
            } else if !tapped.load(SeqCst) && agent == message.sender() {
                let _ = mail.send(Heard::Said(message.performative().clone()));
            }
            Ok(())
        });
        let builder = net::Agent::builder().reconnect(false).on(Filter::any(), handler);
        let first = script.others.first().map(|(name, _)| name.as_str());
        // Only a token needs a name from the start.
        let has_token = std::env::var_os("KQML_TOKEN").is_some_and(|token| !token.is_empty());
        let connection = to.open(builder, first.filter(|_| has_token))?;
        let mut stage = Stage { connection, heard, early: None, bystanders: HashSet::new() };

        let from_agent = ExprBuf::list([ExprBuf::word(":sender")?, script.agent.as_str().into()]);
        let tap = connect::request(ExprBuf::list(["tap".into(), from_agent.clone()]))?;
        let mut copies = stage.connection.ask(tap)?;
        match copies.first() {
            Ok(_) => _ = std::thread::Builder::new().spawn(move || forward(copies, &sender))?,
            Err(Error::Refused { .. } | Error::Failed(Failure::NotAuthorized(_), _)) => {
                is_tapped.store(false, SeqCst);
                out.warning("without an admin's tap, only mail for the played agents is compared");
            }
            Err(error) => return Err(error.into()),
        }
        for (name, groups) in &script.others {
            let mut register = Performative::builder("register").param("name", name.as_str());
            if !groups.is_empty() {
                register = register.param("group", ExprBuf::list(groups.iter().map(Name::as_str)));
            } else if has_token && first == Some(name.as_str()) {
                continue;
            }
            let taken = stage.connection.send_confirmed(register.build()?);
            taken.map_err(|error| Stop::about(format_args!("cannot play {name}"), error))?;
        }
        // An unaddressed question needs a subscriber, or the facilitator declines it at once.
        let subscribe = Performative::builder("subscribe").param("filter", from_agent);
        stage.connection.send_confirmed(subscribe.build()?)?;
        stage.await_agent(script, &to.address(), timeout, out)?;
        Ok(stage)
    }

    fn await_agent(
        &mut self,
        script: &Script,
        address: &str,
        timeout: Duration,
        out: &Output,
    ) -> Outcome<()> {
        let (start, agent) = (Instant::now(), &script.agent);
        loop {
            let request = connect::request(ExprBuf::list(["agents"]))?;
            let reply = self.connection.ask_within(request, PATIENCE)?.first()?;
            let names = reply.content_expr().into_iter().flat_map(|names| names.items());
            let mut names: HashSet<_> = names.map(|name| Name::from(&*name.text())).collect();
            if names.remove(agent) || self.early.is_some() {
                script.others.iter().for_each(|(name, _)| _ = names.remove(name));
                self.bystanders = names;
                return Ok(());
            }
            if start.elapsed() >= timeout {
                return Err(Stop::Trouble(format!(
                    "{agent} is not connected to the facilitator at {address}; start it first"
                )));
            }
            self.early = self.listen(POLL, out)?;
        }
    }

    pub fn send(&self, message: Performative) -> Outcome<()> {
        Ok(self.connection.send(message)?)
    }

    /// The next thing that the live agent says, if it does so within `limit`.
    pub fn listen(&mut self, limit: Duration, out: &Output) -> Outcome<Option<Performative>> {
        if self.early.is_some() {
            return Ok(self.early.take());
        }
        let start = Instant::now();
        while let Ok(heard) = self.heard.recv_timeout(limit.saturating_sub(start.elapsed())) {
            match heard {
                Heard::Said(message) => {
                    let receiver = replay::receiver(&message);
                    if receiver.is_none_or(|name| !self.bystanders.contains(&name)) {
                        return Ok(Some(message));
                    }
                }
                Heard::Notice(notice) => out.warning(&notice),
                Heard::Broken(problem) => return Err(Stop::Trouble(problem)),
            }
            if start.elapsed() > limit.max(POLL) {
                break;
            }
        }
        Ok(None)
    }

    /// Leaves, so that the names are free by the time that the command ends.
    pub fn close(self) {
        drop(self.heard);
        // Each refusal has been shown as a warning.
        let _ = self.connection.close_within(PATIENCE);
    }
}

/// Passes on the tap's copies, until it ends or nobody listens.
fn forward(copies: Answers, to: &SyncSender<Heard>) {
    for copy in copies {
        let heard = match copy.map(|copy| copy.content_expr().and_then(Performative::from_expr)) {
            Ok(Some(message)) => Heard::Said(message),
            // This is `(missed N)`.
            Ok(None) => Heard::Broken("the agent says more than can be followed".into()),
            Err(error) => Heard::Broken(error.to_string()),
        };
        if to.send(heard).is_err() {
            return;
        }
    }
}
