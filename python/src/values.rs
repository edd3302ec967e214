//! Expressions as Python values, and back.

use kqml::syntax::{ExprKind, fill_expr};
use kqml::{Expr, ExprBuf};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};

use crate::data::{is_typed, serialize};
use crate::errors::{invalid, syntax};

/// The most that any facilitator can be set to accept. It also stops a list that contains itself.
const MAX_DEPTH: usize = 1000;
const MAX_BYTES: usize = 1 << 30;
/// Python refuses to read longer integers.
const MAX_DIGITS: usize = 4300;

/// Defines a function that imports a Python class at its first use.
macro_rules! class {
    ($function:ident, $module:literal, $name:literal) => {
        fn $function(py: Python<'_>) -> PyResult<&Bound<'_, pyo3::types::PyType>> {
            use pyo3::sync::PyOnceLock;
            static CLASS: PyOnceLock<Py<pyo3::types::PyType>> = PyOnceLock::new();
            CLASS.import(py, $module, $name)
        }
    };
}
pub(crate) use class;

class!(text_class, "kqmlkit._values", "Text");
class!(word_class, "kqmlkit._values", "Word");
class!(quoted_class, "kqmlkit._values", "Quoted");
class!(spelled_class, "kqmlkit._values", "SpelledFloat");
class!(message_class, "kqmlkit", "Message");
class!(decimal_class, "decimal", "Decimal");

pub fn to_python<'py>(py: Python<'py>, expr: Expr<'_>) -> PyResult<Bound<'py, PyAny>> {
    to_python_at(py, expr, 0)
}

fn to_python_at<'py>(py: Python<'py>, expr: Expr<'_>, depth: usize) -> PyResult<Bound<'py, PyAny>> {
    check_depth(depth)?;
    let mut items = Vec::new();
    for item in expr.items() {
        items.push(to_python_at(py, item, depth + 1)?);
    }
    match expr.kind() {
        ExprKind::Word => word_to_python(py, expr),
        ExprKind::String => string_to_python(py, &expr.text()),
        ExprKind::List => items.into_bound_py_any(py),
        ExprKind::Quotation => quoted_class(py)?.call1((items.pop(), &expr.as_str()[..1])),
    }
}

/// A string that a template would turn into a word remembers that it is a string.
fn string_to_python<'py>(py: Python<'py>, text: &str) -> PyResult<Bound<'py, PyAny>> {
    if !text.contains(' ') && kqml::to_expr(text).is_ok_and(|it| it.as_expr().as_word().is_some()) {
        return text_class(py)?.call1((text,));
    }
    text.into_bound_py_any(py)
}

/// Whether a value is a word, a string that was read, or a quotation. Each has one spelling.
pub fn is_kqml_text(value: &Bound<'_, PyAny>) -> PyResult<bool> {
    let py = value.py();
    Ok(value.is_instance(word_class(py)?)?
        || value.is_instance(text_class(py)?)?
        || value.is_instance(quoted_class(py)?)?)
}

/// A word such as `007` or `+33` stays a word, since a number would lose part of it.
fn word_to_python<'py>(py: Python<'py>, word: Expr<'_>) -> PyResult<Bound<'py, PyAny>> {
    let text = word.as_str();
    let digits = text.strip_prefix('-').unwrap_or(text);
    let is_integer = (1..=MAX_DIGITS).contains(&digits.len())
        && digits.bytes().all(|byte| byte.is_ascii_digit())
        && (text == "0" || !digits.starts_with('0'));
    if is_integer {
        return match word.as_i64() {
            Some(number) => number.into_bound_py_any(py),
            None => py.get_type::<PyInt>().call1((text,)),
        };
    }
    match word.as_f64() {
        Some(number) if spell(number) == text => number.into_bound_py_any(py),
        Some(_) if text.contains(['.', 'e', 'E']) => spelled_class(py)?.call1((text,)),
        _ => word_class(py)?.call1((text,)),
    }
}

/// Unlike `Display`, `Debug` keeps the `.0` that makes a whole number read back as a float.
fn spell(number: f64) -> String {
    format!("{number:?}")
}

pub fn check_depth(depth: usize) -> PyResult<()> {
    if depth > MAX_DEPTH {
        return Err(invalid(format!("the value is nested more than {MAX_DEPTH} levels deep")));
    }
    Ok(())
}

pub fn from_python(value: &Bound<'_, PyAny>) -> PyResult<ExprBuf> {
    from_python_at(value, 0)
}

/// As `from_python`, but a plain `str` becomes a word if it can. That suits names and labels.
pub fn name_from_python(value: &Bound<'_, PyAny>) -> PyResult<ExprBuf> {
    match value.cast_exact::<PyString>() {
        Ok(text) => Ok(text.to_str()?.into()),
        Err(_) => from_python(value),
    }
}

pub fn from_python_at(value: &Bound<'_, PyAny>, depth: usize) -> PyResult<ExprBuf> {
    check_depth(depth)?;
    let py = value.py();
    if let Some(items) = items_of(value)? {
        let (mut list, mut bytes) = (Vec::with_capacity(items.len()), 0);
        for item in items {
            let item = from_python_at(&item, depth + 1)?;
            bytes += item.as_expr().as_str().len() + 1;
            if bytes > MAX_BYTES {
                return Err(invalid("the value is longer than 1 GiB"));
            }
            list.push(item);
        }
        Ok(ExprBuf::list(list))
    } else if value.is_instance(quoted_class(py)?)? {
        let quoted = from_python_at(&value.getattr("value")?, depth + 1)?;
        format!("{}{quoted}", value.getattr("mark")?).parse().map_err(|error| syntax(py, &error))
    } else if !is_builtin_leaf(value) && is_typed(value)? {
        serialize(value, depth)
    } else {
        leaf_from_python(value)
    }
}

/// The commonest values, which need no search for a type's attributes.
fn is_builtin_leaf(value: &Bound<'_, PyAny>) -> bool {
    value.is_exact_instance_of::<PyString>()
        || value.is_exact_instance_of::<PyInt>()
        || value.is_exact_instance_of::<PyFloat>()
        || word_class(value.py()).is_ok_and(|word| value.get_type().is(word))
}

/// The items of a list or tuple, or the keywords and values of a dict.
fn items_of<'py>(value: &Bound<'py, PyAny>) -> PyResult<Option<Vec<Bound<'py, PyAny>>>> {
    if value.is_instance_of::<PyList>() || value.is_instance_of::<PyTuple>() {
        return value.extract().map(Some);
    }
    let Ok(pairs) = value.cast::<PyDict>() else { return Ok(None) };
    let mut items = Vec::new();
    for (key, value) in pairs.copy()? {
        let key = key.cast::<PyString>()?.to_str()?;
        let keyword = format!(":{}", key.strip_prefix(':').unwrap_or(key));
        items.extend([word_class(value.py())?.call1((keyword,))?, value]);
    }
    Ok(Some(items))
}

/// It is kept out of line, so that each level of a deep value takes little stack.
#[inline(never)]
fn leaf_from_python(value: &Bound<'_, PyAny>) -> PyResult<ExprBuf> {
    let py = value.py();
    let word = |text: &str| ExprBuf::word(text).map_err(invalid);
    if let Ok(text) = value.cast::<PyString>() {
        let (text, is_word) = (text.to_str()?, value.is_instance(word_class(py)?)?);
        if is_word { word(text) } else { Ok(ExprBuf::string(text)) }
    } else if value.is_none() || value.is_instance_of::<PyBool>() {
        Ok(value.is_truthy()?.into())
    } else if value.is_instance(message_class(py)?)? {
        value.str()?.to_str()?.parse().map_err(|error| syntax(py, &error))
    } else if value.is_instance_of::<PyFloat>() || value.is_instance(decimal_class(py)?)? {
        let number: f64 = value.extract()?;
        if !number.is_finite() {
            return Err(invalid(format!("KQML has no number for {value}")));
        }
        let is_plain =
            value.is_instance_of::<PyFloat>() && !value.is_instance(spelled_class(py)?)?;
        word(&if is_plain { spell(number) } else { value.to_string() })
    } else if value.hasattr("__index__")? {
        word(py.get_type::<PyInt>().call1((value,))?.str()?.to_str()?)
    } else {
        Err(PyTypeError::new_err(format!(
            "a value of type {} cannot be written as KQML; use str, Word, a number, list, dict, \
             enum or dataclass",
            value.get_type().name()?
        )))
    }
}

/// Reads KQML text as a Python value. Each `{}` in it is replaced by the next of `values`.
///
/// A value goes in as data, so no text can change the structure. A `str` becomes a word if it can.
#[pyfunction]
#[pyo3(signature = (template, /, *values))]
pub fn expr<'py>(template: &str, values: &Bound<'py, PyTuple>) -> PyResult<Bound<'py, PyAny>> {
    let py = values.py();
    template.parse::<ExprBuf>().map_err(|error| syntax(py, &error))?;
    let values = values.iter().map(|value| serialize(&value, 0).map(Ok));
    let expr = fill_expr(template, &values.collect::<PyResult<Vec<_>>>()?).map_err(invalid)?;
    to_python(py, expr.as_expr())
}

/// The wire form of a value.
#[pyfunction]
#[pyo3(signature = (value, /))]
pub fn dumps(value: &Bound<'_, PyAny>) -> PyResult<String> {
    Ok(from_python(value)?.to_string())
}
