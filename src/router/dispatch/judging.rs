//! The router's calls that have to do with declared protocols and ontologies.

use smallvec::SmallVec;

use super::{Dispatch, Router};
use crate::conversation::Failure;
use crate::conversation::declared::{Declarations, Verdict, Violation};
use crate::message::{Message, Timestamp};
use crate::router::delivery::Report;
use crate::router::members::{AgentId, Location};
use crate::router::policy::ChannelId;
use crate::router::questions::Correlation;
use crate::router::runs::Runs;
use crate::router::settings::OnViolation;
use crate::router::target::{Target, Targets};
use crate::syntax::ExprBuf;

impl<T: Clone> Router<T> {
    /// A copy of all that is declared.
    pub fn declarations(&self) -> Declarations {
        self.runs().map(|runs| runs.referee().declarations.clone()).unwrap_or_default()
    }

    /// Holds what starts from now on to these declarations.
    pub fn set_declarations(&mut self, declarations: Declarations, on_violation: OnViolation) {
        if self.runs.is_some() || !declarations.is_empty() {
            let new = || Box::new(Runs::new(on_violation, self.total_bytes));
            self.runs.get_or_insert_with(new).set_declarations(declarations);
        }
    }

    /// The runs, if anything has been declared.
    pub fn runs(&self) -> Option<&Runs> {
        self.runs.as_deref()
    }

    /// The agent that a reply with no receiver is for, if it quotes a message of a run.
    pub fn addressee_in_run(&self, reply: &Message) -> Option<AgentId> {
        self.members().find(self.runs()?.referee().addressee(reply)?.as_str())
    }

    /// What the operator should read about violations that were let through.
    pub fn take_warnings(&mut self) -> Vec<String> {
        self.runs.as_mut().map(|runs| runs.take_warnings()).unwrap_or_default()
    }

    /// Judges a message that will not be sent: one for the router's owner, or a late reply to `asker`.
    pub fn check(&mut self, message: &Message, asker: Option<AgentId>) -> Result<(), Failure> {
        let Some(runs) = &self.runs else { return Ok(()) };
        let restored = self.questions.restore_label(self.members(), None, message);
        let judged = restored.as_ref().unwrap_or(message);
        let (verdict, _) = runs.judge(&self.delivery, judged, asker.into_iter());
        self.refuse_for(verdict, message)
    }

    /// Judges a message before it calls questions off, so that one which is refused ends none.
    pub fn check_call_off(
        &mut self,
        agents: (AgentId, Option<AgentId>),
        message: &Message,
    ) -> Result<(), Failure> {
        let Some(runs) = self.runs().filter(|runs| runs.is_strict()) else { return Ok(()) };
        let responders = self.questions.would_call_off(agents, message);
        if responders.is_empty() {
            return Ok(());
        }
        let (verdict, _) = runs.judge(&self.delivery, message, responders.into_iter());
        self.refuse_for(verdict, message)
    }

    fn refuse_for(&mut self, mut verdict: Verdict, message: &Message) -> Result<(), Failure> {
        let Some(runs) = &mut self.runs else { return Ok(()) };
        runs.forget_moves();
        if !runs.refuses(&mut self.delivery, message, &verdict.violations) {
            return Ok(());
        }
        self.count_refusal(message, self.route(message).channel);
        Err(Failure::Violation(verdict.violations.swap_remove(0).into()))
    }

    /// The agent that a question is asked for, even if a broker asks it.
    fn owner(&self, question: Correlation) -> AgentId {
        self.questions.get(question).map_or(question.asker, |it| it.ask.owner)
    }

    /// Whether a reply whose question has ended is still a move, as one after `cancel` or `after` may be.
    pub(super) fn goes_on_with_run(&self, reply: &Message, asker: Option<AgentId>) -> bool {
        let Some(runs) = self.runs() else { return false };
        let Some(asker) = asker.or_else(|| self.addressee_in_run(reply)) else { return false };
        let restored = self.questions.restore_label(self.members(), None, reply);
        let reply = restored.as_ref().unwrap_or(reply);
        // Under a label that is in use, it would pass for an answer.
        if self.questions.is_label_in_use(asker, reply.reply_to().unwrap_or_default()) {
            return false;
        }
        let (verdict, foreign) = runs.judge(&self.delivery, reply, [asker].into_iter());
        foreign.is_some() || verdict.steps.iter().any(|step| step.run().is_some())
    }

    /// A message as its runs know it, if that is not as it is sent: a reply under its asker's own
    /// label, and a brokered question as from the agent that it is asked for.
    fn as_in_run(
        &self,
        Dispatch { message, answers, ask, .. }: &Dispatch<'_, T>,
    ) -> Option<Message> {
        match ask {
            Some(ask) if ask.owner != ask.asker => {
                let owner = ExprBuf::from(self.members().name(ask.owner).as_str());
                Some(message.with_param("sender", owner.as_expr()))
            }
            _ => self.questions.restore_label(self.members(), *answers, message),
        }
    }

    /// The receivers whose runs a message may concern. That leaves out those who only overhear a
    /// reply, and a sender who is among its own audience.
    fn concerned(&self, dispatch: &Dispatch<'_, T>, message: &Message) -> SmallVec<[AgentId; 8]> {
        if let Some(question) = dispatch.answers {
            return SmallVec::from_elem(self.owner(question), 1);
        }
        let targets = dispatch.targets.unwrap_or_default();
        let mut agents: SmallVec<_> = targets.iter().map(|target| target.agent).collect();
        agents.dedup();
        if !message.recipient().is_some_and(|name| name.eq_ignore_ascii_case(message.sender())) {
            agents
                .retain(|id| self.members().get(*id).is_some_and(|it| it.name != message.sender()));
        }
        agents
    }

    /// Sends a message to those whose runs allow it, and makes its moves.
    #[inline(never)]
    pub(super) fn judge_and_send(
        &mut self,
        dispatch: Dispatch<'_, T>,
        now: Timestamp,
    ) -> Result<Report, Failure> {
        let rewritten = self.as_in_run(&dispatch);
        let message = rewritten.as_ref().unwrap_or(dispatch.message);
        let receivers = self.concerned(&dispatch, message);
        let mut report = Report::default();
        let allowed: Targets;
        let mut dispatch = dispatch;
        let Some(runs) = &mut self.runs else { return self.deliver(dispatch, report, now) };
        let (mut verdict, foreign) = runs.judge(&self.delivery, message, receivers.iter().copied());
        let mut violations = std::mem::take(&mut verdict.violations);
        if runs.refuses(&mut self.delivery, message, &violations) {
            if violations[0].receiver.is_none() || violations.len() == receivers.len() {
                self.count_refusal(dispatch.message, dispatch.channel);
                return Err(Failure::Violation(violations.swap_remove(0).into()));
            }
            allowed =
                self.leave_out(dispatch.targets, std::mem::take(&mut violations), &mut report);
            dispatch.targets = Some(&allowed);
        }

        let is_question = dispatch.ask.is_some();
        let will_retry = dispatch.ask.as_ref().is_some_and(|ask| ask.retries > 0);
        if let Some(ask) = &mut dispatch.ask {
            ask.protocol = foreign;
        }
        #[cfg(feature = "cluster")]
        let last_outbound = self.last_outbound();
        let report = self.deliver(dispatch, report, now)?;
        if let Some(runs) = &mut self.runs {
            runs.play(&self.delivery, verdict, message, (&report, will_retry), now);
            if is_question {
                self.questions.tie_to_runs(runs.played());
            }
            runs.settle(&mut self.delivery, &mut self.questions, now);
        }
        #[cfg(feature = "cluster")]
        if self.last_outbound() > last_outbound {
            self.mark_as_judged(last_outbound, &violations);
        }
        Ok(report)
    }

    /// The targets that have none of these violations. The others are noted in `report`.
    fn leave_out(
        &self,
        targets: Option<&[Target]>,
        violations: Vec<Violation>,
        report: &mut Report,
    ) -> Targets {
        for violation in violations {
            let receiver = violation.receiver.as_ref();
            if let Some(id) = receiver.and_then(|name| self.members().find(name.as_str())) {
                report.refused.push((id, Failure::Violation(violation.into())));
            }
        }
        let refused: foldhash::HashSet<_> = report.refused.iter().map(|(id, _)| *id).collect();
        let targets = targets.unwrap_or_default().iter();
        targets.filter(|target| !refused.contains(&target.agent)).cloned().collect()
    }

    /// Keeps other nodes from judging the message that has just been queued for them, after the item `last`.
    #[cfg(feature = "cluster")]
    fn mark_as_judged(&mut self, last: u64, tolerated: &[Violation]) {
        let Some(runs) = &self.runs else { return };
        let moves = runs.played().iter().map(|(to, played)| (to, played.protocol.name()));
        let others = tolerated.iter().filter_map(|it| it.receiver.as_ref().zip(it.protocol()));
        let (members, outboxes) = (&self.delivery.members, &mut self.delivery.outboxes);
        for (receiver, protocol) in moves.chain(others) {
            let location = members.find(receiver.as_str()).and_then(|id| members.location(id));
            if let Some(Location::Remote(node)) = location {
                outboxes.set_protocol_since(last, node, protocol);
            }
        }
    }

    /// Notes that `message`, which has reached `receiver`, is in a run that another node keeps.
    #[cfg(feature = "cluster")]
    pub fn note_foreign_run(&mut self, message: &Message, receiver: AgentId, protocol: &str) {
        if let Some(runs) = &mut self.runs {
            runs.note_foreign(message, self.delivery.members.name(receiver).as_str(), protocol);
        }
    }

    /// Ends the runs of an agent that is leaving, before its questions are failed.
    pub fn leave_runs(&mut self, agent: AgentId, now: Timestamp) {
        if let Some(runs) = &mut self.runs {
            runs.leave(&mut self.delivery, &mut self.questions, agent, now);
        }
    }

    /// Gives an agent a notice about one of its runs. It is stored for a durable agent that is away.
    pub fn notify_of_run(&mut self, agent: AgentId, notice: Message, now: Timestamp) {
        let Some(member) = self.members().get(agent) else { return };
        let (location, name) = (member.location, member.name.clone());
        if location == Location::Away || !member.is_present {
            // If there is no room for it, there is nobody else to tell.
            let _ = self.delivery.post(agent, &notice, None, ChannelId::LOCAL, now);
        } else if location.mailbox().is_some() {
            self.notify_after_stored_mail(agent, notice, now);
        } else {
            self.notify(location, &name, notice, now);
        }
    }
}
