//! A message as a flat list of tokens, without what does not count when two are compared.

use super::symbols;
use crate::syntax::{Expr, ExprKind, Performative};

/// The parameters of a whole message that say where it goes, and not what it means.
const ENVELOPE: [&str; 11] = [
    "sender",
    "sender-identifier",
    "receiver",
    "receivers",
    "receiver-identifier",
    "reply-with",
    "in-reply-to",
    "receipt",
    "token",
    "delivery",
    "kqml-match",
];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Token {
    /// A bracket or a quotation mark.
    Mark(char),
    Word(String),
    /// A string, or the part of one between two numbered symbols.
    Text(String),
    /// A numbered symbol inside a string.
    Embedded(String),
    /// The `:reply-with` of a wrapped message.
    Label(String),
    /// The `:in-reply-to` of a wrapped message.
    Quoted(String),
}

/// `word` without a package prefix such as `common-lisp-user::`.
pub fn bare(word: &str) -> &str {
    word.rsplit(':').next().unwrap_or(word)
}

/// The names of parameters as [`of`] takes them: without their colons, and in lower case.
pub fn keys(names: &[String]) -> Vec<String> {
    names.iter().map(|name| name.strip_prefix(':').unwrap_or(name).to_ascii_lowercase()).collect()
}

/// The value of a label. One that is `nil` counts as absent.
pub fn label<'a>(message: &'a Performative, key: &str) -> Option<Expr<'a>> {
    message.get(key).filter(|label| !label.is("nil"))
}

/// Where `part` starts in `text`, of which it is a slice.
pub fn offset(text: &str, part: &str) -> usize {
    part.as_ptr().addr() - text.as_ptr().addr()
}

/// A message's tokens, and the slice of its text that each was made from.
#[derive(Default)]
pub struct Shape<'a> {
    pub tokens: Vec<Token>,
    pub sources: Vec<&'a str>,
}

impl<'a> Shape<'a> {
    fn push(&mut self, token: Token, source: &'a str) {
        self.tokens.push(token);
        self.sources.push(source);
    }

    fn push_word(&mut self, word: &'a str) {
        let (package, name) = symbols::split_package(word);
        if !package.is_empty() {
            self.push(Token::Word(package.into()), package);
        }
        self.push(Token::Word(name.into()), name);
    }

    fn push_string(&mut self, string: Expr<'a>) {
        let (text, mut rest) = (string.text(), string.as_str()[1..].chars());
        // Takes the spelling of the next piece of the text.
        let mut source_of = |piece: &str| {
            let source = rest.as_str();
            for _ in piece.chars() {
                if rest.next() == Some('\\') {
                    rest.next();
                }
            }
            &source[..source.len() - rest.as_str().len()]
        };
        let mut done = 0;
        for place in symbols::inside(&text) {
            let (before, symbol) = (&text[done..place.start], &text[place.clone()]);
            self.push(Token::Text(before.into()), source_of(before));
            self.push(Token::Embedded(symbol.into()), source_of(symbol));
            done = place.end;
        }
        self.push(Token::Text(text[done..].into()), source_of(&text[done..]));
    }
}

enum Next<'a> {
    Expr(Expr<'a>),
    Token(Token, &'a str),
}

/// The tokens of `message`. At every level, keyword arguments are sorted, and those in `ignored`
/// are left out.
pub fn of(message: &Performative, ignored: &[String]) -> Vec<Token> {
    with_sources(message, ignored).tokens
}

pub fn with_sources<'a>(message: &'a Performative, ignored: &[String]) -> Shape<'a> {
    let mut shape = Shape::default();
    shape.push(Token::Word(bare(message.verb()).into()), message.verb());
    let is_envelope = |key: &str| ENVELOPE.iter().any(|own| own.eq_ignore_ascii_case(key));
    let mut stack = Vec::new();
    push_pairs(message.params().filter(|(key, _)| !is_envelope(key)), ignored, &mut stack);
    while let Some(next) = stack.pop() {
        match next {
            Next::Token(token, source) => shape.push(token, source),
            Next::Expr(expr) => match expr.kind() {
                ExprKind::Word => shape.push_word(expr.as_str()),
                ExprKind::String => shape.push_string(expr),
                _ => {
                    let text = expr.as_str();
                    let last = text.char_indices().next_back().map_or(0, |(at, _)| at);
                    stack.push(Next::Token(Token::Mark(')'), &text[last..]));
                    push_items(expr, ignored, &mut stack);
                    shape.push(Token::Mark(text.chars().next().unwrap_or('(')), text);
                }
            },
        }
    }
    shape
}

fn push_items<'a>(list: Expr<'a>, ignored: &[String], stack: &mut Vec<Next<'a>>) {
    let mut items: Vec<_> = list.items().collect();
    let mut pairs = Vec::new();
    while let [.., key, value] = items[..]
        && let Some(key) = key.as_keyword()
    {
        pairs.push((key, value));
        items.truncate(items.len() - 2);
    }
    push_pairs(pairs.into_iter().rev(), ignored, stack);
    stack.extend(items.into_iter().rev().map(Next::Expr));
}

fn push_pairs<'a>(
    pairs: impl Iterator<Item = (&'a str, Expr<'a>)>,
    ignored: &[String],
    stack: &mut Vec<Next<'a>>,
) {
    let pairs = pairs.map(|(source, value)| (source.to_ascii_lowercase(), source, value));
    let mut pairs: Vec<_> = pairs.filter(|(key, ..)| !ignored.contains(key)).collect();
    pairs.sort_by(|left, right| left.0.cmp(&right.0));
    for (key, source, value) in pairs.into_iter().rev() {
        stack.push(match key.as_str() {
            "reply-with" => Next::Token(Token::Label(value.as_str().into()), value.as_str()),
            "in-reply-to" => Next::Token(Token::Quoted(value.as_str().into()), value.as_str()),
            _ => Next::Expr(value),
        });
        stack.push(Next::Token(Token::Word(format!(":{key}")), source));
    }
}
