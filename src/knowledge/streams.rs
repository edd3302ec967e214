//! Held streams: the answers to a `standby` or `generator`, which wait until the asker fetches
//! them.

use std::collections::VecDeque;

use super::asker::{Asker, Refusal};
use super::facts::Facts;
use super::query::Query;
use super::table::{BoundedTable, Counter};
use crate::syntax::{ExprBuf, Name, Performative};

/// The answers that one asker has not yet fetched.
#[derive(Debug)]
struct HeldStream {
    /// The asker, with the label that the answers quote.
    asker: Asker,
    waiting: VecDeque<Performative>,
}

/// The number in a handle such as `held-3`.
fn number_in_handle(handle: &str) -> Option<u64> {
    let (prefix, number) = handle.split_once('-')?;
    if !prefix.eq_ignore_ascii_case("held") {
        return None;
    }
    number.parse().ok()
}

/// The held streams of all askers.
#[derive(Debug, Default)]
pub(super) struct HeldStreams(BoundedTable<HeldStream>);

impl HeldStreams {
    /// Computes and holds the answers to the question inside `message`, and returns the `ready`
    /// that names them. The errors for any streams that were evicted to make room are added to
    /// `notices`.
    pub fn stand_by(
        &mut self,
        message: &Performative,
        outer: &Asker,
        facts: &Facts,
        numbers: &mut Counter,
        notices: &mut Vec<Performative>,
    ) -> Result<Vec<Performative>, Refusal> {
        let (query, label) = Query::inside(message, facts)?;
        let asker = outer.with_label(label.as_ref().map(ExprBuf::as_expr).or(outer.label()));
        asker.check_size()?;
        let waiting = VecDeque::from(query.messages(facts, &asker)?);
        let weight = asker.weight() + waiting.iter().map(Performative::weight).sum::<usize>();
        let number = numbers.next();
        let evicted = self.0.insert(number, outer.name(), HeldStream { asker, waiting }, weight);
        let evicted = evicted.ok_or_else(Refusal::no_room)?;
        notices.extend(evicted.iter().map(|it| it.asker.refuse(&Refusal::no_room())));
        let handle = format!("held-{number}");
        Ok(vec![outer.begin("ready").key("reply-with").word(&handle).finish_message()])
    }

    /// The agent whose stream has this handle.
    pub fn owner_of(&self, handle: &str) -> Option<&Name> {
        Some(self.0.get(number_in_handle(handle)?)?.asker.name())
    }

    /// Drops all the streams of one agent.
    pub fn remove_agent(&mut self, name: &Name) {
        self.0.remove_where(|it| it.asker.name() == name);
    }

    /// The number of the stream that `asker` has under `handle`.
    pub fn own_stream(&self, handle: &str, asker: &Asker) -> Option<u64> {
        if self.owner_of(handle)? != asker.name() {
            return None;
        }
        number_in_handle(handle)
    }

    /// Takes the next answer of a stream, or ends it with `eos` if there are no more.
    pub fn next_answer(&mut self, number: u64) -> Vec<Performative> {
        match self.0.get_mut(number).and_then(|stream| stream.waiting.pop_front()) {
            Some(answer) => vec![answer],
            None => self.end_stream(number, 0),
        }
    }

    /// Ends a stream. Returns up to `wanted` of its remaining answers, and then `eos`.
    pub fn end_stream(&mut self, number: u64, wanted: usize) -> Vec<Performative> {
        let Some(HeldStream { asker, waiting }) = self.0.take(number) else {
            return Vec::new();
        };
        waiting.into_iter().take(wanted).chain([asker.eos()]).collect()
    }
}
