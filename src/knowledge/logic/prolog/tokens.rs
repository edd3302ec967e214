//! Prolog's tokens, as nom parsers, and its operators.

use nom::branch::alt;
use nom::bytes::complete::{tag, take_till, take_until, take_while, take_while1};
use nom::character::complete::{anychar, char, digit1, none_of, one_of, satisfy};
use nom::combinator::{map_opt, opt, recognize, value};
use nom::multi::{fold_many0, many0_count};
use nom::sequence::{delimited, preceded};
use nom::{IResult, Parser};

type Parsed<'a, T = &'a str> = IResult<&'a str, T, ()>;

/// The priority of a whole clause, and of an argument.
pub(super) const CLAUSE: u16 = 1200;
pub(super) const ARGUMENT: u16 = 999;

#[derive(Clone, Copy)]
pub(super) struct Operator {
    pub spelling: &'static str,
    /// The word that heads its term.
    pub word: &'static str,
    pub priority: u16,
    /// The highest priority that its left operand can have. A prefix operator has none.
    pub left: Option<u16>,
    pub right: u16,
}

impl Operator {
    const fn infix(spelling: &'static str, priority: u16) -> Self {
        Operator {
            spelling,
            word: spelling,
            priority,
            left: Some(priority - 1),
            right: priority - 1,
        }
    }

    const fn leftward(spelling: &'static str, priority: u16) -> Self {
        Operator { left: Some(priority), ..Self::infix(spelling, priority) }
    }

    const fn prefix(spelling: &'static str, priority: u16) -> Self {
        Operator { spelling, word: spelling, priority, left: None, right: priority }
    }

    const fn meaning(self, word: &'static str) -> Self {
        Operator { word, ..self }
    }

    /// Whether a run of it makes one term, as `a, b, c` makes `(and a b c)`.
    pub fn is_chain(self) -> bool {
        matches!(self.word, "and" | "or")
    }
}

/// Where two have one word, the first is printed. `&` and `not` are AgentSpeak's.
pub(super) const OPERATORS: [Operator; 37] = [
    Operator::infix(":-", CLAUSE).meaning("<="),
    Operator::prefix(":-", CLAUSE),
    // The bars keep KIF from reading it as a variable.
    Operator::prefix("?-", CLAUSE).meaning("|?-|"),
    Operator::prefix("table", 1150),
    Operator::prefix("dynamic", 1150),
    Operator::prefix("discontiguous", 1150),
    Operator::infix(";", 1100).meaning("or"),
    Operator::infix("->", 1050),
    Operator::infix(",", 1000).meaning("and"),
    Operator::infix("&", 1000).meaning("and"),
    Operator::prefix("\\+", 900).meaning("not"),
    Operator::prefix("not", 900),
    Operator::infix("=", 700),
    Operator::infix("\\=", 700),
    Operator::infix("==", 700),
    Operator::infix("\\==", 700),
    Operator::infix("is", 700),
    Operator::infix("<", 700),
    Operator::infix(">", 700),
    Operator::infix("=<", 700),
    Operator::infix(">=", 700),
    Operator::infix("=:=", 700),
    Operator::infix("=\\=", 700),
    Operator::infix("=..", 700),
    Operator::infix("@<", 700),
    Operator::infix("@>", 700),
    Operator::infix("@=<", 700),
    Operator::infix("@>=", 700),
    Operator::leftward("+", 500),
    Operator::leftward("-", 500),
    Operator::leftward("*", 400),
    Operator::leftward("/", 400),
    Operator::leftward("//", 400),
    Operator::leftward("mod", 400),
    Operator::infix("**", 200),
    Operator::infix("^", 200),
    Operator::prefix("-", 200),
];

pub(super) fn is_symbol(character: char) -> bool {
    !character.is_ascii_alphanumeric() && "+-*/\\^<>=~:.?@#&$".chars().any(|own| own == character)
}

pub(super) fn is_name_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

pub(super) fn starts_atom(character: char) -> bool {
    character.is_alphabetic() && !character.is_uppercase()
}

/// Skips white space and comments.
pub(super) fn skip_layout(input: &str) -> &str {
    let space = take_while1(|character: char| character.is_whitespace() || character == '\u{feff}');
    let line_comment = preceded(char('%'), take_till(|character| matches!(character, '\n' | '\r')));
    let block_comment = delimited(tag("/*"), take_until("*/"), tag("*/"));
    let skipped: Parsed<'_, usize> =
        many0_count(alt((space, line_comment, block_comment))).parse(input);
    skipped.map_or(input, |(rest, _)| rest)
}

pub(super) fn variable(input: &str) -> Parsed<'_> {
    let first = satisfy(|character| character.is_uppercase() || character == '_');
    recognize((first, take_while(is_name_character))).parse(input)
}

pub(super) fn number(input: &str) -> Parsed<'_> {
    let exponent = (one_of("eE"), opt(one_of("+-")), digit1);
    recognize((opt(char('-')), digit1, opt((char('.'), digit1)), opt(exponent))).parse(input)
}

/// An atom without quotes: a name, a run of symbols, `!` or `;`.
pub(super) fn bare_atom(input: &str) -> Parsed<'_> {
    let name = recognize((satisfy(starts_atom), take_while(is_name_character)));
    alt((name, take_while1(is_symbol), tag("!"), tag(";"))).parse(input)
}

/// The characters between two of `quote`, on one line.
pub(super) fn quoted(quote: char, input: &str) -> Parsed<'_, String> {
    let escape = map_opt(preceded(char('\\'), anychar), |escaped| match escaped {
        'n' => Some('\n'),
        'r' => Some('\r'),
        't' => Some('\t'),
        '\\' | '\'' | '"' | '`' => Some(escaped),
        _ => None,
    });
    let doubled = value(quote, (char(quote), char(quote)));
    let ends = [quote, '\\', '\n', '\r'];
    let characters = fold_many0(
        alt((escape, doubled, none_of(&ends[..]))),
        String::new,
        |mut text, character| {
            text.push(character);
            text
        },
    );
    delimited(char(quote), characters, char(quote)).parse(input)
}

/// The stop that ends a clause.
pub(super) fn full_stop(input: &str) -> Option<&str> {
    let rest = input.strip_prefix('.')?;
    (rest.is_empty() || rest.starts_with(|next: char| next.is_whitespace() || next == '%'))
        .then_some(rest)
}
