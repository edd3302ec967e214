//! Python values as serde data, so that the library writes them as it writes Rust's own.

use std::collections::BTreeSet;
use std::num::Wrapping;
use std::sync::Mutex;

use kqml::ExprBuf;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyList, PyString, PyTuple};
use serde::ser::{Serialize, SerializeStruct, Serializer};

use crate::errors::invalid;
use crate::runtime::lock;
use crate::values::{check_depth, class, from_python_at, is_kqml_text};

class!(enum_class, "enum", "Enum");
class!(some_class, "kqmlkit._values", "Some");

enum Data {
    None,
    Some(Box<Data>),
    Bool(bool),
    Text(String),
    Expr(ExprBuf),
    List(Vec<Data>),
    Map(Vec<(Data, Data)>),
    Variant(&'static str),
    Struct(&'static str, Vec<(&'static str, Data)>),
}

/// Whether a value is an enum's member or a dataclass.
pub fn is_typed(value: &Bound<'_, PyAny>) -> PyResult<bool> {
    Ok(value.is_instance(enum_class(value.py())?)? || is_dataclass(value)?)
}

fn is_dataclass(value: &Bound<'_, PyAny>) -> PyResult<bool> {
    value.get_type().hasattr(pyo3::intern!(value.py(), "__dataclass_fields__"))
}

/// Writes a value as `kqml::to_expr` writes its twin in Rust. So text is a word where it can be.
pub fn serialize(value: &Bound<'_, PyAny>, depth: usize) -> PyResult<ExprBuf> {
    kqml::to_expr(&Data::new(value, depth)?.plain()).map_err(invalid)
}

/// Serde wants names that last for ever. Those of the program's types and fields are kept once each.
fn lasting(name: &str) -> &'static str {
    static NAMES: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut names = lock(&NAMES);
    names.get(name).copied().unwrap_or_else(|| {
        let name = String::leak(name.into());
        names.insert(name);
        name
    })
}

impl Data {
    /// The writer takes a type of ours that acts as many types for an untagged enum, and gives it
    /// other forms. It trusts the standard library's types, and this one adds nothing to the value.
    fn plain(&self) -> Wrapping<&Self> {
        Wrapping(self)
    }

    fn new(value: &Bound<'_, PyAny>, depth: usize) -> PyResult<Self> {
        check_depth(depth)?;
        let py = value.py();
        // A level takes more stack here than in a plain list, and serde allows only 200 of them.
        let inner = |value: &Bound<'_, PyAny>| Data::new(value, depth + 4);
        Ok(if value.is_none() {
            Data::None
        } else if let Ok(flag) = value.cast::<PyBool>() {
            Data::Bool(flag.is_true())
        } else if value.is_instance(enum_class(py)?)? {
            let name = value.getattr("_name_")?;
            if !value.get_type().getattr("__members__")?.contains(&name)? {
                return Err(invalid(format!("{} has no name; send a list", value.repr()?)));
            }
            Data::Variant(lasting(name.extract()?))
        } else if value.is_instance_of::<PyString>() && !is_kqml_text(value)? {
            Data::Text(value.extract()?)
        } else if value.is_instance_of::<PyList>() || value.is_instance_of::<PyTuple>() {
            Data::List(value.try_iter()?.map(|item| inner(&item?)).collect::<PyResult<_>>()?)
        } else if let Ok(pairs) = value.cast::<PyDict>() {
            let mut entries = Vec::new();
            for (key, item) in pairs.copy()? {
                let key = match key.cast::<PyString>() {
                    Ok(text) if !is_typed(&key)? => {
                        let text = text.to_str()?;
                        Data::Text(text.strip_prefix(':').unwrap_or(text).into())
                    }
                    _ => inner(&key)?,
                };
                entries.push((key, inner(&item)?));
            }
            Data::Map(entries)
        } else if value.is_instance(some_class(py)?)? {
            Data::Some(inner(&value.getattr("value")?)?.into())
        } else if is_dataclass(value)? && !is_kqml_text(value)? {
            let mut fields = Vec::new();
            let found = py.import("kqmlkit._hints")?.call_method1("fields_of", (value,))?;
            for (name, item) in found.extract::<Vec<(String, Bound<'_, PyAny>)>>()? {
                fields.push((lasting(&name), inner(&item)?));
            }
            Data::Struct(lasting(value.get_type().name()?.to_str()?), fields)
        } else {
            Data::Expr(from_python_at(value, depth)?)
        })
    }
}

impl Serialize for Data {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Data::None => out.serialize_none(),
            Data::Some(value) => out.serialize_some(&value.plain()),
            Data::Bool(flag) => out.serialize_bool(*flag),
            Data::Text(text) => out.serialize_str(text),
            Data::Expr(expr) => expr.serialize(out),
            Data::List(items) => out.collect_seq(items.iter().map(Data::plain)),
            Data::Map(entries) => {
                out.collect_map(entries.iter().map(|(key, item)| (key.plain(), item.plain())))
            }
            Data::Variant(name) => out.serialize_unit_variant("", 0, name),
            Data::Struct(name, fields) if fields.is_empty() => out.serialize_unit_struct(name),
            Data::Struct(name, fields) => {
                let mut out = out.serialize_struct(name, fields.len())?;
                for (key, value) in fields {
                    out.serialize_field(key, &value.plain())?;
                }
                out.end()
            }
        }
    }
}
