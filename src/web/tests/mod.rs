//! The history's rules, as the routes show them.

mod truth;

use std::sync::Arc;

use serde_json::{Value, json};

use super::agents::Order;
use super::history::History;
use super::selection::Wanted;
use super::shared::Shared;
use super::{detail, lists, rows, save};
use crate::facilitator::{Seen, Session, Sighting};
use crate::logs::lint::Linter;
use crate::logs::recording::Recording;
use crate::logs::transcript::Transcript;
use crate::message::Timestamp;

fn view(files: &[&str]) -> Arc<Shared> {
    let mut history = History::of_file("0.kqml", Linter::new());
    for (index, text) in files.iter().enumerate() {
        if index > 0 {
            history.begin_file(&format!("{index}.kqml"));
        }
        for event in Recording::new(Transcript::new(text.as_bytes())) {
            history.add_event(&event.unwrap());
        }
    }
    history.finish();
    Shared::new(history, None)
}

fn numbers(shared: &Shared, wanted: &Wanted) -> Vec<u64> {
    shared.select(wanted, |_, selection| selection.rows.iter().collect()).ok().unwrap()
}

fn row(shared: &Shared, number: u64) -> Value {
    let history = shared.history();
    rows::row(&history, history.kept(), number).unwrap()
}

fn message(shared: &Shared, number: u64) -> Value {
    let history = shared.history();
    detail::of(&history, &history.entry(number).unwrap())
}

fn list(shared: &Shared, name: &str, start: usize) -> (usize, Vec<Value>) {
    lists::items(shared, name, start, 10, &Order::default()).ok().unwrap()
}

async fn saved(shared: &Arc<Shared>, wanted: Wanted) -> String {
    text_of(save::kqml(shared.clone(), wanted, u64::MAX).await.ok().unwrap()).await
}

async fn text_of((_, body): save::Download) -> String {
    String::from_utf8(axum::body::to_bytes(body, usize::MAX).await.unwrap().into()).unwrap()
}

/// A live history, fed by a session.
struct Live {
    shared: Arc<Shared>,
    session: Session,
    count: u64,
    noise: fastrand::Rng,
}

impl Live {
    fn new(max_bytes: usize) -> Self {
        let session = Session::new(Timestamp::UNIX_EPOCH).without_inboxes();
        let shared = Shared::new(History::live(max_bytes, true), None);
        Live { shared, session, count: 0, noise: fastrand::Rng::with_seed(1) }
    }

    fn see(&self, number: u64, seen: Seen) {
        self.shared.history().add_sighting(Sighting { number, at: Timestamp::UNIX_EPOCH, seen });
    }

    /// Returns the message's number.
    fn send(&mut self, text: &str) -> u64 {
        let traces = self.session.play(text.parse().unwrap());
        let mut trace = traces.into_iter().find(|trace| trace.is_original).unwrap();
        trace.opens_question = trace.message.is_question();
        self.count += 1;
        self.see(self.count, Seen::Message(trace));
        self.count
    }

    /// Sends messages of 1,000 random letters, which do not compress.
    fn chatter(&mut self, count: usize) {
        for _ in 0..count {
            let word: String = (0..1000).map(|_| self.noise.alphabetic()).collect();
            self.send(&format!("(tell :sender x :receiver y :content {word})"));
        }
    }

    fn skip(&mut self, count: u64) {
        self.see(self.count + 1, Seen::Gap(count));
        self.count += count;
    }
}

#[tokio::test]
async fn text_is_exact_whole_and_saved_as_it_was() {
    let string = format!("\"one\n\ttwo \\\"<b>\\\\ \u{1b}[0m {}\"", "x".repeat(120_000));
    let text = format!("(tell :sender a :receiver b :content (say {string} ()))");
    let log = format!(
        "{text} ; 2026-01-01T12:00:00 to (b) stored-for (b)\n; 2026-01-01T12:00:01 left (a)\n"
    );
    let shared = view(&[&log]);
    let shown = message(&shared, 1);
    assert_eq!(shown["text"], text);
    assert_eq!(shown["tree"][6], json!(["say", string, []]));
    assert_eq!(row(&shared, 1)["stored"], json!(["b"]));
    assert_eq!(saved(&shared, Wanted::default()).await, log);
}

#[test]
fn a_fipa_message_and_the_deepest_one_are_shown_as_written() {
    let fipa = r#"(inform :sender (agent-identifier :name a) :content "C:\dir")"#;
    let shared = view(&[fipa]);
    assert_eq!(message(&shared, 1)["text"], fipa);
    assert_eq!(message(&shared, 1)["tree"][4], r#""C:\dir""#);
    assert_eq!(row(&shared, 1)["from"], "a");
    let deep = format!("(tell :content {}{})", "(".repeat(255), ")".repeat(255));
    assert_eq!(message(&view(&[&deep]), 1)["text"], deep);
}

#[test]
fn an_open_question_outlasts_older_rows_and_is_tied_to_its_answer() {
    let mut live = Live::new(100_000);
    let question = live.send("(ask-one :sender a :receiver b :reply-with q :content (p ?x))");
    live.chatter(50);
    let all = Wanted::default();
    assert_eq!(numbers(&live.shared, &all).len(), 51);
    live.skip(7);
    live.skip(3);
    assert_eq!(row(&live.shared, 52)["skipped"], 10);
    live.chatter(300);
    let rows = numbers(&live.shared, &all);
    assert_eq!(rows[..2], [0, question]);
    assert!((70..110).contains(&rows.len()), "{}", rows.len());
    let skipped = row(&live.shared, 0)["skipped"].as_u64().unwrap();
    assert_eq!(skipped + rows.len() as u64 - 1, live.count);
    assert_eq!(row(&live.shared, question)["missing"], "waiting");

    let answer = live.send("(tell :sender b :receiver a :in-reply-to q :content (p 1))");
    live.see(question, Seen::Ended);
    live.chatter(30);
    assert_eq!(row(&live.shared, answer)["answers"], question);
    let shown = message(&live.shared, question);
    assert_eq!(shown["missing"], Value::Null);
    assert_eq!(shown["replies"]["listed"][0]["number"], answer);
    live.chatter(120);
    assert!(!numbers(&live.shared, &all).contains(&question));
}

#[test]
fn open_questions_too_are_bounded_by_memory() {
    let mut live = Live::new(50_000);
    for label in 0..200 {
        let word: String = (0..1000).map(|_| live.noise.alphabetic()).collect();
        live.send(&format!("(ask-one :sender a :receiver b :reply-with q{label} :content {word})"));
    }
    let rows = numbers(&live.shared, &Wanted::default());
    assert!((20..55).contains(&rows.len()) && rows.contains(&200), "{rows:?}");
}

#[test]
fn every_item_of_a_list_is_counted_and_leads_to_its_row() {
    let ask = |n| format!("(ask-one :sender a :receiver b{n} :reply-with q{n} :content (p))\n");
    let fail = |n| format!("(error :sender b{n} :receiver a :in-reply-to q{n})\n");
    let log: String = (1..=600).map(ask).chain((1..=200).rev().map(fail)).collect();
    let shared = view(&[&log]);
    let counts = &lists::summary(&shared)["counts"];
    for (name, count, start, number) in
        [("open", 400, 399, 600), ("findings", 400, 150, 351), ("failed", 200, 199, 200)]
    {
        let (all, items) = list(&shared, name, start);
        assert_eq!((all, &counts[name]), (count, &json!(count)), "{name}");
        assert_eq!([&items[0]["number"], &items[0]["line"]], [number, number], "{name}");
    }
    assert_eq!(list(&shared, "open", 0).1[0]["words"], "a asked b201, and heard nothing");
    for (order, first) in [
        (json!({"sort": "name", "descending": true}), "b99"),
        (json!({"sort": "unanswered", "descending": true}), "b201"),
        (json!({"sort": "sent"}), "b201"),
    ] {
        let order = serde_json::from_value(order).unwrap();
        let (count, agents) = lists::items(&shared, "agents", 0, 1, &order).ok().unwrap();
        assert_eq!((count, &agents[0]["name"]), (601, &json!(first)));
    }
}

#[test]
fn several_files_are_one_recording_and_a_mistake_shows_its_line() {
    let shared = view(&[
        "(ask-one :sender a :receiver b :reply-with q :content (p))\n(tell :content (x)",
        "(tell :sender b :receiver a :in-reply-to q :content (p))",
    ]);
    assert_eq!(row(&shared, 2)["answers"], 1);
    let answer = message(&shared, 2);
    assert_eq!((&answer["file"], &answer["line"]), (&json!("1.kqml"), &json!(1)));
    let (count, findings) = list(&shared, "findings", 0);
    let mistake = &findings[0];
    assert_eq!((count, &mistake["file"], &mistake["number"]), (1, &json!("0.kqml"), &json!(2)));
    let parts = mistake["excerpt"].as_array().unwrap().iter();
    assert_eq!(parts.filter_map(Value::as_str).collect::<String>(), "(tell :content (x)");
    assert!(mistake["help"].is_string(), "{mistake}");
}

#[tokio::test]
async fn a_thread_has_what_a_question_caused_and_a_picture_blames_no_hidden_answer() {
    let shared =
        view(&["(ask-one :sender a :receiver b :reply-with q :conversation c :content (p))
        (ask-one :sender x :receiver y :reply-with q :content (other))
        (ask-one :sender b :receiver d :reply-with r :content (p))
        (tell :sender y :receiver x :in-reply-to q :content (other))
        (tell :sender d :receiver b :in-reply-to r :content (p))
        (tell :sender b :receiver a :in-reply-to q :content (p))
        (tell :sender e :receiver a :conversation c :content (thanks))"]);
    let thread = |number| numbers(&shared, &Wanted { thread: Some(number), ..Wanted::default() });
    assert_eq!(thread(6), [1, 3, 5, 6, 7]);
    assert_eq!(thread(2), [2, 4]);
    let wanted = Wanted { filter: "(:sender x)".into(), ..Wanted::default() };
    let picture = text_of(save::svg(&shared, &wanted, u64::MAX).ok().unwrap()).await;
    assert!(picture.contains("ask-one") && !picture.contains("tell"), "{picture}");
    assert!(!picture.contains("no answer"), "{picture}");
}

#[test]
fn a_move_shows_the_state_of_its_run() {
    let shared = view(&["(define-protocol :name greeting :roles (guest host) :start out :end (in)
          :content ((out (knock :sender guest) waiting) (waiting (open :sender host) in)))
        (knock :sender ann :receiver bob :protocol greeting :reply-with k)
        (tell :sender x :receiver y :content (other))
        (open :sender bob :receiver ann :in-reply-to k)"]);
    let run = &message(&shared, 2)["protocol_run"];
    assert_eq!((&run["state"], &run["next"]), (&json!("waiting"), &json!(["host: open"])));
    assert_eq!(run["agents"][1], json!({"role": "host", "name": "bob"}));
    assert_eq!(message(&shared, 4)["protocol_run"]["state"], "in");
    assert_eq!(numbers(&shared, &Wanted { thread: Some(4), ..Wanted::default() }), [2, 4]);
}

#[tokio::test]
async fn what_a_filter_leaves_out_of_a_saved_log_is_nobodys_fault() {
    let shared = view(&["(ask-one :sender a :receiver b :reply-with q1 :content first)
        (tell :sender b :receiver a :in-reply-to q1 :content kept)
        (ask-one :sender a :receiver b :reply-with q2 :content kept)
        (tell :sender b :receiver a :in-reply-to q2 :content last)"]);
    let log = saved(&shared, Wanted { filter: "kept".into(), ..Wanted::default() }).await;
    assert_eq!(log.matches(":content").count(), 2);
    let again = view(&[&log]);
    let (_, findings) = list(&again, "findings", 0);
    assert!(findings.iter().all(|it| it.to_string().contains("passed a filter")), "{findings:?}");
    assert_eq!((findings.len(), list(&again, "open", 0).0), (2, 0));
}

#[test]
fn a_logged_sign_in_that_failed_is_shown_as_refused() {
    let shared = view(&["(register :name a) ; 2026-01-01T12:00:00 to (facilitator)
        (register :name a :sender a) ; 2026-01-01T12:00:01 to (facilitator)"]);
    assert_eq!(
        numbers(&shared, &Wanted { filter: "refused".into(), brief: true, thread: None }),
        [1]
    );
}
