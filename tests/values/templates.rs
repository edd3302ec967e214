//! `kqml!` and `expr!`.

use kqml::{Pattern, expr, kqml};

use crate::{OFFER, offer};

#[test]
fn values_fill_the_places_in_order() {
    let (who, offer) = ("Ag1", offer());
    let message = kqml!("(tell :receiver {} :content {})", who, &offer).unwrap();
    assert_eq!(message.as_str(), format!("(tell :receiver Ag1 :content {OFFER})"));
    let goal = expr!("(PRIX {} ?p)", offer.model).unwrap();
    assert_eq!(goal.to_string(), "(PRIX JET ?p)");
    let nested = expr!("(a '({} ()) ; note\n `(b ,{}) {})", 1, goal, "{}",).unwrap();
    assert_eq!(nested.to_string(), r#"(a '(1 ()) `(b ,(PRIX JET ?p)) "{}")"#);
    assert_eq!(nested, crate::expr(&nested.to_string()));
    assert_eq!(expr!("{}", [1, 2]).unwrap().to_string(), "(1 2)");
    assert_eq!(kqml!("({} :a b)", "tell").unwrap(), kqml!("(tell :a b)").unwrap());
}

#[test]
fn a_template_that_does_not_fit_its_values_is_refused() {
    assert_eq!(
        expr!("({} \"{}\" x{})", 1, 2, 3).unwrap_err().to_string(),
        "wanted 1 value for the template, found 3; a place is a {} that stands alone, outside any \
         word or string"
    );
    assert!(expr!("({} {})", 1).is_err());
    assert!(expr!("({}", 1).is_err());
    assert!(kqml!("(tell {} 1)", ":content").is_err());
    assert_eq!(expr!("({})", f64::NAN).unwrap_err().to_string(), "KQML has no way to write NaN");
    let error = kqml!("({})", "a b").unwrap_err();
    assert_eq!(error.to_string(), "wanted a word as the verb, found `(\"a b\")`");
}

#[test]
fn text_cannot_widen_a_pattern() {
    for text in ["*", "?x", "&key", "."] {
        let pattern = expr!("(PRIX {} :a *)", text).unwrap().to_string();
        let pattern: Pattern = pattern.parse().unwrap();
        assert!(pattern.bind(expr!("(PRIX {} :a 1)", text).unwrap().as_expr()).is_some());
        for other in ["(PRIX JET :a 1)", "(PRIX :a 1)"] {
            assert!(pattern.bind(crate::expr(other).as_expr()).is_none(), "{text}");
        }
    }
}
