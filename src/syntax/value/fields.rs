//! Finds the fields of a struct from its `Deserialize`, with no value to read.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use serde::de::value::StrDeserializer;
use serde::de::{Deserialize, DeserializeSeed, Deserializer, MapAccess, Visitor};

use super::error::ValueError;
use super::names::{hyphenated, spells};

/// The keyword of the first field of `T` that none of `words` would fill. Only a struct has fields.
pub(crate) fn unfilled_field<'de, T: Deserialize<'de>>(words: &[&str]) -> Option<String> {
    let probe = |key| {
        let mut probe = Probe { key, names: &[], field: None };
        // A probe gives no value, so this always fails.
        let _ = T::deserialize(&mut probe);
        probe
    };
    let names = probe("").names;
    let given = names.iter().filter(|name| words.iter().any(|word| spells(word, name)));
    let filled: Vec<_> = given.map(|name| probe(name).field).collect();
    names.iter().find(|name| !filled.contains(&probe(name).field)).map(|name| hyphenated(name))
}

/// Offers a struct one key, and notes what it says.
struct Probe {
    key: &'static str,
    /// The names of all the fields, with their aliases.
    names: &'static [&'static str],
    /// Stands for the field that the key names. A field and its aliases have the same one.
    field: Option<u64>,
}

fn stop<T>() -> Result<T, ValueError> {
    Err(ValueError::new("a probe has no value"))
}

impl<'de> Deserializer<'de> for &mut Probe {
    type Error = ValueError;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, ValueError> {
        stop()
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, ValueError> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, ValueError> {
        self.names = names;
        visitor.visit_map(self)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option
        unit unit_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

impl<'de> MapAccess<'de> for Probe {
    type Error = ValueError;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, ValueError> {
        // Serde reads a key into an enum that has a variant for each field.
        let field = seed.deserialize(StrDeserializer::<ValueError>::new(self.key))?;
        let hasher = BuildHasherDefault::<DefaultHasher>::new();
        self.field = Some(hasher.hash_one(std::mem::discriminant(&field)));
        stop()
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, _: V) -> Result<V::Value, ValueError> {
        stop()
    }
}
