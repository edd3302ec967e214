//! A KQML agent's card.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode, header};
use reqwest::Url;
use serde_json::{Value, json};

use super::Gateway;
use crate::a2a::VERSION;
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

pub(super) async fn describe(
    State(gateway): State<Arc<Gateway>>,
    Path(name): Path<String>,
    headers: HeaderMap,
) -> Result<Json<Value>, HttpError> {
    let hub = &gateway.hub;
    let skills = match bearer(hub, &headers) {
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
                hub.with(|facilitator, _| facilitator.snapshot().offers_of(&name, MAX_SKILLS));
            let offers = offers
                .ok_or_else(|| HttpError(StatusCode::NOT_FOUND, "no agent has this name".into()))?;
            offers.iter().enumerate().map(advertised).collect()
        }
    };
    let host = headers.get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
    let mut url = Url::parse(&format!("{}://{host}/", scheme(hub)))
        .map_err(|error| HttpError(StatusCode::BAD_REQUEST, error.to_string()))?;
    if let Ok(mut path) = url.path_segments_mut() {
        path.clear().extend(["agents", &name]);
    }
    let mut card = json!({
        "name": name,
        "description": "A KQML agent. Text that is a KQML message is sent to it as that, and other text as a request.",
        "version": env!("CARGO_PKG_VERSION"),
        "supportedInterfaces": [{"url": url.as_str(), "protocolBinding": a2a::TRANSPORT_PROTOCOL_JSONRPC, "protocolVersion": VERSION}],
        "capabilities": {"streaming": true},
        "defaultInputModes": ["text/plain"],
        "defaultOutputModes": ["text/plain"],
        "skills": skills,
    });
    if hub.options.facilitator.credentials.is_some() {
        card["securitySchemes"] =
            json!({"bearer": {"httpAuthSecurityScheme": {"scheme": "Bearer"}}});
        card["securityRequirements"] = json!([{"schemes": {"bearer": {"list": []}}}]);
    }
    Ok(Json(card))
}
