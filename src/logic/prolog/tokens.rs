//! Prolog's tokens, as nom parsers, and its operators.

use nom::branch::alt;
use nom::bytes::complete::{tag, take_till, take_until, take_while, take_while_m_n, take_while1};
use nom::character::complete::{
    anychar, char, digit1, hex_digit1, none_of, oct_digit1, one_of, satisfy,
};
use nom::combinator::{map_opt, opt, recognize, value};
use nom::multi::{fold_many0, many0_count};
use nom::sequence::{delimited, preceded, terminated};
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

    const fn rightward(spelling: &'static str, priority: u16) -> Self {
        Operator { right: priority, ..Self::infix(spelling, priority) }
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
pub(super) const OPERATORS: &[Operator] = &[
    Operator::infix(":-", CLAUSE).meaning("<="),
    Operator::infix("-->", CLAUSE),
    Operator::infix("=>", CLAUSE).meaning("|=>|"),
    Operator::prefix(":-", CLAUSE),
    // The bars keep KIF from reading it as a variable.
    Operator::prefix("?-", CLAUSE).meaning("|?-|"),
    Operator::prefix("table", 1150),
    Operator::prefix("dynamic", 1150),
    Operator::prefix("discontiguous", 1150),
    Operator::prefix("initialization", 1150),
    Operator::prefix("meta_predicate", 1150),
    Operator::prefix("multifile", 1150),
    Operator::infix(";", 1100).meaning("or"),
    Operator::rightward("->", 1050),
    Operator::rightward("*->", 1050),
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
    Operator::infix("=@=", 700),
    Operator::infix("\\=@=", 700),
    Operator::infix("as", 700),
    Operator::leftward("/\\", 500),
    Operator::leftward("\\/", 500),
    Operator::leftward("xor", 500),
    Operator::leftward("+", 500),
    Operator::leftward("-", 500),
    Operator::leftward("*", 400),
    Operator::leftward("/", 400),
    Operator::leftward("//", 400),
    Operator::leftward("mod", 400),
    Operator::leftward("rem", 400),
    Operator::leftward("div", 400),
    Operator::leftward("rdiv", 400),
    Operator::leftward("<<", 400),
    Operator::leftward(">>", 400),
    Operator::infix("**", 200),
    Operator::rightward("^", 200),
    Operator::rightward(":", 200),
    Operator::prefix("+", 200),
    Operator::prefix("\\", 200),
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

/// An integer that is not in decimal: `0xff`, `0o7`, `0b1`, or the code of a character, `0'a`.
pub(super) fn coded_integer(input: &str) -> Parsed<'_, u128> {
    let digits = |prefix, radix| {
        let run = take_while1(move |digit: char| digit.is_digit(radix));
        map_opt(preceded(tag(prefix), run), move |run| u128::from_str_radix(run, radix).ok())
    };
    let character = alt((escape, value('\'', tag("''")), none_of("\\\n")));
    let code = preceded(tag("0'"), character).map(u128::from);
    alt((code, digits("0x", 16), digits("0o", 8), digits("0b", 2))).parse(input)
}

/// A backslash, and what follows it in quotes.
fn escape(input: &str) -> Parsed<'_, char> {
    let code = |radix| move |digits| char::from_u32(u32::from_str_radix(digits, radix).ok()?);
    let hexadecimal = alt((
        delimited(char('x'), hex_digit1, opt(char('\\'))),
        preceded(char('u'), take_while_m_n(4, 4, |digit: char| digit.is_ascii_hexdigit())),
    ));
    let octal = terminated(oct_digit1, opt(char('\\')));
    let letter = map_opt(anychar, |escaped| match escaped {
        'a' => Some('\x07'),
        'b' => Some('\x08'),
        'e' => Some('\x1b'),
        'f' => Some('\x0c'),
        'n' => Some('\n'),
        'r' => Some('\r'),
        's' => Some(' '),
        't' => Some('\t'),
        'v' => Some('\x0b'),
        '\\' | '\'' | '"' | '`' => Some(escaped),
        _ => None,
    });
    let escaped = alt((letter, map_opt(hexadecimal, code(16)), map_opt(octal, code(8))));
    preceded(char('\\'), escaped).parse(input)
}

/// The characters between two of `quote`, on one line. A backslash at its end joins the next.
pub(super) fn quoted(quote: char, input: &str) -> Parsed<'_, String> {
    let doubled = value(quote, (char(quote), char(quote)));
    let ends = [quote, '\\', '\n', '\r'];
    let join = value(None, (char('\\'), opt(char('\r')), char('\n')));
    let characters = fold_many0(
        alt((alt((escape, doubled, none_of(&ends[..]))).map(Some), join)),
        String::new,
        |mut text, character| {
            text.extend(character);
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
