//! The routing table: which channel carries a message, and why.

use std::fmt;

use serde_json::Value;

use super::channels::Channels;
use super::failure::BusError;
use super::policy::ChannelId;
use crate::filter::Filter;
use crate::message::{Datum, Message, MessageType};
use crate::syntax::{Expr, ExprKind};

const MAX_RULES: usize = 1000;

/// The row of the routing table that chose a message's channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Why {
    /// It belongs to a conversation that is by invitation.
    PrivateConversation,
    /// The message names a channel that exists.
    Named,
    /// The user's rule with this number, from 1, matches.
    Rule(usize),
    /// It is information whose `info_type` contains `analysis_result`.
    AnalysisResult,
    /// It is a request whose `request_type` contains `assistance`.
    Assistance,
    /// It is a publication.
    Publication,
    /// No other row fits.
    Default,
}

impl fmt::Display for Why {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Why::PrivateConversation => "it belongs to a private conversation",
            Why::Named => "the message names it",
            Why::Rule(number) => return write!(f, "your rule {number} matches"),
            Why::AnalysisResult => "it is information whose info_type contains analysis_result",
            Why::Assistance => "it is a request whose request_type contains assistance",
            Why::Publication => "it is a publication",
            Why::Default => "no other routing rule fits",
        })
    }
}

/// A message's channel, and the reason for it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Route {
    pub channel: ChannelId,
    pub why: Why,
}

/// The user's routing rules, in the order that they are tried.
#[derive(Default)]
pub(super) struct Rules(Vec<(Filter, ChannelId)>);

impl Rules {
    pub fn add(
        &mut self,
        filter: Filter,
        channel: &str,
        channels: &Channels,
    ) -> Result<(), BusError> {
        let Some(id) = channels.routable(channel) else {
            let known: Vec<_> =
                channels.names().filter(|name| channels.routable(name).is_some()).collect();
            return Err(BusError::NoSuchChannel(channel.into(), known.join(", ")));
        };
        if self.0.len() >= MAX_RULES {
            return Err(BusError::Limit(format!("there can be at most {MAX_RULES} routing rules")));
        }
        self.0.push((filter, id));
        Ok(())
    }

    pub fn route(&self, message: &Message, channels: &Channels) -> Route {
        if channels.collaboration.is_private_mail(message) {
            return Route { channel: ChannelId::COLLABORATION, why: Why::PrivateConversation };
        }
        let by_name = || Some((channels.named_by(message)?, Why::Named));
        let by_rule = || {
            let at = self.0.iter().position(|(filter, _)| filter.matches(message))?;
            Some((self.0[at].1, Why::Rule(at + 1)))
        };
        let (channel, why) = by_name().or_else(by_rule).unwrap_or_else(|| match message.kind() {
            MessageType::Information if contains(message, "info_type", "analysis_result") => {
                (ChannelId::DATA, Why::AnalysisResult)
            }
            MessageType::Request if contains(message, "request_type", "assistance") => {
                (ChannelId::COLLABORATION, Why::Assistance)
            }
            MessageType::Publication => (ChannelId::DATA, Why::Publication),
            _ => (ChannelId::HIERARCHICAL, Why::Default),
        });
        Route { channel, why }
    }
}

/// Whether the content's value under `key` contains `wanted`: as a substring if the value is
/// text, and as an item or a key if it is a list or an object.
fn contains(message: &Message, key: &str, wanted: &str) -> bool {
    let is_wanted =
        |item: Expr<'_>| item.is(wanted) || item.as_string().is_some_and(|text| text == wanted);
    match message.content_value(key) {
        Some(Datum::Json(Value::String(text))) => text.contains(wanted),
        Some(Datum::Json(Value::Array(items))) => items.iter().any(|item| item == wanted),
        Some(Datum::Json(Value::Object(object))) => object.contains_key(wanted),
        Some(Datum::Kqml(value)) => match value.kind() {
            ExprKind::String => value.text().contains(wanted),
            ExprKind::List if value.is_keyword_list() => {
                value.keywords().any(|(key, _)| Datum::same_key(key, wanted))
            }
            ExprKind::List => value.items().any(is_wanted),
            _ => value.as_str().to_ascii_lowercase().contains(wanted),
        },
        _ => false,
    }
}
