//! Rows, conversations, counts and pictures say only what is so.

use super::*;

/// A log of lines that are each a message and, after ` > `, who got it. They come a second apart.
fn log(lines: &str) -> Arc<Shared> {
    let mut text = String::new();
    for (second, line) in lines.lines().enumerate() {
        let time = format!("2026-01-01T12:00:{second:02}");
        text += &match line.split_once(" > ") {
            Some((message, receivers)) => format!("{message} ; {time} to {receivers}\n"),
            None => format!("; {time} {}\n", line.trim()),
        };
    }
    view(&[&text])
}

fn thread(shared: &Shared, number: u64) -> Vec<u64> {
    numbers(shared, &Wanted { thread: Some(number), ..Wanted::default() })
}

fn search(shared: &Shared, filter: &str) -> Vec<u64> {
    numbers(shared, &Wanted { filter: filter.into(), ..Wanted::default() })
}

fn agent(shared: &Shared, name: &str) -> Value {
    list(shared, "agents", 0).1.into_iter().find(|it| it["name"] == name).unwrap_or_default()
}

async fn picture(shared: &Shared, filter: &str) -> String {
    let wanted = Wanted { filter: filter.into(), ..Wanted::default() };
    text_of(save::svg(shared, &wanted, u64::MAX).ok().unwrap()).await
}

const MISHAPS: &str = "\
    (ask-one :sender a :receiver b :reply-with q1 :content (x)) > (b)
    (tell :sender b :receiver a :content (unrelated)) > (a)
    (tell :receiver a :content (forged) :sender b) > (facilitator) claimed (bank)
    (error :sender facilitator :receiver b :reason not-authorized) > (b)
    (tell :sender b :receiver a :in-reply-to q1 :content (x)) > (a)
    (broker-one :sender a :reply-with q2 :content (ask-one :content (w))) > (facilitator)
    (ask-one :content (w) :sender facilitator :reply-with broker-1) > (b)
    (tell :sender c :receiver ghost :content (lost)) > (facilitator)
    (error :sender facilitator :receiver c :reason unknown-agent :comment \"no ghost\") > (c)
    (register :sender c :name c) > (facilitator)
    (error :sender facilitator :receiver c :reason syntax) > (c)
    (tell :sender a :receiver depot :content (parcel)) > (depot) stored-for (depot)";

#[test]
fn a_conversation_has_only_what_is_tied_to_it() {
    let shared = log(MISHAPS);
    for members in [&[1, 5][..], &[2], &[3, 4], &[6, 7], &[8, 9], &[10], &[11]] {
        for number in members {
            assert_eq!(thread(&shared, *number), members, "{number}");
        }
    }
}

#[test]
fn a_refused_message_is_shown_as_sent_with_its_reason_and_is_found_by_its_remarks() {
    let shared = log(MISHAPS);
    assert_eq!(message(&shared, 3)["text"], "(tell :receiver a :content (forged) :sender bank)");
    assert_eq!(row(&shared, 3)["from"], "b");
    assert_eq!(row(&shared, 8)["remarks"], "refused, meant for ghost");
    let reason = json!({"number": 9, "reason": "unknown-agent", "comment": "no ghost"});
    assert_eq!(message(&shared, 8)["refusal"], reason);
    assert_eq!(search(&shared, "refused"), [3, 8]);
    assert_eq!(search(&shared, "refused bank"), [3]);
    assert_eq!(search(&shared, "\"(parcel)\""), [12]);
}

#[test]
fn a_search_finds_how_a_question_stands_and_follows_it_to_its_end() {
    let ask = |label| format!("(ask-one :sender a :receiver b :reply-with {label})");
    let fail = "(error :sender b :receiver a :in-reply-to q1)";
    let shared = view(&[&[&ask("q1"), &ask("q2"), fail].join("\n")]);
    assert_eq!([search(&shared, "failed"), search(&shared, "\"no answer\"")], [[1], [2]]);

    let mut live = Live::new(100_000);
    let [first, second] = ["q1", "q2"].map(|label| live.send(&ask(label)));
    assert_eq!(search(&live.shared, "waiting"), [first, second]);
    assert!(search(&live.shared, "failed").is_empty());
    live.send(fail);
    live.see(first, Seen::Ended);
    assert_eq!(search(&live.shared, "waiting"), [second]);
    assert_eq!(search(&live.shared, "failed q1"), [first]);
    assert_eq!(search(&live.shared, "failed"), [first]);
    live.see(second, Seen::Ended);
    assert!(search(&live.shared, "waiting").is_empty());
}

#[test]
fn a_reply_to_an_asker_that_has_left_is_marked_and_the_exit_is_no_housekeeping() {
    let shared = log("(ask-one :sender a :receiver b :reply-with q) > (b)
        left (a)
        (tell :sender b :in-reply-to q) > ()
        left (b)");
    assert_eq!(row(&shared, 3)["remarks"], "lost: the asker had left");
    assert_eq!(numbers(&shared, &Wanted { brief: true, ..Wanted::default() }), [1, 2, 3]);
}

#[test]
fn a_returning_askers_answer_belongs_to_its_new_question() {
    let shared = log("(ask-one :sender a :receiver b :reply-with q :content (old)) > (b)
        left (a)
        (ask-one :sender a :receiver b :reply-with q :content (new)) > (b)
        (tell :sender b :receiver a :in-reply-to q :content (new)) > (a)");
    assert_eq!([&row(&shared, 4)["answers"], &row(&shared, 3)["marks"]], [&json!(3), &json!([])]);
    assert_eq!(search(&shared, "unanswered"), [1]);
}

#[test]
fn gaps_that_a_search_brings_together_share_a_row() {
    let mut live = Live::new(100_000);
    let needle = live.send("(tell :sender a :receiver b :content needle)");
    for _ in 0..30 {
        live.skip(10);
        live.chatter(1);
    }
    let wanted = Wanted { filter: "needle".into(), ..Wanted::default() };
    assert_eq!(numbers(&live.shared, &wanted), [needle, needle + 1]);
    let count = live.shared.select(&wanted, |all, it| rows::skipped(all, &it.rows, needle + 1));
    assert_eq!(count.ok(), Some(Some(300)));
}

#[test]
fn the_live_table_of_agents_counts_open_questions() {
    let mut live = Live::new(100_000);
    live.send("(ask-one :sender a :receiver b :reply-with q)");
    let b = agent(&live.shared, "b");
    assert_eq!([&b["asked"], &b["unanswered"]], [1, 1]);
}

#[test]
fn every_answer_to_a_broadcast_counts_once() {
    for verb in ["ask-one", "ask-if"] {
        let shared = log(&format!(
            "(broadcast :sender a :content ({verb} :reply-with q)) > (facilitator)
            ({verb} :reply-with q :sender a) > (a b c d f)
            (ask-one :sender a :receiver e :reply-with unrelated) > (e)
            (tell :sender b :receiver a :in-reply-to q) > (a)
            (tell :sender c :receiver a :in-reply-to q) > (a)
            (sorry :sender d :receiver a :in-reply-to q) > (a)
            (tell :sender c :receiver a :in-reply-to q) > (a)
            (tell :sender f :in-reply-to q) > (subscriber)"
        ));
        let second = row(&shared, 5);
        assert_eq!([&second["tone"], &second["remarks"]], ["answer", ""]);
        assert_eq!(message(&shared, 5)["question"]["meaning"], Value::Null);
        // One has answered before, and the other did not reach the asker.
        assert_eq!([7, 8].map(|number| row(&shared, number)["remarks"].clone()), ["late"; 2]);
        let endings = &message(&shared, 2)["endings"]["listed"];
        assert_eq!([1, 2, 3].map(|at| &endings[at]["words"]), ["answered", "answered", "declined"]);
        let c = agent(&shared, "c");
        assert_eq!([&c["asked"], &c["answered"], &c["max_ms"]], [1.0, 1.0, 3000.0]);
        assert_eq!(agent(&shared, "d")["declined"], 1);
        assert_eq!(thread(&shared, 5), [1, 2, 4, 5, 6, 7, 8]);
    }
}

#[tokio::test]
async fn a_picture_has_the_numbers_words_and_arrows_of_the_page() {
    let shared = log(MISHAPS);
    let refused = picture(&shared, "lost").await;
    for part in [">8</text>", "refused, meant for ghost", "class=\"cross\""] {
        assert!(refused.contains(part), "{part}\n{refused}");
    }
    let stored = picture(&shared, "parcel").await;
    assert!(stored.contains("stroke-dasharray=") && !stored.contains("class=\"head\""), "{stored}");
    assert!(picture(&shared, "(:reply-to q1)").await.contains("[re 1, after 4.000 s]"));

    let mut live = Live::new(100_000);
    live.send("(ask-one :sender a :receiver b :reply-with q)");
    live.skip(7);
    let open = picture(&live.shared, "").await;
    for part in [">waiting<", "1 question waiting", "7 messages skipped in a flood"] {
        assert!(open.contains(part) && !open.contains("no answer"), "{part}\n{open}");
    }
}

#[test]
fn a_wrong_label_is_marked_live_unless_a_gap_could_explain_it() {
    let mut live = Live::new(100_000);
    live.send("(ask-one :sender a :receiver b :reply-with q)");
    let reply = "(tell :sender b :receiver a :in-reply-to oops)";
    let wrong = live.send(reply);
    let shown = row(&live.shared, wrong);
    assert_eq!((&shown["marks"], &shown["tone"]), (&json!(["unknown-label"]), &json!("plain")));
    let help = &message(&live.shared, wrong)["findings"][0]["help"];
    assert_eq!(help, "to answer that, write `:in-reply-to q`");
    live.skip(1);
    let unsure = live.send(reply);
    assert_eq!(row(&live.shared, unsure)["marks"], json!([]));
    live.chatter(300);
    assert_eq!(live.shared.history().problems.len(), 0);
}

#[test]
fn the_agents_and_the_failures_are_counted_as_they_were() {
    let shared = log("\
        (ask-all :sender a :reply-with q) > (slow dead depot) stored-for (depot)
        left (dead)
        (eos :sender facilitator :receiver a :in-reply-to q :answered () :declined () \
            :failed ((dead disconnected) (slow timeout) (depot timeout))) > (a)
        (tell :sender slow :receiver a :in-reply-to q) > (facilitator)
        (tell :sender slow :receiver a :in-reply-to q) > (facilitator)
        (ask-one :sender a :receiver ghost :reply-with r) > (facilitator)
        (error :sender facilitator :receiver a :in-reply-to r :reason unknown-agent) > (a)
        left (a)
        (register :sender a :name a) > (facilitator)");
    let depot = agent(&shared, "depot");
    assert_eq!([&depot["received"], &depot["stored_while_away"]], [0, 1]);
    assert_eq!(["dead", "a"].map(|name| agent(&shared, name)["has_left"].clone()), [true, false]);
    let slow = agent(&shared, "slow");
    assert_eq!([&slow["answered"], &slow["failed"], &slow["max_ms"]], [0.0, 1.0, 3000.0]);
    let (count, slowest) = list(&shared, "slowest", 0);
    assert_eq!((count, &slowest[0]["responder"]), (1, &json!("slow")));
    assert_eq!(agent(&shared, "ghost"), Value::Null);
    assert_eq!(lists::summary(&shared)["counts"]["failed"], 2);
    assert_eq!(row(&shared, 1)["failure"], "failed: timeout, disconnected");
    assert_eq!(search(&shared, "late"), [4, 5]);
}
