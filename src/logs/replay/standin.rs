//! Answers messages as a recorded agent answered the like of them.

use std::collections::{HashMap, VecDeque};

use super::kinds;
use super::renaming::Renaming;
use super::script::{Script, Step};
use super::shape::{self, Token};
use super::symbols::{is_generated, stem};
use crate::conversation::{QuestionKind, calls_off};
use crate::message::{Message, Verb};
use crate::syntax::{Name, Performative};

/// How many live standing questions are remembered, besides one for each step. The oldest are forgotten.
const SPARE_STANDING: usize = 1024;

/// Parameters that differ between two askers of the same thing.
const INCIDENTAL: [&str; 10] = [
    "conversation",
    "conversation-id",
    "timeout",
    "retries",
    "priority",
    "sender-level",
    "reply-by",
    "id",
    "timestamp",
    "from",
];

/// The steps at which the agent got one message, and how many of them have been used.
#[derive(Debug, Default)]
struct Occasions {
    steps: Vec<usize>,
    used: usize,
}

/// A live standing question.
#[derive(Debug)]
struct Standing {
    /// The step at which the recorded agent got the like of it.
    asked: usize,
    /// An empty reply to it.
    address: Performative,
}

/// Answers messages as a recorded agent answered the like of them. It asks and orders nothing.
#[derive(Debug)]
pub struct StandIn {
    script: Script,
    ignored: Vec<String>,
    exact: HashMap<Vec<Token>, Occasions>,
    /// The same, with generated symbols and variables numbered in order of appearance.
    alike: HashMap<Vec<Token>, Occasions>,
    /// For a step that the agent got, the steps that it said because of it.
    reactions: HashMap<usize, Vec<usize>>,
    /// The labels on the agent's replies, such as on a `ready`, and the step that each answers.
    given: HashMap<Name, usize>,
    standing: VecDeque<Standing>,
}

/// Whether later messages bring more replies to it: it is a standing question, or its answers are held.
fn is_standing(step: &Step) -> bool {
    QuestionKind::of(step.verb()) == QuestionKind::Standing
        || matches!(step.verb(), Verb::Standby | Verb::Generator)
}

fn is_renamable(word: &str) -> bool {
    word.starts_with('?') || is_generated(word)
}

fn key(tokens: &[Token], renames: bool) -> Vec<Token> {
    let mut seen = HashMap::new();
    let plain = |token: &Token| match token {
        Token::Word(word) | Token::Embedded(word) if renames && is_renamable(word) => {
            let next = seen.len();
            let number = *seen.entry(Name::from(&**word)).or_insert(next);
            let stem = if word.starts_with('?') { "?" } else { stem(word).unwrap_or_default() };
            Token::Word(format!("{} {number}", stem.to_ascii_lowercase()))
        }
        Token::Word(word) => Token::Word(word.to_ascii_lowercase()),
        Token::Label(_) | Token::Quoted(_) => Token::Label(String::new()),
        other => other.clone(),
    };
    tokens.iter().map(plain).collect()
}

/// Finds, for each thing that the agent said, the message that made it do so.
fn reactions(steps: &[Step]) -> HashMap<usize, Vec<usize>> {
    let mut reactions: HashMap<_, Vec<_>> = HashMap::new();
    // The latest message that it got, and the latest that could change what it knows.
    let (mut latest, mut news) = (None, None);
    let mut asked_for = HashMap::new();
    for (at, step) in steps.iter().enumerate() {
        if !step.is_said {
            // A stand-in asks nothing, so what followed an answer belongs to what led to the question.
            let origin = step.answers.and_then(|question| asked_for.get(&question).copied());
            latest = origin.unwrap_or(Some(at));
            if !step.verb().is_query() && !is_standing(step) {
                news = latest;
            }
            continue;
        }
        let trigger = match step.answers.filter(|&question| !steps[question].is_said) {
            Some(question) if is_standing(&steps[question]) => news.max(Some(question)),
            Some(question) => Some(question),
            None if step.asks => {
                asked_for.insert(at, latest);
                None
            }
            None if step.label("in-reply-to").is_some() => None,
            None => latest,
        };
        if let Some(trigger) = trigger {
            reactions.entry(trigger).or_default().push(at);
        }
    }
    reactions
}

/// `message` with the receiver, label and conversation of the empty reply `address`.
fn readdressed(message: &Performative, address: &Performative) -> Option<Performative> {
    let keys = ["receiver", "in-reply-to", "conversation", "conversation-id"];
    let bare = keys.iter().fold(message.clone(), |message, key| message.without(key));
    address.params().try_fold(bare, |message, (key, value)| message.with(key, value).ok())
}

impl StandIn {
    /// A stand-in that does not compare the parameters in `ignored`, such as `:time`, at any depth.
    pub fn new(script: Script, ignored: &[String]) -> Self {
        let mut ignored = shape::keys(ignored);
        ignored.extend(INCIDENTAL.map(String::from));
        let (mut exact, mut alike) =
            (HashMap::<_, Occasions>::new(), HashMap::<_, Occasions>::new());
        for (at, step) in script.steps.iter().enumerate().filter(|(_, step)| !step.is_said) {
            let tokens = shape::of(&step.message, &ignored);
            exact.entry(key(&tokens, false)).or_default().steps.push(at);
            alike.entry(key(&tokens, true)).or_default().steps.push(at);
        }
        let reactions = reactions(&script.steps);
        let label =
            |step: &Step| Some((Name::from(&*step.label("reply-with")?.text()), step.answers?));
        let given = script.steps.iter().filter(|step| step.is_said).filter_map(label).collect();
        StandIn { script, ignored, exact, alike, reactions, given, standing: VecDeque::new() }
    }

    /// What to say on getting `message`.
    pub fn answer(&mut self, message: &Message) -> Vec<Performative> {
        if kinds::is_notice(message) || self.script.agent == message.sender() {
            return Vec::new();
        }
        let Ok(address) = message.reply("sorry").build() else { return Vec::new() };
        let tokens = shape::of(message.performative(), &self.ignored);
        let said = match self.look_up(&tokens) {
            Some((at, is_repeat)) => {
                if is_standing(&self.script.steps[at]) {
                    if self.standing.len() == self.script.steps.len() + SPARE_STANDING {
                        self.standing.pop_front();
                    }
                    self.standing.push_back(Standing { asked: at, address: address.clone() });
                }
                self.react(at, is_repeat, message, &tokens, &address)
            }
            None if deserves_sorry(message) => vec![address],
            None => Vec::new(),
        };
        if calls_off(message) || message.verb() == Verb::Discard {
            self.standing.retain(|it| !is_about(message, it, &self.given));
        }
        said
    }

    /// The next recorded occasion of a message, or else the last again, and whether it is a repeat.
    fn look_up(&mut self, tokens: &[Token]) -> Option<(usize, bool)> {
        let exact = self.exact.get_mut(&key(tokens, false));
        let Occasions { steps, used } = exact.or_else(|| self.alike.get_mut(&key(tokens, true)))?;
        let Some(&at) = steps.get(*used) else { return Some((*steps.last()?, true)) };
        *used += 1;
        Some((at, false))
    }

    fn react(
        &self,
        at: usize,
        is_repeat: bool,
        message: &Message,
        tokens: &[Token],
        address: &Performative,
    ) -> Vec<Performative> {
        let heard = &self.script.steps[at];
        let mut renaming = Renaming::default();
        for pair in shape::of(&heard.message, &self.ignored).iter().zip(tokens) {
            match pair {
                (Token::Word(old), Token::Word(new))
                | (Token::Embedded(old), Token::Embedded(new))
                    if is_renamable(old) =>
                {
                    renaming.bind_symbol(old, new);
                }
                (Token::Label(old), Token::Label(new)) => renaming.bind_label(old, new),
                _ => {}
            }
        }
        let mut said = Vec::new();
        for step in self.reactions.get(&at).into_iter().flatten().map(|&at| &self.script.steps[at])
        {
            let text = renaming.apply(&step.message).without("sender");
            if kinds::is_order(&text) {
                continue;
            }
            match step.answers {
                Some(question) if question == at => said.extend(readdressed(&text, address)),
                Some(question) => {
                    // A `next` or a `discard` concerns only its sender's own question.
                    let is_own = matches!(message.verb(), Verb::Next | Verb::Rest | Verb::Discard);
                    let askers = self.standing.iter().filter(|it| {
                        it.asked == question && (!is_own || is_about(message, it, &self.given))
                    });
                    said.extend(askers.filter_map(|it| readdressed(&text, &it.address)));
                }
                // Otherwise two stand-ins could keep each other talking for ever.
                None if is_repeat => {}
                None if kinds::receiver(&text).as_ref() == Some(&heard.sender) => {
                    said.extend(text.with("receiver", message.sender()).ok());
                }
                None => said.push(text),
            }
        }
        said
    }
}

/// Whether `message` is from the asker of a standing question, and not about another.
fn is_about(message: &Message, standing: &Standing, given: &HashMap<Name, usize>) -> bool {
    let Standing { asked, address } = standing;
    let quotes_it = |label: &str| {
        address.get("in-reply-to").is_some_and(|own| own.text().eq_ignore_ascii_case(label))
            || given.get(&Name::from(label)) == Some(asked)
    };
    kinds::receiver(address).is_some_and(|asker| asker == message.sender())
        && message.reply_to().is_none_or(quotes_it)
}

/// Replies, complaints and overheard news need no answer.
fn deserves_sorry(message: &Message) -> bool {
    let is_addressed = message.recipient().is_some() && message.reply_to().is_none();
    !message.verb().ends_answers() && (kinds::asks(message) || is_addressed)
}

#[cfg(test)]
mod tests {
    use super::super::script::tests::script;
    use super::*;

    #[track_caller]
    fn assert_answers(recording: &str, cases: &[(&str, &[&str])]) {
        let mut stand_in = StandIn::new(script(recording, "s"), &[]);
        for (message, wanted) in cases {
            let said = stand_in.answer(&message.parse().unwrap());
            let said: Vec<_> = said.iter().map(Performative::as_str).collect();
            assert_eq!(said, *wanted, "{message}");
        }
    }

    #[test]
    fn equal_questions_get_their_answers_in_order() {
        let recording = "(ask-one :sender b :receiver s :reply-with q :content (n ?x))
            (tell :sender s :receiver b :in-reply-to q :content (n 1))
            (ask-one :sender b :receiver s :content (n ?x))
            (tell :sender s :receiver b :content (n 2))";
        let ask = "(ASK-ONE :content (N ?y) :sender me :reply-with z :timeout 3)";
        assert_answers(
            recording,
            &[
                (ask, &["(tell :content (n 1) :receiver me :in-reply-to z)"]),
                (ask, &["(tell :content (n 2) :receiver me :in-reply-to z)"]),
                (ask, &["(tell :content (n 2) :receiver me :in-reply-to z)"]),
                ("(ask-one :sender me :content (m ?x))", &["(sorry :receiver me)"]),
                ("(sorry :sender me :receiver s)", &[]),
            ],
        );
    }

    #[test]
    fn the_same_symbol_is_preferred_and_a_new_one_is_given_back() {
        let recording = "(request :sender b :receiver s :reply-with q :content (get V1001))
            (reply :sender s :in-reply-to q :content (V1001 red))
            (request :sender b :receiver s :reply-with r :content (get V1002))
            (reply :sender s :in-reply-to r :content (V1002 blue))";
        assert_answers(
            recording,
            &[
                (
                    "(request :sender a :content (get V1002))",
                    &["(reply :content (V1002 blue) :receiver a)"],
                ),
                (
                    "(request :sender a :content (get V7777))",
                    &["(reply :content (V7777 red) :receiver a)"],
                ),
            ],
        );
    }

    #[test]
    fn a_standing_question_hears_of_a_change_until_it_is_discarded() {
        let recording = "(monitor :sender b :receiver s :reply-with m :content (n ?x))
            (tell :sender s :receiver b :in-reply-to m :content (n 1))
            (insert :sender c :receiver s :content (n 2))
            (tell :sender s :receiver b :in-reply-to m :content (n 2))";
        let insert = "(insert :sender d :receiver s :content (n 2))";
        assert_answers(
            recording,
            &[
                (
                    "(monitor :sender a :reply-with z :content (n ?x))",
                    &["(tell :content (n 1) :receiver a :in-reply-to z)"],
                ),
                (insert, &["(tell :content (n 2) :receiver a :in-reply-to z)"]),
                ("(discard :sender a :receiver s :in-reply-to z)", &[]),
                (insert, &[]),
            ],
        );
    }

    #[test]
    fn held_answers_come_one_at_a_time() {
        let recording = "(standby :sender b :receiver s :reply-with g :content (stream-all))
            (ready :sender s :receiver b :in-reply-to g :reply-with h)
            (next :sender b :receiver s :in-reply-to h)
            (tell :sender s :receiver b :in-reply-to g :content 1)
            (next :sender b :receiver s :in-reply-to h)
            (eos :sender s :receiver b :in-reply-to g)";
        let standby = "(standby :sender a :reply-with z :content (stream-all))";
        let next = "(next :sender a :in-reply-to h)";
        assert_answers(
            recording,
            &[
                (standby, &["(ready :reply-with h :receiver a :in-reply-to z)"]),
                (next, &["(tell :content 1 :receiver a :in-reply-to z)"]),
                (next, &["(eos :receiver a :in-reply-to z)"]),
            ],
        );
    }

    #[test]
    fn it_passes_on_news_but_asks_and_orders_nothing() {
        let recording = "(tell :sender b :receiver s :content (go))
            (ask-one :sender s :receiver c :reply-with q :content (way ?w))
            (tell :sender c :receiver s :in-reply-to q :content (way up))
            (request :sender s :content (exit 0))
            (tell :sender s :content (went up))";
        let go = "(tell :sender a :content (go))";
        assert_answers(recording, &[(go, &["(tell :content (went up))"]), (go, &[])]);
    }
}
