//! Plays every role but one against a live agent.

mod hearing;
mod steering;

use std::collections::VecDeque;
use std::time::Duration;

use super::choices::Choices;
use super::error::Error;
use super::findings::{self, Fault, Finding};
use super::play::Play;
use super::player::Player;
use crate::conversation::declared::Declarations;
use crate::logs::recording::Record;
use crate::message::{Message, Timestamp};
use crate::syntax::{Name, Performative, Printable};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5);
const DEFAULT_RUNS: u64 = 500;
/// How many runs that are over are kept, for the late replies to them.
const MAX_PAST: usize = 64;

/// What the caller of [`Probe::poll`] is to do.
#[derive(Debug)]
pub enum Next {
    /// Send this, and poll again.
    Send(Performative),
    /// Poll again at this time, or as soon as something has been heard.
    WaitUntil(Duration),
    /// Nothing more is to be learnt.
    Done,
}

/// A run, and what the probe has in mind for it.
#[derive(Debug, Default)]
struct Trial {
    play: Play,
    /// When it last moved.
    since: Duration,
    /// A state to go straight to, in search of a shorter transcript.
    goal: Option<usize>,
    /// Whether it is to go round a loop many times.
    is_long: bool,
    /// How many of its moves an `after` has made.
    expiries: usize,
    /// Whether the probe is letting the state's `after` pass.
    is_idling: bool,
    /// Whether the probe has given it up, so that nothing more counts in it.
    is_dropped: bool,
    /// The verbs that the agent was free to use when the probe spoke. They may be on their way.
    crossing: Vec<Name>,
    /// The latest thing that the agent has said since its last move, and that is in no run.
    stray: Option<Message>,
}

/// A test of one agent in one role of a protocol. Times are counted from any fixed start.
#[derive(Debug)]
pub struct Probe {
    player: Player,
    role: usize,
    timeout: Option<Duration>,
    max_runs: u64,
    open: Vec<Trial>,
    past: VecDeque<Trial>,
    outbox: VecDeque<Performative>,
    findings: Vec<Finding>,
    /// How often each move has been made, and how often it has had its chance.
    made: Vec<u64>,
    chances: Vec<u64>,
    /// The states in which the agent has once been given all its time, in vain.
    waited_out: Vec<bool>,
    /// The longest that the agent has taken for a move.
    slowest: Duration,
    /// Whether the facilitator enforces the protocol, and so tells the agent of each `after`.
    is_enforced: bool,
    runs: u64,
    /// The latest run that brought something new, and how much was known then.
    last_news: (u64, usize),
    /// When the last run ended, or else when the probe began.
    idle_since: Option<Duration>,
}

impl Probe {
    /// A probe of `agent` in `role`. Each other role is played under the role's own name.
    pub fn new(
        declarations: &Declarations,
        protocol: &str,
        role: &str,
        agent: &str,
    ) -> Result<Self, Error> {
        let mut player = Player::new(declarations, protocol)?;
        let role = find_role(&player, role)?;
        for name in player.names.iter_mut().filter(|name| **name == agent) {
            *name = Name::from(&*format!("probe-{name}"));
        }
        player.names[role] = agent.into();
        let (moves, states) = (player.protocol.moves.len(), player.protocol.states.len());
        Ok(Probe {
            player,
            role,
            timeout: None,
            max_runs: DEFAULT_RUNS,
            open: Vec::new(),
            past: VecDeque::new(),
            outbox: VecDeque::new(),
            findings: Vec::new(),
            made: vec![0; moves],
            chances: vec![0; moves],
            waited_out: vec![false; states],
            slowest: Duration::ZERO,
            is_enforced: false,
            runs: 0,
            last_news: (0, 0),
            idle_since: None,
        })
    }

    /// With the same seed, an agent that answers alike is sent the same messages.
    #[must_use]
    pub fn seed(mut self, seed: u64) -> Self {
        self.player.choices = Choices::new(seed);
        self
    }

    /// The longest wait for a move. Without it, that is the state's `after`, or else five seconds.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Probe { timeout: Some(timeout), ..self }
    }

    /// The most runs, which is otherwise 500. A probe stops sooner when runs bring nothing new.
    #[must_use]
    pub fn max_runs(self, max_runs: u64) -> Self {
        Probe { max_runs, ..self }
    }

    /// Plays a role under another name.
    pub fn playing(mut self, role: &str, name: &str) -> Result<Self, Error> {
        let place = find_role(&self.player, role)?;
        let mut others = self.player.names.iter().enumerate().filter(|(it, _)| *it != place);
        if place == self.role {
            return Err(Error::Taken(self.agent().to_string()));
        } else if others.any(|(_, own)| *own == name) {
            return Err(Error::Taken(name.into()));
        }
        self.player.names[place] = name.into();
        Ok(self)
    }

    /// The names under which it plays.
    pub fn names(&self) -> impl Iterator<Item = &Name> {
        self.player.names.iter().filter(|name| *name != self.agent())
    }

    /// Whether only the agent can begin a run.
    pub fn agent_opens(&self) -> bool {
        let protocol = &self.player.protocol;
        let mut first = protocol.moves_from(protocol.start).filter_map(|(_, it)| it.template());
        first.all(|it| it.sender == self.role)
    }

    /// How many runs have been tried.
    pub fn runs(&self) -> u64 {
        self.runs
    }

    /// Each move of the protocol in a few words, with how often it has been made.
    pub fn moves(&self) -> impl Iterator<Item = (String, u64)> {
        let protocol = &self.player.protocol;
        protocol.moves.iter().zip(&self.made).map(|(step, times)| {
            let [from, to] = [step.from, step.to].map(|state| protocol.state_name(state));
            (Printable(&format!("{from} -> {to}, {}", protocol.describe(step))).to_string(), *times)
        })
    }

    /// Whether the agent's role has moves, and it has made none of them.
    pub fn is_vain(&self) -> bool {
        let moves = self.player.protocol.moves.iter().zip(&self.made);
        let own =
            moves.filter(|(step, _)| step.template().is_some_and(|it| it.sender == self.role));
        own.map(|(_, times)| *times).max() == Some(0)
    }

    /// What the agent has done wrong so far.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    /// Takes note that the agent has left. If it comes back, the probe can go on.
    pub fn leave(&mut self, now: Duration) {
        let latest = self.open.last().or(self.past.back());
        // An agent that opens runs is free to go between them.
        if !self.open.is_empty() || !self.agent_opens() {
            let state = latest.map_or(self.player.protocol.start, |it| it.play.state);
            // Whatever has passed since the agent last spoke may be the cause.
            let plays = Vec::from_iter(self.past.iter().chain(&self.open).map(|it| &it.play));
            let has_spoken =
                |play: &&Play| play.lines.iter().any(|it| *self.agent() == it.message.sender());
            let first = plays.iter().rposition(has_spoken).unwrap_or(0);
            let transcript = plays[first..].iter().flat_map(|it| it.transcript()).collect();
            let problem = "it left after this".into();
            self.note(Fault::Exit, state, Name::default(), problem, transcript);
        }
        while !self.open.is_empty() {
            self.drop_trial(0, now);
        }
        self.outbox.clear();
        self.past.clear();
        self.idle_since = None;
    }

    fn agent(&self) -> &Name {
        &self.player.names[self.role]
    }

    fn note(
        &mut self,
        fault: Fault,
        state: usize,
        verb: Name,
        problem: String,
        transcript: Vec<Record>,
    ) {
        let retries = if fault == Fault::IllegalMove { 3 } else { 1 };
        let problem = Printable(&problem).to_string();
        findings::note(
            &mut self.findings,
            Finding { fault, problem, transcript, state, verb, retries },
        );
    }

    /// Takes note of a move in an open run, and puts the run away if it is over.
    fn moved(&mut self, at: usize, place: Option<usize>, now: Duration) {
        let trial = &mut self.open[at];
        (trial.since, trial.is_idling, trial.stray) = (now, false, None);
        if let Some(place) = place {
            self.made[place] += 1;
            self.chances[place] += 1;
        }
        if trial.play.is_over {
            return self.retire(at, now);
        }
        // The agent may never make some of its moves, and they must not draw runs for ever.
        for (place, step) in self.player.protocol.moves_from(trial.play.state) {
            if step.template().is_none_or(|it| it.sender == self.role) {
                self.chances[place] += 1;
            }
        }
    }

    fn retire(&mut self, at: usize, now: Duration) {
        if self.past.len() == MAX_PAST {
            self.past.pop_front();
        }
        self.past.push_back(self.open.remove(at));
        self.idle_since = Some(now);
    }

    /// Gives up an open run, and tells the agent so.
    fn drop_trial(&mut self, at: usize, now: Duration) {
        let (agent, play) = (self.agent(), &self.open[at].play);
        let partner = play.lines.iter().rev().find_map(|line| match line.message.sender() {
            sender if *agent == sender => Some(line.receiver.clone()),
            sender => (line.receiver == *agent).then(|| sender.into()),
        });
        let cancel = partner.and_then(|it| self.player.address(play, "cancel", &it, agent));
        if let Some(id) = play.id.filter(|id| self.player.referee.run(*id).is_some()) {
            self.player.referee.end_run(id);
            self.outbox.extend(cancel);
        }
        self.open[at].is_dropped = true;
        self.retire(at, now);
    }
}

fn time(now: Duration) -> Timestamp {
    Timestamp::UNIX_EPOCH + now
}

fn find_role(player: &Player, name: &str) -> Result<usize, Error> {
    let roles = &player.protocol.roles;
    roles.iter().position(|role| *role == name).ok_or_else(|| {
        let known = Vec::from_iter(roles.iter().map(Name::as_str)).join(", ");
        Error::NoSuchRole { name: name.into(), known }
    })
}
