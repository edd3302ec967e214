//! The signatures of `kqml::facilitator` in release 0.1. This file is never edited.

use kqml::bus::{BreakerSettings, BusError, Stats, Why};
use kqml::facilitator::{
    AgentInfo, ConnectionId, Credential, DeadLetter, Effect, Facilitator, OpenBreaker,
    OpenQuestion, Pause, Peer, Session, Settings, Trace, Via,
};
use kqml::filter::Filter;
use kqml::message::{Ids, Level, Message, Timestamp};
use kqml::syntax::{Diagnostic, Name, Performative};
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::net::IpAddr;
use std::time::Duration;

mod credential_type {
    use super::*;

    implements!(Credential: Send + Sync + Unpin + Clone + Debug);
    fn new(name: &str, token: &str) -> Credential {
        Credential::new(name, token)
    }
    fn level(this: Credential, level: Level) -> Credential {
        Credential::level(this, level)
    }
    fn admin(this: Credential, is_admin: bool) -> Credential {
        Credential::admin(this, is_admin)
    }
}

mod peer_type {
    use super::*;

    implements!(Peer: Send + Sync + Unpin + Clone + Copy + Debug + PartialEq + Eq);
    fn variants(value: Peer) {
        match value {
            Peer::Remote(first) => {
                let _: IpAddr = first;
            }
            Peer::InProcess => {}
            Peer::Init => {}
            _ => {}
        }
    }
}

mod session_type {
    use super::*;

    implements!(Session: Send + Unpin + Debug);
    fn new(now: Timestamp) -> Session {
        Session::new(now)
    }
    fn without_inboxes(this: Session) -> Session {
        Session::without_inboxes(this)
    }
    fn facilitator(this: &Session) -> &Facilitator {
        Session::facilitator(this)
    }
    fn add_rule(this: &mut Session, filter: Filter, channel: &str) -> Result<(), BusError> {
        Session::add_rule(this, filter, channel)
    }
    fn follow_trips(this: &mut Session) {
        Session::follow_trips(this)
    }
    fn attach(
        this: &mut Session,
        name: &str,
        respond: impl FnMut(&Message) -> Vec<Performative> + Send + 'static,
    ) {
        Session::attach(this, name, respond)
    }
    fn play(this: &mut Session, message: Performative) -> Vec<Trace> {
        Session::play(this, message)
    }
    fn play_message(this: &mut Session, message: Message) -> Vec<Trace> {
        Session::play_message(this, message)
    }
    fn wait(this: &mut Session, duration: Duration) -> Vec<Trace> {
        Session::wait(this, duration)
    }
    fn take_inbox(this: &mut Session, name: &str) -> Option<Vec<Message>> {
        Session::take_inbox(this, name)
    }
}

mod settings_type {
    use super::*;

    implements!(Settings: Send + Sync + Unpin + Clone + Debug + Default);
    fn fields(value: Settings) {
        let _: Duration = value.timeout;
        let _: Option<Duration> = value.direct_timeout;
        let _: BreakerSettings = value.breaker;
        let _: usize = value.max_mailbox_bytes;
        let _: usize = value.max_total_bytes;
        let _: Duration = value.stall_grace;
        let _: usize = value.max_names;
        let _: usize = value.max_subscriptions;
        let _: usize = value.max_questions;
        let _: Option<Vec<Credential>> = value.credentials;
        let _: bool = value.any_sender;
        let _: bool = value.portable;
        let _: bool = value.trace;
        let _: Ids = value.ids;
    }
}

mod agent_info_type {
    use super::*;

    implements!(AgentInfo: Send + Sync + Unpin + Clone + Debug);
    fn fields(value: AgentInfo) {
        let _: Name = value.name;
        let _: Option<Level> = value.level;
        let _: Vec<Name> = value.groups;
        let _: usize = value.queued;
        let _: Option<String> = value.node;
        let _: Option<u64> = value.stored;
        let _: bool = value.is_away;
        let _: Vec<String> = value.skills;
        let _: (Vec<String>, usize) = value.subscriptions;
        let _: (Vec<String>, usize) = value.adverts;
    }
}

mod dead_letter_type {
    use super::*;

    implements!(DeadLetter: Send + Sync + Unpin + Clone + Debug);
    fn fields(value: DeadLetter) {
        let _: Message = value.message;
        let _: &'static str = value.reason;
    }
}

mod open_breaker_type {
    use super::*;

    implements!(OpenBreaker: Send + Sync + Unpin + Clone + Debug);
    fn fields(value: OpenBreaker) {
        let _: Name = value.asker;
        let _: Name = value.receiver;
        let _: Duration = value.time_left;
    }
}

mod open_question_type {
    use super::*;

    implements!(OpenQuestion: Send + Sync + Unpin + Clone + Debug);
    fn fields(value: OpenQuestion) {
        let _: Name = value.asker;
        let _: Name = value.label;
        let _: Vec<Name> = value.waiting_for;
        let _: bool = value.has_answers;
        let _: Option<Duration> = value.time_left;
    }
}

mod trace_type {
    use super::*;

    implements!(Trace: Send + Sync + Unpin + Clone + Debug);
    fn fields(value: Trace) {
        let _: Message = value.message;
        let _: String = value.channel;
        let _: Why = value.why;
        let _: Via = value.via;
        let _: Vec<Name> = value.delivered_to;
        let _: Option<Name> = value.answers;
    }
}

mod via_type {
    use super::*;

    implements!(Via: Send + Sync + Unpin + Clone + Copy + Debug + PartialEq + Eq + Display);
    fn variants(value: Via) {
        match value {
            Via::Name => {}
            Via::Group => {}
            Via::Facilitator => {}
            Via::Reply => {}
            Via::Round => {}
            Via::Broadcast => {}
            Via::Conversation => {}
            Via::Subscription => {}
            Via::Advert => {}
            Via::Pipe => {}
            Via::Late => {}
            Via::Refused => {}
            _ => {}
        }
    }
}

mod connection_id_type {
    use super::*;

    implements!(
        ConnectionId: Send + Sync + Unpin + Clone + Copy + Debug + PartialEq + Eq + Hash
            + PartialOrd + Ord
    );
}

mod effect_type {
    use super::*;

    implements!(Effect: Send + Sync + Unpin + Debug);
    fn variants(value: Effect) {
        match value {
            Effect::Mail(first) => {
                let _: ConnectionId = first;
            }
            Effect::Drained(first) => {
                let _: ConnectionId = first;
            }
            Effect::Close(first) => {
                let _: ConnectionId = first;
            }
            Effect::Passed(first) => {
                let _: Trace = first;
            }
            Effect::Control(first, second) => {
                let _: ConnectionId = first;
                let _: Message = second;
            }
            _ => {}
        }
    }
}

mod pause_type {
    use super::*;

    implements!(Pause: Send + Sync + Unpin + Clone + Copy + Debug + PartialEq + Eq);
    fn fields(value: Pause) {
        let _: ConnectionId = value.behind;
        let _: Option<Timestamp> = value.until;
    }
}

mod facilitator_type {
    use super::*;

    implements!(Facilitator: Send + Unpin + Debug);
    fn reject(
        this: &mut Facilitator,
        from: ConnectionId,
        error: &Diagnostic,
        now: Timestamp,
    ) -> Option<Pause> {
        Facilitator::reject(this, from, error, now)
    }
    fn expel(this: &mut Facilitator, connection: ConnectionId, reason: &str, comment: &str) {
        Facilitator::expel(this, connection, reason, comment)
    }
    fn answer_control(
        this: &mut Facilitator,
        from: ConnectionId,
        request: &Message,
        outcome: Result<(), String>,
    ) {
        Facilitator::answer_control(this, from, request, outcome)
    }
    fn agents(this: &Facilitator) -> Vec<AgentInfo> {
        Facilitator::agents(this)
    }
    fn open_questions(this: &Facilitator, most: usize) -> Vec<OpenQuestion> {
        Facilitator::open_questions(this, most)
    }
    fn open_breakers(this: &Facilitator) -> Vec<OpenBreaker> {
        Facilitator::open_breakers(this)
    }
    fn dead_letters(this: &Facilitator) -> Vec<DeadLetter> {
        Facilitator::dead_letters(this)
    }
    fn new(settings: Settings) -> Facilitator {
        Facilitator::new(settings)
    }
    fn add_rule(this: &mut Facilitator, filter: Filter, channel: &str) -> Result<(), BusError> {
        Facilitator::add_rule(this, filter, channel)
    }
    fn connect(this: &mut Facilitator, peer: Peer) -> ConnectionId {
        Facilitator::connect(this, peer)
    }
    fn handle(
        this: &mut Facilitator,
        from: ConnectionId,
        message: Performative,
        now: Timestamp,
    ) -> Option<Pause> {
        Facilitator::handle(this, from, message, now)
    }
    fn end_input(this: &mut Facilitator, connection: ConnectionId, now: Timestamp) {
        Facilitator::end_input(this, connection, now)
    }
    fn disconnect(this: &mut Facilitator, connection: ConnectionId, now: Timestamp) {
        Facilitator::disconnect(this, connection, now)
    }
    fn fail_open_questions(this: &mut Facilitator, now: Timestamp) {
        Facilitator::fail_open_questions(this, now)
    }
    fn next_deadline(this: &Facilitator) -> Option<Timestamp> {
        Facilitator::next_deadline(this)
    }
    fn advance(this: &mut Facilitator, now: Timestamp) {
        Facilitator::advance(this, now)
    }
    fn take_mail(this: &mut Facilitator, connection: ConnectionId) -> Option<Message> {
        Facilitator::take_mail(this, connection)
    }
    fn poll_effect(this: &mut Facilitator) -> Option<Effect> {
        Facilitator::poll_effect(this)
    }
    fn stats(this: &Facilitator) -> &Stats {
        Facilitator::stats(this)
    }
    fn is_congested(this: &Facilitator, connection: ConnectionId) -> bool {
        Facilitator::is_congested(this, connection)
    }
    fn hold_unfinished(this: &mut Facilitator, connection: ConnectionId, bytes: usize) {
        Facilitator::hold_unfinished(this, connection, bytes)
    }
}
