//! Turns six bytes into a message, and says what its sender may expect.
//!
//! Each message has its number under `:%n`. Raw text with a `%` is never sent, so it cannot
//! forge a number, a label of its own or the token.

use kqml::Message;

pub const NAMES: [&str; 4] = ["a", "b", "c", "d"];
pub const GROUP: &str = "g";
pub const TOKEN: &str = "%hush";

const RECEIVERS: [&str; 9] = ["", "a", "b", "c", "d", GROUP, "", "facilitator", "nobody"];
const VERBS: [&str; 10] = [
    "tell",
    "ask-one",
    "ask-all",
    "stream-all",
    "achieve",
    "request",
    "cfp",
    "untell",
    "sorry",
    "eos",
];
const ANSWERS: [&str; 7] = ["tell", "eos", "sorry", "error", "reply", "ask-one", "achieve"];
const CONTENTS: [&str; 4] = ["(p ?x)", "(p 1)", "(p 2)", "(other)"];
const DEADLINES: [&str; 6] = [
    "",
    ":timeout 1",
    ":timeout 5",
    ":timeout 1 :retries 2",
    ":timeout 0.2 :retries 1 :idempotent t",
    ":timeout 0",
];
const EXTRAS: [&str; 14] = [
    "",
    ":priority low",
    ":priority critical",
    ":priority wrong",
    ":topic t",
    ":channel data",
    ":channel collaboration :conversation talk",
    ":sender a",
    ":sender d",
    ":sender-level system",
    ":acknowledgement t",
    ":ontology o",
    ":protocol p",
    ":protocol p :conversation run",
];
const WRAPPERS: [&str; 9] = [
    "broker-one",
    "broker-all",
    "recruit-one",
    "recruit-all",
    "recommend-one",
    "recommend-all",
    "broadcast",
    "forward :to NAME",
    "forward :to g",
];
const ORDERS: [&str; 30] = [
    "advertise :content (VERB :content CONTENT)",
    "unadvertise :content (VERB :content CONTENT)",
    "subscribe :content (VERB . *)",
    "unsubscribe :content (VERB . *)",
    "subscribe :content (ask-all :content CONTENT)",
    "subscribe :content (tell &key :sender g)",
    "subscribe :content (unregister . *)",
    "subscribe :filter (:priority low)",
    "subscribe :topic t",
    "monitor :content CONTENT",
    "discard :in-reply-to shared",
    "register :name NAME :token TOKEN",
    "register :name NAME :token TOKEN :group (g h) :level strategic",
    "register :name NAME :token wrong :group a",
    "unregister :name NAME :token TOKEN",
    "transport-address :token TOKEN",
    "ack :delivery 1",
    "pipe :to NAME",
    "pipe :to g",
    "break",
    "tell :receiver facilitator :content (module-status ready)",
    "request :receiver facilitator :content (join talk)",
    "request :receiver facilitator :content (leave talk)",
    "request :receiver facilitator :content (set-state talk k CONTENT)",
    "request :receiver facilitator :content (get-state talk k)",
    "request :receiver facilitator :content (history :channel data :last 2)",
    "request :receiver facilitator :content (define-group h :parent g)",
    "request :receiver facilitator :content (agents :detail t)",
    "request :receiver facilitator :content (get-status)",
    "request :receiver facilitator :content (tap)",
];

pub fn pick<T: Copy>(pool: &[T], byte: u8) -> T {
    pool[usize::from(byte) % pool.len()]
}

/// Where a message is meant to end up.
#[derive(Debug, Default, PartialEq)]
pub enum Bound {
    /// The facilitator acts on it.
    #[default]
    Facilitator,
    /// An agent or a group.
    Name(String),
    Unaddressed,
    Everyone,
    Providers,
}

#[derive(Debug, Default)]
pub struct Draft {
    pub text: String,
    pub verb: &'static str,
    pub bound: Bound,
    pub label: Option<String>,
    /// The label is on a message inside this one.
    pub is_label_wrapped: bool,
    pub receipt: Option<String>,
    pub has_timeout: bool,
    pub has_retries: bool,
    /// The label that it answers.
    pub answers: Option<String>,
}

impl Draft {
    /// Chooses the label, the receipt and the deadline. Returns the parameters of the question.
    fn ask(&mut self, number: usize, labels: u8, deadline: u8) -> String {
        self.label = match labels % 4 {
            0 => None,
            3 => Some("shared".into()),
            _ => Some(format!("%q{number}")),
        };
        self.receipt = (labels & 4 != 0).then(|| format!("%r{number}"));
        let deadline = pick(&DEADLINES, deadline);
        (self.has_timeout, self.has_retries) = (!deadline.is_empty(), deadline.contains("retries"));
        format!("{} {deadline}", parameter("reply-with", self.label.as_deref()))
    }

    fn written(self, body: String, number: usize) -> Self {
        let receipt = parameter("receipt", self.receipt.as_deref());
        Draft { text: format!("({body} {receipt} :%n {number})"), ..self }
    }

    fn address(&mut self, receiver: &str) -> String {
        self.bound = match receiver {
            "" => Bound::Unaddressed,
            "facilitator" => Bound::Facilitator,
            name => Bound::Name(name.into()),
        };
        parameter("receiver", Some(receiver).filter(|name| !name.is_empty()))
    }
}

fn parameter(key: &str, value: Option<&str>) -> String {
    value.map(|value| format!(":{key} {value}")).unwrap_or_default()
}

pub fn message(number: usize, [verb, to, labels, deadline, extra, content]: [u8; 6]) -> Draft {
    let mut draft = Draft { verb: pick(&VERBS, verb), ..Draft::default() };
    let (to, question) = (draft.address(pick(&RECEIVERS, to)), draft.ask(number, labels, deadline));
    let (extra, content) = (pick(&EXTRAS, extra), pick(&CONTENTS, content));
    let body = format!("{} {to} {question} {extra} :content {content}", draft.verb);
    draft.written(body, number)
}

/// A message with one of the facilitator's own verbs.
pub fn facilitation(number: usize, [kind, verb, labels, deadline, extra, small]: [u8; 6]) -> Draft {
    let kind = usize::from(kind) % (WRAPPERS.len() + ORDERS.len());
    let template = WRAPPERS.iter().chain(&ORDERS).nth(kind).unwrap();
    let (verb, content) = (pick(&VERBS[..8], verb), pick(&CONTENTS, small));
    let (name, extra) = (pick(&NAMES, small / 4), pick(&EXTRAS, extra));
    let head = template
        .replace("NAME", name)
        .replace("VERB", verb)
        .replace("CONTENT", content)
        .replace("TOKEN", &format!("\"{TOKEN}\""));
    let mut draft = Draft { verb: template.split(' ').next().unwrap(), ..Draft::default() };
    // A tap's copies all come under its label.
    let labels = if head.ends_with("(tap)") { labels | 3 } else { labels };
    let question = draft.ask(number, labels, deadline);
    if kind >= WRAPPERS.len() {
        return draft.written(format!("{head} {question} {extra}"), number);
    }
    draft.bound = match draft.verb {
        "broadcast" => Bound::Everyone,
        "forward" => Bound::Name(head.rsplit(' ').next().unwrap().into()),
        "recommend-one" | "recommend-all" => Bound::Facilitator,
        _ => Bound::Providers,
    };
    draft.is_label_wrapped = labels & 8 != 0 && draft.verb != "forward";
    let (outer, inner) = if draft.is_label_wrapped { ("", &*question) } else { (&*question, "") };
    let inner = format!("({verb} {inner} {extra} :content {content} :%n {number})");
    draft.written(format!("{head} {outer} :content {inner}"), number)
}

/// An answer by `sender` to `question`, which has this label.
pub fn answer(
    number: usize,
    (question, label, sender): (&Message, &str, &str),
    [verb, to, labels, deadline, extra, _]: [u8; 6],
) -> Draft {
    let mut draft =
        Draft { verb: pick(&ANSWERS, verb), answers: Some(label.into()), ..Draft::default() };
    let asker = question.performative().get("sender").unwrap().as_str();
    let to = draft.address(pick(&[asker, asker, "", "c"], to));
    let (own, extra) = (draft.ask(number, labels, deadline), pick(&EXTRAS[..7], extra));
    let body = format!(
        "{} :sender {sender} {to} :in-reply-to {label} {own} {extra} :content (p 1)",
        draft.verb
    );
    draft.written(body, number)
}
