use std::time::Duration;

use kqml::bus::Why;
use kqml::facilitator::{Session, Trace};
use kqml::{Draft, Level, Timestamp};

fn session() -> Session {
    Session::new(Timestamp::UNIX_EPOCH)
}

fn play(session: &mut Session, text: &str) -> Trace {
    session.play(text.parse().unwrap()).remove(0)
}

#[test]
fn the_first_row_of_the_routing_table_that_fits_decides() {
    let mut session = session();
    session.add_rule("(:ontology ruled)".parse().unwrap(), "local").unwrap();
    for (text, channel, why) in [
        ("(tell :channel DATA :ontology ruled)", "data", Why::Named),
        (r#"(tell :channel "DATA")"#, "hierarchical", Why::Default),
        ("(tell :channel feedback :ontology ruled :topic t)", "local", Why::Rule(1)),
        ("(tell :content (:INFO-TYPE OLD_ANALYSIS_RESULTS))", "data", Why::AnalysisResult),
        ("(tell :content (:info_type (x analysis_result)))", "data", Why::AnalysisResult),
        ("(tell :content (:info_type (my_analysis_result)))", "hierarchical", Why::Default),
        (r#"(tell :content (:info_type "ANALYSIS_RESULT"))"#, "hierarchical", Why::Default),
        ("(ask-one :content (:request_type (:assistance t)))", "collaboration", Why::Assistance),
        ("(achieve :content (:request_type assistance))", "hierarchical", Why::Default),
        ("(tell :topic t :channel pubsub)", "data", Why::Publication),
    ] {
        let trace = play(&mut session, text);
        assert_eq!((trace.channel.as_str(), trace.why), (channel, why), "{text}");
    }
    let refusal = session.add_rule("{}".parse().unwrap(), "feedback").unwrap_err().to_string();
    assert!(refusal.ends_with("hierarchical, collaboration, data, local"), "{refusal}");
}

#[test]
fn a_round_with_nobody_to_ask_stays_open_for_newcomers_until_its_deadline() {
    let mut session = session();
    play(&mut session, "(ask-all :sender a :reply-with q :content (p ?x))");
    for shop in ["b", "c"] {
        let trace =
            play(&mut session, &format!("(tell :sender {shop} :in-reply-to Q :content (p 1))"));
        assert_eq!((trace.answers.unwrap(), trace.delivered_to), ("q".into(), vec!["a".into()]));
    }
    let closing = session.wait(Duration::from_secs(30)).remove(0).message;
    assert_eq!(closing.performative().get("answered").unwrap().as_str(), "(b c)");
}

#[test]
fn a_newcomer_answers_an_ended_question_and_a_bystander_does_not() {
    let mut session = session();
    play(&mut session, "(register :name bystander)");
    let traces = session.play("(ask-one :sender a :reply-with q :content (p ?x))".parse().unwrap());
    assert_eq!(traces[1].message.performative().verb(), "sorry");
    assert_eq!(
        play(&mut session, "(tell :sender bystander :receiver a :in-reply-to q)").answers,
        None
    );
    let trace = play(&mut session, "(tell :sender newcomer :in-reply-to q)");
    assert_eq!((trace.answers.unwrap(), trace.delivered_to), ("q".into(), vec!["a".into()]));
}

#[test]
fn no_recipient_is_everyone_on_the_bus_and_only_the_interested_in_kqml() {
    let mut session = session();
    assert_eq!(play(&mut session, "(tell :sender a :receiver b)").delivered_to, ["b"]);
    assert!(play(&mut session, "(alarm :sender a)").delivered_to.is_empty());
    let event = Draft::event("alarm", "", ()).from("a", Level::System).build();
    assert_eq!(session.play_message(event)[0].delivered_to, ["a", "b"]);
    assert_eq!(session.take_inbox("B").unwrap().len(), 2);
}

#[test]
fn what_a_logged_facilitator_said_is_shown_and_not_refused() {
    let text = "(eos :sender facilitator :receiver a :in-reply-to q)";
    let traces = session().play(text.parse().unwrap());
    assert_eq!((traces.len(), &traces[0].delivered_to), (1, &vec!["a".into()]));
}

#[test]
fn a_crowd_that_does_not_answer_stops_being_asked_and_may_still_answer() {
    let mut session = session().without_inboxes();
    let mut asked = Vec::new();
    for n in 0..500 {
        let round = play(&mut session, &format!("(ask-all :sender a :reply-with q{n})"));
        asked.push(round.delivered_to.len());
        play(&mut session, &format!("(tell :sender b{n} :in-reply-to q{n})"));
    }
    assert_eq!((asked[400], asked[499]), (400, 4));
    play(&mut session, "(broadcast :sender a :content (ask-all :reply-with wide))");
    for (label, n) in ["q499", "wide"].into_iter().flat_map(|it| (0..40).map(move |n| (it, n))) {
        let answer = format!("(tell :sender b{n} :in-reply-to {label})");
        let [trace] = &session.play(answer.parse().unwrap())[..] else { panic!("{answer}") };
        assert!(trace.delivered_to == ["a"] && trace.answers.is_some(), "{answer}");
    }
}
