//! The signatures of `kqml::bus` in release 0.1. This file is never edited.

use kqml::bus::{
    AgentHandle, AskError, BreakerSettings, Bus, BusError, Channel, ChannelHandle, ChannelInfo,
    Counts, DataRef, Deadline, Failure, Order, Recipient, Round, Settings, Stats, SubscriptionId,
    Why,
};
use kqml::filter::Filter;
use kqml::message::{ChannelType, Level, Message, MessageType, Object, Priority};
use kqml::syntax::Name;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::time::Duration;

mod data_ref_type {
    use super::*;

    implements!(
        DataRef: Send + Sync + Unpin + Clone + Debug + PartialEq + Eq + Serialize
            + Deserialize<'static>
    );
    implements!(Value: From<DataRef>);
    fn id(this: &DataRef) -> &str {
        DataRef::id(this)
    }
    fn version(this: &DataRef) -> u64 {
        DataRef::version(this)
    }
}

mod order_type {
    use super::*;

    implements!(Order: Send + Sync + Unpin + Clone + Copy + Debug + PartialEq + Eq);
    fn variants(value: Order) {
        match value {
            Order::Priority => {}
            Order::Arrival => {}
            _ => {}
        }
    }
}

mod recipient_type {
    use super::*;

    implements!(Recipient<'static>: Send + Sync + Unpin + Clone + Copy + Debug);
    fn fields(value: Recipient<'static>) {
        let _: &'static str = value.name;
        let _: Level = value.level;
    }
}

mod ask_error_type {
    use super::*;

    implements!(
        AskError: Send + Sync + Unpin + Clone + Debug + PartialEq + Eq + std::error::Error
            + Display
    );
    fn variants(value: AskError) {
        match value {
            AskError::Declined(first) => {
                let _: Name = first;
            }
            AskError::Failed(first, second) => {
                let _: Name = first;
                let _: Failure = second;
            }
            _ => {}
        }
    }
}

mod bus_error_type {
    use super::*;

    implements!(
        BusError: Send + Sync + Unpin + Clone + Debug + PartialEq + Eq + std::error::Error
            + Display
    );
    fn variants(value: BusError) {
        match value {
            BusError::Undelivered(first) => {
                let _: Vec<(Name, Failure)> = first;
            }
            BusError::NotAuthorized(first) => {
                let _: String = first;
            }
            BusError::NameTaken(first) => {
                let _: String = first;
            }
            BusError::NoSuchChannel(first, second) => {
                let _: String = first;
                let _: String = second;
            }
            BusError::Limit(first) => {
                let _: String = first;
            }
            _ => {}
        }
    }
}

mod failure_type {
    use super::*;

    implements!(
        Failure: Send + Sync + Unpin + Clone + Debug + PartialEq + Eq + std::error::Error
            + Display
    );
    fn variants(value: Failure) {
        match value {
            Failure::UnknownAgent => {}
            Failure::Unreachable => {}
            Failure::SendFailed(first) => {
                let _: String = first;
            }
            Failure::Disconnected => {}
            Failure::Timeout => {}
            Failure::Remote(first) => {
                let _: String = first;
            }
            Failure::CircuitOpen => {}
            Failure::MailboxFull => {}
            Failure::NotAuthorized(first) => {
                let _: String = first;
            }
            Failure::TooLarge(first) => {
                let _: String = first;
            }
            _ => {}
        }
    }
    fn reason(this: &Failure) -> &'static str {
        Failure::reason(this)
    }
}

mod why_type {
    use super::*;

    implements!(Why: Send + Sync + Unpin + Clone + Copy + Debug + PartialEq + Eq + Display);
    fn variants(value: Why) {
        match value {
            Why::Named => {}
            Why::Rule(first) => {
                let _: usize = first;
            }
            Why::AnalysisResult => {}
            Why::Assistance => {}
            Why::Publication => {}
            Why::Default => {}
            _ => {}
        }
    }
}

mod breaker_settings_type {
    use super::*;

    implements!(
        BreakerSettings: Send + Sync + Unpin + Clone + Copy + Debug + PartialEq + Eq + Default
    );
    fn fields(value: BreakerSettings) {
        let _: u32 = value.failures;
        let _: Duration = value.cooldown;
    }
}

mod settings_type {
    use super::*;

    implements!(Settings: Send + Sync + Unpin + Clone + Copy + Debug + PartialEq + Eq + Default);
    fn fields(value: Settings) {
        let _: usize = value.max_mailbox;
        let _: usize = value.max_broadcasts;
        let _: usize = value.max_agents;
        let _: BreakerSettings = value.breaker;
    }
}

mod counts_type {
    use super::*;

    implements!(Counts: Send + Sync + Unpin + Clone + Copy + Debug + Default + PartialEq + Eq);
    fn fields(value: Counts) {
        let _: u64 = value.sent;
        let _: u64 = value.received;
        let _: u64 = value.refused;
    }
}

mod stats_type {
    use super::*;

    implements!(Stats: Send + Sync + Unpin + Clone + Debug + Default);
    fn total(this: &Stats) -> Counts {
        Stats::total(this)
    }
    fn by_channel(this: &Stats) -> impl Iterator<Item = (&str, Counts)> {
        Stats::by_channel(this)
    }
    fn by_type(this: &Stats, kind: MessageType) -> Counts {
        Stats::by_type(this, kind)
    }
    fn by_priority(this: &Stats, priority: Priority) -> Counts {
        Stats::by_priority(this, priority)
    }
    fn late_replies(this: &Stats) -> u64 {
        Stats::late_replies(this)
    }
    fn unwanted(this: &Stats) -> u64 {
        Stats::unwanted(this)
    }
    fn failed_callbacks(this: &Stats) -> u64 {
        Stats::failed_callbacks(this)
    }
}

mod agent_handle_type {
    use super::*;

    implements!(AgentHandle: Send + Sync + Unpin + Debug);
    fn name(this: &AgentHandle) -> &str {
        AgentHandle::name(this)
    }
    fn level(this: &AgentHandle) -> Level {
        AgentHandle::level(this)
    }
    fn send(this: &AgentHandle, message: impl Into<Message>) -> Result<(), BusError> {
        AgentHandle::send(this, message)
    }
    fn receive(this: &AgentHandle) -> Option<Message> {
        AgentHandle::receive(this)
    }
    fn receive_within(this: &AgentHandle, wait: Duration) -> Option<Message> {
        AgentHandle::receive_within(this, wait)
    }
    fn receive_matching(this: &AgentHandle, filter: &Filter, wait: Duration) -> Option<Message> {
        AgentHandle::receive_matching(this, filter, wait)
    }
    fn pending(this: &AgentHandle) -> Vec<Message> {
        AgentHandle::pending(this)
    }
    fn subscribe(this: &AgentHandle, filter: Filter) -> Result<(), BusError> {
        AgentHandle::subscribe(this, filter)
    }
    fn unsubscribe(this: &AgentHandle, filter: &Filter) -> bool {
        AgentHandle::unsubscribe(this, filter)
    }
    fn join_conversation(this: &AgentHandle, conversation: &str) -> Result<(), BusError> {
        AgentHandle::join_conversation(this, conversation)
    }
    fn leave_conversation(this: &AgentHandle, conversation: &str) {
        AgentHandle::leave_conversation(this, conversation)
    }
    fn participants(this: &AgentHandle, conversation: &str) -> Result<Vec<Name>, BusError> {
        AgentHandle::participants(this, conversation)
    }
    fn conversation_history(
        this: &AgentHandle,
        conversation: &str,
    ) -> Result<Vec<Message>, BusError> {
        AgentHandle::conversation_history(this, conversation)
    }
    fn state(this: &AgentHandle, conversation: &str, key: &str) -> Result<Option<Value>, BusError> {
        AgentHandle::state(this, conversation, key)
    }
    fn set_state(
        this: &AgentHandle,
        conversation: &str,
        key: &str,
        value: impl Into<Value>,
    ) -> Result<(), BusError> {
        AgentHandle::set_state(this, conversation, key, value)
    }
    fn data_history(this: &AgentHandle) -> Vec<Message> {
        AgentHandle::data_history(this)
    }
    fn ask(
        this: &AgentHandle,
        question: impl Into<Message>,
        deadline: impl Into<Deadline>,
    ) -> Result<Message, AskError> {
        AgentHandle::ask(this, question, deadline)
    }
    fn ask_many<'a>(
        this: &AgentHandle,
        agents: impl IntoIterator<Item = &'a str>,
        question: impl Into<Message>,
        deadline: impl Into<Deadline>,
    ) -> Round {
        AgentHandle::ask_many(this, agents, question, deadline)
    }
}

mod bus_type {
    use super::*;

    implements!(Bus: Send + Sync + Unpin + Clone + Default + Debug);
    fn new() -> Bus {
        Bus::new()
    }
    fn with_settings(settings: Settings) -> Bus {
        Bus::with_settings(settings)
    }
    fn join(this: &Bus, name: &str, level: Level) -> Result<AgentHandle, BusError> {
        Bus::join(this, name, level)
    }
    fn send(this: &Bus, message: impl Into<Message>) -> Result<(), BusError> {
        Bus::send(this, message)
    }
    fn channel(this: &Bus, name: &str) -> Option<ChannelHandle> {
        Bus::channel(this, name)
    }
    fn add_channel(
        this: &Bus,
        name: &str,
        channel: impl Channel + 'static,
    ) -> Result<(), BusError> {
        Bus::add_channel(this, name, channel)
    }
    fn add_rule(this: &Bus, filter: Filter, channel: &str) -> Result<(), BusError> {
        Bus::add_rule(this, filter, channel)
    }
    fn set_authority(this: &Bus, may_send: impl Fn(&Message, Level) -> bool + Send + 'static) {
        Bus::set_authority(this, may_send)
    }
    fn on(
        this: &Bus,
        kind: MessageType,
        handler: impl Fn(&Message) + Send + Sync + 'static,
    ) -> Result<SubscriptionId, BusError> {
        Bus::on(this, kind, handler)
    }
    fn unsubscribe(this: &Bus, id: SubscriptionId) -> bool {
        Bus::unsubscribe(this, id)
    }
    fn stats(this: &Bus) -> Stats {
        Bus::stats(this)
    }
    fn topic_history(this: &Bus, topic: &str) -> Vec<Message> {
        Bus::topic_history(this, topic)
    }
    fn set_time_to_live(this: &Bus, topic: &str, lifetime: Duration) -> Result<(), BusError> {
        Bus::set_time_to_live(this, topic, lifetime)
    }
    fn store(this: &Bus, id: &str, value: impl Into<Value>) -> Result<DataRef, BusError> {
        Bus::store(this, id, value)
    }
    fn latest(this: &Bus, id: &str) -> Option<DataRef> {
        Bus::latest(this, id)
    }
    fn fetch(this: &Bus, version: &DataRef) -> Option<Value> {
        Bus::fetch(this, version)
    }
}

mod channel_handle_type {
    use super::*;

    implements!(ChannelHandle: Send + Sync + Unpin + Clone + Debug);
    fn send(this: &ChannelHandle, message: impl Into<Message>) -> Result<(), BusError> {
        ChannelHandle::send(this, message)
    }
    fn receive(this: &ChannelHandle, agent: &str) -> Option<Message> {
        ChannelHandle::receive(this, agent)
    }
    fn receive_within(this: &ChannelHandle, agent: &str, wait: Duration) -> Option<Message> {
        ChannelHandle::receive_within(this, agent, wait)
    }
    fn receive_matching(
        this: &ChannelHandle,
        agent: &str,
        filter: &Filter,
        wait: Duration,
    ) -> Option<Message> {
        ChannelHandle::receive_matching(this, agent, filter, wait)
    }
    fn pending(this: &ChannelHandle, agent: &str) -> Vec<Message> {
        ChannelHandle::pending(this, agent)
    }
    fn subscribe(
        this: &ChannelHandle,
        filter: Filter,
        callback: impl Fn(&Message) + Send + Sync + 'static,
    ) -> Result<SubscriptionId, BusError> {
        ChannelHandle::subscribe(this, filter, callback)
    }
    fn unsubscribe(this: &ChannelHandle, id: SubscriptionId) -> bool {
        ChannelHandle::unsubscribe(this, id)
    }
    fn info(this: &ChannelHandle) -> ChannelInfo {
        ChannelHandle::info(this)
    }
}

mod channel_info_type {
    use super::*;

    implements!(ChannelInfo: Send + Sync + Unpin + Clone + Debug + PartialEq + Eq + Serialize);
    fn fields(value: ChannelInfo) {
        let _: String = value.id;
        let _: ChannelType = value.kind;
        let _: usize = value.subscribers;
        let _: usize = value.pending;
        let _: Object = value.details;
    }
}

mod deadline_type {
    use super::*;

    implements!(
        Deadline: Send + Sync + Unpin + Clone + Copy + Debug + PartialEq + Eq + From<Duration>
    );
    fn after(timeout: Duration) -> Deadline {
        Deadline::after(timeout)
    }
    fn retries(this: Deadline, retries: u32) -> Deadline {
        Deadline::retries(this, retries)
    }
}

mod round_type {
    use super::*;

    implements!(Round: Send + Sync + Unpin + Clone + Debug + Default);
    fn fields(value: Round) {
        let _: Vec<Message> = value.answers;
        let _: Vec<Name> = value.declined;
        let _: Vec<(Name, Failure)> = value.failed;
    }
}

mod subscription_id_type {
    use super::*;

    implements!(
        SubscriptionId: Send + Sync + Unpin + Clone + Copy + Debug + PartialEq + Eq + Hash
    );
}

#[cfg(feature = "store")]
mod retention_type {
    use super::*;

    implements!(
        kqml::bus::Retention: Send + Sync + Unpin + Clone + Copy + Debug + PartialEq + Eq
            + Default
    );
    fn fields(value: kqml::bus::Retention) {
        let _: u64 = value.max_mailbox_bytes;
        let _: u64 = value.max_total_bytes;
        let _: usize = value.max_names;
        let _: usize = value.topic_history;
        let _: usize = value.data_history;
        let _: usize = value.conversation_history;
    }
}
