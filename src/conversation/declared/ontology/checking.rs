//! Finds the goals in a message: inside wrappers, strings, lists, formulas and rules.

use super::goals::{Goals, deeper};
use super::spelling::{Checked, did_you_mean, fault, listed, neighbours, quoted};
use super::vocabulary::Vocabulary;
use crate::conversation::declared::content::read_string;
use crate::conversation::intent::is_matchmaking;
use crate::conversation::question::FOREIGN_QUESTIONS;
use crate::conversation::reply::ReplyKind;
use crate::logic::{is_arithmetic_operation, is_comparison};
use crate::message::{Message, Verb, describe_fipa_act};
use crate::syntax::{Caseless, Expr, ExprKind, Name, is_number};

#[derive(Clone, Copy)]
pub(super) struct Checker<'v> {
    ontology: &'v Name,
    goals: Goals<'v>,
}

impl<'v> Checker<'v> {
    pub fn new(ontology: &'v Name, vocabulary: &'v Vocabulary) -> Self {
        Checker { ontology, goals: Goals { vocabulary, are_patterns: false } }
    }

    pub fn for_patterns(self) -> Self {
        Checker { goals: Goals { are_patterns: true, ..self.goals }, ..self }
    }

    /// Checks the `content` of the message `whole`.
    pub fn message<'a>(
        mut self,
        mut word: &'a str,
        mut content: Expr<'a>,
        whole: Expr<'a>,
    ) -> Checked<'a> {
        // What the innermost message that has each of these parameters gives for it.
        let (mut language, mut ontology) = (None, None);
        loop {
            let verb = Verb::of(word);
            if is_exempt(verb, word) {
                return Ok(());
            }
            self.goals.are_patterns |= holds_pattern(verb);
            let Some(inner_verb) = self.wrapped_verb(verb, content) else { break };
            let Some(inner) = content.get("content") else { return Ok(()) };
            language = content.get("language").or(language);
            ontology = stated_ontology(content).or(ontology);
            (word, content) = (inner_verb, inner);
        }
        if ontology.is_some_and(|name| *self.ontology != *name.text()) {
            return Ok(());
        }
        if content.kind() == ExprKind::String {
            return self.string(content, language.or(whole.get("language")));
        }
        self.content(content, 0)
    }

    /// The verb of `content`, if that is a message and no goal.
    fn wrapped_verb<'a>(self, outer: Verb, content: Expr<'a>) -> Option<&'a str> {
        let (head, second) = (content.item(0)?.as_word()?, content.item(1)?);
        if !(second.as_keyword().is_some() || second.is("&key") || second.is(".")) {
            return None;
        }
        let is_declared = self.goals.vocabulary.predicates.contains_key(&Caseless(head));
        let is_message = match (is_wrapper(outer), is_declared) {
            (true, false) => is_known_verb(head) || content.get("content").is_some(),
            (false, true) => false,
            _ => is_known_verb(head) && content.get("content").is_some(),
        };
        is_message.then_some(head)
    }

    /// Checks a string if it holds KIF or Prolog. The place of a fault is the whole string.
    fn string<'a>(self, content: Expr<'a>, language: Option<Expr<'a>>) -> Checked<'a> {
        let kif = match read_string(content, language) {
            Some(Ok(kif)) => kif,
            Some(Err(why)) => {
                return fault(content, format!("the content cannot be read: {why}"), None);
            }
            None => return Ok(()),
        };
        self.content(kif.as_expr(), 0).or_else(|inner| fault(content, inner.problem, inner.cure))
    }

    /// Checks a formula, or each formula of a list. A word, or a list of numbers, says nothing of
    /// predicates and so passes.
    fn content(self, content: Expr<'_>, depth: usize) -> Checked<'_> {
        let Some(first) = content.item(0) else { return Ok(()) };
        if content.is_list() && first.as_word().is_some() && !first.is("listof") {
            return self.formula(content, depth);
        }
        if first.kind() == ExprKind::String {
            return Ok(());
        }
        let depth = deeper(depth, content)?;
        content.items().try_for_each(|item| self.content(item, depth))
    }

    fn formula(self, formula: Expr<'_>, depth: usize) -> Checked<'_> {
        // A goal without arguments may be a bare word.
        let head = formula.item(0).unwrap_or(formula);
        let (Some(word), false) = (head.as_word(), formula.kind() == ExprKind::Quotation) else {
            return self.content(formula, depth);
        };
        if let Some(predicate) = self.goals.vocabulary.predicates.get_index_of(&Caseless(word)) {
            return self.goals.check(predicate, formula, depth);
        }
        let is = |words: &[&str]| words.iter().any(|word| head.is(word));
        let skipped = if is(&["forall", "exists"]) {
            2
        } else if is(&["and", "or", "not", "|not|", "=>", "<=>", "<=="]) || is_rule(formula) {
            1
        } else if is_comparison(word) || !self.is_name(head) {
            return Ok(());
        } else {
            return self.unknown(head);
        };
        let depth = deeper(depth, formula)?;
        formula.items().skip(skipped).try_for_each(|part| self.formula(part, depth))
    }

    /// Whether a list that begins with this word is a goal.
    fn is_name(self, head: Expr<'_>) -> bool {
        !(self.goals.is_open(head)
            || self.goals.is_rest(head)
            || self.goals.are_patterns && head.is("&key")
            || head.as_keyword().is_some()
            || is_number(head.as_str())
            || head.is("!"))
    }

    #[cold]
    fn unknown(self, head: Expr<'_>) -> Checked<'_> {
        let (word, predicates) = (head.as_str(), &self.goals.vocabulary.predicates);
        let cure = did_you_mean(word, neighbours(predicates, word)).or_else(|| {
            let all = listed(predicates.keys().map(Name::as_str), ", ");
            (!all.is_empty()).then(|| format!("it has {all}"))
        });
        let ontology = quoted(self.ontology.as_str());
        fault(head, format!("the ontology {ontology} has no predicate {}", quoted(word)), cure)
    }
}

/// Whether `formula` is `(<= head body...)`, and not the comparison that has the same sign.
fn is_rule(formula: Expr<'_>) -> bool {
    let is_value = |operand: Expr<'_>| match operand.item(0) {
        Some(head) => is_arithmetic_operation(head.as_str()),
        None => operand.is_variable() || operand.is("*") || is_number(operand.as_str()),
    };
    formula.item(0).is_some_and(|head| head.is("<="))
        && (formula.item(3).is_some() || !formula.items().skip(1).any(is_value))
}

/// Whether the content only explains a refusal, a failure or an end.
fn is_exempt(verb: Verb, word: &str) -> bool {
    verb.ends_answers() || verb == Verb::Other && ReplyKind::of_foreign(word).is_negative()
}

/// Whether the content describes messages, and so may have wildcards.
fn holds_pattern(verb: Verb) -> bool {
    use Verb::*;
    matches!(
        verb,
        Advertise | Unadvertise | Subscribe | Unsubscribe | Monitor | RecommendOne | RecommendAll
    )
}

/// Whether the content may be a message for another to take.
fn is_wrapper(verb: Verb) -> bool {
    use Verb::*;
    holds_pattern(verb) || is_matchmaking(verb) || matches!(verb, Forward | Broadcast | Standby)
}

fn stated_ontology(message: Expr<'_>) -> Option<Expr<'_>> {
    message.get("ontology").filter(|name| !(name.is_variable() || name.is("*") || name.is("nil")))
}

/// The `:ontology` of the innermost message inside a wrapper that has one.
pub(crate) fn wrapped_ontology(message: &Message) -> Option<Expr<'_>> {
    if !is_wrapper(message.verb()) {
        return None;
    }
    let layers = std::iter::successors(message.content_expr(), |inner| inner.get("content"));
    layers.filter_map(stated_ontology).last()
}

fn is_known_verb(word: &str) -> bool {
    Verb::of(word) != Verb::Other
        || describe_fipa_act(word).is_some()
        || FOREIGN_QUESTIONS.iter().any(|known| known.eq_ignore_ascii_case(word))
}
