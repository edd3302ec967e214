//! A KQML message as it is written.
//!
//! Every routed message meets the functions that are inlined here, and a `release` build has no LTO.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::mem::take;

use super::builder::{InvalidWord, keyword};
use super::expr::{Expr, ExprBuf, Node};
use super::grammar::is_word;
use super::name::same;
use super::pretty;
use super::slots::{Slot, Slots};
use super::strict::is_strict_word;
use super::writer::Writer;

/// A KQML message: a verb, then parameters with their values.
///
/// `{}` prints the wire form, and `{:#}` the pretty form.
///
/// ```
/// use kqml::Performative;
///
/// let ask: Performative = "(ask-all :sender Ag1\n :content (PRIX JET ?prix))".parse()?;
/// assert_eq!(ask.verb(), "ask-all");
/// assert_eq!(ask.get("content").unwrap().item(1).unwrap().as_word(), Some("JET"));
/// assert_eq!(ask.to_string(), "(ask-all :sender Ag1 :content (PRIX JET ?prix))");
/// # Ok::<(), kqml::Diagnostic>(())
/// ```
#[derive(Clone)]
pub struct Performative {
    pub(super) expr: ExprBuf,
    pub(super) slots: Slots,
}

impl Performative {
    /// A message that was built and not parsed. `expr` must have the shape of one.
    fn of(expr: ExprBuf) -> Self {
        let (text, tape) = (expr.text.as_bytes(), &*expr.tape);
        let (mut slots, mut at) = (Slots::default(), 2);
        while let Some([key, value]) = tape.get(at..at + 2) {
            if let Some(slot) = Slot::of(&text[key.start as usize + 1..key.end as usize]) {
                slots.note(slot, at + 1);
            }
            at += 1 + value.size as usize;
        }
        Performative { expr, slots }
    }

    /// Begins a message with this verb.
    ///
    /// ```
    /// # use kqml::Performative;
    /// let tell = Performative::builder("tell").param("content", "two words").build()?;
    /// assert_eq!(tell.as_str(), r#"(tell :content "two words")"#);
    /// # Ok::<(), kqml::syntax::InvalidWord>(())
    /// ```
    pub fn builder(verb: &str) -> Builder {
        Builder::checked(verb, Writer::message)
    }

    /// The verb, as spelled.
    #[inline]
    pub fn verb(&self) -> &str {
        self.text_at(1)
    }

    /// The wire form of the expression at this tape index.
    #[inline]
    pub(crate) fn text_at(&self, place: usize) -> &str {
        &self.expr.text[self.expr.tape[place].span()]
    }

    /// The parameters in order, as names without their colons, and values.
    pub fn params(&self) -> impl Iterator<Item = (&str, Expr<'_>)> {
        let mut items = self.as_expr().items();
        items.next();
        std::iter::from_fn(move || Some((&items.next()?.as_str()[1..], items.next()?)))
    }

    /// Where the well-known parameters are.
    #[inline]
    pub(crate) fn slots(&self) -> &Slots {
        &self.slots
    }

    pub(crate) fn slots_mut(&mut self) -> &mut Slots {
        &mut self.slots
    }

    /// The first parameter called `name`, in any case. The colon is optional.
    pub fn get(&self, name: &str) -> Option<Expr<'_>> {
        let name = name.strip_prefix(':').unwrap_or(name);
        self.params().find(|(key, _)| same(key, name)).map(|(_, value)| value)
    }

    /// A copy in which the parameter `name` has this value and no other.
    pub fn with(&self, name: &str, value: impl Into<ExprBuf>) -> Result<Self, InvalidWord> {
        let key = keyword(name)?;
        Ok(self.set(&key[1..], value.into().as_expr()))
    }

    /// Like [`with`](Self::with), for a name that is known to be a valid word.
    pub(crate) fn set(&self, name: &str, value: Expr<'_>) -> Self {
        self.keeping(|key| !same(key, name)).key(name).expr(value).finish_message()
    }

    /// Appends a `:sender`, reusing the message's memory if that can be done.
    pub(crate) fn append_sender(&mut self, word: &str) {
        if !is_strict_word(word) {
            *self = Writer::extending(self).key("sender").string(word).finish_message();
            return;
        }
        let keyword = ":sender";
        let mut text = String::from(take(&mut self.expr.text));
        let mut tape = Vec::from(take(&mut self.expr.tape));
        text.reserve_exact(keyword.len() + word.len() + 2);
        tape.reserve_exact(2);
        text.pop();
        for token in [keyword, word] {
            text.push(' ');
            let start = text.len() as u32;
            text.push_str(token);
            tape.push(Node { start, end: text.len() as u32, size: 1 });
        }
        text.push(')');
        tape[0] = Node { start: 0, end: text.len() as u32, size: tape.len() as u32 };
        self.slots.note(Slot::Sender, tape.len() - 1);
        self.expr = ExprBuf { text: text.into(), tape: tape.into() };
    }

    /// A copy without the parameter `name`.
    pub fn without(&self, name: &str) -> Self {
        let name = name.strip_prefix(':').unwrap_or(name);
        self.keeping(|key| !same(key, name)).finish_message()
    }

    /// Begins a copy with the parameters whose names pass `keep`.
    pub(crate) fn keeping(&self, keep: impl Fn(&str) -> bool) -> Writer {
        let mut writer = Writer::message(self.verb());
        for (key, value) in self.params().filter(|(key, _)| keep(key)) {
            writer.key(key).expr(value);
        }
        writer
    }

    /// The wire form up to its last `)`, as the pieces around each parameter in `slot`.
    pub(crate) fn unclosed_without(&self, slot: Option<Slot>) -> impl Iterator<Item = &str> {
        let (whole, text) = (self.as_expr(), self.as_str());
        let omitted = slot
            .filter(|slot| self.slots.has(*slot))
            .into_iter()
            .flat_map(move |slot| self.params().filter(move |(name, _)| same(name, slot.name())));
        let gaps = omitted.map(move |(name, value)| {
            let span = value.span_in(whole);
            (span.start - name.len() - " : ".len(), span.end)
        });
        let mut from = 0;
        gaps.chain([(text.len() - 1, text.len())])
            .map(move |(start, end)| &text[std::mem::replace(&mut from, end)..start])
    }

    /// The wire form, without the newline that follows it on a socket.
    pub fn as_str(&self) -> &str {
        &self.expr.text
    }

    /// The message as a list.
    #[inline]
    pub fn as_expr(&self) -> Expr<'_> {
        self.expr.as_expr()
    }

    /// A copy of `expr`, if it has the shape of a message, as nested content often does.
    pub fn from_expr(expr: Expr<'_>) -> Option<Self> {
        let mut items = expr.items();
        let verb = items.next()?.as_word()?;
        if !expr.is_list() || verb.starts_with(':') {
            return None;
        }
        while let Some(key) = items.next() {
            key.as_keyword()?;
            items.next()?;
        }
        Some(Performative::of(expr.to_buf()))
    }

    pub(crate) fn weight(&self) -> usize {
        self.expr.weight()
    }
}

impl PartialEq for Performative {
    fn eq(&self, other: &Self) -> bool {
        self.expr == other.expr
    }
}

impl Eq for Performative {}

impl Hash for Performative {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.expr.hash(state);
    }
}

impl From<Performative> for ExprBuf {
    fn from(message: Performative) -> Self {
        message.expr
    }
}

impl fmt::Display for Performative {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if f.alternate() {
            f.write_str(&pretty::print(self.as_expr(), &[], true))
        } else {
            f.write_str(self.as_str())
        }
    }
}

impl fmt::Debug for Performative {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// Builds a [`Performative`]; see [`Performative::builder`].
#[derive(Debug)]
#[must_use]
pub struct Builder(Result<Writer, InvalidWord>);

impl Builder {
    /// Goes on with a message that `begin` starts, once `verb` has been found to be a word.
    pub(crate) fn checked(verb: &str, begin: impl FnOnce(&str) -> Writer) -> Self {
        if is_word(verb) && !verb.starts_with(':') {
            Builder(Ok(begin(verb)))
        } else {
            Builder(Err(InvalidWord(verb.into())))
        }
    }

    /// Adds a parameter. The colon before `name` is optional.
    pub fn param(self, name: &str, value: impl Into<ExprBuf>) -> Self {
        Builder(self.0.and_then(|mut writer| {
            let key = keyword(name)?;
            writer.word(&key).expr(value.into().as_expr());
            Ok(writer)
        }))
    }

    /// The message, unless its verb or a parameter's name is not a word.
    pub fn build(self) -> Result<Performative, InvalidWord> {
        Ok(self.0?.finish_message())
    }
}

impl Writer {
    /// Finishes a message. The caller must have written a verb, and then pairs of a key and a
    /// value.
    pub fn finish_message(&mut self) -> Performative {
        Performative::of(self.finish())
    }

    /// Reopens a message, for more parameters to be added at its end.
    pub fn extending(message: &Performative) -> Self {
        Self::reopening(&message.expr)
    }
}
