//! What the outbound gateway reads, for the `a2a` fuzz target. Nothing is fetched.

use reqwest::Url;
use serde_json::Value;

use super::card::choose_interface;
use super::client::result_of;
use super::task::Task;
use crate::a2a::version::Version;
use crate::syntax::{Performative, Writer};

/// What a remote agent has said.
#[derive(Default)]
pub struct FuzzRemote(Task);

impl FuzzRemote {
    /// The URL that would be called, by a card that came from `source`.
    pub fn read_card(card: Value, source: &str) -> Result<String, String> {
        let source = Url::parse(source).map_err(|error| error.to_string())?;
        Ok(choose_interface(card, &source)?.url.into())
    }

    /// Takes a JSON-RPC response, of A2A 0.3 if `is_old`.
    pub fn take(&mut self, response: Value, is_old: bool) -> Result<(), String> {
        let version = if is_old { Version::V0_3 } else { Version::V1_0 };
        let result = result_of(response).map_err(|error| error.to_string())?;
        self.0.apply(version.read_event(result)).map_err(|error| error.to_string())
    }

    /// The answer that the asker would get if the task ended now.
    pub fn answer(&self) -> Option<Performative> {
        Some(self.0.result()?.write(&mut Writer::message("tell")).finish_message())
    }
}
