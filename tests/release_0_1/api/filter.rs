//! The signatures of `kqml::filter` in release 0.1. This file is never edited.

use kqml::filter::{Filter, FilterError};
use kqml::message::{Message, UnknownWord};
use kqml::syntax::{Diagnostic, Expr};
use serde_json::Value;
use std::fmt::{Debug, Display};
use std::str::FromStr;

mod filter_type {
    use super::*;

    implements!(
        Filter: Send + Sync + Unpin + Clone + FromStr<Err = FilterError> + Display + Debug
    );
    fn any() -> Filter {
        Filter::any()
    }
    fn from_json(criteria: &Value) -> Result<Filter, FilterError> {
        Filter::from_json(criteria)
    }
    fn from_expr(expr: Expr<'_>) -> Result<Filter, FilterError> {
        Filter::from_expr(expr)
    }
    fn on_topic(this: &Filter, topic: &str) -> Filter {
        Filter::on_topic(this, topic)
    }
    fn matches(this: &Filter, message: &Message) -> bool {
        Filter::matches(this, message)
    }
}

mod filter_error_type {
    use super::*;

    implements!(
        FilterError: Send + Sync + Unpin + Clone + Debug + std::error::Error + Display
            + From<Diagnostic>
    );
    fn variants(value: FilterError) {
        match value {
            FilterError::Syntax(first) => {
                let _: Diagnostic = first;
            }
            FilterError::Json(first) => {
                let _: String = first;
            }
            FilterError::UnknownKey { key, nearest, .. } => {
                let _: String = key;
                let _: Option<&'static str> = nearest;
            }
            FilterError::UnknownWord(first, second) => {
                let _: &'static str = first;
                let _: UnknownWord = second;
            }
            FilterError::Shape(first, second) => {
                let _: &'static str = first;
                let _: &'static str = second;
            }
            FilterError::Malformed(first) => {
                let _: &'static str = first;
            }
            _ => {}
        }
    }
}
