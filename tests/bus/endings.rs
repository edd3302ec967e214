//! Questions that are sent as KQML end on a bus as they do at the facilitator.

use kqml::bus::{AgentHandle, AskError, BusError, Failure, Settings};
use kqml::{Bus, Filter, Level, Message};

use crate::PATIENCE;

fn agents<const N: usize>(bus: &Bus, names: [&str; N]) -> [AgentHandle; N] {
    names.map(|name| bus.join(name, Level::Operational).unwrap())
}

fn send(agent: &AgentHandle, text: &str) -> Result<(), BusError> {
    agent.send(text.parse::<Message>().unwrap())
}

#[track_caller]
fn expect(agent: &AgentHandle, pattern: &str) -> Message {
    let got = agent.receive_within(PATIENCE).unwrap();
    let wanted: Filter = pattern.replacen(' ', " &key ", 1).parse().unwrap();
    assert!(wanted.matches(&got), "{got}");
    got
}

#[test]
fn an_addressed_question_has_its_deadline_and_breaker_and_is_withdrawn() {
    let bus = Bus::new();
    let [a, b] = agents(&bus, ["a", "b"]);
    for _ in 0..3 {
        send(&a, "(ask-one :receiver b :reply-with q :timeout 0.001)").unwrap();
        expect(&a, "(error :in-reply-to q :reason timeout)");
    }
    assert_eq!(b.receive(), None);
    assert!(send(&a, "(ask-one :receiver b :reply-with q :timeout 99)").is_err());
    expect(&a, "(error :in-reply-to q :reason circuit-open)");
}

#[test]
fn a_late_answer_to_a_cancelled_question_does_not_answer_the_next() {
    let bus = Bus::new();
    let [a, b] = agents(&bus, ["a", "b"]);
    send(&a, "(ask-one :receiver b :reply-with q :timeout 99 :content (price jet))").unwrap();
    send(&a, "(cancel :in-reply-to q)").unwrap();
    send(&a, "(ask-one :receiver b :reply-with q :content (price laser))").unwrap();
    let first = expect(&b, "(ask-one :content (price jet))");
    expect(&b, "(cancel :in-reply-to q)");
    let second = expect(&b, "(ask-one :content (price laser))");
    for (question, price) in [(first, 120), (second, 340)] {
        send(&b, question.reply("tell").param("content", price).build().unwrap().as_str()).unwrap();
    }
    expect(&a, "(tell :in-reply-to q :content 340)");
    assert_eq!(a.receive(), None);
}

#[test]
fn each_member_of_a_group_can_answer_without_naming_the_asker() {
    let bus = Bus::new();
    let [a, b, c] = agents(&bus, ["a", "b", "c"]);
    for member in [&b, &c] {
        member.join_conversation("team").unwrap();
    }
    send(&a, "(ask-one :group_id team :reply-with q :content (p ?x))").unwrap();
    for member in [&b, &c] {
        expect(member, "(ask-one :reply-with q)");
        send(member, "(tell :in-reply-to q :content (p 1))").unwrap();
    }
    expect(&a, "(tell :sender b)");
    expect(&a, "(tell :sender c)");
    assert_eq!(a.receive(), None);
}

#[test]
fn an_answer_that_fits_two_askers_is_refused() {
    let bus = Bus::new();
    let [a, b, depot] = agents(&bus, ["a", "b", "depot"]);
    for asker in [&a, &b] {
        send(asker, "(ask-one :receiver depot :reply-with q)").unwrap();
    }
    let refused = send(&depot, "(tell :in-reply-to q :content 80)");
    assert!(matches!(refused, Err(BusError::Invalid(why)) if why.contains(":receiver")));
}

#[test]
fn a_subscriber_hears_of_a_lost_update_and_of_its_provider_leaving() {
    let mut settings = Settings::default();
    settings.max_mailbox = 1;
    let bus = Bus::with_settings(settings);
    let [a, b] = agents(&bus, ["a", "b"]);
    send(&a, "(monitor :receiver b :reply-with m)").unwrap();
    expect(&b, "(monitor :reply-with m)");
    send(&b, "(tell :receiver a :in-reply-to m :content 1)").unwrap();
    assert!(send(&b, "(tell :receiver a :in-reply-to m :content 2)").is_err());
    expect(&a, "(tell :content 1)");
    expect(&a, "(error :in-reply-to m :reason mailbox-full)");
    send(&a, "(monitor :receiver b :reply-with n)").unwrap();
    drop(b);
    expect(&a, "(error :in-reply-to n :reason disconnected)");
}

#[test]
fn a_send_that_is_off_its_protocol_fails_and_a_departure_is_told() {
    let bus = Bus::new();
    bus.set_declarations(include_str!("../haggle.kqml").parse().unwrap());
    let [ann, shop] = agents(&bus, ["ann", "shop"]);
    let wrong: Message = "(ask-if :receiver shop :protocol haggle :reply-with q)".parse().unwrap();
    assert!(matches!(ann.ask(wrong, PATIENCE), Err(AskError::Failed(_, Failure::Violation(_)))));
    send(&ann, "(ask-one :receiver shop :protocol haggle :reply-with q :content (price jet ?p))")
        .unwrap();
    expect(&shop, "(ask-one :reply-with q)");
    let Err(BusError::Violation(violation)) = send(&shop, "(deny :in-reply-to q)") else {
        panic!("it was not refused");
    };
    assert_eq!(Vec::from_iter(violation.expected()), ["tell", "sorry"]);
    send(&shop, "(tell :in-reply-to q :content (price jet 9))").unwrap();
    expect(&ann, "(tell :in-reply-to q)");
    drop(ann);
    expect(&shop, "(error :reason disconnected :protocol haggle)");
    assert_eq!(shop.receive(), None);
}

#[test]
fn a_thread_that_waits_for_mail_hears_of_an_expiry() {
    let bus = Bus::new();
    let hasty = include_str!("../haggle.kqml").replace("(after 5)", "(after 0.01)");
    bus.set_declarations(hasty.parse().unwrap());
    let [ann, _shop] = agents(&bus, ["ann", "shop"]);
    std::thread::scope(|scope| {
        scope.spawn(|| expect(&ann, "(tell :content (expired asked off))"));
        send(&ann, "(ask-one :receiver shop :protocol haggle :content (price jet ?p))").unwrap();
    });
}
