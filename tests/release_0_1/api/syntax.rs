//! The signatures of `kqml::syntax` in release 0.1. This file is never edited.

use kqml::syntax::{
    Builder, Diagnostic, Event, Expr, ExprBuf, ExprKind, InvalidWord, Items, Limits, Name,
    Performative, Printable, Reader,
};
use std::borrow::Cow;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::str::FromStr;

mod builder_type {
    use super::*;

    implements!(Builder: Send + Sync + Unpin + Debug);
    fn param(this: Builder, name: &str, value: impl Into<ExprBuf>) -> Builder {
        Builder::param(this, name, value)
    }
    fn build(this: Builder) -> Result<Performative, InvalidWord> {
        Builder::build(this)
    }
}

mod invalid_word_type {
    use super::*;

    implements!(
        InvalidWord: Send + Sync + Unpin + Clone + Debug + PartialEq + Eq + std::error::Error
            + Display
    );
}

mod diagnostic_type {
    use super::*;

    implements!(
        Diagnostic: Send + Sync + Unpin + Clone + Debug + PartialEq + Eq + Display
            + std::error::Error
    );
    fn is_warning(this: &Diagnostic) -> bool {
        Diagnostic::is_warning(this)
    }
    fn is_limit(this: &Diagnostic) -> bool {
        Diagnostic::is_limit(this)
    }
    fn problem(this: &Diagnostic) -> &str {
        Diagnostic::problem(this)
    }
    fn cure(this: &Diagnostic) -> Option<&str> {
        Diagnostic::cure(this)
    }
    fn line(this: &Diagnostic) -> u64 {
        Diagnostic::line(this)
    }
    fn column(this: &Diagnostic) -> u64 {
        Diagnostic::column(this)
    }
    fn excerpt(this: &Diagnostic) -> [&str; 3] {
        Diagnostic::excerpt(this)
    }
    fn into_warning(this: Diagnostic) -> Diagnostic {
        Diagnostic::into_warning(this)
    }
}

mod printable_type {
    use super::*;

    implements!(Printable<'static>: Send + Sync + Unpin + Clone + Copy + Debug + Display);
    fn fields(value: &'static str) -> Printable<'static> {
        Printable(value)
    }
}

mod expr_type {
    use super::*;

    implements!(
        Expr<'static>: Send + Sync + Unpin + Clone + Copy + PartialEq + Eq + Display + Debug
    );
    fn kind<'a>(this: Expr<'a>) -> ExprKind {
        Expr::kind(this)
    }
    fn as_str<'a>(this: Expr<'a>) -> &'a str {
        Expr::as_str(this)
    }
    fn as_word<'a>(this: Expr<'a>) -> Option<&'a str> {
        Expr::as_word(this)
    }
    fn as_keyword<'a>(this: Expr<'a>) -> Option<&'a str> {
        Expr::as_keyword(this)
    }
    fn as_string<'a>(this: Expr<'a>) -> Option<Cow<'a, str>> {
        Expr::as_string(this)
    }
    fn text<'a>(this: Expr<'a>) -> Cow<'a, str> {
        Expr::text(this)
    }
    fn is<'a>(this: Expr<'a>, word: &str) -> bool {
        Expr::is(this, word)
    }
    fn is_list<'a>(this: Expr<'a>) -> bool {
        Expr::is_list(this)
    }
    fn is_variable<'a>(this: Expr<'a>) -> bool {
        Expr::is_variable(this)
    }
    fn items<'a>(this: Expr<'a>) -> Items<'a> {
        Expr::items(this)
    }
    fn item<'a>(this: Expr<'a>, index: usize) -> Option<Expr<'a>> {
        Expr::item(this, index)
    }
    fn keywords<'a>(this: Expr<'a>) -> impl Iterator<Item = (&'a str, Expr<'a>)> {
        Expr::keywords(this)
    }
    fn get<'a>(this: Expr<'a>, name: &str) -> Option<Expr<'a>> {
        Expr::get(this, name)
    }
    fn descendants<'a>(this: Expr<'a>) -> impl Iterator<Item = Expr<'a>> {
        Expr::descendants(this)
    }
    fn to_buf<'a>(this: Expr<'a>) -> ExprBuf {
        Expr::to_buf(this)
    }
}

mod expr_buf_type {
    use super::*;

    implements!(
        ExprBuf: Send + Sync + Unpin + Clone + FromStr<Err = Diagnostic> + From<&'static str>
            + From<Expr<'static>> + From<i32> + From<i64> + From<u32> + From<u64> + From<usize>
            + From<f64> + PartialEq + Eq + Display + Debug + From<Performative>
    );
    fn word(text: &str) -> Result<ExprBuf, InvalidWord> {
        ExprBuf::word(text)
    }
    fn string(text: &str) -> ExprBuf {
        ExprBuf::string(text)
    }
    fn list<T: Into<ExprBuf>>(items: impl IntoIterator<Item = T>) -> ExprBuf {
        ExprBuf::list(items)
    }
    fn as_expr(this: &ExprBuf) -> Expr<'_> {
        ExprBuf::as_expr(this)
    }
}

mod expr_kind_type {
    use super::*;

    implements!(ExprKind: Send + Sync + Unpin + Clone + Copy + Debug + PartialEq + Eq);
    fn variants(value: ExprKind) {
        match value {
            ExprKind::Word => {}
            ExprKind::String => {}
            ExprKind::List => {}
            ExprKind::Quotation => {}
        }
    }
}

mod items_type {
    use super::*;

    implements!(
        Items<'static>: Send + Sync + Unpin + Clone + Debug + Iterator<Item = Expr<'static>>
    );
    fn keywords<'a>(this: Items<'a>) -> impl Iterator<Item = (&'a str, Expr<'a>)> {
        Items::keywords(this)
    }
}

mod name_type {
    use super::*;

    implements!(
        Name: Send + Sync + Unpin + Clone + Default + From<&'static str> + PartialEq + Eq + PartialEq<str>
            + PartialEq<&'static str> + Hash + Display + Debug
    );
    fn as_str(this: &Name) -> &str {
        Name::as_str(this)
    }
}

mod performative_type {
    use super::*;

    implements!(
        Performative: Send + Sync + Unpin + Clone + PartialEq + Eq + FromStr<Err = Diagnostic>
            + Display + Debug
    );
    fn builder(verb: &str) -> Builder {
        Performative::builder(verb)
    }
    fn verb(this: &Performative) -> &str {
        Performative::verb(this)
    }
    fn params(this: &Performative) -> impl Iterator<Item = (&str, Expr<'_>)> {
        Performative::params(this)
    }
    fn get<'s>(this: &'s Performative, name: &str) -> Option<Expr<'s>> {
        Performative::get(this, name)
    }
    fn with(
        this: &Performative,
        name: &str,
        value: impl Into<ExprBuf>,
    ) -> Result<Performative, InvalidWord> {
        Performative::with(this, name, value)
    }
    fn without(this: &Performative, name: &str) -> Performative {
        Performative::without(this, name)
    }
    fn as_str(this: &Performative) -> &str {
        Performative::as_str(this)
    }
    fn as_expr(this: &Performative) -> Expr<'_> {
        Performative::as_expr(this)
    }
    fn from_expr(expr: Expr<'_>) -> Option<Performative> {
        Performative::from_expr(expr)
    }
}

mod event_type {
    use super::*;

    implements!(Event: Send + Sync + Unpin + Clone + Debug + PartialEq + Eq);
    fn variants(value: Event) {
        match value {
            Event::Message(first) => {
                let _: Performative = first;
            }
            Event::Expr(first) => {
                let _: ExprBuf = first;
            }
            Event::Text(first) => {
                let _: String = first;
            }
            Event::Diagnostic(first) => {
                let _: Diagnostic = first;
            }
            _ => {}
        }
    }
}

mod limits_type {
    use super::*;

    implements!(Limits: Send + Sync + Unpin + Clone + Copy + Debug + PartialEq + Eq + Default);
    fn max_bytes(this: Limits, bytes: usize) -> Limits {
        Limits::max_bytes(this, bytes)
    }
    fn max_depth(this: Limits, levels: usize) -> Limits {
        Limits::max_depth(this, levels)
    }
}

mod reader_type {
    use super::*;

    implements!(Reader: Send + Sync + Unpin + Debug + Iterator<Item = Event>);
    fn file() -> Reader {
        Reader::file()
    }
    fn socket() -> Reader {
        Reader::socket()
    }
    fn limits(this: Reader, limits: Limits) -> Reader {
        Reader::limits(this, limits)
    }
    fn expressions(this: Reader, reads_expressions: bool) -> Reader {
        Reader::expressions(this, reads_expressions)
    }
    fn copies(this: Reader, reads_copies: bool) -> Reader {
        Reader::copies(this, reads_copies)
    }
    fn strict(this: Reader, is_strict: bool) -> Reader {
        Reader::strict(this, is_strict)
    }
    fn feed(this: &mut Reader, bytes: &[u8]) {
        Reader::feed(this, bytes)
    }
    fn finish(this: &mut Reader) {
        Reader::finish(this)
    }
    fn is_in_message(this: &Reader) -> bool {
        Reader::is_in_message(this)
    }
    fn buffered(this: &Reader) -> usize {
        Reader::buffered(this)
    }
    fn release_memory(this: &mut Reader) {
        Reader::release_memory(this)
    }
    fn is_log(this: &Reader) -> bool {
        Reader::is_log(this)
    }
    fn logged_sender(this: &Reader) -> Option<&str> {
        Reader::logged_sender(this)
    }
    fn logged_receiver(this: &Reader) -> Option<&str> {
        Reader::logged_receiver(this)
    }
    fn line(this: &mut Reader) -> u64 {
        Reader::line(this)
    }
    fn line_ends_before(this: &Reader) -> usize {
        Reader::line_ends_before(this)
    }
    fn diagnose(this: &mut Reader, problem: &str) -> Diagnostic {
        Reader::diagnose(this, problem)
    }
    fn pretty(this: &mut Reader) -> Option<String> {
        Reader::pretty(this)
    }
}
