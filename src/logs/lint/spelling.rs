//! Verbs and parameters that are a slip away from known ones.
//!
//! KQML is open, so a word that is merely unknown is no mistake.

use super::finding::{Code, Draft};
use crate::conversation::FOREIGN_QUESTIONS;
use crate::conversation::declared::{Declarations, nearest};
use crate::conversation::fipa::SEVERAL_RECEIVERS;
use crate::message::{FIPA_ACTS, Message, Slot, Verb, describe_fipa_act, parameter_names};
use crate::syntax::{Expr, Performative};

/// The parameters of FIPA and of the knowledge base, which routing does not know.
const OTHER_PARAMETERS: [&str; 10] = [
    "conversation-id",
    "reply-to",
    "reply-by",
    "protocol",
    "encoding",
    SEVERAL_RECEIVERS,
    "context",
    "explain",
    "because",
    "durable",
];
const MAX_SLIPS: usize = 5;
/// A longer word is near no known one.
const MAX_WORD_BYTES: usize = 24;

/// A sentence for each verb or parameter of `message` that looks misspelled.
///
/// ```
/// let message = "(tell :reciever bob)".parse()?;
/// assert!(kqml::lint::misspellings(&message)[0].ends_with("did you mean `:receiver`?"));
/// # Ok::<(), kqml::message::ParseError>(())
/// ```
pub fn misspellings(message: &Message) -> Vec<String> {
    check(message, false).into_iter().map(Draft::problem).collect()
}

/// The verb of a move is spelled as its protocol has it, as `refute` is in `persuasion`.
pub(super) fn check(message: &Message, is_move: bool) -> Vec<Draft> {
    let text = message.performative();
    let mut drafts = Vec::from_iter(verb_as_parameter(message));
    let mut add = |kind: &str, word: &str, meant: &str| {
        let problem = format!("`{word}` is no known {kind}; did you mean `{meant}`?");
        drafts.push(Draft::new(Code::Misspelled, problem).marking(word));
    };
    if message.verb() == Verb::Other && !is_move {
        let reserved = Verb::RESERVED.iter().map(|verb| verb.as_str());
        let verbs = reserved.chain(FIPA_ACTS.map(|(act, _)| act)).chain(FOREIGN_QUESTIONS);
        if let Some(meant) = meant_by(Verb::bare(text.verb()), verbs) {
            add("verb", text.verb(), meant);
        }
    }
    let unknown = text.params().map(|(name, _)| name).filter(|name| Slot::of(name).is_none());
    let slips = unknown.filter_map(|name| {
        Some((name, meant_by(name, parameter_names().chain(OTHER_PARAMETERS))?))
    });
    for (name, meant) in slips.take(MAX_SLIPS) {
        // Beside the known parameter, a similar one is meant as it is.
        if text.get(meant).is_none() {
            add("parameter", &format!(":{name}"), &format!(":{meant}"));
        }
    }
    drafts
}

/// The warning for `(KQML :performative ask-one …)`, which is a message with the verb `KQML`.
fn verb_as_parameter(message: &Message) -> Option<Draft> {
    if message.verb() != Verb::Other {
        return None;
    }
    let text = message.performative();
    let (verb, meant) = (text.verb(), text.get("performative")?.text());
    let is_known = |verb: &str| Verb::of(verb) != Verb::Other || describe_fipa_act(verb).is_some();
    if is_known(verb) || !is_known(&meant) {
        return None;
    }
    let problem = format!(
        "the verb here is `{verb}`, and `:performative` means nothing; did you mean `({meant} …)`?"
    );
    Some(Draft::new(Code::Misspelled, problem).marking(":performative"))
}

/// The warnings for a `:protocol` or `:ontology` that is a slip away from a declared one, and so
/// escapes its rules.
pub(super) fn check_names(message: &Message, declarations: &Declarations) -> Vec<Draft> {
    let mut drafts = Vec::new();
    let mut check = |slot: Slot, known: &mut dyn Iterator<Item = &str>| {
        let kind = slot.name();
        let Some(name) = message.indexed().get(slot).and_then(Expr::as_word) else { return };
        if let Some(meant) = meant_by(name, Vec::from_iter(known).into_iter()) {
            let problem = format!("`{name}` is no declared {kind}; did you mean `{meant}`?");
            drafts.push(Draft::new(Code::Misspelled, problem).marking(name));
        }
    };
    check(Slot::Protocol, &mut declarations.protocols().map(|it| it.name()));
    if declarations.ontologies().len() > 0 {
        check(Slot::Ontology, &mut declarations.ontologies().map(|it| it.name()));
    }
    drafts
}

/// The warnings for the messages in the moves of a `define-protocol`.
pub(super) fn check_moves(declaration: &Message) -> Vec<Draft> {
    let moves = declaration.content_expr().into_iter().flat_map(Expr::items);
    let messages = moves.filter_map(|step| Performative::from_expr(step.item(1)?));
    let drafts =
        messages.filter_map(|it| Message::try_from(it).ok()).flat_map(|it| check(&it, false));
    drafts.take(MAX_SLIPS).collect()
}

/// The known word that `word` is a slip away from, unless `word` is known itself.
fn meant_by<'a>(word: &str, known: impl Iterator<Item = &'a str> + Clone) -> Option<&'a str> {
    if word.len() > MAX_WORD_BYTES || known.clone().any(|known| known.eq_ignore_ascii_case(word)) {
        return None;
    }
    let word = word.to_ascii_lowercase().replace('_', "-");
    nearest(&word, known.filter(|known| is_slip(&word, known)))
}

/// Whether a slip or two turn `known` into `word`. Short words that differ in a letter,
/// such as `test` and `rest`, are usually both meant.
fn is_slip(word: &str, known: &str) -> bool {
    let most = 1 + usize::from(known.len() >= 9);
    if word.as_bytes().first() != known.as_bytes().first()
        || word.len().abs_diff(known.len()) > most
    {
        return false;
    }
    let slips = strsim::osa_distance(word, known);
    let is_other_letter = word.len() == known.len() && strsim::levenshtein(word, known) == 1;
    let is_other_word = known.len() <= 2 || known.len() <= 5 && is_other_letter;
    slips <= most && !is_other_word
}
