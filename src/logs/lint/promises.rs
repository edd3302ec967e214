//! What agents have told with `:force permanent`.

use std::hash::BuildHasher;

use foldhash::quality::RandomState;
use hashlink::LruCache;

use super::finding::{Code, Draft};
use crate::logs::timeline::Origin;
use crate::message::{Message, Verb};
use crate::syntax::{Caseless, Expr, Performative};

const MAX_PROMISES: usize = 20_000;

/// Each promise, under the hash of its sender and content.
#[derive(Debug)]
pub(super) struct Promises {
    hasher: RandomState,
    origins: LruCache<u64, Origin>,
}

impl Default for Promises {
    fn default() -> Self {
        Promises { hasher: RandomState::default(), origins: LruCache::new(MAX_PROMISES) }
    }
}

impl Promises {
    fn key(&self, sender: &str, content: Expr<'_>) -> u64 {
        self.hasher.hash_one((Caseless(sender), Caseless(content.as_str())))
    }

    /// Notes a promise, or finds that the message breaks one.
    pub fn check(&mut self, message: &Message, line: u64) -> Option<Draft> {
        use Verb::*;
        let (sender, content) = (message.sender(), message.content_expr()?);
        let taken_back = match message.verb() {
            Tell | Insert => {
                if message.performative().get("force")?.is("permanent") {
                    self.origins.insert(self.key(sender, content), Origin::of(message, line));
                }
                return None;
            }
            _ if self.origins.is_empty() => return None,
            Untell | Uninsert | Delete | DeleteOne | DeleteAll => self.key(sender, content),
            Deny => {
                let inner =
                    Performative::from_expr(content).filter(|it| Verb::of(it.verb()) == Tell);
                self.key(sender, inner.as_ref().and_then(|it| it.get("content")).unwrap_or(content))
            }
            _ => return None,
        };
        let promise = self.origins.peek(&taken_back)?;
        Some(
            Draft::new(Code::BrokenPromise, format!("{sender} takes back what it made permanent"))
                .marking(message.performative().verb())
                .earlier(Some(promise), "the promise")
                .help("what may be taken back is told without :force, or with `:force tentative`"),
        )
    }
}
