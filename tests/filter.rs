//! Filters in all their spellings, through the public API.

use kqml::{Draft, Filter, Level, Message, MessageType, Priority};
use serde_json::{Value, json};

fn kqml(text: &str) -> Message {
    text.parse().unwrap_or_else(|error| panic!("{text}: {error}"))
}

fn with_content(content: Value) -> Message {
    let entries = content.as_object().unwrap().iter();
    entries.fold(Draft::new(MessageType::Event), |draft, (k, v)| draft.with(k, v.clone())).build()
}

fn through_json(message: &Message) -> Message {
    serde_json::from_value(json!(message)).unwrap()
}

/// Checks each filter, and the filter that its printed form reads back as.
#[track_caller]
fn assert_verdicts(message: &Message, cases: &[(&str, bool)]) {
    for &(text, passes) in cases {
        let filter: Filter = text.parse().unwrap_or_else(|error| panic!("{text}: {error}"));
        assert_eq!(filter.matches(message), passes, "{text} on {message}");
        let reread: Filter = filter.to_string().parse().unwrap();
        assert_eq!(reread.matches(message), passes, "{reread} on {message}");
    }
}

#[track_caller]
fn assert_refusals(cases: &[(&str, &str)]) {
    for (text, explanation) in cases {
        let error = text.parse::<Filter>().expect_err(text).to_string();
        assert!(error.contains(explanation), "{text}: {error}");
    }
}

/// The same answer, written as KQML and built on the bus.
fn answers() -> [Message; 2] {
    let written = "(reply :sender ann :receiver bob :sender-level tactical :priority high \
                   :in-reply-to q1 :ontology blocks :language kif :topic towers)";
    let built = Draft::new(MessageType::Response)
        .from("ann", Level::Tactical)
        .to("bob")
        .priority(Priority::High)
        .meta("reply_to", "q1")
        .meta("ontology", "blocks")
        .meta("language", "kif")
        .meta("topic", "towers");
    [kqml(written), built.build()]
}

#[test]
fn each_key_takes_one_value_or_any_of_a_list() {
    for (key, right, wrong) in [
        ("message_type", "response", "request"),
        ("sender", "ann", "bob"),
        ("sender_level", "tactical", "system"),
        ("priority", "high", "critical"),
        ("performative", "reply", "tell"),
        ("recipient", "bob", "ann"),
        ("ontology", "blocks", "block"),
        ("language", "kif", "lisp"),
        ("reply_to", "q1", "q10"),
        ("topic", "towers", "bridges"),
    ] {
        let lisp_style = format!("(:{} {right})", key.replace('_', "-")).to_uppercase();
        let cases = [
            (json!({key: right}).to_string(), true),
            (json!({key: wrong}).to_string(), false),
            (json!({key: [wrong, right]}).to_string(), true),
            (json!({key: [wrong]}).to_string(), false),
            (json!({key: []}).to_string(), false),
            (format!("(:{key} {right})"), true),
            (format!("(:{key} \"{right}\")"), true),
            (format!("(:{key} {wrong})"), false),
            (format!("(:{key} ({wrong} {right}))"), true),
            (format!("(:{key} ())"), false),
            (lisp_style, true),
        ];
        for message in answers() {
            assert_verdicts(&message, &cases.each_ref().map(|(text, passes)| (&**text, *passes)));
        }
    }
}

#[test]
fn every_entry_must_hold_and_none_accepts_everything() {
    for message in answers() {
        assert!(Filter::any().matches(&message));
        assert_verdicts(
            &message,
            &[
                ("{}", true),
                ("()", true),
                (r#"{"content": {}}"#, true),
                (r#"{"sender": "ann", "priority": "high"}"#, true),
                (r#"{"sender": "ann", "priority": "low"}"#, false),
                ("(:sender bob :priority high)", false),
                ("(:sender ann :sender bob)", false),
            ],
        );
    }
}

#[test]
fn an_absent_field_matches_nothing() {
    assert_verdicts(
        &kqml("(tell :in-reply-to nil)"),
        &[(r#"{"recipient": ""}"#, false), ("(:ontology nil)", false), ("(:reply-to nil)", false)],
    );
}

#[test]
fn names_and_words_have_no_case_and_other_strings_do() {
    assert_verdicts(
        &kqml(r#"(USER::TELL :SENDER "Ann" :ONTOLOGY BLOCKS :LANGUAGE "KIF")"#),
        &[
            (r#"{"performative": "tell", "sender": "ANN", "ontology": "blocks"}"#, true),
            (r#"{"language": "KIF"}"#, true),
            (r#"{"language": "kif"}"#, false),
        ],
    );
    assert_verdicts(
        &answers()[1],
        &[
            (r#"{"sender": "ANN", "recipient": "Bob"}"#, true),
            (r#"{"ontology": "BLOCKS"}"#, false),
            (r#"{"reply_to": "Q1"}"#, false),
        ],
    );
}

#[test]
fn json_content_is_compared_by_value() {
    let message = with_content(json!({
        "job": "dig", "n": 4, "one": 1, "ok": true, "none": null, "at": [1, 2],
        "by": {"id": 7, "crew": "b"}, "big": 9_007_199_254_740_993_u64, "due_at": 5,
    }));
    for (content, passes) in [
        (json!({"job": "dig", "n": 4}), true),
        (json!({"job": "dig", "n": 5}), false),
        (json!({"job": "DIG"}), false),
        (json!({"JOB": "dig"}), false),
        (json!({"due-at": 5}), false),
        (json!({"job": ["dig", "fill"]}), false),
        (json!({"n": 4.0}), true),
        (json!({"n": "4"}), false),
        (json!({"big": 9_007_199_254_740_992_u64}), false),
        (json!({"ok": 1}), false),
        (json!({"one": true}), false),
        (json!({"none": null}), true),
        (json!({"absent": null}), false),
        (json!({"at": [1.0, 2]}), true),
        (json!({"at": [2, 1]}), false),
        (json!({"at": [1]}), false),
        (json!({"at": 1}), false),
        (json!({"by": {"crew": "b", "id": 7.0}}), true),
        (json!({"by": {"id": 7}}), false),
    ] {
        let filter = Filter::from_json(&json!({"content": content})).unwrap();
        assert_eq!(filter.matches(&message), passes, "{content}");
    }
    assert_verdicts(
        &message,
        &[
            ("(:content (:JOB DIG :due-at 5.0 :ok TRUE :at (1 2) :by (:CREW B :id 7)))", true),
            (r#"(:content (:job "DIG"))"#, false),
        ],
    );
}

#[test]
fn kqml_content_ignores_the_case_of_keys_and_words_even_after_json() {
    let written =
        kqml(r#"(achieve :content (RUN :JOB-KIND DIG :N 4 :NOTE "Deep" :BY (:CREW-ID B)))"#);
    for message in [through_json(&written), written] {
        assert_verdicts(
            &message,
            &[
                (r#"{"content": {"job_kind": "dig", "n": 4.0}}"#, true),
                (r#"{"content": {"by": {"crew_id": "b"}}}"#, true),
                (r#"{"content": {"note": "Deep"}}"#, true),
                (r#"{"content": {"note": "deep"}}"#, false),
                (r#"{"content": {"crew_id": "b"}}"#, false),
                (r#"{"content": {"absent": null}}"#, false),
                ("(:content (:job_kind dig))", true),
                ("(:content (:job-kind fill))", false),
            ],
        );
    }
}

#[test]
fn content_sent_as_json_text_is_exact() {
    assert_verdicts(
        &kqml(r#"(tell :language json :content "{\"Job\": \"dig\"}")"#),
        &[(r#"{"content": {"Job": "dig"}}"#, true), (r#"{"content": {"job": "dig"}}"#, false)],
    );
}

#[test]
fn an_unknown_key_is_named_with_the_nearest_and_the_honoured_ones() {
    let honoured = "message_type, sender, sender_level, priority, performative, recipient, receiver, \
                    ontology, language, reply_to, topic, conversation, agent, content, text, not";
    assert_refusals(&[
        (r#"{"prority": "high"}"#, "`prority` (did you mean `priority`?)"),
        (r#"{"sender": "ann", "type": "event"}"#, "`type` (did you mean `message_type`?)"),
        (r#"{"Sender": "ann"}"#, "`Sender` (did you mean `sender`?)"),
        ("(:conversation-id c)", "`conversation-id` (did you mean `conversation`?)"),
        ("(:contents (:n 1))", "`contents` (did you mean `content`?)"),
        (r#"{"colour": []}"#, honoured),
        (r#"{"colour": []}"#, "`colour`; the keys are"),
        ("(:x 1)", "`x`; the keys are"),
        (r#"{"a\u001b[2J": "x"}"#, r"`a\u{1b}[2J`"),
    ]);
}

#[test]
fn a_wrong_word_or_shape_is_refused_with_its_key() {
    assert_refusals(&[
        (r#"{"priority": "urgent"}"#, "`priority`, `urgent` is not a priority; use one of: low"),
        (r#"{"priority": "HIGH"}"#, "`HIGH` is not a priority"),
        (r#"{"message_type": ["event", "memo"]}"#, "`message_type`, `memo`"),
        ("(:sender-level chief)", "`sender_level`, `chief`"),
        (r#"{"sender": 7}"#, "`sender` must be a string"),
        (r#"{"recipient": null}"#, "`recipient` must be a string"),
        (r#"{"topic": [["a"]]}"#, "`topic` must be a string"),
        (r#"{"content": "dig"}"#, "`content` must be an object"),
        ("(:sender ((ann)))", "`sender` must be a word"),
        ("(:content (run :job dig))", "`content` must be a keyword list"),
        ("(:priority)", "pairs"),
        ("(:priority high low)", "pairs"),
        ("[]", "an object"),
        ("{\"sender\"", "not valid JSON"),
        ("(:sender ann", "never closed"),
        ("", "cannot be read"),
    ]);
}

#[test]
fn a_repeated_json_key_is_never_dropped() {
    let filter = r#"{"content": {"job": "dig"}, "content": {"n": 4}}"#.parse::<Filter>();
    let other_job = with_content(json!({"job": "fill", "n": 4}));
    assert!(!filter.is_ok_and(|filter| filter.matches(&other_job)));
}

#[test]
fn patterns_match_by_position_and_by_keyword() {
    let message = kqml(r#"(TELL :sender Ann :content (on (block a) table :note "Hi") :n 1)"#);
    assert_verdicts(
        &message,
        &[
            ("*", true),
            ("(tell . *)", true),
            ("(* . *)", true),
            ("(untell . *)", false),
            ("(tell)", false),
            ("(tell :sender ann :content * :n 1)", true),
            ("(tell :sender ann :content * :n 1 . *)", true),
            ("(tell :sender ann :content * :n 1 *)", false),
            ("(tell :content * . *)", false),
            ("(tell &key)", true),
            ("(tell &KEY :N 1 :sender ANN)", true),
            ("(tell &key :sender \"ann\")", true),
            ("(tell &key :sender bob)", false),
            ("(tell &key :receiver *)", false),
            ("(tell &key :note *)", false),
            ("(tell &key :n (. *))", false),
            ("(tell &key :content (ON . *))", true),
            ("(tell &key :content (on *))", false),
            ("(tell &key :content (on (block *) table . *))", true),
            ("(tell &key :content (on * * &key :note \"Hi\"))", true),
            ("(tell &key :content (on * * &key :note \"hi\"))", false),
        ],
    );
}

#[test]
fn a_variable_matches_the_same_item_each_time() {
    assert_verdicts(
        &kqml("(tell :sender ann :content (likes ANN (a b) (A B)))"),
        &[
            ("(tell &key :content (likes ?x ?y ?y))", true),
            ("(tell &key :content (likes ?x ?y ?z))", true),
            ("(tell &key :content (likes ?x ?X *))", false),
            ("(tell &key :sender ?x :content (likes ?x . *))", true),
            ("(tell &key :content (?x . *) :sender ?x)", false),
        ],
    );
}

#[test]
fn wildcards_in_a_message_are_only_words() {
    assert_verdicts(
        &kqml("(tell :content (* ?x))"),
        &[
            ("(tell &key :content (on *))", false),
            ("(tell &key :content (* table))", false),
            ("(tell &key :content (* ?x))", true),
        ],
    );
}

#[test]
fn patterns_see_past_a_package_prefix_and_into_bus_messages() {
    assert_verdicts(&kqml("(cl-user::ping)"), &[("(ping)", true)]);
    assert_verdicts(
        &Draft::command("dig", ()).build(),
        &[
            (r#"(achieve &key :content (&key :command_type "dig"))"#, true),
            (r#"(achieve &key :content (&key :command_type "fill"))"#, false),
        ],
    );
}

#[test]
fn a_malformed_pattern_is_refused() {
    assert_refusals(&[
        ("(:not (tell .))", "final `. *`"),
        ("'(tell . *)", "write criteria"),
        ("(tell .)", "final `. *`"),
        ("(tell . rest)", "final `. *`"),
        ("(tell . * more)", "final `. *`"),
        ("(tell &key :content (on . ?x))", "final `. *`"),
        ("(tell &key :content)", "pairs of a keyword and a pattern"),
        ("(tell &key content *)", "pairs of a keyword and a pattern"),
        ("(tell &key :a 1 . *)", "pairs of a keyword and a pattern"),
    ]);
}

#[test]
fn agent_receiver_and_not_work_in_both_spellings() {
    for message in answers() {
        assert_verdicts(
            &message,
            &[
                ("(:agent ANN)", true),
                ("(:agent (cy bob))", true),
                ("(:agent ())", false),
                (r#"{"agent": "cy"}"#, false),
                ("(:receiver bob)", true),
                (r#"{"receiver": "ann"}"#, false),
                ("(:not (:sender ann))", false),
                ("(:not (:sender ann :receiver cy))", true),
                ("(:not (:sender cy) :NOT (:receiver bob))", false),
                ("(:not (reply . *))", false),
                ("(:not ())", false),
                (r#"{"agent": "bob", "not": {"not": {"sender": "ann"}}}"#, true),
            ],
        );
    }
}

#[test]
fn a_conversation_has_two_spellings() {
    for key in ["conversation", "conversation-id"] {
        let message = kqml(&format!("(inform :{key} c1)"));
        assert_verdicts(&message, &[(r#"{"conversation": "C1"}"#, true)]);
        for message in [through_json(&message), message] {
            assert_verdicts(
                &message,
                &[("(:conversation C1)", true), ("(:conversation c)", false)],
            );
        }
    }
    assert_verdicts(&kqml("(tell)"), &[("(:not (:conversation c1))", true)]);
}

#[test]
fn not_is_checked_and_bounded() {
    let nested = |open: &str, core: &str, close: &str, levels| {
        format!("{}{core}{}", open.repeat(levels), close.repeat(levels))
    };
    assert_verdicts(&kqml("(tell)"), &[(&nested("(:not ", "()", ")", 8), true)]);
    assert_refusals(&[
        (&nested("(:not ", "()", ")", 9), "at most 8 levels"),
        (&nested("{\"not\":", "{}", "}", 9), "at most 8 levels"),
        ("(:not ann)", "`not` must be a filter"),
        (r#"{"not": []}"#, "`not` must be an object"),
        ("(:not (:sendr ann))", "did you mean `sender`"),
        (r#"{"agent": 1}"#, "`agent` must be"),
    ]);
}

#[test]
fn real_receivers_take_the_place_of_the_address() {
    let message = kqml("(tell :sender ann :receiver shops)");
    for (text, passes, asks) in [
        ("(:recipient BOB)", true, true),
        ("(:recipient shops)", false, true),
        ("(:agent cy)", true, true),
        ("(:agent ann)", true, true),
        ("(:not (:receiver cy))", false, true),
        ("(:sender ann)", true, false),
        ("(tell &key :receiver shops)", true, false),
    ] {
        let filter: Filter = text.parse().unwrap();
        let verdict = filter.matches_delivered(&message, &["bob".into(), "cy".into()]);
        assert_eq!((verdict, filter.asks_about_receivers()), (passes, asks), "{text}");
    }
}

#[test]
fn plain_words_search_the_whole_text() {
    let message = kqml(
        "(tell :sender Ann :reply-with q-17 :content (PRIX  JET \
         \"Say \\\"hi\\\" in C:\\\\tmp,\n  ÉTÉ Straße ΟΔΟΣ 価格表 [ok]\"))",
    );
    let found = [
        "ann",
        "Q-17",
        "pri",
        "jet ANN",
        r#""prix jet""#,
        r#"ann "prix j"#,
        ":sender",
        r"c:\tmp",
        r"c:\\tmp",
        r#""tmp, été""#,
        "STRASSE",
        "οδοσ",
        "οδος",
        "価格",
        r#""[ok]""#,
        r#""(prix""#,
        "\u{feff}ann",
        r#"(:text "say \"hi\"")"#,
        "(:text (jet ann) :sender ann)",
        r#"{"text": "prix jet", "not": {"text": "laser"}}"#,
    ];
    let missed = [
        "bob",
        "ann bob",
        r#""jet prix""#,
        "c:tmp",
        "(:text jet :sender bob)",
        "(:not (:text jet))",
        r#"{"text": ["jet", "bob"]}"#,
    ];
    for message in [through_json(&message), message] {
        assert_verdicts(&message, &found.map(|text| (text, true)));
        assert_verdicts(&message, &missed.map(|text| (text, false)));
    }
    let built = with_content(json!({"note": "a \"Quoted\"\nword"}));
    assert_verdicts(&built, &[(r#"{"text": "\"quoted\" word"}"#, true)]);
}

#[test]
fn a_search_needs_only_the_wire_form() {
    let verdict = |text: &str| text.parse::<Filter>().unwrap().matches_text("(tell :content Jet)");
    assert_eq!(verdict("jet tell"), Some(true));
    assert_eq!(verdict("(:sender ann :text laser)"), Some(false));
    assert_eq!(verdict("(:sender ann :text jet)"), None);
}

#[test]
fn criteria_and_patterns_are_never_taken_for_a_search() {
    let json = r#""{\"sender\": \"ann\"}""#;
    for text in ["*", " * ; all", "; mine\n(:sender ann)", json, r#"#2"{}"#, "()"] {
        let filter: Filter = text.parse().unwrap();
        assert!(!filter.is_search() && filter.matches(&answers()[0]), "{text}");
    }
    assert_refusals(&[
        (" (tell", "never closed"),
        ("; mine\n(tell", "never closed"),
        (r#""{sender}""#, "not valid JSON"),
        (r#""""#, "nothing between its quotes"),
        ("(:text ())", "at least one"),
        (r#"{"text": " "}"#, "not blank"),
        (r#"{"text": 7}"#, "must be a string"),
        (&"a ".repeat(65), "at most 64"),
        (&format!("(:text a :not ({}))", ":text a ".repeat(64)), "at most 64"),
    ]);
}

#[test]
fn a_plain_word_inside_a_message_is_no_search() {
    for text in ["price", r#""price""#] {
        let expr: kqml::ExprBuf = text.parse().unwrap();
        assert!(Filter::from_expr(expr.as_expr()).is_err(), "{text}");
    }
}
