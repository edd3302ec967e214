//! What a program can do with a message or an expression that it has read.

use std::hash::{BuildHasher, RandomState};

use kqml::syntax::ExprKind;
use kqml::{Expr, ExprBuf, Name, Performative};

use super::assert_same;

/// Each part tells the truth about itself, and can be built again from what it tells.
pub fn check_parts(expr: Expr<'_>) {
    let hasher = RandomState::new();
    let rebuilt = rebuild(expr);
    assert_eq!(rebuilt, expr.to_buf());
    assert_eq!(hasher.hash_one(&rebuilt), hasher.hash_one(expr.to_buf()), "{rebuilt:?}");
    assert_same(rebuilt.to_string().parse::<ExprBuf>().unwrap().as_expr(), rebuilt.as_expr());
}

fn rebuild(expr: Expr<'_>) -> ExprBuf {
    if let Some(number) = expr.as_i64() {
        assert_eq!(expr.as_f64(), Some(number as f64), "{expr:?}");
        assert!(number <= 0 || expr.as_u64() == Some(number.unsigned_abs()), "{expr:?}");
    }
    if expr.as_bool().is_some() || expr.is_variable() || expr.as_keyword().is_some() {
        assert_eq!(expr.kind(), ExprKind::Word, "{expr:?}");
    }
    match expr.kind() {
        ExprKind::Word => {
            let word = expr.as_word().unwrap();
            assert!(expr.is(&word.to_ascii_uppercase()));
            assert_eq!(Name::from(word), *word.to_ascii_uppercase());
            ExprBuf::word(word).unwrap()
        }
        ExprKind::String => ExprBuf::string(&expr.as_string().unwrap()),
        ExprKind::List => {
            if let Some((name, value)) = expr.keywords().next() {
                assert_eq!(expr.get(name), Some(value));
            }
            ExprBuf::list(expr.items().map(rebuild))
        }
        _ => expr.to_buf(),
    }
}

/// A message can be built from its parameters, and an edit changes only what it names.
pub fn check_edits(message: &Performative) {
    let mut builder = Performative::builder(message.verb());
    for (name, value) in message.params() {
        builder = builder.param(&keyword(name), value);
    }
    let (rebuilt, hasher) = (builder.build().unwrap(), RandomState::new());
    assert_eq!(&rebuilt, message);
    assert_eq!(hasher.hash_one(&rebuilt), hasher.hash_one(message), "{message:?}");

    let name = &keyword(message.params().last().map_or("content", |(name, _)| name));
    let rest = message.without(name);
    assert_eq!(rest.get(name), None);
    let edited = message.with(name, message.verb()).unwrap();
    assert_eq!(edited.get(name).unwrap().text(), message.verb());
    assert_eq!(edited.without(name), rest);
    assert_same(edited.to_string().parse::<Performative>().unwrap().as_expr(), edited.as_expr());
    assert_eq!(message.with(name, true).unwrap().get(name).unwrap().as_bool(), Some(true));
    assert!(message.with("a b", true).is_err());
    assert!(Performative::builder(message.as_str()).build().is_err());
}

/// A caller may leave out the colon, but not if the name itself starts with another.
fn keyword(name: &str) -> String {
    format!(":{name}")
}
