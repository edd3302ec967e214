use std::time::Duration;

use super::*;
use crate::message::Message;

const HAGGLE: &str =
    "(define-protocol :name haggle :roles (buyer seller) :start open :end (sold off)
  :content (
    (open (ask-one :sender buyer :content (price ?m *)) asked)
    (asked (tell :sender seller :content (price ?m ?p)) quoted :if (> ?p 0))
    (asked (sorry :sender seller) off)
    (asked (after 5) off)
    (quoted (achieve :sender buyer :content (order &key :model ?m)) sold)
    (quoted (deny :sender buyer) asked :forget (?p))))";

const DELIVERY: &str = "(define-protocol :name delivery :roles (buyer seller carrier) :start open
  :end done :content (
    (open (request :sender buyer :receiver seller) ordered)
    (ordered (request :sender seller :receiver carrier) shipped)
    (shipped (tell :sender carrier :receiver buyer) done)))";

struct Game {
    referee: Referee,
    now: Timestamp,
}

fn flaws(declaration: &str) -> Vec<String> {
    let flaws = Declarations::new().declare(&declaration.parse().unwrap());
    flaws.iter().filter(|flaw| flaw.is_error()).map(ToString::to_string).collect()
}

impl Game {
    fn new(declaration: &str) -> Self {
        let mut declarations = Declarations::new();
        let flaws = declarations.declare(&declaration.parse().unwrap());
        assert!(!declarations.is_empty(), "{flaws:?}");
        Game { referee: Referee::new(declarations), now: "2026-01-01T00:00:00Z".parse().unwrap() }
    }

    /// The state that a message leads to, `-` if it is in no run, or the cause of its refusal.
    fn say(&mut self, from: &str, to: &str, text: &str) -> String {
        let text = format!("{} :sender {from} :receiver {to})", &text[..text.len() - 1]);
        let message: Message = text.parse().unwrap();
        let verdict = self.referee.judge(&message, [to]);
        if let Some(violation) = verdict.violations.first() {
            return violation.to_string();
        }
        let mut outcome = "-".to_string();
        for step in verdict.steps {
            if let Some(played) = self.referee.play(step, &message, self.now) {
                let to = played.step.map(|step| played.protocol.moves[step].to);
                outcome = to.map_or("abandoned", |to| played.protocol.state_name(to)).into();
            }
        }
        outcome
    }

    fn ask(&mut self, label: &str, model: &str) {
        let ask =
            format!("(ask-one :protocol haggle :reply-with {label} :content (price {model} ?p))");
        assert_eq!(self.say("ann", "shop", &ask), "asked");
    }

    fn quote(&mut self, label: &str, content: &str) -> String {
        self.say("shop", "ann", &format!("(tell :in-reply-to {label} :content {content})"))
    }

    fn wait(&mut self, seconds: u64) {
        self.now = self.now + Duration::from_secs(seconds);
        self.referee.advance(self.now);
    }

    fn is_empty(&self) -> bool {
        let referee = &self.referee;
        referee.bytes() == 0 && referee.by_agent.is_empty() && referee.next_deadline().is_none()
    }
}

#[test]
fn a_refusal_names_its_cause_and_changes_nothing() {
    let mut game = Game::new(HAGGLE);
    game.ask("q", "jet");
    for (content, cause) in [
        ("(weather fine)", ":content must match (price ?m ?p)"),
        ("(price l300 9)", "?m is jet in this run, until a move has :forget (?m)"),
        ("(price jet 0)", "(> ?p 0) must hold"),
        ("(price jet ?unknown)", "(> ?p 0) must hold"),
    ] {
        assert_eq!(game.quote("q", content), format!("in haggle, this tell does not fit: {cause}"));
    }
    let wrong_verb = game.say("shop", "ann", "(achieve :in-reply-to q)");
    assert_eq!(wrong_verb, "in haggle, seller may now send tell or sorry");
    let wrong_turn = game.say("ann", "shop", "(achieve :in-reply-to q)");
    assert_eq!(wrong_turn, "in haggle, buyer may send nothing now; seller may send tell or sorry");
    assert_eq!(game.quote("Q", "(PRICE JET 1.5)"), "quoted");
}

#[test]
fn a_variable_keeps_its_value_until_it_is_forgotten() {
    let mut game = Game::new(HAGGLE);
    game.ask("q", "?any");
    assert_eq!(game.quote("q", r#""price(l300, 9)" :language prolog"#), "quoted");
    assert_eq!(game.say("ann", "shop", "(deny :in-reply-to q)"), "asked");
    assert!(game.quote("q", "(price jet 8)").contains("?m is l300 in this run"));
    assert_eq!(game.quote("q", "(price l300 8)"), "quoted");
}

#[test]
fn a_run_that_is_over_is_remembered_for_ten_minutes() {
    let mut game = Game::new(HAGGLE);
    game.ask("q", "jet");
    game.wait(4);
    assert!(game.referee.poll_event().is_none());
    game.wait(1);
    assert!(matches!(game.referee.poll_event(), Some(RunEvent::Expired { .. })));
    game.wait(599);
    let late = game.quote("q", "(price jet 1)");
    assert_eq!(late, "this replies to a run of haggle that is over; it ended in off");
    let unaddressed = "(tell :sender shop :in-reply-to q)".parse().unwrap();
    assert_eq!(game.referee.addressee(&unaddressed).unwrap(), "ann");
    assert_eq!(game.say("shop", "ann", "(sorry :in-reply-to q)"), "-");
    game.wait(1);
    assert_eq!(game.quote("q", "(price jet 1)"), "-");
    assert!(game.is_empty());
}

#[test]
fn one_label_from_two_agents_is_remembered_for_each() {
    let mut game = Game::new(HAGGLE);
    for buyer in ["ann", "bob"] {
        game.say(buyer, "shop", "(ask-one :protocol haggle :reply-with q :content (price jet ?p))");
    }
    game.wait(5);
    assert_eq!(game.say("bob", "shop", "(ask-one :reply-with q)"), "-");
    for (buyer, is_late) in [("ann", true), ("bob", false), ("cy", false)] {
        assert_eq!(game.say("shop", buyer, "(tell :in-reply-to q)") != "-", is_late, "{buyer}");
    }
}

#[test]
fn a_label_that_is_used_again_outside_a_run_is_free() {
    for is_over in [false, true] {
        let mut game = Game::new(HAGGLE);
        game.ask("q", "jet");
        game.wait(if is_over { 5 } else { 0 });
        assert_eq!(game.say("ann", "shop", "(ask-one :reply-with q :content (weather ?w))"), "-");
        assert_eq!(game.quote("q", "(weather fine)"), "-");
        assert_eq!(game.quote("q", "(price jet 1)"), if is_over { "-" } else { "quoted" });
    }
}

#[test]
fn the_oldest_run_that_can_take_a_message_does() {
    let mut game = Game::new(HAGGLE);
    for model in ["jet", "l300", "l300"] {
        game.ask("q", model);
    }
    assert_eq!(game.quote("q", "(price l300 1)"), "quoted");
    let states: Vec<_> =
        game.referee.runs().map(|it| it.protocol.states[it.state].name.clone()).collect();
    assert_eq!(states, ["asked", "quoted", "asked"]);
    assert_eq!(game.say("shop", "ann", "(error :in-reply-to q)"), "abandoned");
    assert_eq!(game.referee.fail_question("ann", "shop", "q").unwrap().id, RunId(3));
    assert_eq!(Vec::from_iter(game.referee.runs().map(|it| it.id)), [RunId(2)]);
}

#[test]
fn a_third_role_is_bound_at_its_first_use() {
    let mut game = Game::new(DELIVERY);
    assert_eq!(
        game.say("ann", "shop", "(request :protocol delivery :conversation-id c)"),
        "ordered"
    );
    assert!(game.say("shop", "ann", "(request :conversation-id c)").ends_with("but not to ann"));
    assert_eq!(game.say("shop", "van", "(request :conversation-id c)"), "shipped");
    assert_eq!(game.say("bike", "ann", "(tell :conversation-id c)"), "-");
    assert_eq!(game.say("van", "ann", "(tell :conversation-id c)"), "done");
    assert!(game.is_empty());
}

#[test]
fn an_assumed_protocol_needs_no_labels() {
    let mut game = Game::new(HAGGLE);
    game.referee.assumed_protocol = Some("haggle".into());
    assert_eq!(game.say("ann", "shop", "(ask-one :content (price jet ?p))"), "asked");
    assert_eq!(game.say("shop", "ann", "(tell :reply-with r :content (price jet 1))"), "quoted");
    assert_eq!(game.say("ann", "shop", "(ask-one :reply-with q :content (price x ?p))"), "asked");
    assert_eq!(game.say("ann", "shop", "(tell :protocol chat :content (hello))"), "-");
    assert_eq!(game.say("ann", "shop", "(achieve :content (order :model jet))"), "sold");
}

#[test]
fn a_run_that_a_limit_or_a_departure_ends_is_reported() {
    let mut game = Game::new(HAGGLE);
    for _ in 0..=MAX_CANDIDATES {
        game.ask("q", "jet");
    }
    assert!(
        matches!(game.referee.poll_event(), Some(RunEvent::Limited { run, .. }) if run.id == RunId(1))
    );
    game.referee.leave("SHOP");
    assert_eq!(std::iter::from_fn(|| game.referee.poll_event()).count(), MAX_CANDIDATES);
    game.wait(600);
    assert!(game.is_empty());
}

#[test]
fn a_long_run_keeps_its_first_label_and_a_bounded_number_of_others() {
    let mut game = Game::new(HAGGLE);
    game.ask("q", "jet");
    for round in 0..2 * MAX_LABELS {
        assert_eq!(game.quote("q", &format!("(price jet 1) :reply-with r{round}")), "quoted");
        assert_eq!(game.say("ann", "shop", &format!("(deny :in-reply-to r{round})")), "asked");
    }
    assert_eq!(game.referee.runs().next().unwrap().labels.len(), MAX_LABELS);
}

#[test]
fn a_mistake_in_a_declaration_has_a_cause_and_a_cure() {
    for (right, wrong, said) in [
        (":sender seller :c", ":sender seler :c", "unknown role `seler`; did you mean `seller`?"),
        (":start", ":strat", "unknown parameter `:strat`; did you mean `:start`?"),
        (":start open", "", "a protocol needs :start; add it, as in :start open"),
        (":start", ":ontology x :start", "unknown ontology `x`; put its define-ontology first"),
        (":forget (?p)", ":forget (?pp)", "unknown variable `?pp`; did you mean `?p`?"),
        (":forget", ":forgot", "unknown option `:forgot`; did you mean `:forget`?"),
        ("(> ?p 0)", "(> p 0)", "`>` compares numbers, and `p` is none; did you mean `?p`?"),
        ("(> ?p 0)", "(> ?p)", "`>` compares two values"),
        ("(> ?p 0)", "(cheap ?p)", "a condition compares with =, /=, <, <=, > or >="),
        (
            "(after 5)",
            "(after soon)",
            "`after` takes one number of seconds, from 0.001; write it as in (after 5)",
        ),
        (
            "(sorry :sender seller)",
            "(sorry)",
            "this message needs :sender; add :sender and one of the roles, buyer or seller",
        ),
        ("(price ?m *)", "(price . ?m)", "a dot is only allowed in a final `. *`"),
    ] {
        assert!(HAGGLE.contains(right), "{right}");
        assert_eq!(flaws(&HAGGLE.replace(right, wrong)), [said]);
    }
    let many = "(asked (sorry :sender seller) off)".repeat(10_000);
    let large = HAGGLE.replace("(asked (after 5) off)", &many);
    assert_eq!(flaws(&large), ["a protocol can have at most 10000 moves"]);
}
