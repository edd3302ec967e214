//! A KQML agent's card.

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use reqwest::Url;
use serde_json::{Value, json};

use super::{Gateway, fingerprint};
use crate::a2a::version::Version;
use crate::conversation::FACILITATOR;
use crate::net::http::{HttpError, bearer, scheme};
use crate::syntax::{Performative, shorten};

const MAX_SKILLS: usize = 100;

fn skill(id: &str, name: &str, description: &str, example: &str) -> Value {
    json!({"id": id, "name": name, "description": description, "tags": ["kqml"], "examples": [example]})
}

fn advertised((index, offer): (usize, &Performative)) -> Value {
    let head = offer.get("content").map(|content| content.item(0).unwrap_or(content).text());
    let name = format!("{} {}", offer.verb(), head.unwrap_or_default());
    let example = shorten(offer.as_str(), 2000);
    let description = format!(
        "Handles KQML messages like {example}. Send one as text, with values for the ?variables that you know."
    );
    skill(
        &format!("advert-{}", index + 1),
        shorten(name.trim(), 100).as_ref(),
        &description,
        &example,
    )
}

/// `GET /agents/NAME/.well-known/agent-card.json`
pub(super) async fn of_agent(
    State(gateway): State<Arc<Gateway>>,
    Path(name): Path<String>,
    headers: HeaderMap,
) -> Result<Response, HttpError> {
    let card = describe(&gateway, &name, &headers)?.to_string();
    let tag = format!("\"{:032x}\"", fingerprint(&card));
    let is_known = headers
        .get(header::IF_NONE_MATCH)
        .is_some_and(|known| known.to_str().is_ok_and(|known| known.contains(&tag)));
    // An agent's adverts may change at any time, so its card is not kept for long.
    let caching = [
        (header::CACHE_CONTROL, "max-age=60"),
        (header::VARY, "Authorization"),
        (header::ETAG, &tag),
    ];
    Ok(if is_known {
        (StatusCode::NOT_MODIFIED, caching).into_response()
    } else {
        (caching, [(header::CONTENT_TYPE, "application/json")], card).into_response()
    })
}

/// `GET /.well-known/agent-card.json`
pub(super) async fn of_facilitator(
    gateway: State<Arc<Gateway>>,
    headers: HeaderMap,
) -> Result<Response, HttpError> {
    of_agent(gateway, Path(FACILITATOR.into()), headers).await
}

/// A client that resolves the card's path against `/agents/NAME` drops the name. Any card given here
/// might be another agent's.
pub(super) async fn without_name() -> HttpError {
    let why = "this address names no agent; give the client /agents/NAME/ with its last slash";
    HttpError(StatusCode::NOT_FOUND, why.into())
}

/// The card for a request with these headers. It has the fields of both versions of A2A.
pub(super) fn describe(
    gateway: &Gateway,
    name: &str,
    headers: &HeaderMap,
) -> Result<Value, HttpError> {
    let hub = &gateway.hub;
    let skills = match bearer(hub, headers) {
        // A caller without a token learns only how to sign in, not which agents exist.
        Err(_) => Vec::new(),
        Ok(_) if name.eq_ignore_ascii_case(FACILITATOR) => vec![skill(
            "ask-all",
            "Ask every agent",
            "Puts a KQML question to all who may know. Each answer is an artifact, and the status says who declined or failed.",
            "(ask-all :content (price ?thing ?amount))",
        )],
        Ok(_) => {
            let offers =
                hub.with(|facilitator, _| facilitator.snapshot().offers_of(name, MAX_SKILLS));
            let offers = offers
                .ok_or_else(|| HttpError(StatusCode::NOT_FOUND, "no agent has this name".into()))?;
            offers.iter().enumerate().map(advertised).collect()
        }
    };
    let host = headers.get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
    let mut url = match &gateway.public_url {
        Some(url) => url.clone(),
        None => Url::parse(&format!("{}://{host}/", scheme(hub)))
            .map_err(|error| HttpError(StatusCode::BAD_REQUEST, error.to_string()))?,
    };
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(["agents", name]);
    }
    let (url, binding) = (url.as_str(), a2a::TRANSPORT_PROTOCOL_JSONRPC);
    let interfaces = [Version::V1_0, Version::V0_3].map(|version| {
        json!({"url": url, "protocolBinding": binding, "protocolVersion": version.as_str()})
    });
    let mut card = json!({
        "name": name,
        "description": "A KQML agent. Text that is a KQML message is sent to it as that, and other text as a request.",
        "version": env!("CARGO_PKG_VERSION"),
        "supportedInterfaces": interfaces,
        "url": url,
        "preferredTransport": binding,
        "protocolVersion": "0.3.0",
        "capabilities": {"streaming": true, "pushNotifications": false},
        "defaultInputModes": ["text/plain"],
        "defaultOutputModes": ["text/plain", "application/json"],
        "skills": skills,
    });
    if hub.options.facilitator.credentials.is_some() {
        let scheme = json!({"httpAuthSecurityScheme": {"scheme": "Bearer"}, "type": "http", "scheme": "Bearer"});
        card["securitySchemes"] = json!({"bearer": scheme});
        card["securityRequirements"] = json!([{"schemes": {"bearer": {"list": []}}}]);
        card["security"] = json!([{"bearer": []}]);
        card["capabilities"]["extendedAgentCard"] = true.into();
        card["supportsAuthenticatedExtendedCard"] = true.into();
    }
    Ok(card)
}
