//! The inbound gateway with no port, for the `a2a` fuzz target.

use std::sync::{Arc, Mutex};

use axum::Extension;
use axum::body::{Body, to_bytes};
use axum::extract::{Path, Request, State};
use axum::response::IntoResponse;

use super::{Gateway, rpc};
use crate::a2a::VERSION_HEADER;
use crate::facilitator::Peer;
use crate::net::http::Ends;
use crate::net::server::Hub;
use crate::net::{Agent, AgentBuilder, Error};

/// A gateway and its facilitator, on the current runtime.
pub struct FuzzGateway(Arc<Gateway>);

impl FuzzGateway {
    /// Starts them, with one KQML agent.
    pub async fn start(agent: AgentBuilder) -> Result<(Self, Agent), Error> {
        let hub = Hub::sealed();
        let agent = agent.attach_by(hub.link(Peer::InProcess)).await?;
        let (tasks, agents) = (Mutex::default(), Default::default());
        Ok((FuzzGateway(Arc::new(Gateway { hub, public_url: None, tasks, agents })), agent))
    }

    /// The whole body of the response to a request for `agent`.
    pub async fn post(&self, agent: &str, version: &str, body: Vec<u8>) -> Vec<u8> {
        let request = Request::builder().header(VERSION_HEADER, version).body(Body::from(body));
        let request = request.expect("the version is a header's value");
        let (gateway, ends) = (State(self.0.clone()), Extension(Ends::LOOPBACK));
        let response = rpc::serve(gateway, ends, Path(agent.into()), request).await.into_response();
        to_bytes(response.into_body(), usize::MAX).await.expect("a body can be written").into()
    }
}
