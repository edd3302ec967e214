use crate::stage::{Stage, play};

#[test]
fn a_message_is_relayed_as_it_was_spelled_with_its_sender_filled_in() {
    let mut stage = Stage::new(|_| {});
    stage.play(
        r#"agents ann bob
        ann> (Wave  :RECEIVER "Bob" :hand (Left 007 "a\\b"))"#,
    );
    let got = stage.take("bob").unwrap();
    assert_eq!(got.to_string(), r#"(Wave :RECEIVER "Bob" :hand (Left 007 "a\\b") :sender ann)"#);
}

#[test]
fn mail_comes_by_priority_and_then_as_sent() {
    play(
        "agents a b
        a> (tell :receiver b :priority low :content 1)
        a> (tell :receiver b :content 2)
        a> (tell :receiver b :priority CRITICAL :content 3)
        a> (tell :receiver b :content 4)
        b< (tell :content 3)
        b< (tell :content 2)
        b< (tell :content 4)
        b< (tell :content 1)",
    );
}

#[test]
fn a_name_that_was_only_used_is_displaced_and_a_registered_one_is_not() {
    play(
        "agents other
        first> (ask-one :sender pat :receiver other :reply-with q :content x)
        other< (ask-one :sender pat)
        second> (register :name PAT)
        first< (error :in-reply-to q :reason disconnected)
        third> (register :name pat :reply-with r)
        third< (error :in-reply-to r :reason name-taken)
        first> (tell :sender pat :receiver other)
        first< (error :reason not-authorized)
        other> (tell :receiver pat :content hi)
        second< (tell :content hi)",
    );
}

#[test]
fn agents_groups_and_the_facilitator_share_one_namespace() {
    play(
        "a> (register :name a :group team)
        b> (register :name team)
        b< (error :reason name-taken)
        b> (register :name b :group a)
        b< (error :reason name-taken)
        b> (register :name Facilitator)
        b< (error :reason name-taken)
        b> (tell :sender facilitator :receiver a)
        b< (error :reason not-authorized)
        a leaves
        b> (register :name team :receipt r)
        b< (reply :in-reply-to r :content (accepted))",
    );
}

#[test]
fn a_connection_without_a_name_can_ask_and_is_never_asked() {
    play(
        "agents a
        x> (ask-one :receiver a :reply-with q :content (p ?x))
        a< (ask-one :reply-with q)
        a> (tell :in-reply-to q :content (p 1))
        x< (tell :content (p 1))
        a> (ask-all :reply-with all :content (p ?x))
        a< (sorry :in-reply-to all :reason no-provider)
        a> (broadcast :content (tell :content hello))
        a< (tell :receiver a :content hello)",
    );
}

#[test]
fn a_group_includes_the_groups_below_it_once_each() {
    play("agents boss
        boss> (request :receiver facilitator :content (define-group day :parent staff))
        boss> (request :receiver facilitator :reply-with r :content (define-group staff :parent day))
        boss< (error :in-reply-to r :reason invalid)
        boss> (tell :receiver staff :content early)
        boss< (error :reason unknown-agent)
        w> (register :name w :group (day staff))
        v> (register :name v :group day)
        boss> (tell :receiver staff :content late)
        w< (tell :content late)
        v< (tell :content late)");
}

#[test]
fn an_unaddressed_reply_needs_one_asker_and_a_responder_who_was_asked() {
    play(
        "agents a1 a2 shop bystander
        a1> (ask-one :receiver shop :reply-with (q 1) :content x)
        a2> (ask-one :receiver shop :reply-with (Q 1) :content y)
        shop< (ask-one :sender a1)
        shop< (ask-one :sender a2)
        shop> (tell :in-reply-to (q 1) :content ambiguous)
        shop< (error :reason invalid)
        bystander> (tell :in-reply-to (q 1) :content unasked)
        shop> (tell :receiver a1 :in-reply-to (q 1) :content one)
        shop> (tell :in-reply-to (q 1) :content two)
        a1< (tell :content one)
        a2< (tell :content two)",
    );
}

#[test]
fn an_answer_that_is_also_a_question_is_tracked_as_both() {
    play(
        "agents a b
        a> (ask-one :receiver b :reply-with q :timeout 5 :content x)
        b< (ask-one :reply-with q)
        b> (ask-one :receiver a :in-reply-to q :reply-with which :timeout 9 :content y)
        a< (ask-one :in-reply-to q :reply-with which)
        wait 9
        b< (error :in-reply-to which :reason timeout)",
    );
}

#[test]
fn forward_keeps_its_wrapper_and_a_pipe_addresses_what_follows() {
    play(
        "agents a b
        a> (forward :to b :from liar :content (tell :content x))
        b< (forward :from a :content (tell :content x))
        a> (pipe :to nobody)
        a< (error :reason unknown-agent)
        a> (pipe :to b)
        a> (ask-all :content piped)
        b< (ask-all :content piped)
        a> (break)
        a> (tell :content unwanted)",
    );
}

#[test]
fn refusals_quote_the_label_or_the_receipt_and_never_answer_a_complaint() {
    play(
        "agents a
        a> (tell :receiver nobody :receipt r)
        a< (error :sender facilitator :receiver a :in-reply-to r :reason unknown-agent)
        a> (tell :receiver a :receiver b :reply-with twice)
        a< (error :in-reply-to twice :reason invalid)
        a> (tell :content)
        a< (error :reason syntax)
        a> (sorry :receiver nobody)
        a> (error :priority wrong)
        a> (ask-one :receiver facilitator :reply-with q :content x)
        a< (error :in-reply-to q :reason invalid)",
    );
}

#[test]
fn mail_left_behind_becomes_dead_letters() {
    play("agents a b
        a> (tell :receiver b :content unread)
        b leaves
        a< (error :reason disconnected :count 1)
        a> (request :receiver facilitator :reply-with d :content (dead-letters))
        a< (reply :content ((dead-letter :reason disconnected :message (tell &key :content unread))))");
}

#[test]
fn an_address_is_found_behind_very_long_content() {
    let content = "x ".repeat(70_000);
    play(&format!("agents a b\na> (tell :content ({content}) :receiver b)\nb< (tell :sender a)"));
}
