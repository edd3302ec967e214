//! Opening and closing questions.

use super::{
    Ask, Closure, Ending, Event, OpenRequest, Outcome, PendingResponder, Request, RequestId,
};
use crate::bus::{AgentId, ChannelId, Failure, MailboxId, Report, Router, Target};
use crate::conversation::{MAX_LABEL_BYTES, Responder};
use crate::message::{Message, Timestamp};
use crate::syntax::Name;

impl<T: Clone> Router<T> {
    pub fn set_max_questions(&mut self, most: usize) {
        self.requests.max_open = most;
    }

    #[inline]
    pub fn poll_event(&mut self) -> Option<Event<T>> {
        self.requests.events.pop_front()
    }

    #[inline]
    pub(in crate::bus) fn check_quota(
        &mut self,
        ask: Option<&Ask<T>>,
        message: &Message,
    ) -> Result<(), Failure> {
        let Some(ask) = ask else { return Ok(()) };
        let most = self.requests.max_open;
        let timed = || self.requests.quotas.get(&self.payer(ask.owner)).map_or(0, |own| own.timed);
        let problem = if message.id().len() > MAX_LABEL_BYTES {
            format!("a question's label can be at most {MAX_LABEL_BYTES} bytes long")
        } else if ask.timeout.is_some() && timed() >= most {
            format!("at most {most} questions with deadlines can be open at once")
        } else if ask.retries > 0 && !self.mail.recharge(0, message.weight()) {
            "there is no room to keep this question for its retries".into()
        } else {
            return Ok(());
        };
        Err(Failure::TooLarge(problem))
    }

    pub(in crate::bus) fn open_request<'a>(
        &mut self,
        ask: Ask<T>,
        message: &Message,
        channel: ChannelId,
        targets: impl Iterator<Item = &'a Target>,
        now: Timestamp,
        report: &mut Report,
    ) {
        self.requests.serial += 1;
        let id = RequestId {
            owner: ask.owner,
            is_timed: ask.timeout.is_some(),
            serial: self.requests.serial,
        };
        let payer = self.payer(ask.owner);
        self.make_room(id, payer, now);
        let mut request = Box::new(Request {
            payer,
            label: message.id().into(),
            label_hash: self.requests.hash(message.id()),
            message: (ask.retries > 0).then(|| (message.clone(), channel)),
            ask,
            legs: Vec::with_capacity(targets.size_hint().1.unwrap_or(1)),
            waiting: 0,
            endings: Vec::new(),
            attempt: 0,
            due: None,
            is_backing_off: false,
        });
        // A question that is also an answer has been passed to the earlier asker already.
        for agent in report.delivered.iter().filter(|_| !report.is_relayed) {
            self.add_leg(id, &mut request, *agent);
        }
        let unreached = report.refused.iter();
        request.endings.extend(
            unreached.map(|(agent, failure)| (self.name(*agent), Ending::Failed(failure.clone()))),
        );
        for target in targets {
            match self.ask_one(id, &mut request, target, message, channel, now) {
                Ok(()) => report.delivered.push(target.agent),
                Err(failure) => report.refused.push((target.agent, failure)),
            }
        }
        report.request = Some(id);
        self.start_clock(id, &mut request, now);
        self.keep_or_close(id, request, now);
    }

    /// Notes that `agent` has been given a question which another node keeps.
    pub fn expect_answer(
        &mut self,
        mut ask: Ask<T>,
        question: &Message,
        agent: AgentId,
        now: Timestamp,
    ) {
        if self.check_quota(Some(&ask), question).is_err() {
            ask.timeout = None;
        }
        let mut report = Report { delivered: vec![agent], ..Report::default() };
        self.open_request(ask, question, ChannelId::LOCAL, std::iter::empty(), now, &mut report);
    }

    fn payer(&self, owner: AgentId) -> Option<MailboxId> {
        self.member(owner).map(|member| member.mailbox)
    }

    /// Of a mailbox's questions without deadlines, the oldest is forgotten.
    fn make_room(&mut self, id: RequestId, payer: Option<MailboxId>, now: Timestamp) {
        let quota = self.requests.quotas.entry(payer).or_default();
        if id.is_timed {
            quota.timed += 1;
            return;
        }
        let is_full = quota.untimed.len() >= self.requests.max_open;
        let oldest = quota.untimed.values().next().copied().filter(|_| is_full);
        quota.untimed.insert(id.serial, id);
        oldest.into_iter().for_each(|oldest| self.cancel(oldest, now));
    }

    fn ask_one(
        &mut self,
        id: RequestId,
        request: &mut Request<T>,
        target: &Target,
        message: &Message,
        channel: ChannelId,
        now: Timestamp,
    ) -> Result<(), Failure> {
        let agent = target.agent;
        // An agent may get several copies, one after another, but has one part in the question.
        if request.legs.last().is_some_and(|leg| leg.agent == agent) {
            return self.post(agent, message, target.amendment.as_deref(), channel, now);
        }
        let allowed = self.admit(agent, message, channel).and_then(|_| {
            let is_open =
                id.is_timed && !self.requests.breakers.allow(id.owner, agent, id.serial, now);
            if is_open { Err(Failure::CircuitOpen) } else { Ok(()) }
        });
        if let Err(failure) = allowed {
            request.endings.push((self.name(agent), Ending::Failed(failure.clone())));
            return Err(failure);
        }
        let leg = self.add_leg(id, request, agent);
        request.legs[leg].amendment.clone_from(&target.amendment);
        self.attempt(id, request, leg, message, channel, now)
    }

    fn add_leg(&mut self, id: RequestId, request: &mut Request<T>, agent: AgentId) -> usize {
        let leg = request.legs.len();
        let name = self.name(agent);
        request.legs.push(PendingResponder {
            agent,
            name,
            is_done: false,
            replies: Responder::default(),
            undelivered: None,
            amendment: None,
        });
        request.waiting += 1;
        self.requests.legs.insert(request.triple(leg), id, leg);
        self.requests.epitaphs.erase(request.triple(leg));
        leg
    }

    /// Sends the question to one agent. If it cannot be sent and no retry is left, the leg ends.
    pub(super) fn attempt(
        &mut self,
        id: RequestId,
        request: &mut Request<T>,
        leg: usize,
        message: &Message,
        channel: ChannelId,
        now: Timestamp,
    ) -> Result<(), Failure> {
        let agent = request.legs[leg].agent;
        let is_present = self.member(agent).is_some_and(|member| member.is_present);
        let sent = if is_present {
            self.post(agent, message, request.legs[leg].amendment.as_deref(), channel, now)
        } else {
            Err(Failure::Unreachable)
        };
        request.legs[leg].undelivered = sent.clone().err();
        if request.attempt >= request.ask.retries {
            request.legs[leg].amendment = None;
            if let Err(failure) = &sent {
                self.requests.end_leg(id, request, leg, Some(Ending::Failed(failure.clone())), now);
            }
        }
        sent
    }

    /// Lets an agent that was not asked answer a question. Returns whether that is still open.
    pub fn enlist(&mut self, id: RequestId, agent: AgentId) -> bool {
        let Some(mut request) = self.requests.open.remove(&id) else { return false };
        if request.legs.iter().all(|leg| leg.agent != agent) {
            self.add_leg(id, &mut request, agent);
        }
        self.requests.open.insert(id, request);
        true
    }

    pub(super) fn keep_or_close(
        &mut self,
        id: RequestId,
        request: Box<Request<T>>,
        now: Timestamp,
    ) {
        if request.waiting > 0 || request.ask.awaits_newcomers {
            self.requests.open.insert(id, request);
        } else {
            self.close(id, *request, Closure::Exhausted, now);
        }
    }

    pub(super) fn close(
        &mut self,
        id: RequestId,
        mut request: Request<T>,
        closure: Closure,
        now: Timestamp,
    ) {
        self.release(id, &mut request, now);
        let Request { ask, endings, .. } = request;
        self.requests.events.push_back(Event::Closed(Outcome { ask, endings, closure }));
    }

    /// Forgets a question without telling anyone.
    fn cancel(&mut self, id: RequestId, now: Timestamp) {
        if let Some(mut request) = self.requests.open.remove(&id) {
            self.release(id, &mut request, now);
        }
    }

    fn release(&mut self, id: RequestId, request: &mut Request<T>, now: Timestamp) {
        (0..request.legs.len()).for_each(|leg| self.requests.end_leg(id, request, leg, None, now));
        self.requests.set_due(id, request, None);
        if let Some((message, _)) = &request.message {
            self.mail.recharge(message.weight(), 0);
        }
        if let Some(quota) = self.requests.quotas.get_mut(&request.payer) {
            quota.timed -= usize::from(id.is_timed);
            quota.untimed.remove(&id.serial);
        }
    }

    /// Abandons the questions that `agent` has asked, and fails those that it has been asked.
    pub fn depart(&mut self, agent: AgentId, failure: Failure, now: Timestamp) {
        self.abandon_questions(agent, now);
        self.fail_asked(agent, None, &failure, now);
    }

    pub fn abandon_questions(&mut self, agent: AgentId, now: Timestamp) {
        for id in self.requests.owned_by(agent).collect::<Vec<_>>() {
            if let Some(request) = self.requests.open.remove(&id) {
                self.close(id, *request, Closure::Abandoned, now);
            }
        }
        let payer = self.payer(agent);
        if self.requests.quotas.get(&payer).is_some_and(|own| own.timed + own.untimed.len() == 0) {
            self.requests.quotas.remove(&payer);
        }
    }

    /// Fails what `agent` has been asked: everything, or the oldest under one asker's label.
    pub fn fail_asked(
        &mut self,
        agent: AgentId,
        only: Option<(AgentId, &str)>,
        failure: &Failure,
        now: Timestamp,
    ) {
        let mut asked = match only {
            Some((asker, label)) => self.tie(agent, Some(asker), label).into_iter().collect(),
            None => self.requests.legs.of(agent),
        };
        asked.sort_by_key(|tie| tie.request.serial);
        for super::Correlation { request: id, leg, .. } in asked {
            let Some(mut request) = self.requests.open.remove(&id) else { continue };
            self.requests.end_leg(
                id,
                &mut request,
                leg,
                Some(Ending::Failed(failure.clone())),
                now,
            );
            self.keep_or_close(id, request, now);
        }
    }

    /// Ends every open question, with `failure` for each agent that has not finished.
    pub fn fail_all(&mut self, failure: &Failure, now: Timestamp) {
        let mut all: Vec<_> = std::mem::take(&mut self.requests.open).into_iter().collect();
        all.sort_by_key(|(id, _)| id.serial);
        for (id, mut request) in all {
            for leg in 0..request.legs.len() {
                self.requests.end_leg(
                    id,
                    &mut request,
                    leg,
                    Some(Ending::Failed(failure.clone())),
                    now,
                );
            }
            self.close(id, *request, Closure::Exhausted, now);
        }
    }

    pub fn open_request_count(&self) -> usize {
        self.requests.open.len()
    }

    /// The oldest `most` questions that are open.
    pub fn open_requests(&self, most: usize) -> Vec<OpenRequest<'_, T>> {
        let mut all: Vec<_> = self.requests.open.iter().collect();
        if all.len() > most {
            all.select_nth_unstable_by_key(most, |(id, _)| id.serial);
            all.truncate(most);
        }
        all.sort_by_key(|(id, _)| id.serial);
        let described = all.into_iter().map(|(_, request)| OpenRequest {
            ask: &request.ask,
            label: &request.label,
            silent: request
                .legs
                .iter()
                .filter(|leg| !leg.is_done)
                .map(|leg| leg.name.clone())
                .collect(),
            has_answers: request.legs.iter().any(|leg| leg.replies.has_answered()),
            due: request.due,
        });
        described.collect()
    }

    /// The open breakers: who asks, who is not being called, and until when.
    pub fn open_breakers(&self) -> impl Iterator<Item = (AgentId, AgentId, Timestamp)> {
        self.requests.breakers.open()
    }

    /// From now on, everyone's failures with this agent count towards one breaker.
    pub fn share_breaker(&mut self, agent: AgentId) {
        self.requests.breakers.shared.insert(agent);
    }

    /// Asks a shared breaker about a call that is no question. `call` must be new.
    #[cfg(feature = "a2a")]
    pub fn allow_call(&mut self, agent: AgentId, call: u64, now: Timestamp) -> bool {
        self.requests.breakers.allow(agent, agent, !call, now)
    }

    #[cfg(feature = "a2a")]
    pub fn record_call(&mut self, agent: AgentId, call: u64, has_failed: bool, now: Timestamp) {
        self.requests.breakers.record(agent, agent, !call, Some(has_failed), now);
    }

    /// What `agent` has yet to answer, oldest first, with each label.
    pub fn asked_of(&self, agent: AgentId) -> impl Iterator<Item = (&Ask<T>, &Name)> {
        let mut ties = self.requests.legs.of(agent);
        ties.sort_by_key(|tie| tie.request.serial);
        ties.into_iter()
            .filter_map(|tie| self.requests.open.get(&tie.request))
            .map(|request| (&request.ask, &request.label))
    }

    pub fn ask_of(&self, tie: super::Correlation) -> Option<&Ask<T>> {
        Some(&self.requests.open.get(&tie.request)?.ask)
    }

    /// When the present attempt at a question runs out.
    #[cfg(feature = "a2a")]
    pub fn due(&self, tie: super::Correlation) -> Option<Timestamp> {
        self.requests.open.get(&tie.request)?.due
    }

    /// Closes the breakers against an agent, and those of its own.
    pub fn reset_breakers(&mut self, agent: AgentId) {
        self.requests.breakers.forget(agent);
    }
}
