//! KQML as a serde format, and the templates that are built on it.

mod blind;
mod de;
mod error;
#[cfg(feature = "net")]
mod fields;
mod impls;
mod names;
mod ser;
mod source;
mod template;

pub use de::{from_expr, from_str};
pub use error::ValueError;
#[cfg(feature = "net")]
pub(crate) use fields::unfilled_field;
pub(crate) use names::is_number;
pub use ser::{to_expr, to_string};
#[doc(hidden)]
pub use template::{fill_expr, fill_message};

/// How deep a value may be nested. Serde is recursive, so this bounds its use of the stack.
const MAX_DEPTH: u8 = 200;

/// The name of the newtype as which an expression passes through serde, with its wire form inside.
const RAW_EXPR: &str = "$kqml::Expr";
