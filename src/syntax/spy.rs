//! Tests that every way of reading takes each message through the nom grammar, and only once.

use std::cell::{Cell, RefCell};

use nom::Parser;
use nom::combinator::{consumed, verify};

use super::leaves::Rule;
use super::{Event, ExprBuf, Performative, Reader, Slot};

thread_local! {
    static WORDS: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
    static IS_WATCHING: Cell<bool> = const { Cell::new(false) };
}

/// `rule`, which also notes what it reads, without a keyword's colon or the space after it.
pub(super) fn watched<'a, T>(rule: impl Rule<'a, T>) -> impl Rule<'a, T> {
    verify(consumed(rule), |(word, _): &(&[u8], T)| {
        if IS_WATCHING.get() {
            let word = String::from_utf8_lossy(word).trim_matches([':', ' ']).into();
            WORDS.with_borrow_mut(|words| words.push(word));
        }
        true
    })
    .map(|(_, output)| output)
}

/// The words that the grammar's rules for words read during `work`.
fn words_read_by(work: impl FnOnce()) -> String {
    IS_WATCHING.set(true);
    work();
    IS_WATCHING.set(false);
    WORDS.take().join(" ")
}

const MESSAGE: &str =
    "(ask-all :sender Ag1 :reply-with prixJet :colour red :content (PRIX (model JET) ?prix))";
const WORDS_OF_MESSAGE: &str =
    "ask-all sender Ag1 reply-with prixJet colour red content PRIX model JET ?prix";

#[test]
fn a_reader_takes_each_word_through_the_grammar_once() {
    for mut reader in [Reader::socket(), Reader::file(), Reader::typed()] {
        let words = words_read_by(|| {
            reader.feed(format!("{MESSAGE}\n").repeat(3).as_bytes());
            assert_eq!(reader.filter(|event| matches!(event, Event::Message(_))).count(), 3);
        });
        assert_eq!(words, [WORDS_OF_MESSAGE; 3].join(" "));
    }
}

#[test]
fn parsing_a_string_takes_each_word_through_the_grammar_once() {
    let words = words_read_by(|| {
        let message: Performative = MESSAGE.parse().unwrap();
        assert!(message.slots().has(Slot::ReplyWith) && !message.slots().has(Slot::Receiver));
    });
    assert_eq!(words, WORDS_OF_MESSAGE);
    let words = words_read_by(|| drop("(PRIX (model JET) ?prix)".parse::<ExprBuf>().unwrap()));
    assert_eq!(words, "PRIX model JET ?prix");
}
