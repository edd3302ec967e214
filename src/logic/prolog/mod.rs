//! Prolog: the reader and the printer. `price(jet, 120)` is the term `(price jet 120)`, and `[a, b]`
//! is `(listof a b)`.

mod printer;
mod reader;
mod tokens;

pub(super) use printer::{print, print_all};
pub(super) use reader::{read, read_clauses};
