//! Templates: KQML text in which each `{}` stands for a value.

use super::error::ValueError;
use crate::syntax::expr::{Expr, ExprBuf};
use crate::syntax::performative::Performative;
use crate::syntax::whole::with_expr;
use crate::syntax::writer::Writer;

/// Builds an [`ExprBuf`](crate::ExprBuf) from a template, and returns it in a `Result`.
///
/// Each `{}` that stands alone is replaced by the next value, which is anything that serialises.
/// A value goes in as data. It is never parsed, so no text can change the template's structure.
///
/// ```
/// let goal = kqml::expr!("(PRIX {} ?p)", "JET")?;
/// assert_eq!(goal.to_string(), "(PRIX JET ?p)");
/// let odd = kqml::expr!("(PRIX {} {})", "?x) (oops", [1, 2])?;
/// assert_eq!(odd.to_string(), r#"(PRIX "?x) (oops" (1 2))"#);
/// # Ok::<(), kqml::ValueError>(())
/// ```
#[macro_export]
macro_rules! expr {
    ($template:literal $(, $value:expr)* $(,)?) => {
        $crate::syntax::fill_expr($template, &[$($crate::to_expr(&$value)),*])
    };
}

/// Builds a [`Performative`](crate::Performative) from a template, as [`expr!`] builds an expression.
///
/// ```
/// let tell = kqml::kqml!("(tell :receiver {} :content (PRIX JET {}))", "Ag1", 120)?;
/// assert_eq!(tell.as_str(), "(tell :receiver Ag1 :content (PRIX JET 120))");
/// # Ok::<(), kqml::ValueError>(())
/// ```
#[macro_export]
macro_rules! kqml {
    ($template:literal $(, $value:expr)* $(,)?) => {
        $crate::syntax::fill_message($template, &[$($crate::to_expr(&$value)),*])
    };
}

type Value = Result<ExprBuf, ValueError>;

/// What `expr!` expands to. It is not part of the API.
pub fn fill_expr(template: &str, values: &[Value]) -> Value {
    with_expr(template, |template| fill(template, values))?
}

/// What `kqml!` expands to. It is not part of the API.
pub fn fill_message(template: &str, values: &[Value]) -> Result<Performative, ValueError> {
    let filled = fill(template.parse::<Performative>()?.as_expr(), values)?;
    // Only a value in the verb's place can have changed its shape.
    Performative::from_expr(filled.as_expr())
        .ok_or_else(|| ValueError::mismatch("a word as the verb", filled.as_expr()))
}

fn fill(template: Expr<'_>, values: &[Value]) -> Value {
    let holes = template.descendants().filter(|item| item.is("{}")).count();
    if holes != values.len() {
        return Err(ValueError::new(format_args!(
            "wanted {holes} value{} for the template, found {}; \
             a place is a {{}} that stands alone, outside any word or string",
            if holes == 1 { "" } else { "s" },
            values.len()
        )));
    }
    let mut values = values.iter();
    let mut out = Writer::new();
    // For each list that is open, the place on the template's tape where it ends.
    let mut ends = Vec::new();
    for (place, item) in template.descendants().enumerate() {
        while ends.pop_if(|end| *end == place).is_some() {
            out.close();
        }
        if item.is("{}")
            && let Some(value) = values.next()
        {
            out.expr(value.as_ref().map_err(ValueError::clone)?.as_expr());
        } else if item.size() == 1 {
            out.expr(item);
        } else {
            out.begin(char::from(item.as_str().as_bytes()[0]));
            if item.is_list() {
                ends.push(place + item.size());
            }
        }
    }
    Ok(out.finish())
}
