//! Keeps each node's picture of the others up to date: changes here become news, and news from
//! other nodes changes the copies here.

use super::claims::{Announcement, Claims};
use super::forwarded::{close_records, expect_owed_answer, handle_recall, review_record};
use super::link::Link;
use super::local::{Local, copies_on, copy_on, holder_here};
use super::mirror::{Mirror, set_interest};
use super::sharing::{
    News, describe_agent, describe_group, describe_interest, describe_owed, remind, tell,
};
use super::stamps::Stamps;
use super::wire::{Item, Profile};
use crate::conversation::Label;
use crate::facilitator::core::Core;
use crate::facilitator::interests::Interests;
use crate::facilitator::updates::Update;
use crate::message::Message;
use crate::router::Location;
use crate::syntax::Name;

pub(super) struct Replica {
    pub claims: Claims,
    pub mirror: Mirror,
    /// Whether what is known of durable agents may have missed a change, and has to be read again.
    pub doubts_durables: bool,
    stamps: Stamps,
}

impl Replica {
    pub fn new(claims: Claims) -> Self {
        Replica {
            claims,
            mirror: Mirror::default(),
            doubts_durables: true,
            stamps: Stamps::default(),
        }
    }

    /// Takes note of a change on this node, whose id is `node`. Returns the news for all the others.
    pub fn handle_update(
        &mut self,
        core: &mut Core,
        interests: &Interests,
        node: &str,
        update: Update,
    ) -> Vec<News> {
        let mut news = Vec::new();
        match update {
            Update::Arrived(agent) => {
                if let Some(announcement) = self.claims.note_arrival(core, agent) {
                    news = describe_agent(core, interests, &self.claims, agent, announcement);
                }
            }
            Update::Changed(agent) => {
                news = describe_agent(core, interests, &self.claims, agent, Announcement::Profile);
            }
            Update::Left { agent, name, tenure, stays } => {
                if self.claims.note_departure(agent, &name, tenure) {
                    news.push(Item::Left { agent: name.to_string(), stays }.into());
                }
            }
            Update::Interest { agent, number, source } => {
                if self.claims.announced(agent).is_some() && core.is_here(agent) {
                    news.push(describe_interest(&core.name(agent), number, source));
                }
            }
            Update::Group { name, parent } => news.push(describe_group(&name, parent.as_ref())),
            Update::State { conversation, key } => {
                news.extend(
                    self.stamps.note_local(core, node, (conversation, key)).map(News::from),
                );
            }
            Update::Missed { agent, number, failure } => {
                if let Some(Location::Remote(node)) = core.location(agent) {
                    let (agent, why) = (core.name(agent).to_string(), (&failure).into());
                    remind(core, node, &Item::Missed { agent, number, why });
                }
            }
            // This concerns only the asker's node, which has ended the question if it is out of reach.
            Update::Failed { responder, asker, failure, is_reply_lost } => {
                if let Location::Remote(node) = asker.location
                    && core.router.outboxes().is_up(node)
                    && let Some(label) = asker.reply.label.as_ref().map(Label::to_expr)
                {
                    let failed = Item::Failed {
                        agent: responder.to_string(),
                        asker: asker.reply.asker.to_string(),
                        label: label.as_expr().text().into_owned(),
                        why: (&failure).into(),
                        is_reply_lost,
                    };
                    tell(core, &[node], [failed.into()]);
                }
            }
        }
        news
    }

    /// All that this node holds, as the snapshot with which a session begins.
    pub fn snapshot(&self, core: &Core, interests: &Interests, address: &str) -> Vec<News> {
        let groups = core.directory.groups().defined();
        let mut news: Vec<_> = groups.map(|(name, parent)| describe_group(name, parent)).collect();
        for agent in core.directory.agents().into_iter().filter(|agent| core.is_here(*agent)) {
            news.extend(describe_agent(core, interests, &self.claims, agent, Announcement::Whole));
        }
        news.extend(self.stamps.describe_all(core).map(News::from));
        news.push(Item::Whole { address: address.into() }.into());
        news
    }

    /// Acts on news from the node at the other end of `link`. `source` is the message that came
    /// with it. Returns `None` if it is about something that is not known here, and so is ignored.
    pub fn handle_news(
        &mut self,
        local: &mut Local<'_>,
        link: &mut Link,
        news: Item,
        source: Option<&Message>,
    ) -> Option<()> {
        let core = &mut *local.core;
        match news {
            Item::Agent(profile) => self.handle_profile(local, link, *profile)?,
            Item::Left { agent, stays } => {
                let copy = copy_on(core, link.node, &agent)?;
                self.mirror.remove(local, copy, stays);
            }
            Item::Interest { agent, number } | Item::Withdrawn { agent, number } => {
                let copy = copy_on(core, link.node, &agent)?;
                set_interest(local, copy, number, source);
            }
            Item::Failed { agent, asker, label, why, is_reply_lost } => {
                let (agent, asker) = (core.find(&agent)?, core.find(&asker)?);
                let question = core.router.questions().find(agent, Some(asker), &label)?;
                if is_reply_lost {
                    core.router.lose_reply(question, (&why).into(), core.now);
                } else {
                    core.router.fail(question, &(&why).into(), core.now);
                }
            }
            Item::Recall(recall) => handle_recall(core, link, recall)?,
            Item::Recorded(key) => review_record(core, link.node, key),
            Item::Over { key, is_late } => close_records(core, link, &key, is_late)?,
            Item::Missed { agent, number, why } => {
                local.interests.note_gap((core.find(&agent)?, number), (&why).into());
            }
            Item::Owed { agent, asker, label, asked } => {
                expect_owed_answer(core, link, holder_here(core, &agent)?, (&asker, &label), asked);
            }
            Item::Group { name, parent } => {
                let parent = parent.as_deref().map(Name::from);
                core.directory.define_group(&name.as_str().into(), parent.as_ref()).ok()?;
            }
            Item::State { conversation, key, value, stamp } => {
                let place = (conversation.as_str().into(), key.as_str().into());
                self.stamps.note_remote(core, place, value, stamp);
            }
            Item::Stored { agent } => {
                let agent = core.find(&agent)?;
                core.router.persistence_mut().readers_mut().want(agent);
            }
            Item::Whole { address } => self.end_snapshot(local, link, address),
            Item::Direct(_) | Item::Mail { .. } => {}
        }
        Some(())
    }

    fn handle_profile(
        &mut self,
        local: &mut Local<'_>,
        link: &mut Link,
        profile: Profile,
    ) -> Option<()> {
        let id = self.mirror.update(local, &mut self.claims, link.node, &profile)?;
        link.incoming.unconfirmed.remove(&id);
        let core = &mut *local.core;
        if !profile.is_durable {
            core.router.persistence_mut().forget(id);
        } else if profile.is_whole || !core.is_durable(id) {
            core.router.persistence_mut().mirror(id, profile.token_digest);
            // Mail that this node is storing for the agent must come before any that it now sends
            // through the agent's node.
            link.outgoing.awaited_commit = core.router.persistence().next_commit();
            let mut news = describe_owed(core, id);
            news.push(Item::Stored { agent: profile.name }.into());
            tell(core, &[link.node], news);
        }
        Some(())
    }

    /// Drops the copies that a node's snapshot has not named, since those agents have left.
    fn end_snapshot(&mut self, local: &mut Local<'_>, link: &mut Link, address: String) {
        link.address = address;
        link.incoming.has_snapshot = true;
        let gone = std::mem::take(&mut link.incoming.unconfirmed);
        self.doubts_durables |= !gone.is_empty();
        for copy in copies_on(local.core, link.node) {
            if gone.contains(&copy) {
                self.mirror.remove(local, copy, true);
            }
        }
    }
}
