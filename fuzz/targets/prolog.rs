//! Prolog text is refused with a place, or else it is printed in a form that reads back the same.

#![cfg_attr(fuzzing, no_main)]

use kqml::knowledge::KnowledgeBase;
use kqml::{ExprBuf, Performative};
use kqml_fuzz::{assert_well_formed, from_kqml};

/// The answer to a question that always holds, and has `text` as the form of its answer.
fn echo_aspect(text: &str) -> Option<Performative> {
    ask(&format!(":content \"true\" :aspect {}", ExprBuf::string(text)))
}

/// The answer to `goal`, which is the goal itself if it holds and binds nothing.
fn echo_goal(goal: &str) -> Option<Performative> {
    ask(&format!(":content {}", ExprBuf::string(goal)))
}

fn ask(parameters: &str) -> Option<Performative> {
    let question =
        from_kqml(&format!("(ask-one :sender me :reply-with q :language prolog {parameters})"))?;
    let mut sent = KnowledgeBase::new().handle(&question);
    assert_eq!(sent.len(), 1, "{sent:?}");
    sent.pop()
}

fn field(message: &Performative, key: &str) -> Option<String> {
    Some(message.get(key)?.text().into())
}

/// The line and the column in the comment of a syntax error.
fn place_in(comment: &str) -> Option<(u64, u64)> {
    let (line, rest) = comment.split_once("at line ")?.1.split_once(", column ")?;
    Some((line.parse().ok()?, rest.split_once(':')?.0.parse().ok()?))
}

fn assert_within(text: &str, (line, column): (u64, u64)) {
    let lines = 1 + text.matches(['\n', '\r']).count() as u64;
    assert!((1..=lines).contains(&line), "line {line}");
    assert!((1..=1 + text.len() as u64).contains(&column), "column {column}");
}

/// A base holds a clause only once, whatever its variables are called.
fn assert_same_term(text: &str, printed: &str) {
    // Before a question, `?-` is no part of the term.
    if text.contains("?-") && !text.starts_with(char::is_alphanumeric) {
        return;
    }
    let mut base = KnowledgeBase::new();
    let mut add = |term| base.add_prolog(&format!("t(({term}\n)).")).is_ok_and(|it| it.is_empty());
    // A text with a final stop, or one that is nearly too deep, cannot be put inside a clause.
    if add(text) && add(printed) {
        assert_eq!(base.len(), 1, "{text:?} is printed as {printed:?}, which is another term");
    }
}

fn check_term(text: &str, echo: fn(&str) -> Option<Performative>) {
    let Some(answer) = echo(text) else { return };
    let Some(printed) = field(&answer, "content") else {
        let comment = field(&answer, "comment").unwrap();
        match field(&answer, "reason").as_deref() {
            Some("syntax") => assert_within(text, place_in(&comment).unwrap()),
            // An `:aspect` may have no variables of its own, so this term goes inside a goal.
            Some("invalid") if comment.starts_with("the :aspect has") => {
                check_term(&format!("true ; t(({text}\n))"), echo_goal);
            }
            reason => assert_eq!(reason, Some("too-large"), "{answer}"),
        }
        return;
    };
    let again = echo(&printed).unwrap();
    assert_eq!(field(&again, "content").as_ref(), Some(&printed), "{text:?} comes to {again}");
    assert_same_term(text, &printed);
}

fn check_program(text: &str) {
    match KnowledgeBase::new().add_prolog(text) {
        Ok(skipped) => {
            for (line, _) in skipped {
                assert_within(text, (line, 1));
            }
        }
        Err(error) => {
            assert_well_formed(&error);
            assert_within(text, (error.line(), error.column()));
        }
    }
}

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(|input: &[u8]| run(input));

pub fn run(input: &[u8]) {
    let Ok(text) = std::str::from_utf8(input) else { return };
    check_term(text, echo_aspect);
    check_program(text);
}
