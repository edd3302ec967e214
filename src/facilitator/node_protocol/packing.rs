//! Turns the items in a node's outbox into the bytes of a batch.

use super::wire::{Asked, Item, Recipient};
use crate::facilitator::context::RequestContext;
use crate::facilitator::core::Core;
use crate::message::Message;
use crate::router::{Addressee, Load, NodeId, OutboundItem, QuestionInfo};

/// A batch ends with the item that brings it to this length.
const BATCH_BYTES: usize = 128 << 10;

/// Takes items from the outbox for `node`. Returns them, and the batch that carries them.
pub(super) fn pack_batch(core: &mut Core, node: NodeId) -> (Vec<OutboundItem>, Vec<u8>) {
    let (mut packing, mut items) = (Packing::default(), Vec::new());
    while packing.items.len() + packing.text.len() < BATCH_BYTES
        && let Some(item) = core.router.outboxes_mut().pop(node)
    {
        packing.add(core, &item);
        items.push(item);
    }
    (items, packing.finish())
}

#[derive(Default)]
struct Packing {
    /// The list of items, as JSON that has yet to be closed.
    items: Vec<u8>,
    /// The messages.
    text: Vec<u8>,
    /// How many plain messages have been added since the last item. A run of them is one item.
    direct: usize,
}

impl Packing {
    fn add(&mut self, core: &Core, OutboundItem { load, serial, protocol, .. }: &OutboundItem) {
        match load {
            Load::Note(json, _) | Load::Reminder(json) => self.add_item(json.as_bytes()),
            Load::Recall(recall) => {
                let item = Item::Recall((**recall).clone());
                self.add_item(&serde_json::to_vec(&item).unwrap_or_default());
            }
            Load::Mail { message, first, others }
                if protocol.is_none() && is_direct(message, first, others) =>
            {
                self.direct += 1;
            }
            Load::Mail { message, first, others } => {
                let all = || [first].into_iter().chain(others).filter(|to| !to.is_withdrawn);
                let question = all().find_map(|to| kept_question(core, to, message));
                // Only a question's first attempt is a move.
                let retried = question.as_ref().filter(|it| it.is_retried());
                let protocol =
                    protocol.as_ref().or(retried.and_then(|it| it.ask.protocol.as_ref()));
                let item = Item::Mail {
                    to: all().map(recipient).collect(),
                    level: message.sender_level(),
                    protocol: protocol.map(|name| name.to_string()),
                    asked: question.map(|it| Asked { serial: Some(*serial), ..it.ask.into() }),
                };
                self.add_item(&serde_json::to_vec(&item).unwrap_or_default());
            }
        }
        if let Some(message) = load.message() {
            self.text.extend_from_slice(message.performative().as_str().as_bytes());
            self.text.push(b'\n');
        }
    }

    fn add_item(&mut self, json: &[u8]) {
        self.end_run();
        self.write(json);
    }

    fn end_run(&mut self) {
        if self.direct > 0 {
            let run = Item::Direct(std::mem::take(&mut self.direct));
            self.write(&serde_json::to_vec(&run).unwrap_or_default());
        }
    }

    fn write(&mut self, json: &[u8]) {
        self.items.push(if self.items.is_empty() { b'[' } else { b',' });
        self.items.extend_from_slice(json);
    }

    fn finish(mut self) -> Vec<u8> {
        self.end_run();
        self.items.extend_from_slice(if self.items.is_empty() { b"[]\n" } else { b"]\n" });
        self.items.append(&mut self.text);
        self.items
    }
}

/// Whether the message's own text says all there is to say: it is for its `:receiver` alone, and
/// is no question.
fn is_direct(message: &Message, first: &Addressee, others: &[Addressee]) -> bool {
    others.is_empty()
        && first.amendment.is_none()
        && !message.is_question()
        && message.recipient().is_some_and(|name| first.name == name)
}

fn recipient(Addressee { name, amendment, .. }: &Addressee) -> Recipient {
    let set = amendment.as_ref().map(|own| (own.slot.name().into(), own.value.to_string()));
    Recipient { name: name.to_string(), set }
}

/// How this node keeps the question that `message` puts to `to`, if it is one.
fn kept_question<'a>(
    core: &'a Core,
    to: &Addressee,
    message: &Message,
) -> Option<QuestionInfo<'a, RequestContext>> {
    if !message.is_question() {
        return None;
    }
    let part = core.question_in(message, core.find(to.name.as_str())?)?;
    core.router.questions().get(part)
}
