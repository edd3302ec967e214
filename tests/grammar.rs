//! Runs the files in `grammar/`, and holds the reader to them in both directions.

mod grammar {
    mod generated;
}

use std::collections::HashMap;

use abnf::types::{Node, TerminalValues};
use abnf_to_pest::{PestyRule, abnf_core_rules, escape_rulename, parse_abnf, render_rules_to_pest};
use kqml::Performative;
use kqml::syntax::{Event, Reader};

const ACCEPTED: &str = include_str!("../grammar/accepted.abnf");
const STRICT: &str = include_str!("../grammar/strict.abnf");

/// ABNF cannot count, so the rule `counted` is spelled out for each length up to this.
const MAX_COUNT: usize = 12;

/// Everything that has a meaning of its own somewhere, and a little that has none.
const PIECES: &[&str] = &[
    "(", ")", " ", "\"", "|", "#", "\\", ",", "'", "`", ";", ":", "\n", "a", "1", "S", "<", "é",
    "\u{a0}", "\u{3000}", "\r", "\t", "\u{c}", "\u{feff}", "#|", "|#", "|)|", "#2\"", "#\\", "()",
    "(a)", "\"\"", " :b ", " : ", ";c\n",
];
/// So many of the pieces are tried in every combination.
const MAIN_PIECES: usize = 15;

/// Messages with a hole, `{}`, in each place where a character can mean something different.
const FRAMES: &[&str] = &[
    "{}(a)",
    "(a){}",
    "(a);{}x",
    "({})",
    "(a{})",
    "(a{}:b c)",
    "(a :{} c)",
    "(a : {} c)",
    "(a :b{}c)",
    "(a :b {})",
    "(a :b c{})",
    "(a :b {}c)",
    "(a :b (c {}))",
    "(a :b `(c {}d))",
    "(a :b \"{}\")",
    "(a :b \"\\{}\")",
    "(a :b #1\"{})",
    "(a :b #{})",
    "(a :b #{}())",
    "(a :b #1{})",
    "(a :b #\\{})",
    "(a :b |{}|)",
    "(a :b |{}c|)",
    "(a :b c|{}|)",
    "(a :b |\\{}|)",
    "(a #|{}|#)",
    "(a #|{}#|#)",
    "(a #|{}||#)",
    "(a ;{})",
];

struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.0 >> 33) as usize % bound
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }
}

struct Grammar {
    start: &'static str,
    rules: HashMap<String, Node>,
    machine: pest_vm::Vm,
    reader_accepts: fn(&str) -> bool,
}

fn accepted() -> Grammar {
    let reader_accepts = |text: &str| text.parse::<Performative>().is_ok();
    Grammar::new(ACCEPTED, "text", reader_accepts)
}

fn strict() -> Grammar {
    Grammar::new(STRICT, "message", |text| {
        let mut reader = Reader::socket().strict(true);
        reader.feed(text.as_bytes());
        reader.finish();
        let errors_and_messages: Vec<_> = reader
            .filter(|event| !matches!(event, Event::Diagnostic(d) if d.is_warning()))
            .collect();
        let is_bare = text.starts_with('(') && text.ends_with(')');
        is_bare && matches!(errors_and_messages[..], [Event::Message(_)])
    })
}

fn rules_of(abnf: &str) -> Vec<(String, PestyRule)> {
    let mut rules = parse_abnf(abnf).unwrap();
    // The library defines these two by rules of pest's own, from which nothing can be derived.
    rules.extend(parse_abnf("ALPHA = %x41-5A / %x61-7A\nDIGIT = %x30-39\n").unwrap());
    let lengths: String =
        (1..=MAX_COUNT).map(|n| format!("*\"0\" \"{n}\" DQUOTE {n}character / ")).collect();
    rules.extend(parse_abnf(&format!("counted = {lengths}1*\"0\" DQUOTE\n")).unwrap());
    rules.into_iter().collect()
}

/// A parser whose rule `whole` takes a text that is one `start`.
fn machine_of(rules: Vec<(String, PestyRule)>, start: &str) -> pest_vm::Vm {
    let pest = render_rules_to_pest(rules).pretty(100).to_string();
    let pest = format!("{pest}\nwhole = {{ {start} ~ EOI }}");
    let (_, program) = pest_meta::parse_and_optimize(&pest).unwrap();
    pest_vm::Vm::new(program)
}

impl Grammar {
    fn new(abnf: &str, start: &'static str, reader_accepts: fn(&str) -> bool) -> Self {
        let rules = rules_of(abnf);
        let machine = machine_of(rules.clone(), start);
        let rules = abnf_core_rules().map(|(name, rule)| (name.to_string(), rule)).chain(rules);
        Grammar {
            start,
            rules: rules.map(|(name, rule)| (name, rule.node)).collect(),
            machine,
            reader_accepts,
        }
    }

    /// Fails unless the grammar and the reader agree on each text, and `least` go each way.
    fn assert_agrees(&self, texts: impl Iterator<Item = String>, least: usize) {
        let (mut accepted, mut rejected) = (0, 0);
        for text in texts.filter(|text| !has_long_count(text)) {
            let verdict = self.machine.parse("whole", &text).is_ok();
            assert_eq!((self.reader_accepts)(&text), verdict, "reader and grammar on {text:?}");
            *(if verdict { &mut accepted } else { &mut rejected }) += 1;
        }
        assert!(accepted >= least && rejected >= least, "{accepted} accepted, {rejected} rejected");
    }

    /// Random sentences, made by taking any alternative and not the first that fits.
    fn sentences(&self, seed: u64) -> impl Iterator<Item = String> {
        let mut random = Random(seed);
        let attempts = std::iter::repeat_with(move || {
            let mut text = String::new();
            self.derive(&self.rules[self.start], &mut random, &mut text).map(|()| text)
        });
        attempts.flatten()
    }

    /// Appends something that `node` stands for, or gives up when the text grows long.
    fn derive(&self, node: &Node, random: &mut Random, text: &mut String) -> Option<()> {
        match node {
            _ if text.len() > 100 => return None,
            Node::Alternatives(nodes) => {
                self.derive(&nodes[random.below(nodes.len())], random, text)?
            }
            Node::Concatenation(nodes) => {
                nodes.iter().try_for_each(|node| self.derive(node, random, text))?;
            }
            Node::Repetition { repeat, node } => {
                let times = repeat.min().unwrap_or(0) + random.pick(&[0, 0, 1, 1, 2, 3]);
                let times = times.min(repeat.max().unwrap_or(times));
                (0..times).try_for_each(|_| self.derive(node, random, text))?;
            }
            Node::Rulename(name) => {
                self.derive(&self.rules[&escape_rulename(name)], random, text)?
            }
            Node::Optional(_) if random.below(2) == 0 => {}
            Node::Optional(node) | Node::Group(node) => self.derive(node, random, text)?,
            Node::String(literal) if random.below(2) == 0 => text.push_str(literal.as_str()),
            Node::String(literal) => text.push_str(&literal.as_str().to_ascii_lowercase()),
            Node::TerminalValues(TerminalValues::Range(low, high)) => {
                let near = low + random.below(128.min(high - low + 1) as usize) as u32;
                text.push(char::from_u32(random.pick(&[*low, *high, near, near]))?);
            }
            Node::TerminalValues(TerminalValues::Concatenation(codes)) => {
                text.extend(codes.iter().copied().filter_map(char::from_u32));
            }
            Node::Prose(prose) => panic!("<{prose}> cannot be run"),
        }
        Some(())
    }
}

fn has_long_count(text: &str) -> bool {
    let counts = text.split('#').skip(1).filter_map(|rest| rest.split_once('"')?.0.parse().ok());
    counts.max().is_some_and(|count: usize| count > MAX_COUNT)
}

/// Inserts, replaces or removes something, once or twice.
fn mutate(text: &str, random: &mut Random) -> String {
    let mut parts: Vec<&str> = text.split_inclusive(|_| true).collect();
    for _ in 0..=random.below(2) {
        let at = random.below(parts.len());
        match random.below(3) {
            0 => parts.insert(at, random.pick(PIECES)),
            1 => parts[at] = random.pick(PIECES),
            _ => parts[at] = "",
        }
    }
    parts.concat()
}

#[test]
fn the_reader_accepts_what_each_grammar_derives() {
    for grammar in [accepted(), strict()] {
        // `|)|` is the one ambiguity, which the grammar's comments name.
        for text in grammar.sentences(1).filter(|text| !text.contains("|)|")).take(20_000) {
            assert!((grammar.reader_accepts)(&text), "the reader refuses {text:?}");
        }
    }
}

#[test]
fn strict_messages_are_accepted_ones() {
    let accepted = accepted();
    for text in strict().sentences(2).take(500) {
        assert!(accepted.machine.parse("whole", &text).is_ok(), "{text:?}");
    }
}

#[test]
fn they_agree_on_sentences_and_their_mutations() {
    let (grammars, mut random) = ([accepted(), strict()], Random(3));
    let sentences = grammars.iter().flat_map(|grammar| grammar.sentences(4).take(600));
    let texts: Vec<String> = sentences
        .flat_map(|text| [mutate(&text, &mut random), mutate(&text, &mut random), text])
        .collect();
    for grammar in &grammars {
        grammar.assert_agrees(texts.iter().cloned(), 600);
    }
}

#[test]
fn they_agree_on_each_character_in_each_place() {
    let characters = ('\0'..='\u{80}').chain("\u{85}\u{9f}\u{a0}¡\u{1680}\u{1681}\u{2000}\u{2007}\u{200a}\u{200b}“\u{202f}\u{205f}\u{3000}、（\u{feff}\u{10ffff}".chars());
    let in_each_frame = |c: char| FRAMES.iter().map(move |f| f.replace("{}", &c.to_string()));
    for grammar in [accepted(), strict()] {
        grammar.assert_agrees(characters.clone().flat_map(in_each_frame), 600);
    }
}

#[test]
fn they_agree_on_every_short_run_of_special_characters() {
    let main = &PIECES[..MAIN_PIECES];
    let extend = |run: String| main.iter().map(move |piece| run.clone() + piece);
    let runs = extend(String::new()).flat_map(extend).flat_map(extend);
    let texts = runs.flat_map(|run| [format!("(a :b {run})"), format!("(a :b (c {run}))")]);
    for grammar in [accepted(), strict()] {
        grammar.assert_agrees(texts.clone(), 100);
    }
}

#[test]
fn they_agree_on_random_pieces_in_each_place() {
    for grammar in [accepted(), strict()] {
        let mut random = Random(5);
        let texts = std::iter::repeat_with(|| {
            let run: String = (0..2 + random.below(5)).map(|_| random.pick(PIECES)).collect();
            random.pick(FRAMES).replace("{}", &run)
        });
        grammar.assert_agrees(texts.take(6000), 100);
    }
}
