//! The connection on which everyone but the live agent is played, for `replay` and `probe`.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::{Duration, Instant};

use kqml::bus::{Deadline, Failure};
use kqml::net::blocking::{self, Agent, Answers};
use kqml::net::{self, Error};
use kqml::replay;
use kqml::{ExprBuf, Filter, Message, Name, Performative};

use crate::connect::{self, Connect};
use crate::outcome::{Outcome, Stop};
use crate::output::Output;

const MAX_QUEUED: usize = 64;
const POLL: Duration = Duration::from_millis(50);

pub enum Heard {
    Said(Performative),
    /// The facilitator's own word, such as a complaint about something that was played.
    Notice(Message),
}

/// What was heard, or why nothing more can be.
type Hearing = Result<Heard, String>;

pub struct Stage {
    connection: Agent,
    /// How long the facilitator gets to take a message or answer a request, and for the leave-taking.
    patience: Duration,
    agent: Name,
    played: Vec<Name>,
    heard: Receiver<Hearing>,
    /// What the agent said before it was known to be connected.
    early: Option<Performative>,
    /// The connected agents that have no part. What the live agent says to them does not count.
    bystanders: HashSet<Name>,
}

impl Stage {
    /// Takes the other agents' names and groups, and waits up to `timeout` for the live agent to be connected.
    pub fn open(
        agent: &Name,
        others: &[(Name, Vec<Name>)],
        to: &Connect,
        timeout: Duration,
        out: &Output,
    ) -> Outcome<Self> {
        let (sender, heard) = sync_channel(MAX_QUEUED);
        let is_tapped = Arc::new(AtomicBool::new(true));
        let (mail, tapped, live) = (sender.clone(), is_tapped.clone(), agent.clone());
        let handler = blocking::handler(move |_, message: Message| {
            if message.sender().eq_ignore_ascii_case("facilitator") {
                let _ = mail.send(Ok(Heard::Notice(message)));
            } else if !tapped.load(SeqCst) && live == message.sender() {
                let _ = mail.send(Ok(Heard::Said(message.performative().clone())));
            }
            Ok(())
        });
        let patience = timeout.max(connect::SHORTEST_CONNECT_TIMEOUT);
        let builder = net::Agent::builder().reconnect(false).connect_timeout(patience);
        let builder = builder.on(Filter::any(), handler);
        let first = others.first().map(|(name, _)| name.as_str());
        // Only a token needs a name from the start.
        let has_token = std::env::var_os("KQML_TOKEN").is_some_and(|token| !token.is_empty());
        let connection = to.open(builder, first.filter(|_| has_token))?;
        let (agent, played) =
            (agent.clone(), others.iter().map(|(name, _)| name.clone()).collect());
        let from_agent = ExprBuf::list([ExprBuf::word(":sender")?, agent.as_str().into()]);
        let mut stage = Stage {
            connection,
            patience,
            agent,
            played,
            heard,
            early: None,
            bystanders: HashSet::new(),
        };

        let tap = connect::request(ExprBuf::list(["tap".into(), from_agent.clone()]))?;
        let tapping = stage.within(move |connection| {
            let mut copies = connection.ask_within(tap, Deadline::NONE)?;
            copies.first().map(|_| copies)
        });
        match tapping {
            Ok(copies) => {
                _ = std::thread::Builder::new().spawn(move || forward(copies, &sender))?
            }
            Err(Error::Refused { .. } | Error::Failed(Failure::NotAuthorized(_), _)) => {
                is_tapped.store(false, SeqCst);
                out.warning("without an admin's tap, only mail for the played agents is compared");
            }
            Err(error) => return Err(error.into()),
        }
        for (name, groups) in others {
            let mut register = Performative::builder("register").param("name", name.as_str());
            if !groups.is_empty() {
                register = register.param("group", ExprBuf::list(groups.iter().map(Name::as_str)));
            } else if has_token && first == Some(name.as_str()) {
                continue;
            }
            let register = register.build()?;
            let taken = stage.within(move |connection| connection.send_confirmed(register));
            taken.map_err(|error| Stop::about(format_args!("cannot play {name}"), error))?;
        }
        // An unaddressed question needs a subscriber, or the facilitator declines it at once.
        let subscribe = Performative::builder("subscribe").param("filter", from_agent).build()?;
        stage.within(move |connection| connection.send_confirmed(subscribe))?;
        if !stage.await_agent(timeout)? {
            let (agent, address) = (&stage.agent, to.address());
            return Err(Stop::Trouble(format!(
                "{agent} is not connected to the facilitator at {address}; start it first"
            )));
        }
        Ok(stage)
    }

    /// Makes a call that waits for the facilitator, which may never answer or may stop reading.
    fn within<T: Send + 'static>(
        &self,
        call: impl FnOnce(Agent) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let (connection, (done, result)) = (self.connection.clone(), sync_channel(1));
        std::thread::spawn(move || _ = done.send(call(connection)));
        result.recv_timeout(self.patience).unwrap_or_else(|_| {
            let seconds = self.patience.as_secs_f64();
            let why = format!(
                "the facilitator has not responded for {seconds} s; it has hung, or {} has stopped reading",
                self.agent
            );
            Err(Error::Failed(Failure::Timeout, why))
        })
    }

    /// Whether the live agent is connected.
    pub fn has_agent(&mut self) -> Outcome<bool> {
        let request = connect::request(ExprBuf::list(["agents"]))?;
        let reply = self.within(move |it| it.ask_within(request, Deadline::NONE)?.first())?;
        let names = reply.content_expr().into_iter().flat_map(|names| names.items());
        self.bystanders = names.map(|name| Name::from(&*name.text())).collect();
        self.bystanders.retain(|name| !self.played.contains(name));
        Ok(self.bystanders.remove(&self.agent))
    }

    /// Whether the live agent is connected, or speaks, within `limit`.
    pub fn await_agent(&mut self, limit: Duration) -> Outcome<bool> {
        let start = Instant::now();
        while !self.has_agent()? && self.early.is_none() {
            if start.elapsed() >= limit {
                return Ok(false);
            }
            if let Some(Heard::Said(message)) = self.hear(POLL)? {
                self.early = Some(message);
            }
        }
        Ok(true)
    }

    pub fn send(&self, message: Performative) -> Outcome<()> {
        Ok(self.within(move |connection| connection.send(message))?)
    }

    /// The next thing that the live agent or the facilitator says, if that comes within `limit`.
    pub fn hear(&mut self, limit: Duration) -> Outcome<Option<Heard>> {
        if let Some(early) = self.early.take() {
            return Ok(Some(Heard::Said(early)));
        }
        let start = Instant::now();
        while let Ok(heard) = self.heard.recv_timeout(limit.saturating_sub(start.elapsed())) {
            match heard.map_err(Stop::Trouble)? {
                Heard::Said(message)
                    if replay::receiver(&message)
                        .is_some_and(|it| self.bystanders.contains(&it)) => {}
                heard => return Ok(Some(heard)),
            }
            if start.elapsed() > limit.max(POLL) {
                break;
            }
        }
        Ok(None)
    }

    /// As `hear`, for the live agent only. The facilitator's complaints are shown as warnings.
    pub fn listen(&mut self, limit: Duration, out: &Output) -> Outcome<Option<Performative>> {
        let start = Instant::now();
        while let Some(heard) = self.hear(limit.saturating_sub(start.elapsed()))? {
            match heard {
                Heard::Said(message) => return Ok(Some(message)),
                Heard::Notice(notice) => warn(&notice, out),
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
        let _ = self.connection.close_within(self.patience);
    }
}

/// Shows a notice from the facilitator, if it is a complaint.
pub fn warn(notice: &Message, out: &Output) {
    if let Some(error) = Error::from_reply(notice) {
        let label = notice.reply_to().map(|it| format!("{it}: ")).unwrap_or_default();
        out.warning(&format!("{label}{error}"));
    }
}

/// Passes on the tap's copies, until it ends or nobody listens.
fn forward(copies: Answers, to: &SyncSender<Hearing>) {
    for copy in copies {
        let heard = match copy.map(|copy| copy.content_expr().and_then(Performative::from_expr)) {
            Ok(Some(message)) => Ok(Heard::Said(message)),
            // This is `(missed N)`.
            Ok(None) => Err("the agent says more than can be followed".into()),
            Err(error) => Err(error.to_string()),
        };
        if to.send(heard).is_err() {
            return;
        }
    }
}
