//! Writes Rust values as expressions.
//!
//! The usual forms need a type to be read with: `stand-by` may be a variant or a string, and `()` a
//! list or a map. Wherever serde may read blind, a value and all inside it are written in *exact*
//! forms, whose text alone decides the value.

use std::fmt::Debug;

use foldhash::HashSet;
use serde::ser::{self, Serialize};

use super::blind::RustType;
use super::error::ValueError;
use super::names::{EXPR, MAP, TUPLE, hyphenated, is_plain_word, snake_case, spells};
use super::{MAX_DEPTH, RAW_EXPR};
use crate::syntax::expr::ExprBuf;
use crate::syntax::grammar::is_word;
use crate::syntax::name::Name;
use crate::syntax::strict::is_strict_word;
use crate::syntax::whole::reread;
use crate::syntax::writer::Writer;

type Result<T = Wrote> = std::result::Result<T, ValueError>;

/// Writes a value as KQML text. [The table](crate#typed-content) says how each type is written.
///
/// ```
/// #[derive(serde::Serialize)]
/// struct PriceOffer { model: String, unit_price: f64, note: Option<String> }
///
/// let offer = PriceOffer { model: "JET".into(), unit_price: 99.5, note: None };
/// assert_eq!(kqml::to_string(&offer)?, "(price-offer :model JET :unit-price 99.5)");
/// # Ok::<(), kqml::ValueError>(())
/// ```
pub fn to_string<T: Serialize + ?Sized>(value: &T) -> Result<String> {
    Ok(to_expr(value)?.text.into())
}

/// Writes a value as an expression, which can be a message's content.
pub fn to_expr<T: Serialize + ?Sized>(value: &T) -> Result<ExprBuf> {
    let mut out = Writer::new();
    let (place, rust_type) = (Place::Other, RustType::of::<T>());
    value.serialize(Serializer { out: &mut out, depth: 0, place, rust_type, is_exact: false })?;
    Ok(out.finish())
}

/// What kind of thing has been written, as far as the value around it needs to know.
#[derive(Clone, Copy, PartialEq)]
enum Wrote {
    None,
    /// `nil`, for anything but `None` itself.
    Nil,
    Null,
    False,
    /// A string, or the name of a variant.
    Text,
    Other,
}

/// Where a value stands.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    /// Without its type, `nil` would be read as false here, so a unit is written as `null`.
    Field,
    /// `nil` would be read as `None` here, so false is `false` too.
    InSome,
    /// A string is the wire form of an expression.
    Raw,
    Other,
}

struct Serializer<'a> {
    out: &'a mut Writer,
    depth: u8,
    place: Place,
    rust_type: RustType,
    is_exact: bool,
}

impl<'a> Serializer<'a> {
    /// The serializer for a `T` inside this value.
    fn nested<T: ?Sized>(&mut self, place: Place) -> Result<Serializer<'_>> {
        if self.depth >= MAX_DEPTH {
            return Err(ValueError::too_deep());
        }
        let (depth, rust_type) = (self.depth + 1, RustType::of::<T>());
        Ok(Serializer { out: self.out, depth, place, rust_type, is_exact: self.is_exact })
    }

    /// Writes a value inside this one by itself, for a list whose form is not yet known.
    fn aside<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(ExprBuf, Wrote)> {
        let mut out = Writer::new();
        let wrote =
            value.serialize(Serializer { out: &mut out, ..self.nested::<T>(Place::Other)? })?;
        Ok((out.finish(), wrote))
    }

    /// Notes that the value says it is the struct or enum called `name`.
    fn named(self, name: &str) -> Self {
        Serializer { is_exact: self.is_exact || self.rust_type.poses_as(name), ..self }
    }

    /// Notes that the value says it is a bool, a unit, an option, a list or a map.
    fn builtin(self) -> Self {
        Serializer { is_exact: self.is_exact || self.rust_type.poses_as_builtin(), ..self }
    }

    fn word(self, word: &str) -> Result {
        self.out.word(word);
        Ok(if word.eq_ignore_ascii_case("nil") { Wrote::Nil } else { Wrote::Other })
    }

    fn null(self) -> Result {
        self.out.word("null");
        Ok(Wrote::Null)
    }

    fn float(self, number: impl Debug, is_finite: bool) -> Result {
        if !is_finite {
            return Err(ValueError::new(format_args!("KQML has no way to write {number:?}")));
        }
        self.word(&format!("{number:?}"))
    }

    fn wide_integer(self, number: impl ToString) -> Result {
        if self.is_exact {
            return Err(ValueError::new(
                "serde cannot read a 128-bit integer in a tagged, untagged or flattened type",
            ));
        }
        self.word(&number.to_string())
    }

    fn raw(self, text: &str) -> Result {
        let expr = reread(text)?;
        let expr = expr.as_expr();
        let looks_marked = expr.is_list() && expr.item(0).is_some_and(|head| head.is(EXPR));
        if looks_marked || self.is_exact && !is_plain_word(expr.as_str()) {
            self.out.open().word(EXPR).expr(expr).close();
            return Ok(Wrote::Other);
        }
        self.out.expr(expr);
        Ok(if expr.is("nil") { Wrote::Nil } else { Wrote::Other })
    }

    /// Opens a list, which begins with `head` if there is one.
    fn list(self, head: Option<&str>) -> List<'a> {
        self.out.open();
        if let Some(head) = head {
            self.out.word(head);
        }
        List { list: self, len: 0, is_in_variant: false }
    }

    /// Opens the exact form of a variant with data, which is a map from its name to that data.
    fn open_variant(&mut self, variant: &str) -> Result<()> {
        spell(variant)?;
        self.out.open().key(variant);
        self.depth += 1;
        Ok(())
    }

    fn record(self, name: &'static str, is_in_variant: bool) -> Result<Record<'a>> {
        let (head, keys, held) = (spell(name)?, Vec::new(), Vec::new());
        Ok(Record { record: self, head, keys, held, is_open: false, is_in_variant })
    }
}

/// The word for the name of a type, a variant or a field.
fn spell(name: &str) -> Result<String> {
    let word = hyphenated(name);
    if !is_word(&word) || word.starts_with([':', '|']) {
        return Err(ValueError::new(format_args!("the name `{name}` cannot be a word; rename it")));
    }
    Ok(word)
}

macro_rules! integers {
    ($($method:ident $type:ty,)*) => {$(
        fn $method(self, number: $type) -> Result {
            self.out.number(number);
            Ok(Wrote::Other)
        }
    )*};
}

impl<'a> ser::Serializer for Serializer<'a> {
    type Ok = Wrote;
    type Error = ValueError;
    type SerializeSeq = List<'a>;
    type SerializeTuple = List<'a>;
    type SerializeTupleStruct = List<'a>;
    type SerializeTupleVariant = List<'a>;
    type SerializeStruct = Record<'a>;
    type SerializeStructVariant = Record<'a>;
    type SerializeMap = Map<'a>;

    integers! {
        serialize_i8 i8, serialize_i16 i16, serialize_i32 i32, serialize_i64 i64,
        serialize_u8 u8, serialize_u16 u16, serialize_u32 u32, serialize_u64 u64,
    }

    fn serialize_i128(self, number: i128) -> Result {
        self.wide_integer(number)
    }

    fn serialize_u128(self, number: u128) -> Result {
        self.wide_integer(number)
    }

    fn serialize_bool(self, is_true: bool) -> Result {
        if is_true {
            return self.word("t");
        }
        let this = if self.place == Place::Field { self } else { self.builtin() };
        if this.is_exact || this.place == Place::InSome {
            this.out.word("false");
            return Ok(Wrote::False);
        }
        this.word("nil")
    }

    fn serialize_f32(self, number: f32) -> Result {
        // Blind, it is read as an `f64` first, and rounding twice changes a few numbers.
        if number.is_finite() && number.to_string().parse().is_ok_and(|it: f64| it as f32 != number)
        {
            return self.serialize_f64(number.into());
        }
        self.float(number, number.is_finite())
    }

    fn serialize_f64(self, number: f64) -> Result {
        self.float(number, number.is_finite())
    }

    fn serialize_char(self, character: char) -> Result {
        self.serialize_str(character.encode_utf8(&mut [0; 4]))
    }

    fn serialize_str(self, text: &str) -> Result {
        if self.place == Place::Raw {
            return self.raw(text);
        }
        if is_plain_word(text) {
            self.out.word(text);
        } else {
            self.out.string(text);
        }
        Ok(Wrote::Text)
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Result {
        self.collect_seq(bytes)
    }

    fn serialize_none(self) -> Result {
        self.out.word("nil");
        // A field can be left out only if it is an `Option` itself.
        Ok(if self.rust_type.is_standard() { Wrote::None } else { Wrote::Nil })
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result {
        let mut this = self.builtin();
        let word = match value.serialize(this.nested::<T>(Place::InSome)?)? {
            Wrote::None | Wrote::Nil => "nil",
            Wrote::Null if this.is_exact => "null",
            _ => return Ok(Wrote::Other),
        };
        Err(ValueError::new(format_args!(
            "this `Some` would be written as {word}, and read back as `None`"
        )))
    }

    fn serialize_unit(self) -> Result {
        let this = self.builtin();
        if this.is_exact || this.place != Place::Other { this.null() } else { this.word("nil") }
    }

    fn serialize_unit_struct(self, name: &'static str) -> Result {
        let this = self.named(name);
        if this.is_exact { this.null() } else { this.word(&spell(name)?) }
    }

    fn serialize_unit_variant(self, name: &'static str, _: u32, variant: &'static str) -> Result {
        let this = self.named(name);
        if this.is_exact {
            return this.serialize_str(variant);
        }
        let wrote = this.word(&spell(variant)?)?;
        Ok(if wrote == Wrote::Nil { wrote } else { Wrote::Text })
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        name: &'static str,
        value: &T,
    ) -> Result {
        let place = if name == RAW_EXPR { Place::Raw } else { self.place };
        let wrote = value.serialize(self.named(name).nested::<T>(place)?)?;
        Ok(if wrote == Wrote::None { Wrote::Nil } else { wrote })
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        name: &'static str,
        _: u32,
        variant: &'static str,
        value: &T,
    ) -> Result {
        let (mut this, word) = (self.named(name), spell(variant)?);
        if this.is_exact {
            this.out.open().key(variant);
        } else {
            this.out.open().word(&word);
        }
        value.serialize(this.nested::<T>(Place::Other)?)?;
        this.out.close();
        Ok(Wrote::Other)
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<List<'a>> {
        Ok(self.builtin().list(None))
    }

    fn serialize_tuple(self, _: usize) -> Result<List<'a>> {
        Ok(self.builtin().list(None))
    }

    fn serialize_tuple_struct(self, name: &'static str, _: usize) -> Result<List<'a>> {
        let this = self.named(name);
        let head = if this.is_exact { TUPLE.into() } else { spell(name)? };
        Ok(this.list(Some(&head)))
    }

    fn serialize_tuple_variant(
        self,
        name: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<List<'a>> {
        let mut this = self.named(name);
        if !this.is_exact {
            return Ok(this.list(Some(&spell(variant)?)));
        }
        this.open_variant(variant)?;
        Ok(List { is_in_variant: true, ..this.list(None) })
    }

    fn serialize_map(self, len: Option<usize>) -> Result<Map<'a>> {
        // A struct with a flattened field comes as a map of unknown length.
        let is_flattened = len.is_none();
        let mut map = self.builtin();
        map.is_exact |= is_flattened;
        Ok(Map { map, is_flattened, items: Vec::new(), keywords: Some(HashSet::default()) })
    }

    fn serialize_struct(self, name: &'static str, _: usize) -> Result<Record<'a>> {
        self.named(name).record(name, false)
    }

    fn serialize_struct_variant(
        self,
        name: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<Record<'a>> {
        let mut this = self.named(name);
        let is_exact = this.is_exact;
        if is_exact {
            this.open_variant(variant)?;
        }
        this.record(variant, is_exact)
    }
}

/// A sequence or a tuple that is being written.
struct List<'a> {
    list: Serializer<'a>,
    len: usize,
    /// Whether the list of `open_variant` is around it.
    is_in_variant: bool,
}

macro_rules! lists {
    ($($trait:ident $method:ident,)*) => {$(
        impl ser::$trait for List<'_> {
            type Ok = Wrote;
            type Error = ValueError;

            fn $method<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
                let written = value.serialize(self.list.nested::<T>(Place::Other)?);
                written.map_err(|error| error.under_index(self.len))?;
                self.len += 1;
                Ok(())
            }

            fn end(self) -> Result {
                self.list.out.close();
                if self.is_in_variant {
                    self.list.out.close();
                }
                Ok(Wrote::Other)
            }
        }
    )*};
}

lists! {
    SerializeSeq serialize_element,
    SerializeTuple serialize_element,
    SerializeTupleStruct serialize_field,
    SerializeTupleVariant serialize_field,
}

/// A struct or a struct variant that is being written.
struct Record<'a> {
    record: Serializer<'a>,
    head: String,
    /// The names and keywords of the fields so far, with those that were left out.
    keys: Vec<(&'static str, String)>,
    /// The fields of an exact struct. Its form depends on all of them.
    held: Vec<(&'static str, ExprBuf, Wrote)>,
    is_open: bool,
    /// Whether the list of `open_variant` is around it.
    is_in_variant: bool,
}

impl Record<'_> {
    /// The keyword for a field. A reader must not be able to take it for another.
    fn keyword(&mut self, name: &'static str) -> Result<String> {
        let key = spell(name)?;
        for (other, other_key) in &self.keys {
            if spells(&key, other) || spells(other_key, name) {
                return Err(ValueError::new(format_args!(
                    "the fields `{other}` and `{name}` cannot be told apart; rename one"
                )));
            }
        }
        self.keys.push((name, key.clone()));
        Ok(key)
    }

    fn open(&mut self) {
        if !self.is_open {
            self.record.out.open().word(&self.head);
            self.is_open = true;
        }
    }

    fn field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Result<()> {
        self.record.is_exact |= self.keys.is_empty() && RustType::of::<T>().is_tag();
        let key = self.keyword(name)?;
        if self.record.is_exact {
            let (value, wrote) = self.record.aside(value).map_err(|error| error.under_key(&key))?;
            self.held.push((name, value, wrote));
            return Ok(());
        }
        self.open();
        let before = self.record.out.checkpoint();
        self.record.out.key(&key);
        let written = value.serialize(self.record.nested::<T>(Place::Field)?);
        if written.map_err(|error| error.under_key(&key))? == Wrote::None {
            self.record.out.rewind(before);
        }
        Ok(())
    }

    /// Whether the usual form gives the held fields back to a blind reader. That takes a keyword for
    /// a name in snake case, `nil` for false, and a name with no fields for a list.
    fn usual_form_is_exact(&self) -> bool {
        self.keys.iter().all(|(name, key)| snake_case(key) == *name)
            && self.held.iter().all(|(.., wrote)| *wrote != Wrote::Nil)
            && self.held.iter().any(|(.., wrote)| *wrote != Wrote::None)
    }

    fn close(mut self) -> Result {
        if !self.record.is_exact || self.usual_form_is_exact() {
            self.open();
            for (name, value, wrote) in &self.held {
                match wrote {
                    Wrote::None => continue,
                    Wrote::False => self.record.out.key(&hyphenated(name)).word("nil"),
                    _ => self.record.out.key(&hyphenated(name)).expr(value.as_expr()),
                };
            }
            self.record.out.close();
        } else if self.held.is_empty() {
            self.record.out.open().word(MAP).close();
        } else {
            self.record.out.list(&self.held, |out, (name, it, _)| out.key(name).expr(it.as_expr()));
        }
        if self.is_in_variant {
            self.record.out.close();
        }
        Ok(Wrote::Other)
    }
}

macro_rules! records {
    ($($trait:ident)*) => {$(
        impl ser::$trait for Record<'_> {
            type Ok = Wrote;
            type Error = ValueError;

            fn serialize_field<T: Serialize + ?Sized>(
                &mut self,
                name: &'static str,
                value: &T,
            ) -> Result<()> {
                self.field(name, value)
            }

            fn skip_field(&mut self, name: &'static str) -> Result<()> {
                self.keyword(name).map(drop)
            }

            fn end(self) -> Result {
                self.close()
            }
        }
    )*};
}

records! { SerializeStruct SerializeStructVariant }

/// A map that is being written. Its form depends on all of its keys, so its entries are kept until
/// its end.
struct Map<'a> {
    map: Serializer<'a>,
    is_flattened: bool,
    /// Keys and values, in turn.
    items: Vec<ExprBuf>,
    /// The keys so far, while they can all be keywords that differ in more than case.
    keywords: Option<HashSet<Name>>,
}

impl Map<'_> {
    fn add<T: Serialize + ?Sized>(&mut self, value: &T) -> Result {
        let (item, wrote) =
            self.map.aside(value).map_err(|error| match self.items.as_chunks::<2>() {
                (_, [key]) if self.keywords.is_some() => error.under_key(&key.as_expr().text()),
                (entries, _) => error.under_index(entries.len()),
            })?;
        self.items.push(item);
        Ok(wrote)
    }

    /// Refuses the keys that a struct with a flattened field could not read back.
    fn check_flattened_keys(&self) -> Result<()> {
        let mut seen = HashSet::default();
        for key in self.items.iter().step_by(2).map(ExprBuf::as_expr) {
            if key.is_list() || !seen.insert(key.as_str()) {
                let wanted = "keys that are single values and all differ, in a flattened type";
                return Err(ValueError::mismatch(wanted, key));
            }
        }
        Ok(())
    }
}

impl ser::SerializeMap for Map<'_> {
    type Ok = Wrote;
    type Error = ValueError;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<()> {
        let is_text = self.add(key)? == Wrote::Text;
        if let (Some(keywords), Some(key)) = (&mut self.keywords, self.items.last()) {
            let text = key.as_expr().text();
            if !(is_text && is_strict_word(&text) && keywords.insert(Name::from(&*text))) {
                self.keywords = None;
            }
        }
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        self.add(value).map(drop)
    }

    fn end(self) -> Result {
        if self.is_flattened && self.keywords.is_none() {
            self.check_flattened_keys()?;
        }
        let out = self.map.out.open();
        if self.map.is_exact && (self.items.is_empty() || self.keywords.is_none()) {
            out.word(MAP);
        }
        for [key, value] in self.items.as_chunks().0 {
            match self.keywords {
                Some(_) => out.key(&key.as_expr().text()).expr(value.as_expr()),
                None => out.open().expr(key.as_expr()).expr(value.as_expr()).close(),
            };
        }
        out.close();
        Ok(Wrote::Other)
    }
}
