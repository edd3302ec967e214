use crate::stage::{Stage, play};

#[test]
fn every_spelling_selects_and_a_subscriber_gets_one_copy() {
    play(
        r#"agents a b
        b> (subscribe :content (tell &key :content (price . *)))
        b> (subscribe :filter (:ontology shop))
        b> (subscribe :filter "{\"priority\": \"high\"}")
        b> (subscribe :topic news :filter (:language fr))
        a> (tell :ontology shop :priority high :content (PRICE 1))
        a> (tell :topic news :language en :content 2)
        a> (tell :topic NEWS :language fr :content 3)
        a> (tell :receiver a :content (price 4))
        b< (tell :content (price 1))
        b< (tell :content 3)
        a< (tell :content (price 4))"#,
    );
}

#[test]
fn a_bad_or_missing_subscription_is_refused() {
    play(
        "agents a
        a> (subscribe :reply-with s1 :content (tell . x))
        a< (error :in-reply-to s1 :reason invalid)
        a> (subscribe :reply-with s2)
        a< (error :in-reply-to s2 :reason invalid)
        a> (unsubscribe :reply-with s3 :topic never)
        a< (error :in-reply-to s3 :reason invalid)",
    );
}

#[test]
fn each_standing_question_is_answered_under_its_own_label() {
    play(
        "agents a b
        b> (monitor :reply-with m :content (price jet ?p))
        b> (subscribe :reply-with s :content (stream-all :content (price ?x ?p)))
        a> (untell :content (price jet 1))
        b< (untell :in-reply-to m :sender a)
        b< (untell :in-reply-to s :sender a)
        b> (unsubscribe :content (price jet ?p))
        a> (tell :content (price jet 2))
        b< (tell :in-reply-to s)
        b> (discard :in-reply-to S)
        a> (tell :content (price jet 3))",
    );
}

#[test]
fn unification_has_an_occurs_check() {
    play(
        "agents a b
        b> (monitor :reply-with m :content (same ?x ?x))
        a> (tell :content (same ?y (f ?y)))
        a> (tell :content (same ?y (f ?z)))
        b< (tell :content (same * (f *)))",
    );
}

#[test]
fn a_sender_pattern_matches_a_groups_members_and_registrations_are_heard() {
    play(
        "agents b
        b> (subscribe :content (* &key :sender team))
        k> (register :name k :group team :token \"secret\")
        b< (register :name k)
        x> (tell :sender x :content no)
        k> (tell :content yes)
        b< (tell :content yes)",
    );
}

#[test]
fn a_question_to_subscribers_fails_only_when_all_have_left() {
    play(
        "agents a b c
        b> (subscribe :content (request . *))
        c> (subscribe :content (request . *))
        a> (request :reply-with r :content (go))
        b leaves
        a quiet
        c leaves
        a< (error :in-reply-to r :reason disconnected)",
    );
}

#[test]
fn subscriptions_and_names_are_limited() {
    Stage::new(|settings| (settings.max_subscriptions, settings.max_names) = (1, 1))
        .play(
            "agents a
            a> (subscribe :topic one)
            a> (subscribe :topic ONE)
            a> (subscribe :topic two :reply-with s)
            a< (error :in-reply-to s :reason too-large)
            a> (unsubscribe :topic one)
            a> (subscribe :topic two)
            a> (register :name again)
            a< (error :reason too-large)",
        )
        .finish();
}

#[test]
fn what_a_connection_asked_for_before_it_had_a_name_passes_to_that_name() {
    play(
        "agents a
        b> (subscribe :content (request . *))
        b> (register :name b)
        a> (request :reply-with r :timeout 1 :content (go))
        b< (request :reply-with r)
        b> (reply :in-reply-to r :content done)
        wait 2
        a< (reply :sender b)
        b> (unsubscribe :content (request . *))",
    );
}
