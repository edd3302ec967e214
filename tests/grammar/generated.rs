//! The generator, held to the files in `grammar/` and to the reader.

use std::collections::{BTreeMap, BTreeSet};

use abnf::types::Node;
use abnf_to_pest::PestyRule;
use kqml::generate::Generator;
use kqml::syntax::{Event, Reader};
use kqml::{ExprBuf, Filter, Message, Performative};

use crate::{ACCEPTED, Random, STRICT, has_long_count, machine_of, rules_of};

type Write = fn(&mut Generator<'_>) -> String;
const GOOD: Write = |generator| generator.message();
const OF_1993: Write = |generator| generator.strict_message();
const BROKEN: Write = |generator| generator.broken_message();

fn seeded(seed: u64, count: usize, write: Write) -> Vec<String> {
    let mut generator = Generator::seeded(seed);
    (0..count).map(|_| write(&mut generator)).collect()
}

/// Input as a fuzzer gives it: random bytes, and runs of one byte.
fn fuzzers_bytes() -> Vec<Vec<u8>> {
    let mut random = Random(1);
    let mixed = (0..2000).map(|n| (0..n % 300).map(|_| random.below(256) as u8).collect());
    mixed.chain((0..=255).map(|byte| vec![byte; 2000])).collect()
}

fn samples(write: Write) -> Vec<String> {
    let mut texts = seeded(1, 5000, write);
    texts.extend(fuzzers_bytes().iter().map(|bytes| write(&mut Generator::from_bytes(bytes))));
    texts
}

/// The messages and the errors in `text`.
fn read(mut reader: Reader, text: &str) -> (Vec<Performative>, Vec<String>) {
    reader.feed(text.as_bytes());
    reader.finish();
    let (mut messages, mut errors) = (Vec::new(), Vec::new());
    for event in reader {
        match event {
            Event::Message(message) => messages.push(message),
            Event::Diagnostic(error) if !error.is_warning() => errors.push(error.to_string()),
            _ => {}
        }
    }
    (messages, errors)
}

/// Makes a rule of each alternative, option and repeated part, so that a parse shows which it took.
fn name_branches(rule: &str, node: &mut Node, named: &mut Vec<(String, PestyRule)>) {
    let (parts, are_branches) = match node {
        Node::Alternatives(parts) => (&mut parts[..], true),
        Node::Concatenation(parts) => (&mut parts[..], false),
        Node::Optional(part) | Node::Repetition { node: part, .. } => {
            (std::slice::from_mut(&mut **part), true)
        }
        Node::Group(part) => (std::slice::from_mut(&mut **part), false),
        _ => return,
    };
    for part in parts {
        name_branches(rule, part, named);
        if are_branches {
            let name = format!("{rule}_{}", named.len());
            let node = std::mem::replace(part, Node::Rulename(name.clone()));
            named.push((name, PestyRule { silent: false, node }));
        }
    }
}

/// The rules and branches of a grammar that no text takes. Every text must be a sentence of it.
fn unreached(abnf: &str, start: &str, texts: &[String]) -> Vec<String> {
    let (mut rules, mut branches) = (rules_of(abnf), Vec::new());
    // The branches of `counted` are only the lengths that `rules_of` spells out.
    for (name, rule) in rules.iter_mut().filter(|(name, _)| name != "counted") {
        name_branches(name, &mut rule.node, &mut branches);
    }
    rules.extend(branches);
    let mut unreached: BTreeMap<_, _> = rules.iter().cloned().collect();
    // `rules_of` adds ALPHA even to a grammar that does not use it.
    unreached.retain(|name, _| !name.starts_with("ALPHA") || abnf.contains("ALPHA"));
    let machine = machine_of(rules, start);
    for text in texts.iter().filter(|text| !has_long_count(text)) {
        let parse = machine.parse("whole", text).unwrap_or_else(|_| panic!("{text:?} is refused"));
        for taken in parse.flatten() {
            unreached.remove(taken.as_rule());
        }
    }
    unreached.iter().map(|(name, rule)| format!("{name} = {}", rule.node)).collect()
}

#[test]
fn messages_take_every_branch_of_their_grammar() {
    assert_eq!(unreached(ACCEPTED, "text", &seeded(1, 2000, GOOD)), [""; 0]);
    assert_eq!(unreached(STRICT, "message", &seeded(1, 1000, OF_1993)), [""; 0]);
}

#[test]
fn a_branch_that_is_not_taken_is_found() {
    let mut texts = seeded(1, 1000, OF_1993);
    texts.retain(|text| !text.contains('~'));
    let unreached = unreached(STRICT, "message", &texts);
    assert!(matches!(&unreached[..], [only] if only.contains('~')), "{unreached:?}");
}

#[test]
fn good_messages_read_alone_and_in_a_row_and_print_back() {
    for (write, is_strict) in [(GOOD, false), (OF_1993, true)] {
        let texts = samples(write);
        let mut expected = Vec::new();
        for text in &texts {
            let message: Performative = text.parse().unwrap_or_else(|e| panic!("{text:?}: {e}"));
            for printed in [format!("{message}"), format!("{message:#}")] {
                assert_eq!(printed.parse().ok().as_ref(), Some(&message), "{text:?}");
            }
            assert!(Message::try_from(message.clone()).is_ok(), "{text:?}");
            expected.push(message);
        }
        for reader in [Reader::file(), Reader::socket()] {
            let (messages, errors) = read(reader.strict(is_strict), &texts.join("\n"));
            assert_eq!(errors, [""; 0]);
            assert!(messages == expected);
        }
    }
}

#[test]
fn a_broken_message_is_one_line_with_one_error_and_no_message() {
    let mut problems = BTreeSet::new();
    for text in samples(BROKEN) {
        assert!(!text.contains(|c: char| c.is_control() || c == '\u{2028}'), "{text:?}");
        for reader in [Reader::file(), Reader::socket()] {
            let (messages, errors) = read(reader, &format!("{text}\n"));
            assert!(messages.is_empty() && errors.len() == 1, "{text:?}: {messages:?} {errors:?}");
            problems.extend(errors);
        }
    }
    let kinds = [
        "list is never closed",
        "string is never closed",
        "comment is never closed",
        "not closed on its line",
        "fewer characters",
        "nothing attached",
        "Lisp-only",
        "starts with a verb",
        "has no value",
        "parameter name is due",
        "outside any message",
        "full-width",
    ];
    for kind in kinds {
        assert!(problems.iter().any(|problem| problem.contains(kind)), "no error says {kind:?}");
    }
}

#[test]
fn expressions_and_filters_read() {
    for text in samples(|generator| generator.expression()) {
        let expr: ExprBuf = text.parse().unwrap_or_else(|error| panic!("{text:?}: {error}"));
        let list: ExprBuf = format!("({text} {text})").parse().unwrap();
        assert_eq!(list, ExprBuf::list([expr.clone(), expr]), "{text:?}");
    }
    let messages: Vec<Message> = seeded(2, 50, GOOD).iter().map(|it| it.parse().unwrap()).collect();
    let mut selective = 0;
    for text in samples(|generator| generator.filter()) {
        let filter: Filter = text.parse().unwrap_or_else(|error| panic!("{text:?}: {error}"));
        let passed = messages.iter().filter(|message| filter.matches(message)).count();
        selective += usize::from(0 < passed && passed < messages.len());
    }
    assert!(selective > 500, "only {selective} filters tell the messages apart");
}

/// People keep seeds in their tests and bug reports, so a change here breaks a promise.
#[test]
fn a_seed_always_gives_the_same_text() {
    let digest = |write| {
        let text = seeded(7, 1000, write).join("\n");
        text.bytes().fold(0_u32, |sum, byte| sum.wrapping_mul(31).wrapping_add(byte.into()))
    };
    assert_eq!([GOOD, OF_1993, BROKEN].map(digest), [456_966_181, 4_274_254_601, 4_157_939_421]);
    assert_ne!(seeded(7, 10, GOOD), seeded(8, 10, GOOD));
}

#[cfg(feature = "arbitrary")]
#[test]
fn arbitrary_values_are_the_generators_and_leave_the_other_bytes() {
    use arbitrary::Unstructured;

    for bytes in fuzzers_bytes() {
        let (mut input, mut generator) = (Unstructured::new(&bytes), Generator::from_bytes(&bytes));
        let (expr, kqml, filter): (ExprBuf, Performative, Filter) = input.arbitrary().unwrap();
        assert_eq!(expr, generator.expression().parse::<ExprBuf>().unwrap());
        assert_eq!(kqml, generator.message().parse::<Performative>().unwrap());
        assert_eq!(filter.to_string(), generator.filter().parse::<Filter>().unwrap().to_string());
        assert_eq!(input.take_rest(), generator.unused());

        let message = || Unstructured::new(&bytes).arbitrary::<Message>().unwrap();
        let written: Performative = Generator::from_bytes(&bytes).message().parse().unwrap();
        assert_eq!(message().performative(), &written);
        assert_eq!(serde_json::json!(message()), serde_json::json!(message()));
    }
}
