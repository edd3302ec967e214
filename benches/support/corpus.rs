//! A seeded corpus of KQML messages, and the same trees as JSON.
//!
//! By count, 88% are short messages of about 150 bytes, 10% are TRIPS-like logical forms of 1 to
//! 4 KB, and 2% carry a string of 0.5 to 8 KB. By bytes that is about 25%, 56% and 19%.

use std::fmt::Write;

use serde_json::Value;

const AGENTS: &str = "joe stock-server parser im dagent planner kb gen";
const ONTOLOGIES: &str = "nyse-ticks geo-model blocks trips bio";
const LANGUAGES: &str = "kif lprolog akrl";
const RELATIONS: &str = "price on located-at temperature owns status";
const THINGS: &str = "ibm msft block-a table-1 rochester truck-3 braf";
const SPECIFIERS: &str = "F THE A PRO BARE IMPRO SPEECHACT";
const TYPES: &str = "PUT MOVE BLOCK PERSON ACTIVATE PROTEIN ON RED SA_REQUEST";
const ROLES: &str = ":AGENT :AFFECTED :RESULT :FIGURE :GROUND :MOD :NEUTRAL :CONTENT";
const WORDS: &str = "the a block table put move red green on next to please protein activates \
                     pathway which is and then we should build tower with three of them";
/// These hold the characters that a string scanner has to get right.
const AWKWARD_WORDS: &str = "\"quoted\" (aside) it's #3 done; well,";
/// In JSON every atom is a string, and this mark tells a KQML string from a word.
const STRING_MARK: char = '\'';

/// The same messages in two notations, one message a line.
#[derive(Default)]
pub struct Corpus {
    pub kqml: String,
    pub jsonl: String,
}

impl Corpus {
    /// At least `bytes` of KQML, which depend only on `seed`.
    pub fn generate(bytes: usize, seed: u64) -> Self {
        let (mut corpus, mut random) = (Corpus::default(), Random(fastrand::Rng::with_seed(seed)));
        while corpus.kqml.len() < bytes {
            let message = match random.between(1, 100) {
                1..=88 => short_message(&mut random),
                89..=98 => logical_form(&mut random),
                _ => long_string(&mut random),
            };
            writeln!(corpus.kqml, "{}", to_kqml(&message)).unwrap();
            writeln!(corpus.jsonl, "{message}").unwrap();
        }
        corpus
    }
}

/// A seeded generator, so that every run has the same corpus.
struct Random(fastrand::Rng);

impl Random {
    /// Both ends are included.
    fn between(&mut self, low: usize, high: usize) -> usize {
        self.0.usize(low..=high)
    }

    fn pick(&mut self, words: &'static str) -> &'static str {
        self.distinct(words, 1)[0]
    }

    fn distinct(&mut self, words: &'static str, count: usize) -> Vec<&'static str> {
        let mut left: Vec<_> = words.split(' ').collect();
        (0..count).map(|_| left.swap_remove(self.between(0, left.len() - 1))).collect()
    }

    fn label(&mut self) -> String {
        format!("id{}", self.between(0, 99_999))
    }

    fn variable(&mut self) -> String {
        format!("ONT::V{}", self.between(30_000, 39_999))
    }
}

macro_rules! items {
    ($($item:expr),* $(,)?) => { vec![$(Value::from($item)),*] };
}

fn string(text: &str) -> String {
    format!("{STRING_MARK}{text}")
}

fn short_message(random: &mut Random) -> Value {
    let agents = random.distinct(AGENTS, 2);
    let is_asking = random.between(0, 1) == 0;
    let verb = if is_asking { "ask-all" } else { "tell" };
    let mut message = items![verb, ":sender", agents[0], ":receiver", agents[1]];
    message.extend(items![":reply-with", random.label()]);
    let value = if is_asking {
        "?x".into()
    } else {
        message.extend(items![":in-reply-to", random.label()]);
        format!("{}.{:02}", random.between(1, 499), random.between(0, 99))
    };
    message.extend(items![":ontology", random.pick(ONTOLOGIES)]);
    message.extend(items![":language", random.pick(LANGUAGES)]);
    message.extend(items![":content", items![random.pick(RELATIONS), random.pick(THINGS), value]]);
    message.into()
}

fn term(random: &mut Random) -> Value {
    let (variable, word) = (random.variable(), random.pick(WORDS));
    let sense = format!("ONT::{}", random.pick(TYPES));
    let head = items![":*", sense, format!("W::{}", word.to_uppercase())];
    let mut form = items![format!("ONT::{}", random.pick(SPECIFIERS)), &*variable, head];
    let roles = random.between(1, 3);
    for role in random.distinct(ROLES, roles) {
        form.extend(items![role, random.variable()]);
    }
    if random.between(1, 10) <= 4 {
        let key = string(&format!("{word}%1:06:00::"));
        let score = format!("0.{:03}", random.between(0, 999));
        form.extend(items![":WNSENSE", items![items!["SENSE", ":KEY", key, ":SCORE", score]]]);
    }
    let input: Value =
        (0..random.between(1, 4)).map(|_| random.pick(WORDS).to_uppercase()).collect();
    let start = random.between(0, 199);
    let end = start + random.between(1, 30);
    let mut term = items!["TERM", ":LF", form, ":VAR", variable, ":INPUT", input];
    term.extend(items![":START", start.to_string(), ":END", end.to_string()]);
    term.into()
}

fn logical_form(random: &mut Random) -> Value {
    let terms: Value = (0..random.between(6, 22)).map(|_| term(random)).collect();
    let mut utterance = items!["UTT", ":TYPE", "W::UTT", ":ROOT", random.variable()];
    utterance.extend(items![":TERMS", terms, ":UTTNUM", random.between(0, 999).to_string()]);
    items!["tell", ":sender", "PARSER", ":content", items!["NEW-SPEECH-ACT", utterance]].into()
}

fn long_string(random: &mut Random) -> Value {
    let words = (0..random.between(100, 1500)).map(|_| {
        let source = if random.between(1, 50) == 1 { AWKWARD_WORDS } else { WORDS };
        random.pick(source)
    });
    let content = items!["tag", ":text", string(&words.collect::<Vec<_>>().join(" "))];
    let (sender, label) = (random.pick(AGENTS), random.label());
    items!["request", ":sender", sender, ":reply-with", label, ":content", content].into()
}

fn to_kqml(tree: &Value) -> String {
    if let Some(items) = tree.as_array() {
        return format!("({})", items.iter().map(to_kqml).collect::<Vec<_>>().join(" "));
    }
    let atom = tree.as_str().expect("every atom is a string");
    match atom.strip_prefix(STRING_MARK) {
        Some(text) => format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"")),
        None => atom.into(),
    }
}
