//! Who may change a base.

use super::asker::{Asker, Refusal};
use crate::message::Verb;
use crate::syntax::Name;

/// The agents that may change a knowledge base.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Writers {
    /// Any agent.
    Everybody,
    /// The agents with these names.
    Only(Vec<Name>),
}

impl Writers {
    /// No agent.
    pub const NOBODY: Writers = Writers::Only(Vec::new());

    /// The agents with these names.
    pub fn only(names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Writers::Only(names.into_iter().map(|name| name.as_ref().into()).collect())
    }

    /// As [`only`](Self::only), for names that a user has typed: `*` among them stands for everybody.
    pub fn named(names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let names = Vec::from_iter(names);
        let names = names.iter().map(|name| name.as_ref().trim()).filter(|name| !name.is_empty());
        if names.clone().any(|name| name == "*") {
            Writers::Everybody
        } else {
            Writers::only(names)
        }
    }

    /// Refuses a verb that changes the facts, unless `sender` is a writer.
    pub(super) fn check(&self, verb: Verb, sender: &Asker) -> Result<(), Refusal> {
        use Verb::*;
        let is_update = matches!(
            verb,
            Tell | Untell | Deny | Insert | Uninsert | Delete | DeleteOne | DeleteAll | Undelete
        );
        match self {
            Writers::Only(names) if is_update && !names.contains(sender.name()) => {
                Err(Refusal::NotAuthorized(
                    "only its writers may change this base; its owner names them with --writers"
                        .into(),
                ))
            }
            _ => Ok(()),
        }
    }
}
