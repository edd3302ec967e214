use std::time::Duration;

use crate::stage::Stage;

fn narrow() -> Stage {
    Stage::new(|settings| settings.max_mailbox_bytes = 10_000)
}

/// Sends until the sender is asked to pause, and returns how many that took.
fn fill(stage: &mut Stage, text: &str) -> usize {
    (1..1000).find(|_| stage.send("a", text).is_some()).expect("the sender is never slowed")
}

#[test]
fn a_stalled_reader_slows_its_senders_for_two_seconds_and_then_only_loses_its_own_mail() {
    let mut stage = narrow();
    stage.play("agents a stalled");
    let queued = fill(&mut stage, "(tell :receiver stalled)");
    let pause = stage.send("a", "(tell :receiver stalled)").unwrap();
    assert_eq!(
        (pause.behind, pause.until),
        (stage.connection("stalled"), Some(stage.now + Duration::from_secs(2)))
    );
    stage.play(
        "wait 2
        agents healthy
        stalled> (subscribe :topic t)
        healthy> (subscribe :topic t)",
    );
    assert_eq!(stage.send("a", "(tell :topic t :receipt r)"), None);
    stage.play(
        "healthy< (tell :topic t)
        a< (error :in-reply-to r :reason mailbox-full)
        a> (ask-one :receiver stalled :reply-with q)
        a< (error :in-reply-to q :reason mailbox-full)
        stalled< (tell :sender a)
        a> (tell :receiver stalled)
        a< (error :reason mailbox-full)",
    );
    (0..=queued / 2).for_each(|_| _ = stage.take("stalled"));
    stage.play(
        "a> (tell :receiver stalled :receipt r)
        a< (reply :in-reply-to r :content (accepted))",
    );
}

#[test]
fn a_closing_message_is_never_refused_and_never_overtakes() {
    let mut stage = narrow();
    stage.play(
        "agents a b
        b> (ask-one :receiver a :reply-with q :timeout 5)",
    );
    let queued = fill(&mut stage, "(tell :receiver b :priority low)");
    stage.play("wait 5");
    let mail: Vec<_> = std::iter::from_fn(|| stage.take("b")).collect();
    assert_eq!((mail.len(), mail[queued].reply_to()), (queued + 1, Some("q")));
}

#[test]
fn a_sender_that_never_reads_its_refusals_is_paused_until_it_does() {
    let mut stage = narrow();
    fill(&mut stage, "(tell :receiver nobody)");
    stage.play("wait 2");
    assert_eq!(stage.send("a", "(tell :receiver nobody)").unwrap().until, None);
}

#[test]
fn a_tap_slows_nobody_is_never_asked_and_hears_how_much_it_missed() {
    let mut stage = narrow();
    stage.play(
        "agents a tap
        tap> (request :receiver facilitator :reply-with t :content (tap (tell . *)))
        tap< (reply :in-reply-to t :content (ok))
        a> (ask-all :reply-with q)
        a< (sorry :reason no-provider)",
    );
    assert!((0..100).all(|_| stage.send("a", "(tell :content x)").is_none()));
    let mail: Vec<_> = std::iter::from_fn(|| stage.take("tap")).collect();
    let (last, copies) = mail.split_last().unwrap();
    assert_eq!(last.content_expr().unwrap().as_str(), format!("(missed {})", 100 - copies.len()));
}
