//! KQML as a serde format, and the templates that are built on it.

mod de;
mod error;
mod impls;
mod names;
mod ser;
mod source;
mod template;

pub use de::{from_expr, from_str};
pub use error::ValueError;
pub(crate) use names::is_number;
pub use ser::{to_expr, to_string};
#[doc(hidden)]
pub use template::{fill_expr, fill_message};

/// How deep a value may be nested. Serde is recursive, so this bounds its use of the stack.
const MAX_DEPTH: u8 = 200;

/// The name of the newtype as which an expression passes through serde, with its wire form inside.
const RAW_EXPR: &str = "$kqml::Expr";
