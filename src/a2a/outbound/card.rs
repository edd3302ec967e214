//! Finds in an agent's card where to call it.

use std::net::IpAddr;

use a2a::TRANSPORT_PROTOCOL_JSONRPC;
use reqwest::Url;
use serde::Deserialize;
use serde_json::Value;

use crate::a2a::version::{Version, use_camel_case};
use crate::syntax::shorten;

const MAX_SKILLS: usize = 50;

/// The parts of a card that the gateway uses. The crate's full type would refuse real cards, which
/// leave out required fields that are empty.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Card {
    supported_interfaces: Option<Vec<Offer>>,
    skills: Option<Vec<Value>>,
    #[serde(default)]
    capabilities: Value,
    // A card of 0.3 has these in place of `supportedInterfaces`.
    url: Option<String>,
    preferred_transport: Option<String>,
    protocol_version: Option<String>,
    additional_interfaces: Option<Vec<Offer>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Offer {
    url: String,
    #[serde(alias = "transport")]
    protocol_binding: Option<String>,
    protocol_version: Option<String>,
    tenant: Option<String>,
}

/// Where and how the agent takes JSON-RPC calls.
#[derive(Clone)]
pub(super) struct Interface {
    pub url: Url,
    pub version: Version,
    pub tenant: Option<String>,
    pub can_stream: bool,
    pub skills: Vec<String>,
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost"
        || host.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback() || ip.is_unspecified())
}

/// The best interface in a card that came from `source`, or why none can be used.
pub(super) fn choose_interface(mut card: Value, source: &Url) -> Result<Interface, String> {
    use_camel_case(&mut card);
    let card: Card = serde_json::from_value(card)
        .map_err(|error| format!("it is no agent card: {}", shorten(&error.to_string(), 200)))?;
    let main = card.url.map(|url| Offer {
        url,
        protocol_binding: card.preferred_transport,
        protocol_version: None,
        tenant: None,
    });
    let offers = card.supported_interfaces.into_iter().flatten().chain(main);
    let mut spoken = Vec::new();
    let mut problem = String::from("it names no interface");
    for offer in offers.chain(card.additional_interfaces.into_iter().flatten()) {
        let binding = offer.protocol_binding.as_deref().unwrap_or(TRANSPORT_PROTOCOL_JSONRPC);
        let stated = offer.protocol_version.as_ref().or(card.protocol_version.as_ref());
        let stated = stated.map_or(Version::V0_3.as_str(), String::as_str);
        match Version::of(stated) {
            Some(version) if binding.eq_ignore_ascii_case(TRANSPORT_PROTOCOL_JSONRPC) => {
                spoken.push((version, offer))
            }
            _ => {
                let offered = shorten(&format!("{binding} {stated}"), 60).into_owned();
                problem = format!("it offers {offered}, and only JSONRPC 1.0 and 0.3 are spoken");
            }
        }
    }
    spoken.sort_by_key(|(version, _)| *version);
    for (version, offer) in spoken {
        let Ok(named) = source.join(&offer.url) else {
            problem = format!("{} is no URL", shorten(&offer.url, 100));
            continue;
        };
        let is_alias = is_loopback(&named)
            && is_loopback(source)
            && named.port_or_known_default() == source.port_or_known_default();
        if named.origin() != source.origin() && !is_alias {
            let origin = named.origin().ascii_serialization();
            problem =
                format!("it names another origin, {}, which is not called", shorten(&origin, 100));
            continue;
        }
        let mut url = source.clone();
        url.set_path(named.path());
        url.set_query(named.query());
        let skills = card.skills.iter().flatten().take(MAX_SKILLS);
        let skills = skills.filter_map(|skill| Some(shorten(skill["id"].as_str()?, 60).into()));
        return Ok(Interface {
            url,
            version,
            tenant: offer.tenant,
            can_stream: card.capabilities["streaming"] == true,
            skills: skills.collect(),
        });
    }
    Err(problem)
}
