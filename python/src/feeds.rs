//! The standing questions that an agent's generators are answering, until each is called off.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Once};

use kqml::net::Agent;
use kqml::{Message, Name};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::runtime::lock;

/// Each has a thread or a task in Python.
const MAX_FEEDS: usize = 1000;
const CALLS_OFF: [&str; 3] = ["cancel", "discard", "unsubscribe"];

#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    asker: Name,
    label: Name,
}

impl Key {
    /// The question that `message` names with this parameter.
    fn new(message: &Message, parameter: &str) -> Option<Self> {
        let label = message.performative().get(parameter)?.text();
        Some(Key { asker: message.sender().into(), label: Name::from(&*label) })
    }
}

pub struct Feeds {
    open: Mutex<HashMap<Key, CancellationToken>>,
    listening: Once,
}

impl Feeds {
    pub fn new() -> Arc<Self> {
        Arc::new(Feeds { open: Mutex::default(), listening: Once::new() })
    }

    /// The feed is open until the guard is dropped. Its token is cancelled if `question` is called off.
    pub fn open(self: &Arc<Self>, agent: &Agent, question: &Message) -> Result<DropGuard, String> {
        self.listening.call_once(|| self.listen(agent));
        let key = Key::new(question, "reply-with").ok_or("the question has no label")?;
        let mut open = lock(&self.open);
        open.retain(|_, ended| !ended.is_cancelled());
        if open.len() == MAX_FEEDS {
            return Err(format!("it is answering {MAX_FEEDS} standing questions already"));
        }
        let ended = CancellationToken::new();
        if let Some(earlier) = open.insert(key, ended.clone()) {
            earlier.cancel();
        }
        Ok(ended.drop_guard())
    }

    /// Has `note` see the calls that none of the agent's own handlers takes.
    fn listen(self: &Arc<Self>, agent: &Agent) {
        for filter in CALLS_OFF.iter().flat_map(|verb| format!("({verb} . *)").parse()) {
            let feeds = self.clone();
            agent.on(filter, move |_, message: Message| {
                feeds.note(&message);
                async { Ok(()) }
            });
        }
    }

    /// Ends the feed that `message` calls off, if there is one.
    pub fn note(&self, message: &Message) {
        if CALLS_OFF.iter().any(|verb| message.performative().verb().eq_ignore_ascii_case(verb))
            && let Some(key) = Key::new(message, "in-reply-to")
            && let Some(ended) = lock(&self.open).remove(&key)
        {
            ended.cancel();
        }
    }
}
