//! Claims. A name has to be claimed in a bucket that all nodes share before an agent may use it.
//!
//! A message that needs a name is parked, with all later ones from its connection, until the claim
//! has been decided.

use std::collections::{HashMap, VecDeque};
use std::task::Waker;
use std::time::Duration;

use indexmap::{IndexMap, IndexSet};

use super::local::holder_here;
use crate::conversation::Failure;
use crate::conversation::fipa::with_plain_names;
use crate::facilitator::admission::access::{authenticate, needs_tokens};
use crate::facilitator::core::Core;
use crate::facilitator::directory::{Tenure, checked_name};
use crate::facilitator::hooks::Claim;
use crate::facilitator::refusal::Refusal;
use crate::facilitator::vocabulary::is_registration;
use crate::message::{Indexed, Slot, Timestamp};
use crate::router::{AgentId, MailboxId};
use crate::syntax::{Name, Performative};

/// For how long a name that is taken is tried again. An agent that moves may reach its new node
/// before its old one has let go.
const HANDOVER_TIMEOUT: Duration = Duration::from_millis(300);
/// How many claims, and how many releases, are under way at once.
const MAX_OPS: usize = 256;
/// The limit on one connection's parked messages. A socket is not read after its first, so only a
/// connection within this process can reach it.
const MAX_PARKED: usize = 100_000;

/// An operation on the shared bucket of names.
#[derive(Clone, Debug)]
pub(crate) enum ClaimOp {
    Claim(Name, Tenure),
    /// Delete the claim, if it is this node's or its node has gone.
    Release(Name),
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum ClaimResult {
    /// It was done. A claim has the revision at which it was written, and a release has 0.
    Done(u64),
    Taken,
    /// NATS did not answer, so it may or may not have been done.
    Unknown,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Verdict {
    /// The name is this node's, from this revision on.
    Granted(u64),
    /// Another node has it.
    Taken,
    /// This node cannot find out.
    CutOff,
}

/// A claim that has been decided.
pub(super) struct Decision {
    pub name: Name,
    pub verdict: Verdict,
    /// The connections whose messages are parked for it.
    pub waiters: Vec<MailboxId>,
    tenure: Tenure,
}

impl Decision {
    /// What this means for a message that would take the name with this tenure.
    fn outcome(&self, tenure: Tenure) -> Result<(), Refusal> {
        let comment = format!("the name {} belongs to an agent on another node", self.name);
        match self.verdict {
            Verdict::Granted(_) => Ok(()),
            Verdict::Taken if tenure == Tenure::Used => Err(Refusal::not_authorized(comment)),
            Verdict::Taken => Err(Refusal::name_taken(comment)),
            Verdict::CutOff => Err(cut_off()),
        }
    }
}

fn cut_off() -> Refusal {
    let comment = "this node cannot reach NATS, so it cannot give out names";
    Refusal::new(Failure::UNREACHABLE.reason(), comment)
}

struct Wanted {
    tenure: Tenure,
    waiters: Vec<MailboxId>,
    retry_until: Timestamp,
}

/// How much the other nodes have to be told of an agent that has arrived.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Announcement {
    /// Its profile, since they know of it already.
    Profile,
    /// Its profile and all its interests.
    Whole,
}

pub(super) struct Claims {
    /// Wakes the task that carries out the operations.
    worker: Waker,
    parked: HashMap<MailboxId, VecDeque<Performative>>,
    wanted: IndexMap<Name, Wanted>,
    unwanted: IndexSet<Name>,
    /// The claims that this node holds, each with its revision.
    granted: HashMap<Name, (Tenure, u64)>,
    /// The local agents that other nodes have been told of, each with the revision of its claim.
    announced: HashMap<AgentId, u64>,
}

impl Claims {
    pub fn new(worker: Waker) -> Self {
        Claims {
            worker,
            parked: HashMap::new(),
            wanted: IndexMap::new(),
            unwanted: IndexSet::new(),
            granted: HashMap::new(),
            announced: HashMap::new(),
        }
    }

    // Messages that need a name.

    pub fn is_waiting(&self, connection: MailboxId) -> bool {
        !self.parked.is_empty() && self.parked.contains_key(&connection)
    }

    /// Lets a message go on, refuses it, or parks it. `decided` is the claim that the message was
    /// parked for, if it is being handled again.
    pub fn check(
        &mut self,
        core: &Core,
        (from, text): (MailboxId, &Indexed),
        is_isolated: bool,
        decided: Option<&Decision>,
    ) -> Claim {
        if !self.is_waiting(from) {
            let plain = with_plain_names(text).map(|(plain, _)| Indexed::new(plain));
            let Some((name, tenure)) = name_needed(core, from, plain.as_ref().unwrap_or(text))
            else {
                return Claim::Decided(Ok(()));
            };
            if let Some(decision) = decided.filter(|own| own.name == name && own.tenure >= tenure) {
                return Claim::Decided(decision.outcome(tenure));
            }
            if is_isolated {
                return Claim::Decided(Err(cut_off()));
            }
            self.want(name, tenure, Some(from), core.now);
        }
        self.park((from, text))
    }

    /// Sets a message aside. All later ones from its connection wait behind it.
    pub fn park(&mut self, (from, text): (MailboxId, &Indexed)) -> Claim {
        let parked = self.parked.entry(from).or_default();
        if parked.len() >= MAX_PARKED {
            return Claim::Decided(Err(Refusal::too_large(
                "too many messages wait for other nodes",
            )));
        }
        parked.push_back(text.performative().clone());
        Claim::Parked
    }

    pub fn take_parked(&mut self, connection: MailboxId) -> VecDeque<Performative> {
        self.parked.remove(&connection).unwrap_or_default()
    }

    fn want(&mut self, name: Name, tenure: Tenure, waiter: Option<MailboxId>, now: Timestamp) {
        self.unwanted.swap_remove(&name);
        let fresh = Wanted { tenure, waiters: Vec::new(), retry_until: now + HANDOVER_TIMEOUT };
        let wanted = self.wanted.entry(name).or_insert(fresh);
        wanted.tenure = wanted.tenure.max(tenure);
        wanted.waiters.extend(waiter);
        self.worker.wake_by_ref();
    }

    /// Has a claim deleted, unless an agent here has the name again by then.
    pub fn release(&mut self, name: Name) {
        self.unwanted.insert(name);
        self.worker.wake_by_ref();
    }

    // Local agents.

    /// The revision of a local agent's claim, if other nodes have been told of the agent.
    pub fn announced(&self, agent: AgentId) -> Option<u64> {
        self.announced.get(&agent).copied()
    }

    /// Returns what other nodes have to be told of an agent that has arrived. If its name has yet
    /// to be claimed, that begins, and they are told nothing so far.
    pub fn note_arrival(&mut self, core: &Core, agent: AgentId) -> Option<Announcement> {
        core.connection_of(agent)?;
        let (name, tenure) = (core.name(agent), core.directory.agent(agent)?.tenure);
        let revision = match self.granted.get(&name) {
            // A generated name has this node's id in it, so no other node can want it.
            _ if tenure == Tenure::Generated => Some(0),
            Some((granted, revision)) if *granted >= tenure => Some(*revision),
            _ => self.announced(agent),
        };
        let Some(revision) = revision else {
            self.want(name, tenure, None, core.now);
            return None;
        };
        let is_known = self.announced.insert(agent, revision) == Some(revision);
        Some(if is_known { Announcement::Profile } else { Announcement::Whole })
    }

    /// Frees the name of an agent that has left. Returns whether other nodes knew of the agent.
    pub fn note_departure(&mut self, agent: AgentId, name: &Name, tenure: Tenure) -> bool {
        if tenure != Tenure::Generated {
            self.release(name.clone());
        }
        self.announced.remove(&agent).is_some()
    }

    /// Notes that another node has taken over one of this node's claims.
    pub fn note_loss(&mut self, name: &Name) {
        self.granted.remove(name);
    }

    /// Claims every local agent's name again, since this node's lease has lapsed in between.
    pub fn reclaim(&mut self, core: &Core) {
        self.granted.clear();
        for agent in core.directory.named_agents() {
            self.announced.remove(&agent);
            self.note_arrival(core, agent);
        }
    }

    /// Whether no agent here has a name that is still being claimed.
    pub fn cover_all_agents(&self, core: &Core) -> bool {
        self.wanted.keys().all(|name| holder_here(core, name.as_str()).is_none())
    }

    // The shared bucket.

    /// The next operations, no two for one name. They must all be finished before more are taken.
    pub fn poll_ops(&mut self, core: &Core) -> Vec<ClaimOp> {
        let wanted = self.wanted.iter().take(MAX_OPS);
        let mut ops: Vec<_> =
            wanted.map(|(name, wanted)| ClaimOp::Claim(name.clone(), wanted.tenure)).collect();
        for name in self.unwanted.split_off(self.unwanted.len().saturating_sub(MAX_OPS)) {
            if !self.wanted.contains_key(&name) && holder_here(core, name.as_str()).is_none() {
                self.granted.remove(&name);
                ops.push(ClaimOp::Release(name));
            }
        }
        ops
    }

    /// Takes the result of an operation.
    pub fn handle_result(&mut self, core: &Core, op: ClaimOp, result: ClaimResult) -> Progress {
        let (name, tenure) = match op {
            ClaimOp::Release(_) if matches!(result, ClaimResult::Done(_)) => {
                return Progress::Released;
            }
            ClaimOp::Claim(name, tenure) if self.wanted.contains_key(&name) => (name, tenure),
            // A release has failed, or a claim may have been written that nobody wants any more.
            ClaimOp::Release(name) | ClaimOp::Claim(name, _) => {
                self.unwanted.insert(name);
                return Progress::Retry;
            }
        };
        let wanted = &self.wanted[&name];
        let verdict = match result {
            _ if wanted.tenure > tenure => return Progress::Retry,
            ClaimResult::Done(revision) => Verdict::Granted(revision),
            ClaimResult::Taken if core.now < wanted.retry_until => return Progress::Retry,
            ClaimResult::Taken => Verdict::Taken,
            ClaimResult::Unknown if holder_here(core, name.as_str()).is_some() => {
                return Progress::Retry;
            }
            ClaimResult::Unknown => Verdict::CutOff,
        };
        let waiters = self.wanted.swap_remove(&name).map_or(Vec::new(), |own| own.waiters);
        if let Verdict::Granted(revision) = verdict {
            self.granted.insert(name.clone(), (tenure, revision));
        }
        Progress::Decided(Decision { name, verdict, waiters, tenure })
    }

    /// Decides every open claim as cut off, because this node has lost its lease.
    pub fn refuse_all(&mut self) -> Vec<Decision> {
        let refused = self.wanted.drain(..).map(|(name, Wanted { tenure, waiters, .. })| {
            Decision { name, verdict: Verdict::CutOff, waiters, tenure }
        });
        refused.collect()
    }
}

/// What the result of an operation has led to.
pub(super) enum Progress {
    Decided(Decision),
    Released,
    /// Something has to be done again, and will be among the next operations.
    Retry,
}

/// The name that a message would take, unless it will be refused for what is known on this node.
fn name_needed(core: &Core, from: MailboxId, text: &Indexed) -> Option<(Name, Tenure)> {
    let registers = is_registration(text);
    let stated = if registers { text.text(Slot::Name) } else { None };
    let name = stated.or(text.text(Slot::Sender))?;
    if let Some(id) = core.find(name) {
        let tenure = core.directory.agent(id)?.tenure;
        if !registers || tenure == Tenure::Registered && core.is_here(id) {
            return None;
        }
    }
    let is_proved = !needs_tokens(core, from)
        || registers && authenticate(core, name, text.text(Slot::Token)).is_ok();
    if !is_proved || core.directory.groups().exists(name) || core.directory.is_confined(from) {
        return None;
    }
    Some((checked_name(name).ok()?, if registers { Tenure::Registered } else { Tenure::Used }))
}
