//! A store's handle on the facilitator.

use std::collections::HashSet;
use std::task::Waker;

use super::Facilitator;
use super::admission::access::hold_to_entry;
use super::admission::check_free;
use super::context::ReturnAddress;
use super::core::Core;
use super::directory::Tenure;
#[cfg(feature = "cluster")]
use super::hooks::ClusterHooks;
use super::interests::Interests;
use super::membership;
use super::refusal::Refusal;
use super::routing::delivery::lose_row;
use super::unread;
use crate::conversation::{Failure, Label, ReplyAddress, calls_off, write_error};
use crate::message::{Message, Slot, Timestamp};
use crate::router::{Change, CommitBatch, CommitResult, Location, Record, Retention, Stored};
use crate::syntax::Name;

/// What is stored does not fit this facilitator's names or limits.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct RestoreError(String);

pub(crate) struct Storage<'a>(pub(super) &'a mut Facilitator);

impl Storage<'_> {
    /// Takes over what was stored. This has to come before any connection.
    pub fn restore(
        self,
        stored: Stored,
        retention: Retention,
        store: &Waker,
        token_digest: fn(&str, &str) -> String,
    ) -> Result<(), RestoreError> {
        let Facilitator { core, interests, .. } = self.0;
        let mut stored_interests = Vec::new();
        for record in &stored.records {
            match record {
                Record::Agent { name, level, groups, .. } => {
                    check_free(core, None, name)
                        .map_err(|refusal| RestoreError(refusal.comment))?;
                    let (name, tenure) = (name.clone(), Tenure::Registered);
                    let id = membership::add(core, interests, Location::Away, name, tenure);
                    core.router.members_mut().set_level(id, *level);
                    core.directory.join_groups(id, groups.iter().cloned());
                    hold_to_entry(core, id);
                }
                Record::Interest { agent, number, message } => {
                    stored_interests.push((*number, agent, message));
                }
                _ => {}
            }
        }
        // Providers are listed in the order that they advertised.
        stored_interests.sort_by_key(|(number, ..)| *number);
        for (number, agent, message) in stored_interests {
            let Some(id) = core.find(agent.as_str()) else { continue };
            let unusable = |refusal: Refusal| RestoreError(format!("{agent}: {}", refusal.comment));
            interests.add(core, id, message, Some(number)).map_err(unusable)?;
            core.names.skip_past(number);
        }
        core.settings.token_digest = Some(token_digest);
        core.names.run = (stored.next_number > 1).then_some(stored.next_number);
        if core.names.node.is_some() || core.names.run.is_some() {
            core.router.seed_labels((&core.names.node, core.names.run));
        }
        core.router.attach_store(stored, retention, store);
        Ok(())
    }

    /// The next changes to commit, and pages to read. Only one batch may be under way.
    pub fn poll_batch(self) -> Option<CommitBatch> {
        let batch = self.0.core.router.poll_batch()?;
        self.0.receipts.begin_commit();
        self.0.core.effects.resume();
        Some(batch)
    }

    /// Sends the receipts and errors that waited for a batch, and hands out its pages.
    pub fn handle_commit(self, mut result: CommitResult, now: Timestamp) {
        self.0.advance(now);
        let Facilitator { core, interests, receipts, cluster, .. } = self.0;
        core.router.handle_commit(&result);
        let mut broken = HashSet::new();
        for change in &result.changes {
            if let Change::Mail { agent, number, message } = change
                && let Some(failure) = result.failure_of(*number..number + 1)
            {
                handle_lost_mail(core, interests, (agent, message), &failure, &mut broken);
            }
        }
        receipts.handle_commit(core, &result);
        unread::return_stored(core, std::mem::take(&mut result.unconfirmed));
        let mut handed_out = Vec::new();
        for mut page in std::mem::take(&mut result.pages) {
            core.router.persistence_mut().readers_mut().drop_withdrawn(&mut page);
            let mut questions = Vec::new();
            if cluster.is_some() {
                let concerns_question = |own: &&Message| own.is_question() || calls_off(own);
                questions.extend(page.messages.iter().filter(concerns_question).cloned());
            }
            if let Some(reader) = core.router.hand_out(page, core.now) {
                handed_out.extend(questions.into_iter().map(|question| (reader, question)));
            }
        }
        if let Some(cluster) = cluster {
            cluster.handle_commit(core, &result, &handed_out);
        }
        self.0.settle();
    }
}

/// The replies that one responder sends one asker under one label.
#[derive(PartialEq, Eq, Hash)]
struct Replies {
    asker: Name,
    responder: Name,
    label: Name,
}

/// Deals with mail for `agent` that could not be stored. `broken` holds the replies whose asker has
/// been told of a loss in this batch.
fn handle_lost_mail(
    core: &mut Core,
    interests: &Interests,
    (agent, message): (&Name, &Message),
    failure: &Failure,
    broken: &mut HashSet<Replies>,
) {
    let Some(receiver) = core.find(agent.as_str()) else { return };
    let sender = core.find(message.sender());
    if message.is_question() && sender.is_some() {
        if let Some(question) = core.question_in(message, receiver) {
            core.router.fail(question, failure, core.now);
        }
        return;
    }
    let (Some(label), Some(connection)) = (message.reply_to(), core.connection_of(receiver)) else {
        return core.note_loss(receiver, message, failure);
    };
    let replies =
        Replies { asker: agent.clone(), responder: message.sender().into(), label: label.into() };
    if broken.contains(&replies) {
        return;
    }
    let location = Location::Local(connection);
    if sender.is_some_and(|sender| lose_row(core, (sender, Some(receiver)), message, failure)) {
        broken.insert(replies);
    } else if !core.router.mail().is_full(connection) {
        // Its question cannot fail any more, so it goes to its asker without a delivery number.
        core.router.notify(location, agent, message.clone(), core.now);
    } else if interests.has_subscription_labelled(receiver, label) {
        core.note_loss(receiver, message, failure);
    } else {
        let mut reply = ReplyAddress::new(agent.clone(), message.indexed());
        reply.label = Label::of(message.indexed(), Slot::InReplyTo);
        let error = write_error(&reply, (&replies.responder, failure), true);
        core.notify(&ReturnAddress { location, reply }, error);
        broken.insert(replies);
    }
}
