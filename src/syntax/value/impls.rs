//! Serde for the syntax types. In KQML an expression stands for itself. In any other format it is a
//! string that holds its wire form.

use std::fmt;

use serde::de::{self, Deserialize, Deserializer, Visitor};
use serde::ser::{Serialize, Serializer};

use super::RAW_EXPR;
use super::error::ValueError;
use crate::syntax::expr::{Expr, ExprBuf};
use crate::syntax::name::Name;
use crate::syntax::performative::Performative;
use crate::syntax::whole::reread;

impl Serialize for Expr<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_newtype_struct(RAW_EXPR, self.as_str())
    }
}

impl Serialize for ExprBuf {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.as_expr().serialize(serializer)
    }
}

impl Serialize for Performative {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.as_expr().serialize(serializer)
    }
}

impl Serialize for Name {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

struct WireForm;

impl<'de> Visitor<'de> for WireForm {
    type Value = ExprBuf;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a KQML expression")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<ExprBuf, E> {
        reread(text).map_err(E::custom)
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, inner: D) -> Result<ExprBuf, D::Error> {
        inner.deserialize_str(self)
    }
}

impl<'de> Deserialize<'de> for ExprBuf {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_newtype_struct(RAW_EXPR, WireForm)
    }
}

impl<'de> Deserialize<'de> for Performative {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let expr = ExprBuf::deserialize(deserializer)?;
        Performative::from_expr(expr.as_expr())
            .ok_or_else(|| de::Error::custom(ValueError::mismatch("a message", expr.as_expr())))
    }
}

impl<'de> Deserialize<'de> for Name {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(String::deserialize(deserializer)?.as_str().into())
    }
}
