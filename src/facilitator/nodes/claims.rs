//! Names, which have to be claimed in the space before they are used.

use std::collections::{HashMap, VecDeque};
use std::task::Waker;
use std::time::Duration;

use indexmap::{IndexMap, IndexSet};

use super::{Standing, Tenure};
use crate::bus::{AgentId, MailboxId};
use crate::facilitator::intake::is_registration;
use crate::facilitator::names::checked;
use crate::facilitator::notices::Refusal;
use crate::facilitator::{Chore, ConnectionId, Facilitator};
use crate::message::{Indexed, Slot, Timestamp};
use crate::syntax::{Name, Performative};

/// An agent that moves may come before its last node has let go, so a taken name is tried again.
const PATIENCE: Duration = Duration::from_millis(300);
const MAX_ERRANDS: usize = 256;
/// A connection stops being read at its first. Only those within this process can send more.
const MAX_PARKED: usize = 100_000;

#[derive(Clone, Debug)]
pub(crate) enum ClaimOp {
    Claim(Name, Tenure),
    /// Delete the claim, if it is this node's or its node has gone.
    Release(Name),
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum ClaimResult {
    /// With the claim's revision, or 0 for a release.
    Done(u64),
    Taken,
    /// NATS did not answer, so it may have been done or not.
    Unknown,
}

struct Want {
    tenure: Tenure,
    waiters: Vec<MailboxId>,
    patience_end: Timestamp,
}

pub(super) struct Claims {
    clerk: Waker,
    /// Each connection's messages, from the one that needs a name on.
    parked: HashMap<MailboxId, VecDeque<Performative>>,
    wanted: IndexMap<Name, Want>,
    unwanted: IndexSet<Name>,
    /// The outcome for the name whose waiters are being handled.
    decided: Option<(Name, Tenure, Result<u64, Refusal>)>,
}

impl Claims {
    pub fn new(clerk: Waker) -> Self {
        Claims {
            clerk,
            parked: HashMap::new(),
            wanted: IndexMap::new(),
            unwanted: IndexSet::new(),
            decided: None,
        }
    }

    fn want(&mut self, name: Name, tenure: Tenure, waiter: Option<MailboxId>, now: Timestamp) {
        self.unwanted.swap_remove(&name);
        let want = self.wanted.entry(name).or_insert(Want {
            tenure,
            waiters: Vec::new(),
            patience_end: now + PATIENCE,
        });
        want.tenure = want.tenure.max(tenure);
        want.waiters.extend(waiter);
        self.clerk.wake_by_ref();
    }

    fn release(&mut self, name: Name) {
        self.unwanted.insert(name);
        self.clerk.wake_by_ref();
    }
}

fn cut_off() -> Refusal {
    Refusal::new("unreachable", "this node cannot reach NATS, so it cannot give out names")
}

impl Facilitator {
    #[inline]
    pub(in crate::facilitator) fn is_claiming(&self, connection: ConnectionId) -> bool {
        self.space.as_ref().is_some_and(|space| {
            !space.claims.parked.is_empty() && space.claims.parked.contains_key(&connection.0)
        })
    }

    /// Whether a message may go on. It is `None` if it has been set aside until a name is claimed.
    #[inline]
    pub(in crate::facilitator) fn claim_first(
        &mut self,
        from: MailboxId,
        text: &Indexed,
    ) -> Option<Result<(), Refusal>> {
        if self.space.is_none() { Some(Ok(())) } else { self.check_claims(from, text) }
    }

    fn check_claims(&mut self, from: MailboxId, text: &Indexed) -> Option<Result<(), Refusal>> {
        self.begin_hold(from, text);
        let (needed, is_claiming) =
            (self.name_needed(from, text), self.is_claiming(ConnectionId(from)));
        let space = self.space.as_mut()?;
        match (needed, &space.claims.decided) {
            _ if is_claiming => {}
            (None, _) => return Some(Ok(())),
            (Some((name, tenure)), Some((own, granted, outcome)))
                if name == *own && tenure <= *granted =>
            {
                return Some(outcome.clone().map(drop).map_err(|refusal| match tenure {
                    Tenure::Used if refusal.reason == "name-taken" => {
                        Refusal { reason: "not-authorized", ..refusal }
                    }
                    _ => refusal,
                }));
            }
            _ if space.standing == Standing::Isolated => return Some(Err(cut_off())),
            (Some((name, tenure)), _) => space.claims.want(name, tenure, Some(from), self.now),
        }
        let parked = space.claims.parked.entry(from).or_default();
        if parked.len() >= MAX_PARKED {
            return Some(Err(Refusal::too_large("too many messages wait for a name")));
        }
        parked.push_back(text.performative().clone());
        None
    }

    /// The name that a message would take, unless it will be refused for what is known here.
    fn name_needed(&self, from: MailboxId, text: &Indexed) -> Option<(Name, Tenure)> {
        let registers = is_registration(text);
        let name = text.text(Slot::Name).filter(|_| registers).or(text.text(Slot::Sender))?;
        let known = self.router.find(name);
        if known.is_some() && !registers
            || self.groups.exists(name)
            || self.connections.get(from)?.is_confined
        {
            return None;
        }
        let is_proved = !self.needs_tokens(from)
            || registers && self.authenticate(name, text.text(Slot::Token)).is_ok();
        let is_settled = |id| {
            self.agents
                .get(id)
                .is_none_or(|agent| agent.tenure == Tenure::Registered && self.is_here(id))
        };
        let name = checked(name).ok().filter(|_| is_proved && !known.is_some_and(is_settled))?;
        Some((name, if registers { Tenure::Registered } else { Tenure::Used }))
    }

    /// Tells the other nodes of an agent that has come, or claims its name if that is still to do.
    pub(in crate::facilitator) fn note_arrival(&mut self, id: AgentId) {
        let name = self.router.name(id);
        let Some((space, agent)) = self.space.as_mut().zip(self.agents.get_mut(id)) else { return };
        let before = agent.claim;
        match &space.claims.decided {
            _ if agent.tenure == Tenure::Generated => agent.claim = Some(0),
            Some((own, _, Ok(revision))) if *own == name => agent.claim = Some(*revision),
            _ if before.is_none() => space.claims.want(name, agent.tenure, None, self.now),
            _ => {}
        }
        if agent.claim == before { self.share_agent(id) } else { self.share_whole_agent(id) }
    }

    /// Tells the other nodes of an agent that is going, and frees its name.
    pub(in crate::facilitator) fn note_departure(&mut self, id: AgentId, stays: bool) {
        if self.space.is_some() && self.is_here(id) {
            self.share_departure(id, stays);
            self.sweep_name(id);
            self.agents.get_mut(id).into_iter().for_each(|agent| agent.claim = None);
        }
    }

    pub(super) fn sweep_name(&mut self, id: AgentId) {
        if let Some(space) = self
            .space
            .as_mut()
            .filter(|_| self.agents.get(id).is_some_and(|agent| agent.tenure != Tenure::Generated))
        {
            space.claims.release(self.router.name(id));
        }
    }

    fn holder_here(&self, name: &Name) -> Option<AgentId> {
        self.router.find(name.as_str()).filter(|id| self.is_here(*id))
    }

    pub(super) fn reclaim_names(&mut self) {
        for id in self.named_agents().filter(|id| self.is_here(*id)).collect::<Vec<_>>() {
            self.agents.get_mut(id).into_iter().for_each(|agent| agent.claim = None);
            self.note_arrival(id);
        }
        self.rejoin_if_reclaimed();
    }

    fn rejoin_if_reclaimed(&mut self) {
        let Some(space) =
            self.space.as_ref().filter(|space| space.standing == Standing::Reclaiming)
        else {
            return;
        };
        if space.claims.wanted.keys().all(|name| self.holder_here(name).is_none()) {
            self.rejoin();
        }
    }

    pub(super) fn refuse_claims(&mut self) {
        let wanted = self.space.iter().flat_map(|space| &space.claims.wanted);
        for (name, tenure) in
            wanted.map(|(name, want)| (name.clone(), want.tenure)).collect::<Vec<_>>()
        {
            self.decide(name, tenure, Err(cut_off()));
        }
    }

    /// The next errands, no two for one name. They must all be finished before more are taken.
    pub(crate) fn poll_claim_ops(&mut self) -> Vec<ClaimOp> {
        let Some(space) = self.space.as_mut().filter(|space| space.standing != Standing::Isolated)
        else {
            return Vec::new();
        };
        let claims = &mut space.claims;
        let unwanted = claims.unwanted.split_off(claims.unwanted.len().saturating_sub(MAX_ERRANDS));
        let unwanted: Vec<_> =
            unwanted.into_iter().filter(|name| !claims.wanted.contains_key(name)).collect();
        let wanted = claims
            .wanted
            .iter()
            .take(MAX_ERRANDS)
            .map(|(name, want)| ClaimOp::Claim(name.clone(), want.tenure));
        let mut errands: Vec<_> = wanted.collect();
        errands.extend(
            unwanted
                .into_iter()
                .filter(|name| self.holder_here(name).is_none())
                .map(ClaimOp::Release),
        );
        errands
    }

    /// Returns whether it is over. If not, it will be among the next errands.
    pub(crate) fn handle_claim_result(
        &mut self,
        errand: ClaimOp,
        verdict: ClaimResult,
        now: Timestamp,
    ) -> bool {
        self.is_joined(now);
        let (ClaimOp::Claim(name, _) | ClaimOp::Release(name)) = &errand;
        let is_held = self.holder_here(name).is_some();
        let Some(claims) = self.space.as_mut().map(|space| &mut space.claims) else { return true };
        let (ClaimOp::Claim(name, tenure), Some(want)) = (errand.clone(), claims.wanted.get(name))
        else {
            let is_over = matches!((&errand, verdict), (ClaimOp::Release(_), ClaimResult::Done(_)));
            claims.unwanted.extend((!is_over).then(|| name.clone()));
            return is_over;
        };
        let outcome = match verdict {
            _ if want.tenure > tenure => return false,
            ClaimResult::Done(revision) => Ok(revision),
            ClaimResult::Taken if now < want.patience_end => return false,
            ClaimResult::Taken => Err(Refusal::new(
                "name-taken",
                format!("the name {name} belongs to an agent on another node"),
            )),
            ClaimResult::Unknown if is_held => return false,
            ClaimResult::Unknown => Err(cut_off()),
        };
        self.decide(name, tenure, outcome);
        self.rejoin_if_reclaimed();
        true
    }

    /// Acts on the outcome of a claim, and handles the messages that waited for it.
    fn decide(&mut self, name: Name, tenure: Tenure, outcome: Result<u64, Refusal>) {
        let (holder, known) = (self.holder_here(&name), self.router.find(name.as_str()));
        let Some(claims) = self.space.as_mut().map(|space| &mut space.claims) else { return };
        let waiters = claims.wanted.swap_remove(&name).map(|want| want.waiters).unwrap_or_default();
        let is_taken = outcome.as_ref().is_err_and(|refusal| refusal.reason == "name-taken");
        let is_granted = outcome.is_ok();
        claims.decided = Some((name.clone(), tenure, outcome));
        match (holder, known) {
            (Some(id), _) if is_granted => self.note_arrival(id),
            (Some(id), _) if is_taken => self.yield_name(id),
            (None, Some(copy)) if is_granted => self.drop_copy(copy, true),
            _ => {}
        }
        for waiter in waiters {
            let parked = self.space.as_mut().and_then(|space| space.claims.parked.remove(&waiter));
            parked
                .into_iter()
                .flatten()
                .for_each(|message| _ = self.handle(ConnectionId(waiter), message, self.now));
            self.router.mail.drained.push(waiter);
        }
        let is_unused = self.holder_here(&name).is_none() && !is_taken;
        if let Some(claims) = self.space.as_mut().map(|space| &mut space.claims) {
            claims.decided = None;
            is_unused.then(|| claims.release(name));
        }
        self.settle();
    }

    /// Gives up a name that another node has now.
    pub(super) fn yield_name(&mut self, id: AgentId) {
        let Some((connection, tenure)) =
            self.agents.get(id).map(|agent| (agent.connection, agent.tenure))
        else {
            return;
        };
        if tenure == Tenure::Registered {
            let comment = format!(
                "the name {} now belongs to an agent on another node",
                self.router.name(id)
            );
            self.chores.push_back(Chore::Warn(comment.clone()));
            self.expel(ConnectionId(connection), "name-taken", &comment);
        } else {
            self.remove_agent(id);
        }
    }
}
