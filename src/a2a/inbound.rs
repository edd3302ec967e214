//! KQML agents as A2A agents.

mod card;
pub(crate) mod fuzzing;
mod listing;
mod rpc;
mod runner;
mod stream;
mod tasks;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::routing::get;
use reqwest::Url;

use super::CARD_PATHS;
use crate::facilitator::{ConnectionId, Credential, Peer};
use crate::message::Level;
use crate::net::server::Hub;
use crate::net::{Agent, Error, Http};
use crate::syntax::Name;
use tasks::Tasks;

const NAME: &str = "a2a";

/// Has `http` serve each KQML agent, and the facilitator, as an A2A agent under `/agents/NAME`.
/// Call this once.
pub fn expose(http: &mut Http) {
    add_routes(http, None);
}

/// As [`expose`], for a port behind a proxy. The cards name `public_url` in place of the port's own
/// address, and its host is accepted as a request's `Host`.
pub fn expose_at(http: &mut Http, public_url: &str) -> Result<(), Error> {
    let url = Url::parse(public_url).ok().filter(|url| {
        let is_bare =
            url.username().is_empty() && url.password().is_none() && url.query().is_none();
        is_bare && matches!(url.scheme(), "http" | "https")
    });
    let url = url.ok_or_else(|| {
        Error::Options(
            "the public URL must begin with http:// or https://, and have no password or query"
                .into(),
        )
    })?;
    http.set_public_host(url.host_str().unwrap_or_default());
    add_routes(http, Some(url));
    Ok(())
}

fn add_routes(http: &mut Http, public_url: Option<Url>) {
    let (hub, agents) = (http.hub.clone(), HashMap::new().into());
    let gateway = Gateway { hub, public_url, tasks: Mutex::default(), agents };
    let mut routes = Router::new()
        .route("/agents/{name}", get(card::of_agent).post(rpc::serve))
        .route("/agents/{name}/", get(card::of_agent).post(rpc::serve));
    for path in CARD_PATHS {
        routes = routes
            .route(&format!("/{path}"), get(card::of_facilitator))
            .route(&format!("/agents/{path}"), get(card::without_name))
            .route(&format!("/agents/{{name}}/{path}"), get(card::of_agent));
    }
    http.routes = std::mem::take(&mut http.routes).merge(routes.with_state(Arc::new(gateway)));
}

struct Gateway {
    hub: Arc<Hub>,
    public_url: Option<Url>,
    tasks: Mutex<Tasks>,
    /// The KQML agent that speaks for each caller.
    agents: tokio::sync::Mutex<HashMap<Name, Speaker>>,
}

struct Speaker {
    agent: Agent,
    connection: ConnectionId,
    level: Level,
}

/// Who has made an A2A request. Without credentials, every caller has the empty name.
#[derive(Clone)]
struct Caller {
    name: Name,
    level: Level,
}

impl From<Option<&Credential>> for Caller {
    fn from(credential: Option<&Credential>) -> Self {
        let (name, level) = credential
            .map_or((Name::default(), Level::Operational), |own| (own.name.clone(), own.level));
        Caller { name, level }
    }
}

impl Gateway {
    /// The KQML agent that speaks for `caller`. It is attached on first use.
    async fn agent_for(&self, caller: &Caller) -> Result<Agent, Error> {
        let mut agents = self.agents.lock().await;
        if let Some(Speaker { agent, connection, level }) = agents.get_mut(&caller.name) {
            // The credentials may have been read again since the last call.
            if std::mem::replace(level, caller.level) != caller.level {
                self.hub.with(|facilitator, _| facilitator.gateway(*connection).set_level(*level));
            }
            return Ok(agent.clone());
        }
        let name = if caller.name.as_str().is_empty() {
            NAME.into()
        } else {
            format!("{NAME}-{}", caller.name)
        };
        let link = self.hub.link(Peer::InProcess);
        self.hub
            .with(|facilitator, _| {
                let name = facilitator.own_name(&name);
                facilitator.transport(link.id).confine(&name, Some(caller.level), false)
            })
            .map_err(|why| Error::Options(why.to_string()))?;
        let connection = link.id;
        let agent = Agent::builder().attach_by(link).await?;
        let speaker = Speaker { agent: agent.clone(), connection, level: caller.level };
        agents.insert(caller.name.clone(), speaker);
        Ok(agent)
    }
}

/// A number that no other text has.
fn fingerprint(text: &str) -> u128 {
    let digest = ring::digest::digest(&ring::digest::SHA256, text.as_bytes());
    u128::from_be_bytes(digest.as_ref().first_chunk().copied().unwrap_or_default())
}
