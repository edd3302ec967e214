//! Mail that is accepted and then lost, or cannot be read: someone is always told.

use kqml::syntax::{Event, Limits, Reader};

use crate::stage::{Stage, play};

#[test]
fn senders_hear_of_addressed_mail_that_its_receiver_leaves_unread() {
    play(
        "agents a b c
        b> (subscribe :topic t)
        a> (tell :receiver b :reply-with label :conversation talk)
        a> (tell :receiver b :receipt r)
        a< (reply :in-reply-to r)
        a> (tell :receiver b)
        a> (forward :to b :content (tell))
        a> (ask-one :receiver b :reply-with q)
        a> (sorry :receiver b)
        a> (tell :topic t)
        c> (pipe :to b)
        c> (tell :content piped)
        b leaves
        a< (error :in-reply-to q :reason disconnected)
        a< (error :in-reply-to label :reason disconnected :agent b :conversation talk)
        a< (error :in-reply-to r :reason disconnected :agent b)
        a< (error :reason disconnected :agent b :count 2)
        c< (error :reason disconnected :agent b :count 1)",
    );
}

#[test]
fn giving_up_one_name_returns_only_the_mail_for_that_name() {
    play(
        "agents a b
        b> (register :name other)
        a> (tell :receiver b :content 1)
        a> (tell :receiver OTHER :reply-with label)
        a> (tell :receiver b :content 2)
        b> (unregister :name other)
        a< (error :in-reply-to label :reason disconnected)
        b< (tell :content 1)
        b< (tell :content 2)",
    );
}

#[test]
fn an_evicted_agents_senders_are_told_and_its_questions_end_once() {
    let mut stage = Stage::new(|settings| settings.max_total_bytes = 1 << 20);
    stage.play("agents a hog other \n a> (ask-one :receiver hog :reply-with q)");
    let padding = "x".repeat(100_000);
    for _ in 0..5 {
        stage.send("a", &format!("(tell :receiver hog :content {padding})"));
    }
    stage.play("a quiet \n wait 3");
    stage.send("other", &format!("(tell :receiver other :content {})", padding.repeat(5)));
    stage.play(
        "hog closed
        a< (error :reason disconnected :agent hog :count 5)
        a< (error :in-reply-to q :reason disconnected)
        a quiet",
    );
}

#[test]
fn a_labelled_subscription_that_misses_an_update_ends_and_others_go_on() {
    let mut stage = Stage::new(|settings| settings.max_mailbox_bytes = 10_000);
    stage.play(
        "agents a slow
        slow> (monitor :reply-with prices :content (price ?x))
        slow> (subscribe :reply-with all :content (tell &key :content (price . *)))
        slow> (monitor :reply-with news :content (news ?x))
        slow> (subscribe :topic t)",
    );
    stage.send("a", &format!("(tell :receiver slow :content {})", "x".repeat(10_000)));
    stage.play(
        "wait 3
        a> (tell :content (price 1))
        a< (error :reason mailbox-full)
        a> (tell :topic t :content 1)
        a< (error :reason mailbox-full)
        slow< (tell :receiver slow)
        slow< (error :in-reply-to prices :reason mailbox-full)
        slow< (error :in-reply-to all :reason mailbox-full)
        a> (tell :content (price 2))
        a> (tell :content (news 1))
        slow< (tell :in-reply-to news)
        a> (tell :topic t :content 2)
        slow< (tell :content 2)",
    );
    stage.finish();
}

/// Has `name` send a message that is past 200 bytes or 5 levels.
fn send_past_limits(stage: &mut Stage, name: &str, text: &str) {
    let mut reader = Reader::socket().limits(Limits::default().max_bytes(200).max_depth(5));
    reader.feed(text.replace("LONG", &"x".repeat(300)).replace("DEEP", "((((((x))))))").as_bytes());
    let Some(Event::Diagnostic(error)) = reader.next() else { panic!("{text} was read") };
    let from = stage.connection(name);
    stage.facilitator.reject(from, &error, stage.now);
}

#[test]
fn the_error_for_a_message_past_a_limit_quotes_its_label() {
    let cut = format!("(tell :content {} :reply-with abcdefghijklmnop)", "x".repeat(168));
    for (text, label) in [
        ("(ask-one :receipt r :reply-with q :content LONG)", Some("q")),
        ("(tell :RECEIPT \"r 1\" :content \"LONG\")", Some("r 1")),
        ("(tell ; a comment\n :reply-with (q 1) :content #999999\"x", Some("(q 1)")),
        ("(ask-one :content DEEP :reply-with q)", Some("q")),
        (
            "(tell :x '(:reply-with inner) :y \":receipt r\" :content DEEP)(tell :receipt next)",
            None,
        ),
        ("(tell :content LONG :reply-with unread)", None),
        (&cut, None),
    ] {
        let mut stage = Stage::new(|_| {});
        send_past_limits(stage.play("agents a"), "a", text);
        let error = stage.take("a").unwrap();
        assert!(error.performative().get("reason").unwrap().is("too-large"), "{error}");
        assert_eq!(error.reply_to(), label, "for {text}");
    }
}

#[test]
fn a_row_that_cannot_be_read_fails_its_stream() {
    for (row, reason) in [
        ("(tell :receiver a :in-reply-to q :content LONG)", "too-large"),
        ("(tell :in-reply-to q :content DEEP)", "too-large"),
        ("(tell :in-reply-to q :content)", "send-failed"),
    ] {
        let mut stage = Stage::new(|_| {});
        stage.play("agents a b \n a> (stream-all :receiver b :reply-with q) \n b< (stream-all :reply-with q)");
        send_past_limits(&mut stage, "b", row);
        stage.play("b< (error :sender facilitator) \n b> (eos :in-reply-to q)");
        stage.play(&format!("a< (error :in-reply-to q :reason {reason} :agent b)")).finish();
    }
}
