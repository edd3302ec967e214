//! Atoms, and when two spellings are the same one.

use std::hash::{BuildHasher, Hash};
use std::sync::LazyLock;

use foldhash::fast::RandomState;
use smol_str::SmolStr;

use crate::syntax::{Caseless, Expr, ExprBuf, is_number};

/// Terms are other agents' text, so their hasher has a random seed.
pub(super) static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);

pub(super) fn hash_of(value: impl Hash) -> u64 {
    HASHER.hash_one(value)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// A word of KIF. It matches a word or a name in any case.
    Word,
    /// An atom of Prolog. It matches another only in the same case.
    Name,
    /// It matches any spelling of its value.
    Number,
    /// A number that has no decimal form. Its text is its lowest terms, such as `2/3`.
    Quotient,
    /// A string or a quotation, in its wire form.
    Literal,
}

#[derive(Clone, Debug)]
pub(crate) struct Atom {
    text: SmolStr,
    hash: u32,
    kind: Kind,
}

/// A number in the one form that all its spellings share.
#[derive(Default, PartialEq, Hash)]
struct Scientific {
    is_negative: bool,
    /// It has no zeros at either end.
    digits: SmolStr,
    exponent: i128,
}

impl Scientific {
    fn of(word: &str) -> Option<Self> {
        if !is_number(word) {
            return None;
        }
        let (mantissa, exponent) = word.split_once(['e', 'E']).unwrap_or((word, "0"));
        let places = mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len());
        let all: SmolStr = mantissa.chars().filter(char::is_ascii_digit).collect();
        let digits = all.trim_matches('0');
        if digits.is_empty() {
            return Some(Scientific::default());
        }
        let zeros = all.len() - all.trim_end_matches('0').len();
        let exponent = i128::from(exponent.parse::<i64>().ok()?) + zeros as i128 - places as i128;
        Some(Scientific { is_negative: word.starts_with('-'), digits: digits.into(), exponent })
    }
}

impl Atom {
    /// A word or a number.
    pub(super) fn word(text: &str) -> Self {
        match Scientific::of(text) {
            Some(value) => Atom::new(text, hash_of(value), Kind::Number),
            None => Atom::new(text, hash_of(Caseless(text)), Kind::Word),
        }
    }

    pub(super) fn name(text: &str) -> Self {
        Atom::new(text, hash_of(Caseless(text)), Kind::Name)
    }

    pub(super) fn quotient(text: &str) -> Self {
        Atom::new(text, hash_of(text), Kind::Quotient)
    }

    pub(super) fn literal(expr: Expr<'_>) -> Self {
        Atom::new(expr.as_str(), hash_of(expr), Kind::Literal)
    }

    fn new(text: &str, hash: u64, kind: Kind) -> Self {
        Atom { text: text.into(), hash: hash as u32, kind }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub(super) fn kind(&self) -> Kind {
        self.kind
    }

    pub(super) fn fingerprint(&self) -> u32 {
        self.hash
    }

    pub fn is_word(&self) -> bool {
        matches!(self.kind, Kind::Word | Kind::Name | Kind::Number)
    }

    /// Whether it matches `name`, taken as an atom of Prolog.
    pub(super) fn is(&self, name: &str) -> bool {
        match self.kind {
            Kind::Word => self.text.eq_ignore_ascii_case(name),
            Kind::Name => self.text == name,
            _ => false,
        }
    }

    /// A string or a quotation, as an expression.
    pub(super) fn to_expr(&self) -> ExprBuf {
        self.text.parse().unwrap_or_else(|_| ExprBuf::string(&self.text))
    }

    #[cold]
    fn is_spelled_otherwise(&self, other: &Self) -> bool {
        match (self.kind, other.kind) {
            (Kind::Word, Kind::Word | Kind::Name) | (Kind::Name, Kind::Word) => {
                Caseless(&self.text) == Caseless(&other.text)
            }
            (Kind::Number, Kind::Number) => {
                Scientific::of(&self.text) == Scientific::of(&other.text)
            }
            (Kind::Literal, Kind::Literal) => self.to_expr() == other.to_expr(),
            _ => false,
        }
    }
}

impl PartialEq for Atom {
    fn eq(&self, other: &Self) -> bool {
        self.hash == other.hash
            && (self.kind == other.kind && self.text == other.text
                || self.is_spelled_otherwise(other))
    }
}

impl Eq for Atom {}
