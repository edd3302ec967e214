//! Writes Rust values as expressions.

use std::any::type_name;
use std::fmt::Debug;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashSet;
use serde::ser::{self, Serialize};
use serde_json::Value;

use super::error::ValueError;
use super::names::{hyphenated, is_plain_word, spells};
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
    let mode = if is_json::<T>() { Mode::Json } else { Mode::Plain };
    value.serialize(Serializer { out: &mut out, depth: 0, mode })?;
    Ok(out.finish())
}

/// What kind of thing has been written, as far as the value around it needs to know.
#[derive(Clone, Copy, PartialEq)]
enum Wrote {
    None,
    /// `nil`, for anything but `None` itself.
    Nil,
    /// A string, or the name of a variant.
    Text,
    Other,
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Plain,
    /// Without its type, `nil` would be read as false here, so a unit is written as `null`.
    Field,
    /// `nil` would be read as `None` here, so false is `false` too.
    InSome,
    /// As `InSome`, and at every depth, because a flattened struct is read without its types.
    Flattened,
    /// As `InSome`, for a JSON value. An object has to be one that cannot be taken for an array.
    Json,
    /// A string is the wire form of an expression.
    Raw,
}

/// Whether `T` is a JSON value, which will be read back without a type. Serde does not say so.
fn is_json<T: ?Sized>() -> bool {
    let pointers = [type_name::<Box<Value>>(), type_name::<Rc<Value>>(), type_name::<Arc<Value>>()];
    let name = type_name::<T>().trim_start_matches('&');
    name == type_name::<Value>() || pointers.contains(&name)
}

struct Serializer<'a> {
    out: &'a mut Writer,
    depth: u8,
    mode: Mode,
}

impl<'a> Serializer<'a> {
    /// The serializer for a `T` inside this value.
    fn nested<T: ?Sized>(&mut self, mut mode: Mode) -> Result<Serializer<'_>> {
        if self.depth == MAX_DEPTH {
            return Err(ValueError::too_deep());
        }
        if is_json::<T>() {
            mode = Mode::Json;
        } else if self.mode == Mode::Flattened && mode != Mode::Raw {
            mode = Mode::Flattened;
        }
        Ok(Serializer { out: self.out, depth: self.depth + 1, mode })
    }

    fn word(self, word: &str) -> Result {
        self.out.word(word);
        Ok(if word.eq_ignore_ascii_case("nil") { Wrote::Nil } else { Wrote::Other })
    }

    fn float(self, number: impl Debug, is_finite: bool) -> Result {
        if !is_finite {
            return Err(ValueError::new(format_args!("KQML has no way to write {number:?}")));
        }
        self.word(&format!("{number:?}"))
    }

    /// Opens a list, which begins with `name` if there is one.
    fn list(self, name: Option<&str>) -> Result<List<'a>> {
        self.out.open();
        if let Some(name) = name {
            self.out.word(&spell(name)?);
        }
        Ok(List { list: self, len: 0, fields: Vec::new() })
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
    type SerializeStruct = List<'a>;
    type SerializeStructVariant = List<'a>;
    type SerializeMap = Map<'a>;

    integers! {
        serialize_i8 i8, serialize_i16 i16, serialize_i32 i32, serialize_i64 i64, serialize_i128 i128,
        serialize_u8 u8, serialize_u16 u16, serialize_u32 u32, serialize_u64 u64, serialize_u128 u128,
    }

    fn serialize_bool(self, is_true: bool) -> Result {
        let no = if matches!(self.mode, Mode::Plain | Mode::Field) { "nil" } else { "false" };
        self.word(if is_true { "t" } else { no })
    }

    fn serialize_f32(self, number: f32) -> Result {
        self.float(number, number.is_finite())
    }

    fn serialize_f64(self, number: f64) -> Result {
        self.float(number, number.is_finite())
    }

    fn serialize_char(self, character: char) -> Result {
        self.serialize_str(character.encode_utf8(&mut [0; 4]))
    }

    fn serialize_str(self, text: &str) -> Result {
        if self.mode == Mode::Raw {
            let expr = reread(text)?;
            self.out.expr(expr.as_expr());
            return Ok(if expr.as_expr().is("nil") { Wrote::Nil } else { Wrote::Other });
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
        Ok(Wrote::None)
    }

    fn serialize_some<T: Serialize + ?Sized>(mut self, value: &T) -> Result {
        match value.serialize(self.nested::<T>(Mode::InSome)?)? {
            Wrote::None | Wrote::Nil => {
                Err(ValueError::new("this `Some` would be written as nil, and read back as `None`"))
            }
            Wrote::Text | Wrote::Other => Ok(Wrote::Other),
        }
    }

    fn serialize_unit(self) -> Result {
        let word = if self.mode == Mode::Plain { "nil" } else { "null" };
        self.word(word)
    }

    fn serialize_unit_struct(self, name: &'static str) -> Result {
        self.word(&spell(name)?)
    }

    fn serialize_unit_variant(self, _: &'static str, _: u32, variant: &'static str) -> Result {
        let wrote = self.word(&spell(variant)?)?;
        Ok(if wrote == Wrote::Nil { wrote } else { Wrote::Text })
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        mut self,
        name: &'static str,
        value: &T,
    ) -> Result {
        let mode = if name == RAW_EXPR { Mode::Raw } else { self.mode };
        let wrote = value.serialize(self.nested::<T>(mode)?)?;
        // A field can be left out only if it is an `Option` itself.
        Ok(if wrote == Wrote::None { Wrote::Nil } else { wrote })
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        value: &T,
    ) -> Result {
        let mut list = self.list(Some(variant))?;
        value.serialize(list.list.nested::<T>(Mode::Plain)?)?;
        list.close()
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<List<'a>> {
        self.list(None)
    }

    fn serialize_tuple(self, _: usize) -> Result<List<'a>> {
        self.list(None)
    }

    fn serialize_tuple_struct(self, name: &'static str, _: usize) -> Result<List<'a>> {
        self.list(Some(name))
    }

    fn serialize_tuple_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<List<'a>> {
        self.list(Some(variant))
    }

    fn serialize_map(mut self, len: Option<usize>) -> Result<Map<'a>> {
        // A struct with a flattened field comes as a map of unknown length.
        if len.is_none() {
            self.mode = Mode::Flattened;
        }
        Ok(Map { map: self, items: Vec::new(), keywords: Some(HashSet::default()) })
    }

    fn serialize_struct(self, name: &'static str, _: usize) -> Result<List<'a>> {
        self.list(Some(name))
    }

    fn serialize_struct_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<List<'a>> {
        self.list(Some(variant))
    }
}

/// A list that is being written: a sequence, a tuple or a struct.
struct List<'a> {
    list: Serializer<'a>,
    len: usize,
    /// The names and keywords of a struct's fields so far, with those that were left out.
    fields: Vec<(&'static str, String)>,
}

impl List<'_> {
    /// The keyword for a field. A reader must not be able to take it for another.
    fn keyword(&mut self, name: &'static str) -> Result<String> {
        let key = spell(name)?;
        for (other, other_key) in &self.fields {
            if spells(&key, other) || spells(other_key, name) {
                return Err(ValueError::new(format_args!(
                    "the fields `{other}` and `{name}` cannot be told apart; rename one"
                )));
            }
        }
        self.fields.push((name, key.clone()));
        Ok(key)
    }

    fn item<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        let written = value.serialize(self.list.nested::<T>(Mode::Plain)?);
        written.map_err(|error| error.under_index(self.len))?;
        self.len += 1;
        Ok(())
    }

    fn field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Result<()> {
        let key = self.keyword(name)?;
        let before = self.list.out.checkpoint();
        self.list.out.key(&key);
        let written = value.serialize(self.list.nested::<T>(Mode::Field)?);
        if written.map_err(|error| error.under_key(&key))? == Wrote::None {
            self.list.out.rewind(before);
        }
        Ok(())
    }

    fn close(self) -> Result {
        self.list.out.close();
        Ok(Wrote::Other)
    }
}

macro_rules! lists {
    ($($trait:ident $method:ident $write:ident($($key:ident)?),)*) => {$(
        impl ser::$trait for List<'_> {
            type Ok = Wrote;
            type Error = ValueError;

            fn $method<T: Serialize + ?Sized>(&mut self, $($key: &'static str,)? value: &T) -> Result<()> {
                self.$write($($key,)? value)
            }

            $(fn skip_field(&mut self, $key: &'static str) -> Result<()> {
                self.keyword($key).map(drop)
            })?

            fn end(self) -> Result {
                self.close()
            }
        }
    )*};
}

lists! {
    SerializeSeq serialize_element item(),
    SerializeTuple serialize_element item(),
    SerializeTupleStruct serialize_field item(),
    SerializeTupleVariant serialize_field item(),
    SerializeStruct serialize_field field(key),
    SerializeStructVariant serialize_field field(key),
}

/// A map that is being written. Its form depends on all of its keys, so its entries are kept until
/// its end.
struct Map<'a> {
    map: Serializer<'a>,
    /// Keys and values, in turn.
    items: Vec<ExprBuf>,
    /// The keys so far, while they can all be keywords that differ in more than case.
    keywords: Option<HashSet<Name>>,
}

impl Map<'_> {
    fn add<T: Serialize + ?Sized>(&mut self, value: &T) -> Result {
        let mut out = Writer::new();
        let inner = Serializer { out: &mut out, ..self.map.nested::<T>(Mode::Plain)? };
        let wrote = value.serialize(inner).map_err(|error| match self.items.as_chunks::<2>() {
            (_, [key]) if self.keywords.is_some() => error.under_key(&key.as_expr().text()),
            (entries, _) => error.under_index(entries.len()),
        })?;
        self.items.push(out.finish());
        Ok(wrote)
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
        if self.map.mode == Mode::Json && (self.items.is_empty() || self.keywords.is_none()) {
            return Err(ValueError::new(
                "this JSON object would be read back as an array, because it is empty or its keys \
                 cannot all be keywords",
            ));
        }
        self.map.out.list(self.items.as_chunks().0, |out, [key, value]| match self.keywords {
            Some(_) => out.key(&key.as_expr().text()).expr(value.as_expr()),
            None => out.open().expr(key.as_expr()).expr(value.as_expr()).close(),
        });
        Ok(Wrote::Other)
    }
}
