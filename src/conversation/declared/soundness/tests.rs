//! Compares the checks with a plain exploration of every run of small, random protocols.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use fastrand::Rng;

use super::findings::Budget;
use super::overlap::overlap;
use crate::conversation::declared::{Declarations, Flaw};
use crate::filter::bind;
use crate::syntax::ExprBuf;

const STATES: usize = 5;
const END: usize = STATES - 1;
/// The content of a move. Each is matched against `CONTENTS` by the filters' own matcher.
const PATTERNS: [&str; 6] = ["*", "(p a)", "(p b)", "(p ?x)", "(p . *)", "(q &key :k a)"];
const CONTENTS: [&str; 3] = ["(p a)", "(p b)", "(q :k a)"];

#[derive(Clone, Copy, PartialEq)]
enum Act {
    Says { verb: usize, sender: usize, receiver: usize, pattern: usize },
    Waits(usize),
}

struct Step {
    from: usize,
    act: Act,
    to: usize,
    has_if: bool,
    forgets: bool,
}

impl Step {
    fn binds(&self) -> bool {
        matches!(self.act, Act::Says { pattern, .. } if PATTERNS[pattern].contains("?x"))
    }
}

/// All that matters about a run so far.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Run {
    state: usize,
    /// Whether each role has an agent, who has the role's number.
    agents: [bool; 3],
    has_x: bool,
}

struct Model {
    roles: usize,
    steps: Vec<Step>,
}

/// Each finding's code and its state or move, with the length of its shortest path.
type Found = BTreeMap<(&'static str, String), usize>;

fn expr(text: &str) -> ExprBuf {
    text.parse().unwrap()
}

impl Model {
    fn random(rng: &mut Rng) -> Self {
        let roles = rng.usize(2..=3);
        let mut steps: Vec<_> = (0..rng.usize(3..11))
            .map(|_| {
                let sender = rng.usize(..roles);
                let receiver = (sender + rng.usize(1..roles)) % roles;
                let act = match rng.usize(..6) {
                    0 => Act::Waits(rng.usize(1..3)),
                    _ => Act::Says {
                        verb: rng.usize(..2),
                        sender,
                        receiver,
                        pattern: rng.usize(..PATTERNS.len()),
                    },
                };
                let from = rng.usize(..STATES).min(rng.usize(..=STATES));
                Step {
                    from,
                    act,
                    to: rng.usize(..STATES),
                    has_if: rng.usize(..6) == 0,
                    forgets: rng.usize(..5) == 0,
                }
            })
            .collect();
        let is_bound = steps.iter().any(Step::binds);
        for step in &mut steps {
            step.forgets &= is_bound;
        }
        Model { roles, steps }
    }

    /// The declaration, and where each move starts in it.
    fn text(&self) -> (String, Vec<usize>) {
        let roles = ["r0", "r1", "r2"][..self.roles].join(" ");
        let mut text =
            format!("(define-protocol :name p :roles ({roles}) :start s0 :end (s{END}) :content (");
        let mut starts = Vec::new();
        for step in &self.steps {
            let act = match step.act {
                Act::Waits(seconds) => format!("after {seconds}"),
                Act::Says { verb, sender, receiver, pattern } => {
                    format!(
                        "v{verb} :sender r{sender} :receiver r{receiver} :content {}",
                        PATTERNS[pattern]
                    )
                }
            };
            let guard = if step.has_if { " :if (> ?x 0)" } else { "" };
            let forget = if step.forgets { " :forget (?x)" } else { "" };
            starts.push(text.len());
            text += &format!("(s{} ({act}) s{}{guard}{forget}) ", step.from, step.to);
        }
        (text.trim_end().to_string() + "))", starts)
    }

    /// The moves that a run can make, and what each makes of it.
    fn next(&self, run: Run) -> Vec<(usize, Run)> {
        let own = || {
            self.steps.iter().enumerate().filter(|(_, it)| it.from == run.state && it.from != END)
        };
        let mut next = Vec::new();
        for (place, step) in own() {
            let mut after =
                Run { state: step.to, has_x: (run.has_x || step.binds()) && !step.forgets, ..run };
            match step.act {
                Act::Says { sender, receiver, .. } => {
                    (after.agents[sender], after.agents[receiver]) = (true, true)
                }
                Act::Waits(seconds) => {
                    let is_sooner = |it: &Step| {
                        !it.has_if && matches!(it.act, Act::Waits(less) if less < seconds)
                    };
                    if run == Run::default() || own().any(|(_, it)| is_sooner(it)) {
                        continue;
                    }
                }
            }
            next.push((place, after));
        }
        next
    }

    /// Every run that `first` can become, with the fewest moves that it takes.
    fn futures(&self, first: Run) -> Vec<(Run, usize)> {
        let mut runs = vec![(first, 0)];
        let mut done = 0;
        while let Some(&(run, moves)) = runs.get(done) {
            done += 1;
            for (_, after) in self.next(run) {
                if runs.iter().all(|(known, _)| *known != after) {
                    runs.push((after, moves + 1));
                }
            }
        }
        runs
    }

    /// Everything that makes a move: a time, or a verb, two of five agents and a content.
    fn causes(&self, run: Run, place: usize) -> HashSet<[usize; 4]> {
        let (verb, sender, receiver, pattern) = match self.steps[place].act {
            Act::Waits(seconds) => return [[9, 9, 9, seconds]].into(),
            Act::Says { verb, sender, receiver, pattern } => (verb, sender, receiver, pattern),
        };
        let agents = |role: usize| if run.agents[role] { vec![role] } else { vec![3, 4] };
        let mut causes = HashSet::new();
        for (content, text) in CONTENTS.iter().enumerate() {
            if bind(expr(PATTERNS[pattern]).as_expr(), expr(text).as_expr()).is_some() {
                for from in agents(sender) {
                    causes.extend(agents(receiver).into_iter().map(|to| [verb, from, to, content]));
                }
            }
        }
        causes
    }

    /// The moves that `role` is to make in one run, and may not make in another that looks the
    /// same to it and has just shown it something.
    fn blind_moves(&self, role: usize) -> BTreeSet<usize> {
        let sight = |run: Run, place: usize| {
            let step = &self.steps[place];
            match step.act {
                Act::Says { sender, receiver, .. } => [sender, receiver]
                    .contains(&role)
                    .then_some((Some(step.act), step.has_if, None)),
                Act::Waits(_) => {
                    run.agents[role].then_some((None, step.has_if, Some((step.from, step.to))))
                }
            }
        };
        let (mut blind, mut seen) = (BTreeSet::new(), HashSet::new());
        let mut pairs = vec![(Run::default(), Run::default(), true)];
        while let Some(pair @ (one, other, is_fresh)) = pairs.pop() {
            if !seen.insert(pair) {
                continue;
            }
            for (place, after) in self.next(other) {
                if sight(other, place).is_none() {
                    pairs.push((one, after, false));
                }
            }
            for (place, after) in self.next(one) {
                let (act, theirs) = (self.steps[place].act, self.next(other));
                if is_fresh
                    && matches!(act, Act::Says { sender, .. } if sender == role)
                    && theirs.iter().all(|(it, _)| self.steps[*it].act != act)
                {
                    blind.insert(place);
                }
                match sight(one, place) {
                    None => pairs.push((after, other, is_fresh)),
                    shown => {
                        let alike = theirs.iter().filter(|(it, _)| sight(other, *it) == shown);
                        pairs.extend(alike.map(|(_, next)| (after, *next, true)));
                    }
                }
            }
        }
        blind
    }

    fn explore(&self) -> Found {
        let runs = self.futures(Run::default());
        let distance =
            |state: usize| runs.iter().find(|(run, _)| run.state == state).map(|it| it.1);
        let mut found = Found::new();
        let mut add = |code, subject, moves| _ = found.entry((code, subject)).or_insert(moves);
        let mut made = HashSet::new();
        for &(run, moves) in &runs {
            if self.futures(run).iter().all(|(run, _)| run.state != END) {
                add("dead-end", format!("s{}", run.state), moves);
            }
            let places: Vec<_> = self.next(run).into_iter().map(|(place, _)| place).collect();
            let mut speakers = HashSet::new();
            for (index, &place) in places.iter().enumerate() {
                let step = &self.steps[place];
                made.insert(place);
                if step.has_if && !run.has_x && !step.binds() {
                    add("bad-declaration", place.to_string(), moves);
                }
                if let Act::Says { sender, .. } = step.act
                    && speakers.insert(sender)
                    && speakers.len() == 2
                {
                    add("race", place.to_string(), moves);
                }
                for &earlier in &places[..index] {
                    let other = &self.steps[earlier];
                    let is_decided = step.has_if || other.has_if || step.to == other.to;
                    if !is_decided
                        && !self.causes(run, place).is_disjoint(&self.causes(run, earlier))
                    {
                        add("ambiguous-move", place.to_string(), moves);
                    }
                }
            }
        }
        for state in self.steps.iter().flat_map(|step| [step.from, step.to]).chain([END]) {
            if distance(state).is_none() {
                add("unreachable-state", format!("s{state}"), 0);
            }
        }
        for (place, step) in self.steps.iter().enumerate() {
            if !made.contains(&place)
                && let Some(moves) = distance(step.from)
            {
                add("unreachable-state", place.to_string(), moves);
            }
        }
        if self.roles > 2 {
            for place in (0..self.roles).flat_map(|role| self.blind_moves(role)) {
                let state = self.steps[place].from;
                // Before the first message nobody is blind, so the path has a move.
                let begun = runs.iter().skip(1).find(|(run, _)| run.state == state);
                add("blind-role", place.to_string(), begun.unwrap().1);
            }
        }
        found
    }
}

fn flaws(text: &str) -> Vec<Flaw> {
    Declarations::new().declare(&text.parse().unwrap())
}

#[test]
fn the_checks_find_what_exploring_every_run_finds() {
    let mut counts = BTreeMap::new();
    for seed in 0..3000 {
        let model = Model::random(&mut Rng::with_seed(seed));
        let (text, starts) = model.text();
        let mut found = Found::new();
        for flaw in flaws(&text) {
            let subject = match &text[flaw.span.clone()] {
                state if state.starts_with('s') => state.into(),
                _ => (starts.partition_point(|start| *start <= flaw.span.start) - 1).to_string(),
            };
            let mut state = "s0";
            for line in flaw.path() {
                assert_eq!(&line[..2], state, "the path is broken: {flaw:?}");
                state = &line[6..8];
            }
            found.insert((flaw.code(), subject), flaw.path().len());
            *counts.entry(flaw.code()).or_insert(0) += 1;
        }
        assert_eq!(found, model.explore(), "seed {seed}: {text}");
    }
    assert!(counts.len() == 6 && counts.values().all(|count| *count > 100), "{counts:?}");
}

fn can_overlap(one: &str, other: &str, is_bound: bool) -> bool {
    let (one, other) = (expr(one), expr(other));
    let pairs = [[one.as_expr(), other.as_expr()]];
    overlap(&pairs, &|_| is_bound, &mut Budget(100_000)).ok().unwrap()
}

#[test]
fn patterns_overlap_if_and_only_if_a_value_fits_both() {
    let mut values = vec![String::new()];
    let mut done = 0;
    while values[done].split_whitespace().count() < 6 {
        values.extend(["a", "b", ":k", ":j"].map(|item| format!("{} {item}", values[done])));
        done += 1;
    }
    let values: Vec<_> = values.iter().map(|items| expr(&format!("({items})"))).collect();
    let mut patterns = Vec::new();
    for front in ["", "a", "*", "* *", "?x ?x", "a b", ":k a", "* :k", "?x b"] {
        for rest in ["", ". *", "&key :k a", "&key :k b", "&key :j ?x"] {
            let pattern = format!("({front} {rest})");
            let parsed = expr(&pattern);
            let fits = values.iter().map(|it| bind(parsed.as_expr(), it.as_expr()).is_some());
            patterns.push((pattern, fits.collect::<Vec<_>>()));
        }
    }
    for (one, fits_one) in &patterns {
        for (other, fits_other) in &patterns {
            let wanted = fits_one.iter().zip(fits_other).any(|(a, b)| *a && *b);
            assert_eq!(can_overlap(one, other, false), wanted, "{one} and {other}");
            let text = protocol(&format!(
                "(s (tell :sender a :content {one}) s) (s (tell :sender a :content {other}) e)"
            ));
            assert_eq!(flaws(&text).len(), usize::from(wanted), "{text}");
        }
    }
    assert!(!can_overlap("(?x ?x)", "(?y (f ?y))", false));
    assert!(can_overlap("(?x ?x)", "((f . *) (&key :k 1))", false));
    assert!(!can_overlap("(?x ?x)", "((f) (&key :k 1))", false));
}

fn protocol(moves: &str) -> String {
    format!("(define-protocol :name p :roles (a b) :start s :end e :content ({moves}))")
}

#[test]
fn a_variable_that_has_a_value_tells_moves_apart() {
    let choice = "(t (tell :sender b :content (?x yes)) t) (t (tell :sender b :content (no ?x)) e)";
    assert_eq!(flaws(&protocol(&format!("(s (ask-if :sender a :content ?x) t) {choice}"))), []);
    let free = flaws(&protocol(&format!("(s (ask-if :sender a) t) {choice}")));
    assert_eq!(free[0].code(), "ambiguous-move");
    assert_eq!(free[0].path(), ["s -> t (a: ask-if)"]);
}

#[test]
fn a_misspelt_state_is_named() {
    let found = flaws(&protocol("(s (request :sender a) askd) (asked (agree :sender b) e)"));
    let dead = found.iter().find(|flaw| flaw.problem().contains("`askd`")).unwrap();
    assert_eq!((dead.code(), dead.cure()), ("dead-end", Some("did you mean `asked`?")));
}

fn largest(step: impl Fn(usize) -> String) -> String {
    let moves: String = (0..10_000).map(step).collect();
    let [roles, ends] = [("r", 64), ("e", 10_000)]
        .map(|(letter, count)| (0..count).map(|n| format!("{letter}{n} ")).collect::<String>());
    format!("(define-protocol :name p :roles ({roles}) :start s0 :end ({ends}) :content ({moves}))")
}

#[test]
fn ten_thousand_moves_of_one_state_are_told_apart() {
    let wide = |content: fn(usize) -> String| {
        flaws(&largest(|n| {
            format!("(s0 (tell :sender r0 :receiver r1 :content {}) e{n})", content(n))
        }))
    };
    assert_eq!(wide(|n| format!("(p {} &key :k {})", n / 100, n % 100)), []);
    let one = wide(|n| format!("(p {})", n % 9_999));
    assert_eq!(Vec::from_iter(one.iter().map(Flaw::code)), ["ambiguous-move"]);
    assert_eq!(wide(|_| "*".into()).len(), 20);
    // No single word tells these apart, so they are refused, and not passed unchecked.
    let alike = wide(|n| format!("(&key :k * :k {n})"));
    assert!(alike[0].is_error() && alike[0].problem().contains("too alike"), "{alike:?}");
}

#[test]
fn findings_and_paths_are_bounded() {
    let found = flaws(&largest(|n| {
        let (sender, receiver, variable) = (n % 64, (n + 2) % 64, n % 256);
        format!(
            "(s{n} (tell :sender r{sender} :receiver r{receiver} :content ?v{variable}) s{} :if (> ?v{variable} 0))",
            n + 1
        )
    }));
    assert_eq!(found.len(), 60);
    let last = found.iter().find(|flaw| flaw.problem().contains("`s10000`")).unwrap();
    assert_eq!((last.path().len(), &*last.path()[20]), (41, "... 9960 more moves ..."));
}
