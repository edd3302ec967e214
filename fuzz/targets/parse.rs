//! Any bytes can be read, and whatever is read can be printed and read again.

#![cfg_attr(fuzzing, no_main)]

use kqml::syntax::{Event, Reader};
use kqml::{Expr, ExprBuf, Performative};
use kqml_fuzz::{assert_well_formed, fed};

const MAY_CHANGE: &str = "\u{feff}\"\\#0123456789:";

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(|input: &[u8]| run(input));

pub fn run(input: &[u8]) {
    for reads_expressions in [false, true] {
        check_events(fed(Reader::file().expressions(reads_expressions), input));
        check_events(fed(Reader::typed().expressions(reads_expressions), input));
        check_events(fed(Reader::socket().expressions(reads_expressions), input));
        if let Ok(text) = std::str::from_utf8(input) {
            check_comments(text, reads_expressions);
        }
    }
}

fn check_events(mut reader: Reader) {
    while let Some(event) = reader.next() {
        let (expr, is_expression) = match &event {
            Event::Message(message) => {
                check_message(message);
                (message.as_expr(), false)
            }
            Event::Expr(expr) => (expr.as_expr(), true),
            Event::Diagnostic(diagnostic) => {
                assert_well_formed(diagnostic);
                continue;
            }
            _ => continue,
        };
        check_expression(expr);
        let pretty = reader.pretty().expect("what was read has a pretty form");
        let (again, pretty_again) = format(&pretty, is_expression).expect("it can be read");
        assert_same(again.as_expr(), expr);
        assert_eq!(pretty_again, pretty, "formatting is idempotent");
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
