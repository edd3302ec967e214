//! Expressions. Each is stored as its wire-form text and a *tape*: a flat array with one node for
//! each subexpression, in the order written.
//!
//! Every routed message meets the functions that are inlined here, and a `release` build has no LTO.

use std::borrow::Cow;
use std::fmt;
use std::hash::{Hash, Hasher};

use super::name::{Caseless, same, same_bytes};

/// One expression on a tape. Its descendants follow it directly.
#[derive(Clone, Copy, Debug)]
pub(super) struct Node {
    pub start: u32,
    pub end: u32,
    /// The number of nodes in this expression, itself included.
    pub size: u32,
}

impl Node {
    #[inline]
    pub fn span(self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// The four forms that an expression can take.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ExprKind {
    /// `price`, `?x`, `:sender`, `12.5`
    Word,
    /// `"a string"`
    String,
    /// `(a b c)`
    List,
    /// `'x`, `` `x `` or `,x`
    Quotation,
}

/// A borrowed expression. Words compare without case and strings exactly.
///
/// `{}` prints the wire form, and `{:#}` the pretty form.
#[derive(Clone, Copy)]
pub struct Expr<'a> {
    pub(super) text: &'a str,
    /// This expression's node, and then those of its descendants. It is never empty.
    pub(super) tape: &'a [Node],
}

impl<'a> Expr<'a> {
    #[inline]
    fn first_byte(self) -> u8 {
        self.text.as_bytes()[self.tape[0].start as usize]
    }

    /// Which form this expression has.
    #[inline]
    pub fn kind(self) -> ExprKind {
        match self.first_byte() {
            b'(' => ExprKind::List,
            b'"' => ExprKind::String,
            _ if self.tape.len() > 1 => ExprKind::Quotation,
            _ => ExprKind::Word,
        }
    }

    /// The wire form.
    #[inline]
    pub fn as_str(self) -> &'a str {
        &self.text[self.tape[0].span()]
    }

    /// The spelling, if this is a word.
    #[inline]
    pub fn as_word(self) -> Option<&'a str> {
        (self.kind() == ExprKind::Word).then(|| self.as_str())
    }

    /// The name without its colon, if this is a word such as `:sender`.
    pub fn as_keyword(self) -> Option<&'a str> {
        let span = self.tape[0].span();
        (self.first_byte() == b':' && span.len() > 1).then(|| &self.text[span.start + 1..span.end])
    }

    /// The characters without quotes and escapes, if this is a string.
    pub fn as_string(self) -> Option<Cow<'a, str>> {
        let inside = self.as_str().strip_prefix('"')?.strip_suffix('"')?;
        if !inside.contains('\\') {
            return Some(Cow::Borrowed(inside));
        }
        let mut plain = String::with_capacity(inside.len());
        let mut rest = inside;
        while let Some((before, after)) = rest.split_once('\\') {
            let mut after = after.chars();
            plain.push_str(before);
            plain.extend(after.next());
            rest = after.as_str();
        }
        plain.push_str(rest);
        Some(Cow::Owned(plain))
    }

    /// The number, if this is a word such as `-12` that fits.
    pub fn as_i64(self) -> Option<i64> {
        self.as_str().parse().ok()
    }

    /// The number, if this is a word such as `12` that fits.
    pub fn as_u64(self) -> Option<u64> {
        self.as_str().parse().ok()
    }

    /// The number, if this is a word such as `12`, `99.5` or `1e9`.
    pub fn as_f64(self) -> Option<f64> {
        self.as_str().parse().ok().filter(|number: &f64| number.is_finite())
    }

    /// True for `t` or `true`, and false for `nil` or `false`.
    pub fn as_bool(self) -> Option<bool> {
        if self.is("t") || self.is("true") {
            Some(true)
        } else {
            (self.is("nil") || self.is("false")).then_some(false)
        }
    }

    /// What this expression says when used as a name or label: a string's characters, or else
    /// the wire form.
    pub fn text(self) -> Cow<'a, str> {
        self.as_string().unwrap_or(Cow::Borrowed(self.as_str()))
    }

    /// Whether this is `word`, in any case.
    #[inline]
    pub fn is(self, word: &str) -> bool {
        let span = self.tape[0].span();
        span.len() == word.len()
            && same_bytes(&self.text.as_bytes()[span], word.as_bytes())
            && self.kind() == ExprKind::Word
    }

    /// Whether this is one of the words that agents use for true.
    pub(crate) fn is_true(self) -> bool {
        ["t", "true", "yes", "1"].into_iter().any(|word| self.is(word))
    }

    /// Whether this is a list.
    pub fn is_list(self) -> bool {
        self.first_byte() == b'('
    }

    /// Whether this is a word such as `?x`.
    pub fn is_variable(self) -> bool {
        self.first_byte() == b'?' && self.tape[0].span().len() > 1
    }

    /// The items of a list, or the one item of a quotation. Words and strings have none.
    #[inline]
    pub fn items(self) -> Items<'a> {
        Items { text: self.text, tape: &self.tape[1..] }
    }

    /// The item at `index`, counting from 0.
    pub fn item(self, index: usize) -> Option<Expr<'a>> {
        self.items().nth(index)
    }

    /// The keyword arguments of a list, as names without their colons, and values.
    pub fn keywords(self) -> impl Iterator<Item = (&'a str, Expr<'a>)> {
        self.items().keywords()
    }

    /// Whether this is a list of one or more pairs of a keyword and a value, and nothing else.
    pub(crate) fn is_keyword_list(self) -> bool {
        let count = self.items().count();
        count > 0 && self.keywords().count() * 2 == count
    }

    /// The first keyword argument called `name`, which is given without its colon.
    pub fn get(self, name: &str) -> Option<Expr<'a>> {
        self.keywords().find(|(key, _)| same(key, name)).map(|(_, value)| value)
    }

    /// This expression and everything inside it, in the order written.
    pub fn descendants(self) -> impl Iterator<Item = Expr<'a>> {
        (0..self.tape.len()).map(move |index| self.descendant(index))
    }

    #[inline]
    pub(crate) fn descendant(self, index: usize) -> Expr<'a> {
        let size = self.tape[index].size as usize;
        Expr { text: self.text, tape: &self.tape[index..index + size] }
    }

    /// The number of descendants, this expression included.
    pub(crate) fn size(self) -> usize {
        self.tape.len()
    }

    /// How many levels of lists and quotations it has, at most.
    pub(crate) fn depth(self) -> usize {
        let (mut ends, mut deepest) = (Vec::new(), 0);
        for (at, node) in self.tape.iter().enumerate().filter(|(_, node)| node.size > 1) {
            while ends.pop_if(|end| *end <= at).is_some() {}
            ends.push(at + node.size as usize);
            deepest = deepest.max(ends.len());
        }
        // The innermost item may be an empty list.
        deepest + 1
    }

    /// The byte range of this expression within the wire form of `outer`, which must contain it.
    pub(crate) fn span_in(self, outer: Expr<'_>) -> std::ops::Range<usize> {
        let (span, base) = (self.tape[0].span(), outer.tape[0].start as usize);
        span.start - base..span.end - base
    }

    /// An owned copy.
    pub fn to_buf(self) -> ExprBuf {
        let base = self.tape[0].start;
        let rebase = |node: &Node| Node { start: node.start - base, end: node.end - base, ..*node };
        ExprBuf { text: self.as_str().into(), tape: self.tape.iter().map(rebase).collect() }
    }
}

impl PartialEq for Expr<'_> {
    fn eq(&self, other: &Self) -> bool {
        let alike = |(left, right): (Expr<'_>, Expr<'_>)| match left.kind() {
            ExprKind::Word => right.is(left.as_str()),
            // Escapes can at most double a string, so a much longer one need not be read.
            ExprKind::String => {
                let (a, b) = (left.as_str().len(), right.as_str().len());
                a.max(b) <= 2 * a.min(b) && left.as_string() == right.as_string()
            }
            _ => left.size() == right.size() && left.first_byte() == right.first_byte(),
        };
        self.size() == other.size()
            && (self.as_str() == other.as_str()
                || self.descendants().zip(other.descendants()).all(alike))
    }
}

impl Eq for Expr<'_> {}

impl Hash for Expr<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        for part in self.descendants() {
            match part.kind() {
                ExprKind::Word => (Caseless(part.as_str()), 0xff_u8).hash(state),
                ExprKind::String => part.as_string().hash(state),
                _ => (part.first_byte(), part.size()).hash(state),
            }
        }
    }
}

impl fmt::Debug for Expr<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// The items of a list; see [`Expr::items`].
#[derive(Clone, Debug)]
pub struct Items<'a> {
    text: &'a str,
    tape: &'a [Node],
}

impl<'a> Items<'a> {
    /// The keyword arguments among the remaining items. Other items are passed over.
    pub fn keywords(self) -> impl Iterator<Item = (&'a str, Expr<'a>)> {
        Keywords(self)
    }
}

struct Keywords<'a>(Items<'a>);

impl<'a> Iterator for Keywords<'a> {
    type Item = (&'a str, Expr<'a>);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if let Some(name) = self.0.next()?.as_keyword() {
                return Some((name, self.0.next()?));
            }
        }
    }
}

impl<'a> Iterator for Items<'a> {
    type Item = Expr<'a>;

    #[inline]
    fn next(&mut self) -> Option<Expr<'a>> {
        let (tape, rest) = self.tape.split_at(self.tape.first()?.size as usize);
        self.tape = rest;
        #[cfg(test)]
        super::work::count(1);
        Some(Expr { text: self.text, tape })
    }
}

/// An owned expression, which is to [`Expr`] what `PathBuf` is to `Path`.
///
/// ```
/// use kqml::ExprBuf;
///
/// let parsed: ExprBuf = "(PRIX JET 120)".parse()?;
/// assert_eq!(parsed, ExprBuf::list(["prix".into(), "jet".into(), ExprBuf::from(120)]));
/// # Ok::<(), kqml::Diagnostic>(())
/// ```
#[derive(Clone)]
pub struct ExprBuf {
    pub(super) text: Box<str>,
    pub(super) tape: Box<[Node]>,
}

impl ExprBuf {
    /// The borrowed view, which has the methods for looking inside.
    #[inline]
    pub fn as_expr(&self) -> Expr<'_> {
        Expr { text: &self.text, tape: &self.tape }
    }

    /// The bytes of memory that this holds.
    pub(crate) fn weight(&self) -> usize {
        self.text.len() + size_of_val(&*self.tape)
    }
}

impl From<Expr<'_>> for ExprBuf {
    fn from(expr: Expr<'_>) -> Self {
        expr.to_buf()
    }
}

impl PartialEq for ExprBuf {
    fn eq(&self, other: &Self) -> bool {
        self.as_expr() == other.as_expr()
    }
}

impl Eq for ExprBuf {}

impl Hash for ExprBuf {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_expr().hash(state);
    }
}

impl fmt::Debug for ExprBuf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
