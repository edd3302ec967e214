use kqml::Level;
use kqml::facilitator::{Credential, Effect, Peer};

use crate::stage::Stage;

fn guarded() -> Stage {
    Stage::new(|settings| {
        let (admin, plain) =
            (Credential::new("root", "s3cret").admin(true), Credential::new("a", "hush"));
        let shop = Credential::new("shop", "till").groups(["suppliers"]);
        settings.credentials = Some(vec![admin.level(Level::System), plain, shop]);
        (settings.trace, settings.any_sender) = (true, true);
    })
}

#[test]
fn a_connection_must_prove_each_name_and_cannot_raise_its_level() {
    guarded()
        .play(
            r#"root> (register :name root :token "s3cret")
            a> (register :name a :token "hush" :level system)
            a> (achieve :receiver root)
            a< (error :reason not-authorized)
            a> (tell :sender root :receiver a)
            a< (error :reason not-authorized)
            a> (tell :sender free :receiver a)
            a< (error :reason not-authorized)
            a> (request :receiver facilitator :content (dead-letters))
            a< (error :reason not-authorized)
            x> (register :name a :token "hushhush")
            x< (error :reason not-authorized)
            x closed
            x> (register :name a :token "hush")
            y> (oops)
            y< (error :reason not-authorized)
            y closed"#,
        )
        .finish();
}

#[test]
fn a_token_is_never_relayed_tapped_traced_or_kept() {
    let mut stage = guarded();
    stage.play(
        r#"root> (register :name root :token "s3cret")
        root> (subscribe :content (register . *))
        root> (request :receiver facilitator :reply-with t :content (tap))
        a> (register :name a :token "hush")
        a> (register :receiver root :name a :token "hush")
        a> (broadcast :content (register :token "hush"))
        x> (register :name a "hush")
        y> (register :name a :token "hush" :name b)
        z> (REGISTER :name nobody :TOKEN "hush")
        u> (register :name a :password "hush")
        v> (login :content (:token "hush"))
        a> (register :name a :tokn "hush")
        a> (tell :receiver root :token "hush")
        a> (tell :receiver nobody :token hush)
        a> (broadcast :content (forward :to root :token "hush" :content (tell :content x)))
        a> (broadcast :content (tell :token "hush" :content x))
        root> (request :receiver facilitator :reply-with d :content (dead-letters))"#,
    );
    let mut seen: Vec<_> = std::iter::from_fn(|| stage.take("root")).collect();
    while let Some(effect) = stage.facilitator.poll_effect() {
        seen.extend(if let Effect::Passed(trace) = effect { Some(trace.message) } else { None });
    }
    assert!(seen.len() > 20);
    assert_eq!(seen.iter().find(|message| message.to_string().contains("hush")), None);
}

#[test]
fn without_credentials_only_this_machine_may_tap_and_only_init_may_control() {
    let mut stage = Stage::new(|_| {});
    stage.play(
        "near> (request :receiver facilitator :content (exit))
        near< (error :reason not-authorized)",
    );
    stage.peer = Peer::Remote("192.0.2.7".parse().unwrap());
    stage.play(
        "far> (request :receiver facilitator :content (tap))
        far< (error :reason not-authorized)",
    );
    stage.peer = Peer::Init;
    stage.play("init> (request :receiver facilitator :content (exit 3))").finish();
    let effects = std::iter::from_fn(|| stage.facilitator.poll_effect());
    assert_eq!(effects.filter(|effect| matches!(effect, Effect::Control(..))).count(), 1);
}

#[test]
fn portable_refuses_awkward_words_and_takes_them_as_strings() {
    let mut stage = Stage::new(|settings| settings.portable = true);
    stage.play("agents a");
    for word in ["café", "don't", "C#", "12,5", ","] {
        stage.play(&format!(
            "a> (tell :receiver a :content (x {word}))
            a< (error :reason invalid)
            a> (tell :receiver a :content (x \"{word}\"))
            a< (tell :sender a)"
        ));
    }
}

#[test]
fn only_mail_for_a_protected_agent_is_refused_however_it_would_get_there() {
    let mut stage = Stage::new(|settings| settings.portable_for = vec!["PY".into()]);
    stage.play(
        "agents a b py
        a> (tell :receiver b :content café)
        b< (tell :content café)
        a> (tell :receiver py :content café)
        a< (error :reason invalid)
        a> (broadcast :content (tell :content café))
        a< (error :reason invalid)
        a< (tell :content café)
        b< (tell :content café)
        py> (advertise :content (ask-one :content (menu ?x)))
        a> (broker-one :reply-with q1 :content (ask-one :content (menu café)))
        a< (error :in-reply-to q1 :reason invalid)
        b> (advertise :content (ask-one :content (drink ?x)))
        py> (broker-one :reply-with q2 :content (ask-one :content (drink ?x)))
        b< (ask-one :content (drink *))
        b> (tell :receiver facilitator :in-reply-to LABEL :content (drink café))
        py< (error :in-reply-to q2 :reason invalid)",
    );
    stage.finish();
}

#[test]
fn a_token_is_taken_out_of_other_verbs_and_of_any_depth_of_wrapping() {
    let mut stage = guarded();
    stage.play(
        r#"root> (register :name root :token "s3cret")
        a> (register :name a :token "hush")
        a> (tell :receiver root :token mine)
        root< (tell :token mine)
        a> (broadcast :content (forward :to b :content (register :token "hush" :name a) :n 1))
        root< (forward :to b :n 1 :content (register :name a))
        a> (broadcast :content (forward :to b :token "hush" :content (price jet 9)))
        root< (forward :to b :content (price jet 9))
        root> (subscribe :content (unregister . *))
        a> (broker-one :content (register :name a :token "hush"))
        a> (unregister :name a :token "hush")
        root< (unregister :name a)
        x> (regster :name a :token "hush")"#,
    );
    let effects = std::iter::from_fn(|| stage.facilitator.poll_effect());
    let seen: Vec<_> = effects.map(|effect| format!("{effect:?}")).collect();
    assert!(seen.iter().any(|effect| effect.contains("regster")));
    assert_eq!(seen.iter().find(|effect| effect.contains("hush")), None);
}

#[test]
fn a_group_cannot_take_the_name_of_an_agent_that_is_away() {
    guarded()
        .play(
            r#"root> (register :name root :token "s3cret" :group A)
            root< (error :reason name-taken)
            root> (register :name root :token "s3cret")
            root> (request :receiver facilitator :content (define-group g :parent a))
            root< (error :reason name-taken)
            a> (register :name a :token "hush")"#,
        )
        .finish();
}

fn signed_in() -> Stage {
    let mut stage = guarded();
    stage.play(
        r#"root> (register :name root :token "s3cret")
        a> (register :name a :token "hush")
        shop> (register :name shop :token "till")"#,
    );
    stage
}

#[test]
fn a_group_and_its_mail_are_only_for_those_whose_entries_list_it() {
    signed_in()
        .play(
            r#"a> (request :receiver facilitator :content (join suppliers))
            root> (tell :group_id suppliers :content early)
            root< (error :reason unknown-agent)
            shop> (register :name shop :token "till" :group (suppliers buyers))
            shop< (error :reason not-authorized)
            shop> (register :name shop :token "till" :group SUPPLIERS)
            a> (register :name a :token "hush" :group suppliers)
            a< (error :reason not-authorized)
            shop> (request :receiver facilitator :content (define-group suppliers :parent all))
            shop< (error :reason not-authorized)
            root> (request :receiver facilitator :content (define-group suppliers :parent all))
            root> (register :name root :token "s3cret" :group all)
            a> (subscribe :content (tell . *))
            root> (tell :receiver all :content 1)
            root< (tell :content 1)
            shop< (tell :content 1)
            root> (tell :group_id suppliers :topic t :content 2)
            shop< (tell :content 2)
            a> (request :receiver facilitator :reply-with h :content (history :topic t))
            a< (reply :content ())
            a> (request :receiver facilitator :reply-with h :content (history :channel data))
            a< (reply :content ())"#,
        )
        .finish();
}

#[test]
fn a_conversation_is_closed_to_the_uninvited_even_when_it_is_deserted() {
    let mut stage = signed_in();
    let mut request = |agent: &str, content: &str, answer: &str| {
        stage.play(&format!(
            "{agent}> (request :receiver facilitator :reply-with r :content {content})
            {agent}< {answer}"
        ));
    };
    let (ok, refused) = ("(reply :content (ok))", "(error :reason not-authorized)");
    request("shop", "(join deal :new t)", ok);
    request("shop", "(set-state deal price 7)", ok);
    request("shop", "(invite deal nobody)", "(error :reason unknown-agent)");
    request("shop", "(leave deal)", ok);
    for content in [
        "(join DEAL)",
        "(invite deal a)",
        r#"(set-state deal "kqml-invited a" t)"#,
        "(get-state deal price)",
        "(history :conversation deal)",
    ] {
        request("a", content, refused);
    }
    request("shop", "(invite deal a)", refused);
    request("shop", "(join deal)", ok);
    request("shop", "(invite deal A)", ok);
    request("a", "(get-state deal price)", refused);
    request("a", "(join deal :new t)", "(error :reason name-taken)");
    request("a", "(join deal)", ok);
    request("a", "(get-state deal price)", "(reply :content 7)");
    request("root", "(join deal)", ok);
}

#[test]
fn a_conversations_mail_stays_among_its_participants_whichever_channel_it_names() {
    signed_in()
        .play(
            r#"a> (subscribe :content (tell &key :content *))
            shop> (request :receiver facilitator :content (join deal))
            root> (request :receiver facilitator :content (join deal))
            shop> (tell :conversation deal :content (price 5))
            root< (tell :content (price 5))
            shop> (tell :conversation deal :channel local :content (price 6))
            root< (tell :content (price 6))
            a quiet
            a> (tell :receiver shop :conversation deal :channel local :content (forged))
            a< (error :reason not-authorized)
            a> (tell :receiver a :conversation deal :content (own tag))
            a< (tell :content (own tag))"#,
        )
        .finish();
}

#[test]
fn no_way_round_lets_a_conversations_mail_in_or_out() {
    let mut stage = signed_in();
    stage.play(
        "a> (advertise :content (ask-one :content ?x))
        shop> (register :name shop :token \"till\" :group suppliers)
        shop> (request :receiver facilitator :content (join deal))
        shop> (broker-one :reply-with k :content (ask-one :conversation deal :content (secret)))
        shop< (error :in-reply-to k :reason not-authorized)",
    );
    for forged in [
        "(forward :to shop :conversation deal :content (tell))",
        "(tell :receiver suppliers :conversation deal)",
        "(tell :receiver (set (agent-identifier :name shop)) :conversation deal)",
    ] {
        stage.play(&format!("a> {forged}\na< (error :reason not-authorized)"));
    }
    stage.finish();
}

#[test]
fn an_agent_that_begins_very_many_conversations_pushes_out_only_its_own() {
    let mut stage = signed_in();
    let mut request = |agent: &str, content: &str| {
        stage.send(agent, &format!("(request :receiver facilitator :content {content})"));
    };
    request("shop", "(join deal)");
    request("shop", "(leave deal)");
    for number in 0..10_050 {
        request("a", &format!("(join c{number})"));
        request("a", &format!("(leave c{number})"));
    }
    request("a", "(join deal)");
    stage.play("a< (error :reason not-authorized)").finish();
}

#[test]
fn among_strangers_no_subscriber_overhears_a_reply() {
    signed_in()
        .play(
            "a> (subscribe :content (tell &key :content *))
            root> (ask-one :receiver shop :reply-with q :content (price ?p))
            shop< (ask-one :reply-with q)
            shop> (tell :in-reply-to q :content (price 5))
            root< (tell :content (price 5))
            shop> (tell :receiver facilitator :in-reply-to broker-9 :content (price 6))
            shop> (tell :content (open))
            a< (tell :content (open))",
        )
        .finish();
}

#[test]
fn a_second_register_without_its_token_is_refused_and_the_agent_stays() {
    let mut stage = guarded();
    stage.play(
        r#"a> (register :name a :token "hush")
        a> (register :name a :group red)
        a< (error :reason not-authorized :comment "register needs the :token of a")
        a> (tell :receiver a :content here)
        a< (tell :content here)"#,
    );
    stage.finish();
}

#[test]
fn an_exit_is_reported_after_the_message_that_caused_it() {
    let mut stage = guarded();
    stage.play(
        r#"a> (register :name a :token "hush")
        a> (register :name root :token "guess")"#,
    );
    let effects = std::iter::from_fn(|| stage.facilitator.poll_effect());
    let logged = effects.filter_map(|effect| match effect {
        Effect::Passed(trace) => Some(trace.message.performative().verb().to_string()),
        Effect::Left(agent) => Some(format!("{agent} left")),
        _ => None,
    });
    assert_eq!(logged.take(4).collect::<Vec<_>>(), ["register", "register", "error", "a left"]);
}
