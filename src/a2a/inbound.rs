//! KQML agents as A2A agents.

mod card;
mod rpc;
mod runner;
mod tasks;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::routing::{get, post};

use super::CARD_PATH;
use crate::facilitator::{Credential, Peer};
use crate::message::Level;
use crate::net::server::Hub;
use crate::net::{Agent, Error, Http};
use crate::syntax::Name;
use tasks::Tasks;

const NAME: &str = "a2a";

/// Has `http` serve each KQML agent, and the facilitator, as an A2A agent under `/agents/NAME`.
/// Call this once.
pub fn expose(http: &mut Http) {
    let gateway =
        Gateway { hub: http.hub.clone(), tasks: Mutex::default(), agents: HashMap::new().into() };
    let routes = Router::new()
        .route(&format!("/agents/{{name}}/{CARD_PATH}"), get(card::describe))
        .route("/agents/{name}", post(rpc::serve))
        .route("/agents/{name}/", post(rpc::serve));
    http.routes = std::mem::take(&mut http.routes).merge(routes.with_state(Arc::new(gateway)));
}

struct Gateway {
    hub: Arc<Hub>,
    tasks: Mutex<Tasks>,
    /// The KQML agent that speaks for each caller.
    agents: tokio::sync::Mutex<HashMap<Name, Agent>>,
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
        if let Some(agent) = agents.get(&caller.name) {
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
        let agent = Agent::builder().attach_by(link).await?;
        agents.insert(caller.name.clone(), agent.clone());
        Ok(agent)
    }
}
