//! Reads Rust values from expressions.

use std::borrow::Cow;
use std::str::FromStr;

use serde::de::value::{BorrowedStrDeserializer, StrDeserializer};
use serde::de::{
    self, Deserialize, DeserializeSeed, EnumAccess, MapAccess, SeqAccess, VariantAccess, Visitor,
};

use super::error::ValueError;
use super::names::{EXPR, MAP, TUPLE, hyphenated, is_number, snake_case, spells};
use super::source::Source;
use super::{MAX_DEPTH, RAW_EXPR};
use crate::syntax::expr::{Expr, ExprKind, Items, Node};
use crate::syntax::whole::with_value;

type Result<T> = std::result::Result<T, ValueError>;
type Names = &'static [&'static str];

/// Reads a value from KQML text. [The table](crate#typed-content) says how each type is written.
///
/// ```
/// #[derive(serde::Deserialize)]
/// struct Prix<'a>(&'a str, u32);
///
/// let Prix(model, price) = kqml::from_str("(PRIX JET 120)")?;
/// assert_eq!((model, price), ("JET", 120));
/// # Ok::<(), kqml::ValueError>(())
/// ```
pub fn from_str<'de, T: Deserialize<'de>>(text: &'de str) -> Result<T> {
    with_value(text, |expr| read(expr, &Source::new(text)))?
}

/// Reads a value from an expression, such as a message's content.
pub fn from_expr<'de, T: Deserialize<'de>>(expr: Expr<'de>) -> Result<T> {
    read(expr, &Source::new(expr.as_str()))
}

fn read<'de, T: Deserialize<'de>>(expr: Expr<'_>, source: &Source<'de>) -> Result<T> {
    // A visitor can be asked only once, so the reading starts again when one turns out to want floats.
    loop {
        let known = source.float_readers.borrow().len();
        let value = T::deserialize(Deserializer { expr, source, depth: 0, place: Place::Other });
        if value.is_ok() || source.float_readers.borrow().len() == known {
            return value;
        }
        source.restart();
    }
}

/// Where an expression stands. That matters only to a type that does not say what it wants.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    /// A keyword without its colon, which is always text.
    Key,
    /// The key in a list of a key and a value.
    PairKey,
    /// The value of a struct's field. `None` would have been left out, so `nil` is false.
    Field,
    Other,
}

#[derive(Clone, Copy)]
struct Deserializer<'a, 'de> {
    expr: Expr<'a>,
    source: &'a Source<'de>,
    depth: u8,
    place: Place,
}

impl<'a, 'de> Deserializer<'a, 'de> {
    fn nested(self, expr: Expr<'a>, place: Place) -> Result<Self> {
        if self.depth == MAX_DEPTH {
            return Err(ValueError::too_deep());
        }
        Ok(Deserializer { expr, depth: self.depth + 1, place, ..self })
    }

    fn mismatch<T>(self, wanted: impl std::fmt::Display) -> Result<T> {
        Err(ValueError::mismatch(wanted, self.expr))
    }

    fn text(self) -> Result<Cow<'a, str>> {
        let spelled = self.expr.as_str();
        match self.expr.kind() {
            ExprKind::Word => Ok(spelled.into()),
            ExprKind::String if memchr::memchr(b'\\', spelled.as_bytes()).is_some() => {
                Ok(self.expr.text())
            }
            ExprKind::String => Ok(spelled[1..spelled.len() - 1].into()),
            _ => self.mismatch("a word or a string"),
        }
    }

    fn integer<T: FromStr + std::fmt::Display>(self, least: T, most: T) -> Result<T> {
        match self.expr.as_str().parse() {
            Ok(number) => Ok(number),
            Err(_) if is_number(self.expr.as_str()) => {
                self.mismatch(format_args!("a whole number from {least} to {most}"))
            }
            Err(_) => self.mismatch("a number"),
        }
    }

    /// Rust also reads `inf` and `nan`, which are ordinary words here.
    fn float<T: FromStr + Copy>(self, is_finite: fn(T) -> bool) -> Result<T> {
        match self.expr.as_str().parse() {
            Ok(number) if is_finite(number) => Ok(number),
            _ if is_number(self.expr.as_str()) => self.mismatch("a smaller number"),
            _ => self.mismatch("a number"),
        }
    }

    /// The items of a list, or none for `nil`.
    fn items(self) -> Result<Items<'a>> {
        if self.expr.is_list() || self.expr.is("nil") {
            return Ok(self.expr.items());
        }
        self.mismatch("a list")
    }

    /// Gives `items` to the visitor, which has to take them all. `len` is the number that it wants.
    fn visit_seq<V: Visitor<'de>>(
        self,
        items: Items<'a>,
        len: Option<usize>,
        visitor: V,
    ) -> Result<V::Value> {
        let mut sequence = Sequence { list: self, items, index: 0, len };
        let value = visitor.visit_seq(&mut sequence)?;
        match sequence.items.next() {
            None => Ok(value),
            Some(_) => sequence.wrong_length(sequence.index),
        }
    }

    fn visit_keywords<V: Visitor<'de>>(
        self,
        items: Items<'a>,
        keys: Keys,
        visitor: V,
    ) -> Result<V::Value> {
        visitor.visit_map(Keywords { list: self, items, keys, name: "", next_field: 0 })
    }

    /// The items after the head of a list that begins with the Rust name `name`.
    fn after_name(self, name: &str) -> Result<Items<'a>> {
        let mut items = self.expr.items();
        let head = if self.expr.is_list() { items.next() } else { Some(self.expr) };
        if head.and_then(Expr::as_word).is_some_and(|word| spells(word, name)) {
            return Ok(items);
        }
        self.mismatch(format_args!("({} …)", hyphenated(name)))
    }

    /// The items after the head of a list that begins with `mark`.
    fn after_mark(self, mark: &str) -> Option<Items<'a>> {
        let mut items = self.expr.items();
        (self.expr.is_list() && items.next()?.is(mark)).then_some(items)
    }

    /// The `x` of `(&expr x)`.
    fn marked_expr(self) -> Option<Expr<'a>> {
        let mut items = self.after_mark(EXPR)?;
        items.next().filter(|_| items.next().is_none())
    }

    fn visit_pairs<V: Visitor<'de>>(self, items: Items<'a>, visitor: V) -> Result<V::Value> {
        visitor.visit_map(Pairs { list: self, items, value: None, index: 0 })
    }

    /// Gives a decimal as text if a float would change its digits, and the visitor takes text. One
    /// that takes any value, such as JSON's, would take it for a string, so that gets the float.
    fn visit_decimal<V: Visitor<'de>>(self, word: &str, visitor: V) -> Result<V::Value> {
        let (float, reader) = (self.float(f64::is_finite), std::any::type_name::<V>());
        if float.as_ref().is_ok_and(|float| format!("{float:?}") == word)
            || self.source.float_readers.borrow().contains(&reader)
            || (&visitor as &dyn de::Expected).to_string().starts_with("any ")
        {
            return visitor.visit_f64(float?);
        }
        visitor.visit_str(word).inspect_err(|_| self.source.float_readers.borrow_mut().push(reader))
    }

    fn visit_word<V: Visitor<'de>>(self, word: &str, visitor: V) -> Result<V::Value> {
        if self.expr.is("null") || self.expr.is("nil") && self.place != Place::Field {
            visitor.visit_unit()
        } else if let Some(is_true) = self.expr.as_bool() {
            visitor.visit_bool(is_true)
        } else if !is_number(word) {
            de::Deserializer::deserialize_str(self, visitor)
        } else if let Ok(number) = word.parse() {
            visitor.visit_u64(number)
        } else if let Ok(number) = word.parse() {
            visitor.visit_i64(number)
        } else if word.contains(['.', 'e', 'E']) {
            self.visit_decimal(word, visitor)
        } else {
            // As a float, it would lose digits.
            visitor.visit_i128(self.integer(i128::MIN, i128::MAX)?)
        }
    }
}

macro_rules! integers {
    ($($method:ident $visit:ident $type:ty,)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            visitor.$visit(self.integer(<$type>::MIN, <$type>::MAX)?)
        }
    )*};
}

impl<'de> de::Deserializer<'de> for Deserializer<'_, 'de> {
    type Error = ValueError;

    integers! {
        deserialize_i8 visit_i8 i8,
        deserialize_i16 visit_i16 i16,
        deserialize_i32 visit_i32 i32,
        deserialize_i64 visit_i64 i64,
        deserialize_i128 visit_i128 i128,
        deserialize_u8 visit_u8 u8,
        deserialize_u16 visit_u16 u16,
        deserialize_u32 visit_u32 u32,
        deserialize_u64 visit_u64 u64,
        deserialize_u128 visit_u128 u128,
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if let Some(pairs) = self.after_mark(MAP) {
            return self.visit_pairs(pairs, visitor);
        }
        if let Some(expr) = self.marked_expr() {
            return visitor.visit_str(expr.as_str());
        }
        let mut items = self.after_mark(TUPLE).unwrap_or(self.expr.items());
        match self.expr.kind() {
            ExprKind::Word if self.place != Place::Key => {
                self.visit_word(self.expr.as_str(), visitor)
            }
            ExprKind::Word | ExprKind::String => self.deserialize_str(visitor),
            ExprKind::Quotation => self.mismatch("a word, a string or a list"),
            ExprKind::List if self.expr.is_keyword_list() => {
                self.visit_keywords(items, Keys::AsSpelled, visitor)
            }
            ExprKind::List if is_named_struct(self.expr) => {
                items.next();
                self.visit_keywords(items, Keys::SnakeCase, visitor)
            }
            ExprKind::List => self.visit_seq(items, None, visitor),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.expr.as_bool() {
            Some(is_true) => visitor.visit_bool(is_true),
            None => self.mismatch("t or nil"),
        }
    }

    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_f32(self.float(f32::is_finite)?)
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_f64(self.float(f64::is_finite)?)
    }

    fn deserialize_char<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_string(visitor)
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.text()? {
            Cow::Owned(text) => visitor.visit_string(text),
            Cow::Borrowed(text) => match self.source.borrow(text) {
                Some(borrowed) => visitor.visit_borrowed_str(borrowed),
                None => visitor.visit_str(text),
            },
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.text()? {
            Cow::Owned(text) => visitor.visit_string(text),
            Cow::Borrowed(text) => visitor.visit_str(text),
        }
    }

    fn deserialize_bytes<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_byte_buf(visitor)
    }

    fn deserialize_byte_buf<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_byte_buf(Vec::deserialize(self)?)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.expr.is("nil") && self.place != Place::Key {
            return visitor.visit_none();
        }
        visitor.visit_some(self.nested(self.expr, self.place)?)
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.expr.is("nil") || self.expr.is("null") || self.expr.as_str() == "()" {
            return visitor.visit_unit();
        }
        self.mismatch("nil")
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        if !self.expr.is("null") {
            Variant { list: self, items: self.after_name(name)? }.unit_variant()?;
        }
        visitor.visit_unit()
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        if name == RAW_EXPR {
            return visitor.visit_str(self.marked_expr().unwrap_or(self.expr).as_str());
        }
        visitor.visit_newtype_struct(self.nested(self.expr, self.place)?)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.visit_seq(self.items()?, None, visitor)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value> {
        self.visit_seq(self.items()?, Some(len), visitor)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        len: usize,
        visitor: V,
    ) -> Result<V::Value> {
        let items = self.after_mark(TUPLE).map_or_else(|| self.after_name(name), Ok)?;
        self.visit_seq(items, Some(len), visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if let Some(pairs) = self.after_mark(MAP) {
            return self.visit_pairs(pairs, visitor);
        }
        let mut items = self.items()?;
        if is_named_struct(self.expr) {
            items.next();
            return self.visit_keywords(items, Keys::SnakeCase, visitor);
        }
        if items.clone().next().is_some_and(Expr::is_list) {
            return self.visit_pairs(items, visitor);
        }
        self.visit_keywords(items, Keys::AsSpelled, visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: Names,
        visitor: V,
    ) -> Result<V::Value> {
        if let Some(pairs) = self.after_mark(MAP) {
            return self.visit_pairs(pairs, visitor);
        }
        let has_no_name = match self.expr.items().next() {
            Some(first) => self.expr.is_list() && first.as_keyword().is_some(),
            None => self.expr.is_list() || self.expr.is("nil"),
        };
        let items = if has_no_name { self.expr.items() } else { self.after_name(name)? };
        self.visit_keywords(items, Keys::Fields(fields), visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: Names,
        visitor: V,
    ) -> Result<V::Value> {
        let mut items = self.expr.items();
        let head = if self.expr.is_list() { items.next() } else { Some(self.expr) };
        let Some(Ok(word)) = head.map(|head| Deserializer { expr: head, ..self }.text()) else {
            return self.mismatch(&visitor as &dyn de::Expected);
        };
        // The exact form of a variant with data is `(:Name data)`.
        if let Some(key) = head.and_then(Expr::as_keyword)
            && let Some(name) = variants.iter().find(|variant| **variant == key)
            && let (Some(data), None) = (items.clone().next(), self.expr.item(2))
        {
            return visitor
                .visit_enum(Named { name, rest: Keyed(name, self.nested(data, Place::Other)?) });
        }
        let mut fitting = variants.iter().filter(|variant| spells(&word, variant));
        let mut name = fitting.next().copied();
        // `BigCat` and `Bigcat` both fit `bigcat`, but only the second is written so.
        if let Some(first) = name
            && let Some(second) = fitting.next()
        {
            let is_exact = |variant: &&str| hyphenated(variant).eq_ignore_ascii_case(&word);
            let exact: Vec<_> = variants.iter().copied().filter(is_exact).collect();
            let [only] = exact[..] else {
                return self.mismatch(format_args!("a word that tells {first} from {second}"));
            };
            name = Some(only);
        }
        visitor
            .visit_enum(Named { name: name.unwrap_or(&word), rest: Variant { list: self, items } })
    }

    fn deserialize_identifier<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        // A flattened map gets its keys this way, and they need not be text.
        if self.place == Place::PairKey {
            return self.deserialize_any(visitor);
        }
        self.deserialize_str(visitor)
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }
}

/// Whether a list is a word, and then one or more pairs of a keyword and a value.
fn is_named_struct(list: Expr<'_>) -> bool {
    let has_name =
        list.item(0).is_some_and(|head| head.as_word().is_some_and(|it| !it.starts_with(':')));
    has_name
        && list.item(1).is_some_and(|second| second.as_keyword().is_some())
        && list.keywords().count() * 2 + 1 == list.items().count()
}

struct Sequence<'a, 'de> {
    list: Deserializer<'a, 'de>,
    items: Items<'a>,
    index: usize,
    len: Option<usize>,
}

impl Sequence<'_, '_> {
    fn wrong_length<T>(&self, wanted: usize) -> Result<T> {
        self.list.mismatch(format_args!("{wanted} value{}", if wanted == 1 { "" } else { "s" }))
    }
}

impl<'de> SeqAccess<'de> for Sequence<'_, 'de> {
    type Error = ValueError;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>> {
        let Some(item) = self.items.next() else {
            return match self.len {
                Some(len) if self.index < len => self.wrong_length(len),
                _ => Ok(None),
            };
        };
        self.index += 1;
        let value = seed.deserialize(self.list.nested(item, Place::Other)?);
        value.map(Some).map_err(|error| error.under_index(self.index - 1))
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.items.clone().count())
    }
}

/// What the keywords of a list are turned into.
#[derive(Clone, Copy)]
enum Keys {
    /// The fields of a struct that they spell.
    Fields(Names),
    /// The fields of a struct that is not known, as with `#[serde(tag = "…")]`.
    SnakeCase,
    /// The keys of a map.
    AsSpelled,
}

struct Keywords<'a, 'de> {
    list: Deserializer<'a, 'de>,
    items: Items<'a>,
    keys: Keys,
    /// The last keyword, without its colon.
    name: &'a str,
    /// The field that comes next if they are in order, as they usually are.
    next_field: usize,
}

impl Keywords<'_, '_> {
    fn find_field(&mut self, fields: Names) -> Option<&'static str> {
        let place = match fields.get(self.next_field) {
            Some(next) if spells(self.name, next) => self.next_field,
            _ => fields.iter().position(|field| spells(self.name, field))?,
        };
        self.next_field = place + 1;
        Some(fields[place])
    }
}

impl<'de> MapAccess<'de> for Keywords<'_, 'de> {
    type Error = ValueError;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>> {
        let Some(key) = self.items.next() else { return Ok(None) };
        self.name = key.as_keyword().ok_or_else(|| ValueError::mismatch("a keyword", key))?;
        match self.keys {
            Keys::Fields(fields) => match self.find_field(fields) {
                Some(field) => seed.deserialize(BorrowedStrDeserializer::new(field)),
                None => seed.deserialize(StrDeserializer::new(self.name)),
            },
            Keys::SnakeCase => seed.deserialize(StrDeserializer::new(&snake_case(self.name))),
            Keys::AsSpelled => {
                let tape = &[Node { start: 0, end: self.name.len() as u32, size: 1 }];
                seed.deserialize(self.list.nested(Expr { text: self.name, tape }, Place::Key)?)
            }
        }
        .map(Some)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value> {
        let place = if matches!(self.keys, Keys::AsSpelled) { Place::Other } else { Place::Field };
        let value = match self.items.next() {
            Some(value) => seed.deserialize(self.list.nested(value, place)?),
            None => Err(ValueError::new("wanted a value, found the end of the list")),
        };
        value.map_err(|error| error.under_key(self.name))
    }
}

/// A map that is written as a list of pairs.
struct Pairs<'a, 'de> {
    list: Deserializer<'a, 'de>,
    items: Items<'a>,
    value: Option<Expr<'a>>,
    index: usize,
}

impl<'de> MapAccess<'de> for Pairs<'_, 'de> {
    type Error = ValueError;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>> {
        let Some(pair) = self.items.next() else { return Ok(None) };
        self.index += 1;
        self.value = pair.item(1);
        let key = match (pair.item(0), self.value, pair.item(2)) {
            (Some(key), Some(_), None) => seed.deserialize(self.list.nested(key, Place::PairKey)?),
            _ => Err(ValueError::mismatch("a list of a key and a value", pair)),
        };
        key.map(Some).map_err(|error| error.under_index(self.index - 1))
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value> {
        let value = self.value.take().ok_or_else(|| ValueError::new("a value has no key"))?;
        let value = seed.deserialize(self.list.nested(value, Place::Other)?);
        value.map_err(|error| error.under_index(self.index - 1))
    }
}

/// The name of an enum's variant, and what follows it.
struct Named<'n, R> {
    name: &'n str,
    rest: R,
}

impl<'de, R: VariantAccess<'de, Error = ValueError>> EnumAccess<'de> for Named<'_, R> {
    type Error = ValueError;
    type Variant = R;

    fn variant_seed<V: DeserializeSeed<'de>>(self, seed: V) -> Result<(V::Value, Self::Variant)> {
        Ok((seed.deserialize(StrDeserializer::<ValueError>::new(self.name))?, self.rest))
    }
}

/// The name and the data of a variant in its exact form.
struct Keyed<'a, 'de>(&'static str, Deserializer<'a, 'de>);

impl<'de> VariantAccess<'de> for Keyed<'_, 'de> {
    type Error = ValueError;

    fn unit_variant(self) -> Result<()> {
        Deserialize::deserialize(self.1)
    }

    fn newtype_variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> Result<T::Value> {
        seed.deserialize(self.1)
    }

    fn tuple_variant<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value> {
        de::Deserializer::deserialize_tuple(self.1, len, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, fields: Names, visitor: V) -> Result<V::Value> {
        de::Deserializer::deserialize_struct(self.1, self.0, fields, visitor)
    }
}

struct Variant<'a, 'de> {
    list: Deserializer<'a, 'de>,
    items: Items<'a>,
}

impl<'de> VariantAccess<'de> for Variant<'_, 'de> {
    type Error = ValueError;

    fn unit_variant(mut self) -> Result<()> {
        match self.items.next() {
            None => Ok(()),
            Some(_) => self.list.mismatch("a name with no values"),
        }
    }

    fn newtype_variant_seed<T: DeserializeSeed<'de>>(mut self, seed: T) -> Result<T::Value> {
        match (self.items.next(), self.items.next()) {
            (Some(value), None) => seed.deserialize(self.list.nested(value, Place::Other)?),
            _ => self.list.mismatch("1 value"),
        }
    }

    fn tuple_variant<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value> {
        self.list.visit_seq(self.items, Some(len), visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, fields: Names, visitor: V) -> Result<V::Value> {
        self.list.visit_keywords(self.items, Keys::Fields(fields), visitor)
    }
}
