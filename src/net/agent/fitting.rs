//! Which items answer a query, and in what shape.

use crate::filter::Pattern;
use crate::message::{Message, Verb};
use crate::net::Error;
use crate::syntax::{Expr, ExprBuf, Writer};

/// What a question asks for. With no pattern, it is no query about a sentence, and every item fits.
#[derive(Default)]
pub(super) struct Goal {
    pattern: Option<Pattern>,
    /// The keywords of the content, if it is written as a struct is.
    fields: Vec<String>,
    /// `(CONTENT ASPECT ?kqml-answer)`. Unifying that with `(ITEM ?x ?x)` fills in the aspect.
    shaping: Option<Pattern>,
    is_yes_or_no: bool,
}

fn pattern(text: &str) -> Result<Pattern, Error> {
    text.parse().map_err(|error| Error::Options(format!("the question cannot be matched: {error}")))
}

/// The keywords of a list such as `(offer :model JET :price ?p)`.
fn fields(list: Expr<'_>) -> Option<Vec<String>> {
    list.items().skip(1).step_by(2).map(|key| key.as_keyword().map(String::from)).collect()
}

/// `expr` with the zeros taken off the end of each decimal, so that `19.90` fits `19.9`.
fn by_value(expr: Expr<'_>) -> ExprBuf {
    let (whole, mut text, mut copied) = (expr.as_str(), String::new(), 0);
    for part in expr.descendants() {
        if let Some((_, places)) = part.as_word().and_then(|word| word.split_once('.'))
            && places.bytes().all(|digit| digit.is_ascii_digit())
            && places.ends_with('0')
            && part.as_f64().is_some_and(|number| number != 0.0 || !part.as_str().starts_with('.'))
        {
            let span = part.span_in(expr);
            text.push_str(&whole[copied..span.start]);
            text.push_str(part.as_str().trim_end_matches('0').trim_end_matches('.'));
            copied = span.end;
        }
    }
    let changed = (copied > 0).then(|| (text + &whole[copied..]).parse().ok());
    changed.flatten().unwrap_or_else(|| expr.to_buf())
}

impl Goal {
    pub fn of(question: &Message) -> Result<Self, Error> {
        use Verb::*;
        let is_query = matches!(question.verb(), Ask | AskIf | AskOne | AskAll | StreamAll);
        let Some(content) = question.content_expr().filter(|it| is_query && it.is_list()) else {
            return Ok(Goal::default());
        };
        let is_yes_or_no = question.verb() == AskIf;
        let aspect = question.performative().get("aspect").filter(|_| !is_yes_or_no);
        let shaping = aspect.map(|aspect| pattern(&format!("({content} {aspect} ?kqml-answer)")));
        Ok(Goal {
            pattern: Some(pattern(by_value(content).as_expr().as_str())?),
            fields: fields(content).unwrap_or_default(),
            shaping: shaping.transpose()?,
            is_yes_or_no,
        })
    }

    /// The answer that `item` gives, or `None` if it does not fit.
    pub fn answer(&self, item: ExprBuf) -> Result<Option<ExprBuf>, Error> {
        let Some(pattern) = &self.pattern else { return Ok(Some(item)) };
        if !item.as_expr().is_list() {
            if self.is_yes_or_no || self.shaping.is_some() {
                let why = format!("{item} is no sentence, so it cannot be compared with {pattern}");
                return Err(Error::Options(why));
            }
            return Ok(Some(item));
        }
        let asked = self.asked_fields(item.as_expr());
        let compared = asked.as_ref().unwrap_or(&item);
        if pattern.unify(by_value(compared.as_expr()).as_expr()).is_none() {
            return Ok(None);
        }
        let Some(shaping) = &self.shaping else { return Ok(Some(item)) };
        let mut goal = Writer::new();
        goal.open().expr(compared.as_expr()).word("?kqml-shape").word("?kqml-shape").close();
        let shaped = shaping.unify(goal.finish().as_expr());
        match shaped.and_then(|bound| bound.get::<ExprBuf>("kqml-answer").ok()) {
            Some(answer) if !answer.as_expr().descendants().any(Expr::is_variable) => {
                Ok(Some(answer))
            }
            _ => Err(Error::Options("the :aspect cannot be filled in from the :content".into())),
        }
    }

    /// A struct with only the fields that the question names, in the question's order.
    fn asked_fields(&self, item: Expr<'_>) -> Option<ExprBuf> {
        self.fields.first()?;
        let mut asked = Writer::new();
        asked.open().expr(item.item(0)?);
        for name in &self.fields {
            asked.key(name).expr(item.get(name)?);
        }
        Some(asked.close().finish())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decimals_fit_by_value_and_keep_their_spelling() {
        let fits = |content: &str, item: &str| {
            let question = format!("(ask-if :content {content})").parse().unwrap();
            let answer = Goal::of(&question).unwrap().answer(item.parse().unwrap()).unwrap();
            answer.map(|answer| answer.to_string())
        };
        assert_eq!(fits("(rate 19.9)", "(rate 19.90)").unwrap(), "(rate 19.90)");
        assert_eq!(fits("(rate 20.00)", "(rate 20)").unwrap(), "(rate 20)");
        assert_eq!((fits("(rate 2)", "(rate 20)"), fits("(v a.1)", "(v a.10)")), (None, None));
    }
}
