use super::*;
use crate::Timestamp;
use crate::conversation::{Ending, Failure};

/// Adds each line, which is a message and then, after ` > `, the agents that got it.
fn add_all(timeline: &mut Timeline, traffic: &str) -> Vec<Option<(usize, Role)>> {
    let mut links = Vec::new();
    for line in traffic.lines() {
        let (message, receivers) = line.split_once(" > ").unwrap_or((line, ""));
        let receivers: Vec<_> = receivers.split_whitespace().map(Name::from).collect();
        let link = timeline.add(Record::new(&message.parse().unwrap(), &receivers));
        links.push(link.map(|link| (link.to, link.role)));
    }
    links
}

fn read(traffic: &str) -> (Timeline, Vec<Option<(usize, Role)>>) {
    let mut timeline = Timeline::default();
    let links = add_all(&mut timeline, traffic);
    (timeline, links)
}

fn reply(question: usize) -> Option<(usize, Role)> {
    Some((question, Role::Reply))
}

/// Each responder and its ending, and then whether the question is over.
fn state(timeline: &Timeline, position: usize) -> String {
    let question = timeline.question(position).unwrap();
    let mut text = String::new();
    for (name, ending) in question.responders() {
        let ending = match ending {
            None => "silent",
            Some(Ending::Answered) => "answered",
            Some(Ending::Declined) => "declined",
            Some(Ending::Failed(failure)) => failure.reason(),
        };
        text += &format!("{name} {ending}, ");
    }
    text + if question.is_over() { "over" } else { "open" }
}

#[test]
fn only_an_agent_that_was_asked_can_answer() {
    let (timeline, links) = read(
        "(ask-one :sender a :receiver b :reply-with q)
         (tell :sender c :receiver a :in-reply-to q)
         (tell :sender b :receiver c :in-reply-to q)
         (tell :sender b :receiver a :in-reply-to q) > facilitator",
    );
    assert_eq!(links, [None, Some((0, Role::Bystander)), None, Some((0, Role::Undelivered))]);
    assert_eq!(state(&timeline, 0), "b silent, open");
}

#[test]
fn one_label_sent_to_two_agents_is_two_questions() {
    let (timeline, links) = read(
        "(cfp :sender m :receiver p1 :reply-with c)
         (cfp :sender m :receiver p2 :reply-with c)
         (cfp :sender m :receiver p3 :reply-with c)
         (error :sender facilitator :receiver m :in-reply-to c :reason disconnected :agent p3)
         (refuse :sender P2 :receiver M :in-reply-to C)",
    );
    assert_eq!(links[3..], [reply(2), reply(1)]);
    let states = [0, 1, 2].map(|position| state(&timeline, position));
    assert_eq!(states, ["p1 silent, open", "p2 declined, over", "p3 disconnected, over"]);
}

#[test]
fn a_label_used_again_is_answered_oldest_first() {
    let ask = "(ask-one :sender a :receiver b :reply-with q)\n";
    let tell = "(tell :sender b :in-reply-to q)\n";
    let (_, links) = read(&(ask.repeat(2) + &tell.repeat(3)));
    assert_eq!(links[2..], [reply(0), reply(1), Some((1, Role::Late))]);
}

#[test]
fn an_unaddressed_reply_that_fits_two_askers_is_for_the_one_who_got_it() {
    let (_, links) = read(
        "(ask-one :sender a :receiver b :reply-with q)
         (ask-one :sender c :receiver b :reply-with q)
         (tell :sender b :in-reply-to q)
         (tell :sender b :in-reply-to q) > c",
    );
    assert_eq!(links[2..], [None, reply(1)]);
}

#[test]
fn progress_and_receipts_settle_nothing() {
    let (timeline, links) = read(
        "(request :sender a :receiver b :reply-with q :receipt r)
         (reply :sender facilitator :receiver a :in-reply-to r :content (accepted))
         (agree :sender b :receiver a :in-reply-to q)
         (tell :sender b :receiver a :in-reply-to q :acknowledgement t)
         (broker-one :sender a :reply-with k :receipt k :content (ask-one)) > facilitator
         (reply :sender facilitator :receiver a :in-reply-to k :content (accepted))",
    );
    assert_eq!(links[1..4], [Some((0, Role::Progress)); 3]);
    assert_eq!(state(&timeline, 0), "b silent, open");
    assert_eq!(state(&timeline, 4), "facilitator silent, open");
}

#[test]
fn a_stream_is_open_until_its_end() {
    let (mut timeline, _) = read(
        "(stream-all :sender a :receiver b :reply-with s)
         (tell :sender b :receiver a :in-reply-to s)",
    );
    assert_eq!(state(&timeline, 0), "b silent, open");
    assert_eq!(add_all(&mut timeline, "(eos :sender b :receiver a :in-reply-to s)"), [reply(0)]);
    assert_eq!(state(&timeline, 0), "b answered, over");
}

#[test]
fn the_facilitator_ends_a_round_and_what_follows_is_late() {
    let (mut timeline, _) = read(
        "(ask-all :sender a :reply-with q) > b c d e
         (tell :sender b :in-reply-to q) > a
         (sorry :sender c :in-reply-to q)",
    );
    assert_eq!(state(&timeline, 0), "b answered, c declined, d silent, e silent, open");
    let links = add_all(
        &mut timeline,
        "(eos :sender facilitator :receiver a :in-reply-to q :answered (b) :declined (c) :failed ((d timeout)))
         (tell :sender d :in-reply-to q)",
    );
    assert_eq!(links, [reply(0), Some((0, Role::Late))]);
    assert_eq!(state(&timeline, 0), "b answered, c declined, d timeout, over");
}

#[test]
fn a_summary_closes_the_round_that_has_just_finished() {
    let (timeline, links) = read(
        "(ask-all :sender a :reply-with q) > b
         (ask-all :sender a :reply-with q) > c
         (tell :sender c :in-reply-to q) > a
         (eos :sender facilitator :receiver a :in-reply-to q :answered (c) :declined () :failed ())",
    );
    assert_eq!(links[2..], [reply(1), reply(1)]);
    assert_eq!(state(&timeline, 0), "b silent, open");
}

#[test]
fn an_agent_that_unregisters_fails_what_it_owes() {
    let (timeline, links) = read(
        "(ask-all :sender a :reply-with q) > b c
         (ask-one :sender a :receiver b :reply-with q)
         (unregister :sender c :name b)
         (unregister :sender b :name b)
         (error :sender facilitator :receiver a :in-reply-to q :reason disconnected)",
    );
    assert_eq!(links[4], reply(1));
    assert_eq!(state(&timeline, 0), "b disconnected, c silent, open");
}

#[test]
fn a_refusal_is_for_the_question_just_before_it() {
    let (_, links) = read(
        "(ask-one :sender a :receiver b :reply-with q)
         (ask-one :sender a :reply-with q)
         (sorry :sender facilitator :receiver a :in-reply-to q :reason no-provider)",
    );
    assert_eq!(links[2], reply(1));
}

#[test]
fn a_refused_question_fails_for_the_agent_that_it_names() {
    let (timeline, _) = read(
        "(ask-one :sender a :receiver b :reply-with q) > facilitator
         (error :sender facilitator :receiver a :in-reply-to q :reason unknown-agent)",
    );
    let question = timeline.question(0).unwrap();
    let endings: Vec<_> = question.responders().collect();
    assert_eq!(endings, [(&"b".into(), Some(&Ending::Failed(Failure::UnknownAgent)))]);
}

#[test]
fn a_brokered_question_is_answered_through_the_facilitator() {
    let (timeline, links) = read(
        "(broker-all :sender a :content (ask-one :reply-with r)) > facilitator
         (refuse :sender facilitator :receiver a :in-reply-to r :from b)
         (tell :sender facilitator :receiver a :in-reply-to r :from c)
         (broker-one :sender a :reply-with one :content (ask-one)) > facilitator
         (tell :sender facilitator :receiver a :in-reply-to one :from c)",
    );
    assert_eq!(links, [None, reply(0), reply(0), None, reply(3)]);
    assert_eq!(state(&timeline, 0), "facilitator silent, b declined, c answered, open");
    assert_eq!(state(&timeline, 3), "c answered, over");
}

#[test]
fn recruits_take_over_the_question() {
    let (timeline, links) = read(
        "(recruit-all :sender a :reply-with r :content (ask-one :content (p ?x))) > facilitator
         (ask-one :sender a :reply-with r :content (p ?x)) > b c
         (tell :sender b :receiver a :in-reply-to r)",
    );
    assert_eq!(links[2], reply(1));
    assert!(timeline.question(0).unwrap().is_over());
    assert_eq!(state(&timeline, 1), "b answered, c silent, open");
}

#[test]
fn a_broadcast_or_forwarded_question_is_the_one_inside() {
    let (timeline, links) = read(
        "(broadcast :sender a :reply-with w :timeout 5 :content (ask-all :reply-with q)) > facilitator
         (ask-all :sender a :reply-with q) > b c
         (forward :sender a :to b :content (ask-one :reply-with f)) > b
         (forward :sender b :to a :content (tell :in-reply-to f)) > a
         (tell :sender c :receiver a :in-reply-to q)",
    );
    assert!(timeline.question(0).is_none());
    assert_eq!(links[3..], [reply(2), reply(1)]);
    assert_eq!(state(&timeline, 2), "b answered, over");
}

#[test]
fn a_standing_question_is_open_until_it_is_withdrawn() {
    for withdrawal in
        ["(discard :sender a :in-reply-to s)", "(unsubscribe :sender a :content (P ?x))"]
    {
        let (mut timeline, links) = read(
            "(monitor :sender a :reply-with s :content (p ?x)) > facilitator
             (tell :sender b :in-reply-to s) > a
             (tell :sender b :in-reply-to s) > a
             (unsubscribe :sender a :content (other ?x))
             (discard :sender b :in-reply-to s)",
        );
        assert_eq!(links[1..3], [reply(0); 2]);
        assert!(!timeline.question(0).unwrap().is_over());
        add_all(&mut timeline, withdrawal);
        assert!(timeline.question(0).unwrap().is_over(), "{withdrawal}");
    }
}

#[test]
fn a_reply_may_quote_a_statement_and_ask_in_its_turn() {
    let (timeline, links) = read(
        "(propose :sender p :receiver m :reply-with offer)
         (accept-proposal :sender m :receiver p :in-reply-to offer :reply-with deal :timeout 9)
         (failure :sender p :receiver m :in-reply-to deal)",
    );
    assert_eq!(links, [None, Some((0, Role::Reference)), reply(1)]);
    assert_eq!(state(&timeline, 1), "p remote-error, over");
}

#[test]
fn a_newcomer_answers_only_if_the_facilitator_accepted_its_reply() {
    let (mut timeline, _) = read("(ask-all :sender a :reply-with q) > b");
    let tell = "(tell :sender c :in-reply-to q)".parse().unwrap();
    for (was_accepted, role) in [(false, Role::Bystander), (true, Role::Reply)] {
        let record = Record { was_accepted: Some(was_accepted), ..Record::new(&tell, &[]) };
        assert_eq!(timeline.add(record).unwrap().role, role);
    }
    assert_eq!(state(&timeline, 0), "b silent, c answered, open");
}

#[test]
fn a_reply_knows_how_long_it_took() {
    let mut timeline = Timeline::default();
    let mut add = |text: &str, seconds| {
        let time = Some(Timestamp::UNIX_EPOCH + Duration::from_secs(seconds));
        timeline.add(Record { time, ..Record::new(&text.parse().unwrap(), &[]) })
    };
    add("(ask-one :sender a :receiver b :reply-with q)", 5);
    let link = add("(tell :sender b :in-reply-to q)", 7).unwrap();
    assert_eq!(link.delay, Some(Duration::from_secs(2)));
}

#[test]
fn a_full_timeline_forgets_ended_questions_before_open_ones() {
    let mut timeline =
        Timeline::with_limits(Limits { open_bytes: 20_000, spent_bytes: 20_000, ..Limits::FILE });
    add_all(&mut timeline, "(ask-one :sender a :receiver b :reply-with first)");
    for n in 0..1000 {
        add_all(&mut timeline, &format!("(ask-one :sender a :receiver b :reply-with q{n})"));
        add_all(&mut timeline, &format!("(tell :sender b :in-reply-to q{n})"));
    }
    assert!(timeline.question(1).is_none());
    assert_eq!(state(&timeline, 0), "b silent, open");
    add_all(&mut timeline, &"(ask-one :sender a :receiver b :reply-with open)\n".repeat(1000));
    assert!((0..3001).filter_map(|position| timeline.question(position)).count() < 100);
}

#[test]
fn each_provider_of_a_broker_may_reply() {
    let (_, links) = read(
        "(ask-one :sender facilitator :reply-with broker-1) > a b
         (sorry :sender a :receiver facilitator :in-reply-to broker-1)
         (tell :sender b :receiver facilitator :in-reply-to broker-1) > facilitator",
    );
    assert_eq!(links, [None, reply(0), reply(0)]);
}

#[test]
fn a_notice_that_names_no_agent_ends_the_oldest_question_whatever_its_comment() {
    let (_, links) = read(
        "(cfp :sender m :receiver p1 :reply-with c)
         (cfp :sender m :receiver p2 :reply-with c)
         (error :sender FACILITATOR :receiver m :in-reply-to c :reason timeout :comment \"p2: slow\")",
    );
    assert_eq!(links[2], reply(0));
}

#[test]
fn any_question_is_over_once_it_is_called_off() {
    for verb in ["cancel", "discard", "unachieve"] {
        for (question, address) in [
            ("(achieve :sender a :receiver b :reply-with q)", ":receiver b"),
            ("(ask-one :sender a :receiver b :reply-with q)", ":receiver facilitator"),
            ("(ask-one :sender a :reply-with q)", ""),
            ("(ask-one :sender a :reply-with q)", ":receiver b"),
            ("(ask-all :sender a :reply-with q) > b c", ""),
            ("(broker-one :sender a :reply-with q :content (ask-one)) > facilitator", ""),
        ] {
            let (mut timeline, _) =
                read(&format!("{question}\n({verb} :sender z {address} :in-reply-to q)"));
            assert!(timeline.question(0).unwrap().is_unanswered(), "{question}");
            let links =
                add_all(&mut timeline, &format!("({verb} :sender a {address} :in-reply-to q)"));
            assert_eq!(links, [Some((0, Role::Reference))], "{verb} {question}");
            let asked = timeline.question(0).unwrap();
            assert!(asked.is_over() && !asked.is_unanswered(), "{verb} {question}");
        }
    }
}

#[test]
fn a_round_goes_on_when_one_responder_is_called_off() {
    let (timeline, links) = read(
        "(ask-all :sender a :reply-with q) > b c
         (cancel :sender a :receiver b :in-reply-to q)
         (tell :sender b :receiver a :in-reply-to q)",
    );
    assert_eq!(links[2], Some((0, Role::Late)));
    assert!(timeline.question(0).unwrap().silent().eq([&Name::from("c")]));
}

#[test]
fn a_brokered_monitor_stays_open_through_its_updates() {
    let (mut timeline, links) = read(
        "(broker-one :sender a :reply-with m :content (monitor :content (p ?x))) > facilitator
         (tell :sender facilitator :receiver a :in-reply-to m :from b)
         (tell :sender facilitator :receiver a :in-reply-to m :from b)",
    );
    assert_eq!(links[1..], [reply(0); 2]);
    assert!(!timeline.question(0).unwrap().is_over());
    add_all(&mut timeline, "(discard :sender a :in-reply-to m) > facilitator");
    assert!(timeline.question(0).unwrap().is_over());
}

#[test]
fn a_dropped_answer_to_a_label_that_is_in_use_again_is_late_for_its_first_use() {
    let (_, links) = read(
        "(ask-one :sender a :receiver b :reply-with q :timeout 1 :content 1) > b
         (error :sender facilitator :receiver a :in-reply-to q :reason timeout :agent b) > a
         (ask-one :sender a :receiver b :reply-with q :content 2) > b
         (tell :sender b :receiver a :in-reply-to q :content 1) > facilitator
         (tell :sender b :receiver a :in-reply-to q :content 2) > a",
    );
    assert_eq!(links[3..], [Some((0, Role::Late)), reply(2)]);
}

#[test]
fn a_refused_row_fails_its_stream_when_the_notice_says_so() {
    let (mut timeline, _) = read(
        "(stream-all :sender a :receiver b :reply-with s) > b
         (tell :sender b :receiver a :in-reply-to s) > facilitator",
    );
    assert_eq!(state(&timeline, 0), "b silent, open");
    let links = add_all(
        &mut timeline,
        "(error :sender facilitator :receiver a :in-reply-to s :reason mailbox-full :agent b) > a
         (eos :sender b :receiver a :in-reply-to s) > facilitator",
    );
    assert_eq!(links, [reply(0), Some((0, Role::Late))]);
    assert_eq!(state(&timeline, 0), "b mailbox-full, over");
}
