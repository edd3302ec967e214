//! `(request :receiver facilitator :content C)`.

use serde_json::Value;

use super::intake::Incoming;
use super::names::to_name;
use super::notices::{Refusal, ReturnAddress};
use super::{ConnectionId, Facilitator};
use crate::bus::MailboxId;
use crate::filter::Filter;
use crate::message::{Message, Verb};
use crate::syntax::{Expr, ExprBuf, Name, Writer, shorten};

const KNOWN: &str = "agents, stats, nodes, questions, breakers, dead-letters, tap, join, leave, \
    set-state, get-state, history, define-group, get-status";
const MAX_STATUS_BYTES: usize = 1024;
/// A list of messages is cut to this, so that the answer fits in what its reader accepts.
pub(super) const MAX_ANSWER_BYTES: usize = 8 << 20;

/// The arguments after a request's name, which must be exactly as in `usage`.
fn arguments<'a, const N: usize>(content: Expr<'a>, usage: &str) -> Result<[Expr<'a>; N], Refusal> {
    let given: Vec<_> = content.items().skip(1).take(N + 1).collect();
    given.try_into().map_err(|_| Refusal::invalid(format!("write {usage}")))
}

impl Facilitator {
    pub(super) fn serve_request(&mut self, incoming: &Incoming) -> Result<(), Refusal> {
        let to = self.return_address(incoming.from, &incoming.message);
        let content = incoming.message.content_expr().filter(|content| content.is_list());
        let Some((content, name)) =
            content.and_then(|content| Some((content, content.item(0)?.as_word()?)))
        else {
            return Err(Refusal::invalid(format!(
                "a request's :content is a list that starts with one of: {KNOWN}"
            )));
        };
        let answer = match Verb::bare(name).to_ascii_lowercase().as_str() {
            "agents" => self.list_agents(content.get("detail").is_some_and(Expr::is_true)),
            "stats" => self.list_stats(),
            "nodes" => self.list_nodes(),
            "breakers" => self.list_breakers(),
            "questions" => self
                .require_admin(incoming.from, "open questions")
                .map(|()| self.list_questions())?,
            "dead-letters" => self
                .require_admin(incoming.from, "dead letters")
                .map(|()| self.list_dead_letters())?,
            "history" => self.history(content, to.reply.asker.as_str())?,
            "tap" => {
                self.require_admin(incoming.from, "a tap")?;
                let filter =
                    content.item(1).map_or_else(|| Ok(Filter::any()), Filter::from_expr)?;
                self.add_tap(&to, filter)?;
                self.share_agent(incoming.sender);
                return Ok(());
            }
            "get-status" => {
                let status = self.list_statuses();
                self.notify(
                    &to,
                    to.begin("tell").key("content").expr(status.as_expr()).finish_message(),
                );
                return Ok(());
            }
            "get-state" => return self.get_state(content, &to),
            name @ ("exit" | "chdir" | "start-module") => {
                self.require_control(incoming.from, name)?;
                self.controls.push_back((ConnectionId(incoming.from), incoming.message.clone()));
                return Ok(());
            }
            name if self.is_trips_request(name) => return self.serve_trips_request(name, &to),
            name => self
                .change(name, content, to.reply.asker.as_str())
                .map(|()| ExprBuf::list(["ok"]))?,
        };
        self.reply(&to, answer.as_expr());
        Ok(())
    }

    /// The requests whose answer is `(ok)`.
    fn change(&mut self, name: &str, content: Expr<'_>, asker: &str) -> Result<(), Refusal> {
        let conversations = &mut self.router.channels.collaboration;
        match name {
            "join" => {
                let [conversation] = arguments(content, "(join CONVERSATION)")?;
                conversations.join(to_name(conversation)?.as_str(), asker)?;
                self.router.find(asker).into_iter().for_each(|id| self.share_agent(id));
            }
            "leave" => {
                let [conversation] = arguments(content, "(leave CONVERSATION)")?;
                conversations.leave(&conversation.text(), asker);
                self.router.find(asker).into_iter().for_each(|id| self.share_agent(id));
            }
            "set-state" => {
                let [conversation, key, value] =
                    arguments(content, "(set-state CONVERSATION KEY VALUE)")?;
                conversations.set_state(
                    &conversation.text(),
                    asker,
                    to_name(key)?.as_str(),
                    value.as_str().into(),
                )?;
                self.share_state(to_name(conversation)?, to_name(key)?);
            }
            "define-group" => {
                let group = content.item(1).ok_or_else(|| {
                    Refusal::invalid("write (define-group GROUP [:parent GROUP])")
                })?;
                let names: Vec<Name> = [group]
                    .into_iter()
                    .chain(content.get("parent"))
                    .map(to_name)
                    .collect::<Result<_, _>>()?;
                self.check_group_names(&names)?;
                self.groups.define(&names[0], names.get(1))?;
                self.share_group(&names[0], names.get(1));
            }
            _ => {
                let name = shorten(name, 40);
                return Err(Refusal::invalid(format!(
                    "the facilitator has no request {name}; it has: {KNOWN}"
                )));
            }
        }
        Ok(())
    }

    fn get_state(&mut self, content: Expr<'_>, to: &ReturnAddress) -> Result<(), Refusal> {
        let [conversation, key] = arguments(content, "(get-state CONVERSATION KEY)")?;
        let value = self.router.channels.collaboration.state(
            &conversation.text(),
            to.reply.asker.as_str(),
            &key.text(),
        )?;
        match value
            .and_then(Value::as_str)
            .map(|text| text.parse().unwrap_or_else(|_| ExprBuf::string(text)))
        {
            Some(value) => self.reply(to, value.as_expr()),
            None => self.notify(
                to,
                to.begin("sorry").key("comment").string("that key has no value").finish_message(),
            ),
        }
        Ok(())
    }

    fn history(&self, content: Expr<'_>, asker: &str) -> Result<ExprBuf, Refusal> {
        let channels = &self.router.channels;
        let messages = match ["conversation", "topic", "channel"].map(|key| content.get(key)) {
            [Some(conversation), None, None] => {
                channels.collaboration.history(&conversation.text(), asker)?
            }
            [None, Some(topic), None] => channels.pubsub.history(&topic.text(), self.now),
            [None, None, Some(channel)] if channel.text().eq_ignore_ascii_case("data") => {
                channels.data.history(asker)
            }
            _ => {
                return Err(Refusal::invalid(
                    "ask for the history of one :conversation, one :topic or :channel data",
                ));
            }
        };
        let last = content.get("last").map_or(Ok(100), |count| count.text().parse());
        let last = last.map_err(|_| Refusal::invalid(":last is a whole number"))?;
        let shown =
            newest_that_fit(&messages[messages.len().saturating_sub(last)..], |message| message);
        Ok(Writer::new()
            .list(shown, |list, message| list.expr(message.performative().as_expr()))
            .finish())
    }

    /// Follows `module-status` and `component-status`. Returns whether the message is one of them.
    #[inline]
    pub(super) fn note_status(&mut self, incoming: &Incoming) -> bool {
        let content =
            incoming.message.content_expr().filter(|_| incoming.message.verb() == Verb::Tell);
        let Some((content, head)) = content.and_then(|content| Some((content, content.item(0)?)))
        else {
            return false;
        };
        let (who, status) = if head.is("module-status") {
            (Some(incoming.sender), content.item(1))
        } else if head.is("component-status") {
            (
                content
                    .get("who")
                    .map_or(Some(incoming.sender), |who| self.router.find(&who.text())),
                content.get("what"),
            )
        } else {
            return false;
        };
        let is_own = who == Some(incoming.sender) || self.settings.credentials.is_none();
        if let Some(agent) = who.filter(|_| is_own).and_then(|who| self.agents.get_mut(who)) {
            agent.status =
                status.filter(|status| status.as_str().len() <= MAX_STATUS_BYTES).map(Expr::to_buf);
            who.into_iter().for_each(|who| self.share_agent(who));
        }
        true
    }

    fn list_statuses(&self) -> ExprBuf {
        let mut list = Writer::message("status");
        for id in self.named_agents() {
            list.open().atom(self.router.name(id).as_str());
            match self.agents.get(id).and_then(|agent| agent.status.as_ref()) {
                Some(status) => list.expr(status.as_expr()),
                None if self
                    .agents
                    .get(id)
                    .is_some_and(|agent| agent.connection == MailboxId::AWAY) =>
                {
                    list.word("away")
                }
                None => list.word("connected"),
            };
            list.close();
        }
        list.finish()
    }
}

/// The end of `all` that fits in an answer, and at least its last item.
pub(super) fn newest_that_fit<T>(all: &[T], message: impl Fn(&T) -> &Message) -> &[T] {
    let mut bytes = 0;
    let too_many = all.iter().rposition(|item| {
        bytes += message(item).performative().as_str().len();
        bytes > MAX_ANSWER_BYTES
    });
    &all[too_many.map_or(0, |at| (at + 1).min(all.len() - 1))..]
}
