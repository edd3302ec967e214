//! What the page's message box does, and what the log then says.
#![cfg(feature = "web")]

use std::time::Duration;

use kqml::net::Server;
use kqml::recording::{Event, Recording};
use kqml::transcript::Transcript;
use serde_json::Value;

use crate::http::Site;
use crate::{Raw, serve, stop_clock};

async fn site_of(server: &Server) -> Site {
    Site::of(server, kqml::web::attach).await
}

/// The tone and the words of the outcome of one typed message.
async fn send(site: &Site, text: &str) -> String {
    let answer = site.json("POST /page/send", text).await;
    let outcome = &answer["outcomes"][0]["outcome"];
    assert!(outcome["number"].is_u64(), "{answer}");
    format!("{}: {}", outcome["tone"].as_str().unwrap(), outcome["words"].as_str().unwrap())
}

#[tokio::test]
async fn it_says_what_became_of_each_message() {
    let server = serve(|_| {}).await;
    let site = site_of(&server).await;
    let alone = send(&site, "(broadcast :content (tell :content (x)))").await;
    assert_eq!(alone, "warning: Nobody got it: there is no other agent for it to go to.");
    let _agents = (Raw::named(&server, "a").await, Raw::named(&server, "b").await);
    for (text, expected) in [
        ("(tell :receiver a :content (x))", "fine: It went to a."),
        ("(broadcast :content (tell :content (x)))", "fine: It went to a, b."),
        ("(subscribe :content (tell :content (y)))", "fine: The facilitator took it."),
        ("(tell :content (x))", "warning: Nobody got it: it has no :receiver"),
        ("(tell :receiver c :content (x))", "problem: Nobody got it: "),
        ("(sorry :receiver c)", "problem: Nobody got it: the facilitator refused it."),
        ("(tell :sender a :receiver b :content (x))", "problem: Nobody got it: "),
        ("(broker-one :reply-with q :content (ask-one :content (x)))", "problem: Nobody got it: "),
    ] {
        let outcome = send(&site, text).await;
        assert!(outcome.starts_with(expected), "{text}: {outcome}");
    }
}

#[tokio::test]
async fn of_many_messages_those_that_went_wrong_are_listed() {
    let server = serve(|_| {}).await;
    let (site, _a) = (site_of(&server).await, Raw::named(&server, "a").await);
    let text = "(tell :receiver a :content (x))".repeat(300) + "(tell :receiver c :content (x))";
    let answer = site.json("POST /page/send", &text).await;
    assert_eq!((&answer["typed"], &answer["arrived"]), (&Value::from(301), &Value::from(300)));
    let last = answer["outcomes"].as_array().unwrap().last().unwrap();
    assert_eq!((&last["place"], &last["outcome"]["tone"]), (&301.into(), &"problem".into()));
}

#[tokio::test]
async fn the_page_ends_no_question_that_is_put_to_everyone() {
    let server = serve(|_| {}).await;
    let site = site_of(&server).await;
    let (mut a, mut b) = (Raw::named(&server, "a").await, Raw::named(&server, "b").await);
    let own = send(&site, "(broadcast :content (ask-one :reply-with p :content (x)))").await;
    assert_eq!(own, "fine: It went to a, b.");
    a.expect("(ask-one :reply-with p)").await;
    b.expect("(ask-one :reply-with p)").await;

    a.send("(broadcast :content (ask-one :reply-with q :content (x)))").await;
    a.expect("(ask-one :reply-with q)").await;
    b.expect("(ask-one :reply-with q)").await;
    a.send("(ask-one :receiver web :reply-with direct :content (x))").await;
    a.expect("(sorry :sender web :in-reply-to direct)").await;
    b.send("(tell :in-reply-to q :content (y))").await;
    a.expect("(tell :sender b :in-reply-to q)").await;
}

#[tokio::test]
async fn the_page_keeps_its_name_for_an_idle_minute_and_while_it_has_a_question_open() {
    let server = serve(|_| {}).await;
    let (site, mut slow) = (site_of(&server).await, Raw::named(&server, "slow").await);
    let _clock = stop_clock();
    send(&site, "(ask-one :receiver slow :reply-with q :timeout 600 :content (x))").await;
    slow.expect("(ask-one :reply-with q)").await;
    tokio::time::advance(Duration::from_secs(61)).await;
    slow.confirm("tell :content (a round trip)").await;
    slow.confirm("tell :receiver web :in-reply-to q :content (y)").await;

    tokio::time::advance(Duration::from_secs(61)).await;
    slow.confirm("tell :content (a round trip)").await;
    slow.send("(tell :receiver web :content (y))").await;
    slow.expect("(error :reason unknown-agent)").await;
}

#[test]
fn a_log_says_for_whom_mail_was_stored_and_which_sender_was_refused() {
    let line = "(tell :sender a) ; 2026-01-01T12:00:00+00:00 to (b c) stored-for (c) claimed (d)";
    let Some(Ok(Event::Message(record))) = Recording::new(Transcript::new(line.as_bytes())).next()
    else {
        panic!()
    };
    assert_eq!(record.receivers, Some(vec!["b".into(), "c".into()]));
    assert_eq!((&record.stored_for, &record.claimed), (&vec!["c".into()], &Some("d".into())));
    assert!(record.to_string().ends_with(" to (b c) stored-for (c) claimed (d)"));
}
