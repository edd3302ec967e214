//! A message as a flat list of tokens, without what does not count when two are compared.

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
    Text(String),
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

enum Next<'a> {
    Expr(Expr<'a>),
    Token(Token),
}

/// The tokens of `message`. At every level, keyword arguments are sorted, and those in `ignored`
/// are left out.
pub fn of(message: &Performative, ignored: &[String]) -> Vec<Token> {
    let mut tokens = vec![Token::Word(bare(message.verb()).into())];
    let is_envelope = |key: &str| ENVELOPE.iter().any(|own| own.eq_ignore_ascii_case(key));
    let mut stack = Vec::new();
    push_pairs(message.params().filter(|(key, _)| !is_envelope(key)), ignored, &mut stack);
    while let Some(next) = stack.pop() {
        tokens.push(match next {
            Next::Token(token) => token,
            Next::Expr(expr) => match expr.kind() {
                ExprKind::Word => Token::Word(expr.as_str().into()),
                ExprKind::String => Token::Text(expr.text().into()),
                _ => {
                    stack.push(Next::Token(Token::Mark(')')));
                    push_items(expr, ignored, &mut stack);
                    Token::Mark(expr.as_str().chars().next().unwrap_or('('))
                }
            },
        });
    }
    tokens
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
    let pairs = pairs.map(|(key, value)| (key.to_ascii_lowercase(), value));
    let mut pairs: Vec<_> = pairs.filter(|(key, _)| !ignored.contains(key)).collect();
    pairs.sort_by(|left, right| left.0.cmp(&right.0));
    for (key, value) in pairs.into_iter().rev() {
        stack.push(match key.as_str() {
            "reply-with" => Next::Token(Token::Label(value.as_str().into())),
            "in-reply-to" => Next::Token(Token::Quoted(value.as_str().into())),
            _ => Next::Expr(value),
        });
        stack.push(Next::Token(Token::Word(format!(":{key}"))));
    }
}
