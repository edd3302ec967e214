//! Any bytes can be read, and whatever is read can be printed and read again.
//!
//! The first byte chooses one check and one reader.

#![cfg_attr(fuzzing, no_main)]

#[path = "parse/api.rs"]
mod api;

use kqml::generate::Generator;
use kqml::syntax::{Encoding, Event, Reader};
use kqml::{Expr, ExprBuf, Performative};
use kqml_fuzz::{assert_well_formed, fed};

const MAY_CHANGE: &str = "\u{feff}\"\\#0123456789:";
const ENCODINGS: [&str; 4] = ["utf-8", "latin1", "shift_jis", "utf-16le"];

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(|input: &[u8]| run(input));

pub fn run(input: &[u8]) {
    let Some((&choice, input)) = input.split_first() else { return };
    let (check, reads_expressions, variant) = (choice % 8, choice & 8 != 0, choice >> 4);
    let reader = || {
        let reader = match variant % 4 {
            0 => Reader::socket(),
            1 => Reader::typed(),
            _ => Reader::file(),
        };
        fed(reader.expressions(reads_expressions).strict(variant == 15), input)
    };
    match check {
        0 => check_diagnostics(reader()),
        1 => check_printing(reader()),
        2 | 3 => check_formatting(reader()),
        4 => check_comments(&String::from_utf8_lossy(input), reads_expressions),
        5 => check_api(reader()),
        6 => check_decoding(ENCODINGS[usize::from(variant % 4)].parse().unwrap(), input),
        _ => check_generated(Generator::from_bytes(input), variant),
    }
}

fn check_diagnostics(reader: Reader) {
    for event in reader {
        if let Event::Diagnostic(diagnostic) = event {
            assert_well_formed(&diagnostic);
        }
    }
}

fn check_printing(reader: Reader) {
    for event in reader {
        match event {
            Event::Message(message) => check_message(&message),
            Event::Expr(expr) => check_expression(expr.as_expr()),
            _ => {}
        }
    }
}

fn check_formatting(mut reader: Reader) {
    while let Some(event) = reader.next() {
        let (expr, is_expression) = match &event {
            Event::Message(message) => (message.as_expr(), false),
            Event::Expr(expr) => (expr.as_expr(), true),
            _ => continue,
        };
        let pretty = reader.pretty().expect("what was read has a pretty form");
        let (again, pretty_again) =
            format(&pretty, is_expression).unwrap_or_else(|| panic!("{pretty:?} cannot be read"));
        assert_same(again.as_expr(), expr);
        assert_eq!(pretty_again, pretty, "formatting is idempotent");
    }
}

fn check_api(reader: Reader) {
    for event in reader {
        match event {
            Event::Message(message) => api::check_edits(&message),
            Event::Expr(expr) => api::check_parts(expr.as_expr()),
            _ => {}
        }
    }
}

/// A file gives the same messages as its decoded text does.
fn check_decoding(encoding: Encoding, input: &[u8]) {
    let reader = fed(Reader::file().encoding(encoding), input);
    let messages = |reader: Reader| reader.filter(|event| matches!(event, Event::Message(_)));
    match encoding.decode(input) {
        Ok(text) => assert!(messages(reader).eq(messages(fed(Reader::file(), text.as_bytes())))),
        Err(error) => {
            assert_well_formed(&error);
            check_diagnostics(reader);
        }
    }
}

/// The reader agrees with the generator on what is KQML.
fn check_generated(mut generator: Generator<'_>, variant: u8) {
    let read = |text: &str| text.parse::<Performative>();
    match variant % 4 {
        0 => check_message(&read(&generator.message()).unwrap()),
        1 => check_formatting(fed(Reader::socket(), generator.message().as_bytes())),
        2 => assert_well_formed(&read(&generator.broken_message()).unwrap_err()),
        _ => {
            let text = generator.strict_message();
            let mut reader = fed(Reader::socket().strict(true), text.as_bytes());
            let first = reader.find(|event| !is_warning(event));
            assert!(matches!(first, Some(Event::Message(_))), "{text:?} gave {first:?}");
        }
    }
}

fn check_message(message: &Performative) {
    for printed in [format!("{message}"), format!("{message:#}")] {
        let again: Performative = printed.parse().expect("a printed message can be read");
        assert_same(again.as_expr(), message.as_expr());
    }
    assert_eq!(Performative::from_expr(message.as_expr()).as_ref(), Some(message));
}

fn check_expression(expr: Expr<'_>) {
    for printed in [format!("{expr}"), format!("{expr:#}")] {
        let again: ExprBuf = printed.parse().expect("a printed expression can be read");
        assert_same(again.as_expr(), expr);
    }
}

/// Equal, and also spelled and divided alike, which equality does not ask.
fn assert_same(left: Expr<'_>, right: Expr<'_>) {
    assert_eq!(left, right);
    assert!(left.descendants().map(Expr::as_str).eq(right.descendants().map(Expr::as_str)));
}

/// The only message or expression in `text`, and its pretty form.
fn format(text: &str, reads_expressions: bool) -> Option<(ExprBuf, String)> {
    let mut reader = fed(Reader::socket().expressions(reads_expressions), text.as_bytes());
    let expr = match reader.find(|event| !is_warning(event))? {
        Event::Message(message) => message.into(),
        Event::Expr(expr) => expr,
        _ => return None,
    };
    let pretty = reader.pretty()?;
    reader.next().is_none().then_some((expr, pretty))
}

fn is_warning(event: &Event) -> bool {
    matches!(event, Event::Diagnostic(diagnostic) if diagnostic.is_warning())
}

/// Formatting loses nothing, so no comment either: only white space and the spelling of strings
/// may change, and a lone colon may pass a comment to join its name.
fn check_comments(source: &str, reads_expressions: bool) {
    let Some((_, pretty)) = format(source, reads_expressions) else { return };
    let has_text_around = fed(Reader::file().expressions(true), source.as_bytes()).count() > 1;
    if has_text_around || !source.starts_with('(') {
        return;
    }
    let substance =
        |text: &str| text.replace(|c: char| c.is_whitespace() || MAY_CHANGE.contains(c), "");
    assert_eq!(substance(&pretty), substance(source), "formatting {source:?} gave {pretty:?}");
}
