//! Held streams: the answers to a `standby` or `generator`, which wait until the asker fetches
//! them.

use std::collections::VecDeque;

use super::KnowledgeBase;
use super::asker::{Asker, Refusal};
use super::query::Query;
use crate::syntax::{ExprBuf, Performative};

#[derive(Debug)]
pub(super) struct HeldStream {
    /// The asker, with the label that the answers quote.
    pub asker: Asker,
    waiting: VecDeque<Performative>,
}

/// The number in a handle such as `held-3`.
pub(super) fn number_in_handle(handle: &str) -> Option<u64> {
    let (prefix, number) = handle.split_once('-')?;
    if !prefix.eq_ignore_ascii_case("held") {
        return None;
    }
    number.parse().ok()
}

impl KnowledgeBase {
    pub(super) fn stand_by(
        &mut self,
        message: &Performative,
        outer: &Asker,
    ) -> Result<Vec<Performative>, Refusal> {
        let (query, label) = Query::inside(message)?;
        let asker = outer.with_label(label.as_ref().map(ExprBuf::as_expr).or(outer.label()));
        asker.check_size()?;
        let waiting = VecDeque::from(query.messages(&self.facts, &asker)?);
        let weight = asker.weight() + waiting.iter().map(Performative::weight).sum::<usize>();
        let number = self.next_number();
        let evicted = self.streams.insert(number, HeldStream { asker, waiting }, weight);
        let evicted = evicted.ok_or_else(Refusal::no_room)?;
        self.notices.extend(evicted.iter().map(|it| it.asker.refuse(&Refusal::no_room())));
        let handle = format!("held-{number}");
        Ok(vec![outer.begin("ready").key("reply-with").word(&handle).finish_message()])
    }

    /// The number of the stream that `asker` has under `handle`.
    pub(super) fn own_stream(&self, handle: &str, asker: &Asker) -> Option<u64> {
        let is_own =
            |it: &u64| self.streams.get(*it).is_some_and(|it| it.asker.name() == asker.name());
        number_in_handle(handle).filter(is_own)
    }

    /// Takes the next answer of a stream, or ends it with `eos` if there are no more.
    pub(super) fn next_answer(&mut self, number: u64) -> Vec<Performative> {
        match self.streams.get_mut(number).and_then(|stream| stream.waiting.pop_front()) {
            Some(answer) => vec![answer],
            None => self.end_stream(number, 0),
        }
    }

    /// Ends a stream. Returns up to `wanted` of its remaining answers, and then `eos`.
    pub(super) fn end_stream(&mut self, number: u64, wanted: usize) -> Vec<Performative> {
        let Some(HeldStream { asker, waiting }) = self.streams.take(number) else {
            return Vec::new();
        };
        waiting.into_iter().take(wanted).chain([asker.eos()]).collect()
    }
}
