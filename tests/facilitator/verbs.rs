//! The verbs of 1993 that wrap or abbreviate others, and messages for a `group_id`.

use kqml::facilitator::Session;
use kqml::{Draft, Level, Timestamp};

use crate::stage::play;

#[test]
fn a_deny_takes_back_what_was_set_up_and_two_cancel() {
    play(
        "agents a b
        b> (deny :content (deny :content (register :name extra)))
        a> (tell :receiver extra :content 1)
        b< (tell :content 1)
        a> (deny :content (register :sender b :name extra))
        a< (error :reason not-authorized)
        b> (deny :content (register :name extra))
        a> (tell :receiver extra :content 2)
        a< (error :reason unknown-agent)
        b> (monitor :reply-with m :content (p ?x))
        b> (monitor :reply-with n :content (p ?x))
        b> (deny :content (monitor :reply-with m :content (p ?x)))
        a> (tell :content (p 1))
        b< (tell :in-reply-to n)
        b> (deny :content (subscribe :content (stream-all :content (p ?x))))
        a> (tell :content (p 2))
        b> (pipe :to a)
        b> (deny :content (pipe :to a))
        b> (tell :content (p 3))",
    );
}

#[test]
fn a_deny_that_can_have_no_effect_is_answered() {
    play(
        "agents a
        a> (deny :content (subscribe :content (tell . *)))
        a< (error :reason invalid)
        a> (deny :receipt r :content (achieve :content (clean room)))
        a< (sorry :in-reply-to r :reason no-provider)
        a> (deny :receiver facilitator :content (tell :content (p 1)))
        a< (error :reason invalid)",
    );
}

#[test]
fn a_deny_calls_off_a_question() {
    play(
        "agents a b
        a> (achieve :receiver b :reply-with job :timeout 5 :content (clean room))
        b< (achieve :sender a)
        a> (deny :receiver b :content (achieve :reply-with job :content (clean room)))
        b< (deny :sender a)
        a> (monitor :receiver b :reply-with m :content (p ?x))
        b< (monitor :sender a)
        a> (deny :receiver b :content (monitor :content (p ?x)))
        b< (deny :sender a)
        wait 60
        b leaves",
    );
}

#[test]
fn what_is_told_to_the_facilitator_reaches_its_subscribers() {
    play(
        "agents a b
        b> (tell :receiver facilitator :content (price ibm 13))
        a> (monitor :reply-with m :content (price ?x ?p))
        b> (tell :receiver facilitator :content (price ibm 14))
        a< (tell :sender b :in-reply-to m :content (price ibm 14))
        b> (untell :receiver facilitator :content (price ibm 14))
        a< (untell :in-reply-to m)
        b> (deny :receiver facilitator :content (tell :content (price ibm 14)))
        a< (deny :in-reply-to m)",
    );
}

#[test]
fn a_schema_in_a_string_covers_its_instances() {
    play(
        r#"agents a b
        b> (advertise :content (ask-one :language prolog :content "bar(X,[X|_])"))
        b> (advertise :content (ask-one :content "(foo ?x)"))
        a> (ask-one :language standard_prolog :content "bar(a, [a, X])")
        b< (ask-one :sender a)
        a> (ask-one :content "(foo 1)")
        b< (ask-one :sender a)
        a> (ask-one :reply-with q :language prolog :content "bar(a, [b])")
        a< (sorry :reason no-provider)
        a> (monitor :language prolog :content "price(ibm, P)")
        b> (tell :language prolog :content "price(dec, 3)")
        b> (tell :language prolog :content "price(ibm, 14)")
        a< (tell :content "price(ibm, 14)")"#,
    );
}

#[test]
fn a_forwarded_stream_keeps_all_its_rows() {
    play(
        "agents a b
        a> (forward :to b :reply-with q :timeout 5 :content (stream-all :content (p ?x)))
        b< (forward :sender a)
        b> (tell :receiver a :in-reply-to q :content 1)
        b> (tell :receiver a :in-reply-to q :content 2)
        b> (eos :receiver a :in-reply-to q)
        a< (tell :content 1)
        a< (tell :content 2)
        a< (eos :in-reply-to q)
        wait 60",
    );
}

#[test]
fn a_group_id_is_for_that_group_alone() {
    let mut session = Session::new(Timestamp::UNIX_EPOCH);
    for text in ["(register :name b :group team)", "(register :name c)"] {
        session.play(text.parse().unwrap());
    }
    for (group, members) in [("team", &["b"][..]), ("nobody", &[])] {
        let note = Draft::information("plan", 1).from("a", Level::Tactical).meta("group_id", group);
        let note = note.build();
        assert!(!note.is_broadcast());
        assert_eq!(session.play(note.performative().clone())[0].delivered_to, members);
        assert_eq!(session.play_message(note)[0].delivered_to, members);
    }
}
