//! `kqml diagram`, and `/diagram`.

use crate::{Folder, LOG, PRINTERS, kqml};

const DESK: &str = "
(request :sender client :receiver desk :reply-with quote :content (quote jet))
(ask-one :sender other :receiver stock :reply-with aside :content (stock ink ?n))
(ask-one :sender desk :receiver stock :reply-with s :content (stock jet ?n))
(ask-one :sender desk :receiver pricing :reply-with p :content (price jet ?p))
(tell :sender stock :receiver other :in-reply-to aside :content (stock ink 9))
(tell :sender stock :receiver desk :in-reply-to s :content (stock jet 4))
(error :sender desk :receiver client :in-reply-to quote :comment \"no price\")
(tell :sender desk :content (closing))
";

const HOSTILE: &str = "
(ask-one :sender \"<script>&end;\" :receiver \"a; b%%\x1b[2J\" :reply-with \"]]>-->\"
  :content (\"\u{202e}\u{ffff}</text><img src=x> `x` $$y$$ #35;\nparticipant z\"))
(error :sender \"wrap:\" :receiver \"<script>&end;\" :comment \"\x1b]0;title\x07\")
";

fn draw(flags: &[&str], input: &str) -> String {
    kqml(&[&["diagram"], flags].concat(), input).clean()
}

#[test]
fn replies_are_tied_and_what_is_missing_stands_out() {
    let wanted = "   client  desk  other  stock  pricing
1    ●──────▶      │      │       │   request (quote jet)  [quote]
2    │      │      ●──────▶       │   ask-one (stock ink ?n)  [aside]
3    │      ●─────────────▶       │   ask-one (stock jet ?n)  [s]
4    │      ●─────────────────────▶   ask-one (price jet ?p)  [p]  ! no answer
5    │      │      ◀╌╌╌╌╌╌●       │   tell (stock ink 9)  [re 2]
6    │      ◀╌╌╌╌╌╌╌╌╌╌╌╌╌●       │   tell (stock jet 4)  [re 3]
7    ×╌╌╌╌╌╌●      │      │       │   error \"no price\"  [re 1]
8    │      ●─○    │      │       │   tell (closing)
8 messages, 1 failure, 1 question unanswered
";
    assert_eq!(draw(&[], DESK), wanted);
    let without_c = PRINTERS.split("(sorry").next().unwrap();
    assert!(draw(&[], without_c).contains("! no answer from shop-c\n"));
    assert!(
        draw(&["--format", "mermaid"], DESK).contains("a1--xa0: 7. error #34;no price#34; (re 1)")
    );
    assert_eq!(draw(&["--format", "svg"], DESK).matches("unanswered\"><title>").count(), 1);
}

#[test]
fn a_bystander_does_not_answer_and_a_newcomer_does() {
    let drawn = draw(
        &[],
        "(ask-one :sender a :receiver b :reply-with q) (tell :sender c :receiver a :in-reply-to q)
         (ask-all :sender a :reply-with all) (tell :sender new :in-reply-to all)",
    );
    for said in ["[q]  ! no answer\n", "[re q, not asked]", "! no answer from b, c\n", "[re 3]"] {
        assert!(drawn.contains(said), "{said}\n{drawn}");
    }
}

#[test]
fn progress_and_rows_leave_a_question_open() {
    let drawn = draw(
        &[],
        "(request :sender a :receiver b :reply-with q) (agree :sender b :in-reply-to q)
         (stream-all :sender a :receiver b :reply-with s) (tell :sender b :in-reply-to s)
         (cfp :sender a :receiver b :reply-with c) (failure :sender b :in-reply-to c)",
    );
    for said in
        ["[q]  ! no answer\n", "[s]  ! no eos from b\n", "1 failure, 2 questions unanswered"]
    {
        assert!(drawn.contains(said), "{said}\n{drawn}");
    }
}

#[test]
fn a_recruit_answers_for_the_facilitator() {
    let drawn = draw(
        &[],
        "(advertise :sender b :content (ask-one :content (p ?x)))
         (recruit-one :sender a :reply-with r :content (ask-one :content (p ?x)))
         (tell :sender b :receiver a :in-reply-to r :content (p 1))",
    );
    assert!(drawn.ends_with("[re 3]\n4 messages\n"), "{drawn}");
}

#[test]
fn a_label_shows_all_that_it_caused_and_a_filter_hides_no_answer() {
    let thread = draw(&["--label", "QUOTE"], DESK);
    assert!(
        thread.contains("5 messages") && !thread.contains("ink") && !thread.contains("closing"),
        "{thread}"
    );
    let questions = draw(&["--filter", "(ask-one . *)"], DESK);
    assert!(questions.ends_with("3 messages, 1 question unanswered\n"), "{questions}");
    kqml(&["diagram", "--label", "none"], DESK).fails(1, "no message matches");
    kqml(&["diagram", "--filter", "(:priority what)"], DESK).fails(2, "what");
}

#[test]
fn a_log_is_drawn_as_it_happened_and_nothing_comes_twice() {
    let log = "(register :name gone)(advertise :sender b :content (ask-one :content (p ?x)))
        (ask-all :sender a :reply-with q :content (p ?x)) (tell :sender b :in-reply-to q :content (p 1))
        (eos :sender facilitator :receiver a :in-reply-to q :answered (b) :declined () :failed ())
        (broker-one :sender a :reply-with r :content (ask-one :content (p ?x)))
        (ask-one :content (p ?x) :sender facilitator :reply-with broker-77)
        (tell :sender b :receiver facilitator :in-reply-to broker-77 :content (p 2))
        (tell :sender facilitator :receiver a :in-reply-to r :from b :content (p 2))
        (broadcast :sender a :content (tell :content hi)) (tell :content hi :sender a)";
    let drawn = draw(&["--format", "mermaid"], log);
    assert!(drawn.ends_with("%% 11 messages\n"), "{drawn}");
    assert_eq!(
        (drawn.matches(": 3. ask-all").count(), drawn.matches("a2->>a1: 7. ask-one").count()),
        (1, 1),
        "{drawn}"
    );
    assert!(draw(&[], LOG).starts_with("   ANN  BOB\n"));
}

#[test]
fn stored_mail_and_a_refused_sender_are_marked_and_nobody_is_blamed() {
    let log = "\
(tell :sender a :receiver depot :content (x)) ; 2026-01-01T12:00:00+00:00 to (depot) stored-for (depot)
(ask-one :receiver b :reply-with q :content (y)) ; 2026-01-01T12:00:01+00:00 to (facilitator) claimed (a)
(error :sender facilitator :in-reply-to q :reason not-authorized) ; 2026-01-01T12:00:01+00:00 to ()
";
    let drawn = draw(&[], log);
    assert!(drawn.contains("tell (x)  ! stored for depot\n"), "{drawn}");
    assert!(
        drawn.contains("ask-one (y)  [q]  ! refused, meant for b, claiming to be a\n"),
        "{drawn}"
    );
}

#[test]
fn a_label_takes_the_error_about_its_refused_message_and_nothing_unrelated() {
    let log = "\
(ask-one :sender a :receiver b :reply-with q :conversation c) ; 2026-01-01T12:00:00 to (b)
(tell :sender b :receiver a :content unrelated) ; 2026-01-01T12:00:01 to (a)
(broker-one :sender a :content (ask-one :reply-with r)) ; 2026-01-01T12:00:02 to (facilitator)
(ask-one :sender facilitator :reply-with broker-1) ; 2026-01-01T12:00:02 to (d)
(tell :sender b :receiver ghost :conversation c) ; 2026-01-01T12:00:03 to (facilitator)
(error :sender facilitator :receiver b :reason unknown-agent) ; 2026-01-01T12:00:03 to (b)
";
    let drawn = draw(&["--label", "c"], log);
    assert!(drawn.contains("! refused, meant for ghost\n"), "{drawn}");
    assert!(drawn.contains("3 messages, 1 failure") && !drawn.contains("unrelated"), "{drawn}");
    let drawn = draw(&["--label", "r"], log);
    assert!(drawn.contains("2 messages") && !drawn.contains("error"), "{drawn}");
}

#[test]
fn markup_and_escapes_stay_text_in_every_format() {
    let [text, mermaid, svg] =
        ["text", "mermaid", "svg"].map(|format| draw(&["--format", format], HOSTILE));
    for drawn in [&text, &mermaid, &svg] {
        assert!(!drawn.contains(['\x1b', '\x07', '\u{202e}']), "{drawn}");
    }
    assert!(text.contains("<script>&end;") && text.lines().count() == 4, "{text}");
    for line in mermaid.lines().skip(1) {
        let said = line.split_once(" as ").or(line.split_once(": ")).map_or("", |(_, said)| said);
        let mut pieces = said.split('#');
        let mut plain = pieces.next().unwrap().to_string();
        for (code, rest) in pieces.map(|piece| piece.split_once(';').unwrap()) {
            assert!(code.parse::<u32>().is_ok(), "{line}");
            plain += rest;
        }
        assert!(!plain.contains(['<', '>', ';', ':', '%', '`', '$', '"', '&']), "{line}");
    }
    let tree = roxmltree::Document::parse(&svg).unwrap();
    let known = ["", "svg", "style", "rect", "path", "circle", "g", "title", "text", "tspan"];
    assert!(tree.descendants().all(|node| known.contains(&node.tag_name().name())));
    assert!(tree.descendants().any(|node| node.text() == Some("<script>&end;")));
}

#[test]
fn long_content_is_cut_with_its_brackets_and_a_crowd_shares_a_lane() {
    let content =
        format!("(report :title \"{}\" :rows ({}))", "long ".repeat(99), "(a (b c)) ".repeat(99));
    let drawn = draw(&[], &format!("(tell :sender a :receiver b :content {content})"));
    let line = drawn.lines().nth(1).unwrap();
    assert!(
        line.chars().count() <= 140
            && line.contains("(report :title \"long")
            && line.contains(":rows ((a (b c))"),
        "{line}"
    );
    assert_eq!(line.matches('(').count(), line.matches(')').count());
    let crowd: String =
        (0..100).map(|n| format!("(tell :sender a{n} :receiver hub :content x)")).collect();
    assert_eq!(draw(&["--format", "mermaid"], &crowd).matches("participant").count(), 41);
}

#[test]
fn the_repl_draws_the_same() {
    let shown = kqml(&["repl"], format!("{DESK}/diagram\n/diagram quote\n")).out;
    assert!(shown.ends_with(&(draw(&[], DESK) + &draw(&["--label", "quote"], DESK))), "{shown}");
}

#[test]
fn the_picture_in_the_readme_is_current() {
    assert_eq!(draw(&["--format", "svg"], PRINTERS), include_str!("../../../docs/printers.svg"));
}

#[test]
fn a_log_that_names_its_receivers_is_believed() {
    let log = r#"(subscribe :sender gone :content *) ; 2026-01-01T00:00:00+00:00 to (facilitator)
(tell :sender a :content news) ; 2026-01-01T00:00:01+00:00 to ()
(tell :sender b :receiver a :content forged) ; 2026-01-01T00:00:02+00:00 to (facilitator)
(tell :sender a :content more) ; 2026-01-01T00:00:03+00:00 to (b "c d")"#;
    let drawn = draw(&["--format", "mermaid"], log);
    for line in [
        "a0: 2. tell news, to nobody",
        "a2 as facilitator",
        "a1->>a2: 3.",
        "a3 as c d",
        "a0->>a3: 4.",
    ] {
        assert!(drawn.contains(line), "{drawn}");
    }
}

#[test]
fn a_brokered_answer_is_tied_to_the_logged_question_and_not_to_its_replay() {
    let log = "(advertise :sender b :content (ask-one :content (p ?x)))
        (broker-one :sender a :reply-with r :content (ask-one :content (p ?x)))
        (ask-one :content (p ?x) :sender facilitator :reply-with broker-3)
        (tell :sender b :receiver facilitator :in-reply-to broker-3 :content (p 2))
        (tell :sender facilitator :receiver a :in-reply-to r :from b :content (p 2))
        (tell :sender b :content unrelated)";
    let drawn = draw(&["--label", "r"], log);
    assert!(drawn.contains("[re 2]") && drawn.ends_with("4 messages\n"), "{drawn}");
}

const KNOCK: &str =
    "(define-protocol :name knock :roles (guest host) :start out :end (in) :content (
  (out (knock :sender guest :content (times ?n)) waiting :if (> ?n 0) :forget (?n))
  (waiting (after 1.5) out)
  (waiting (open :sender host) in)
  (waiting (wave :sender host) in)))";

#[test]
fn a_protocol_is_drawn_from_a_definition_from_the_input_or_from_stock() {
    let wanted = "● out (start)
  └─▶ waiting  guest  knock (times ?n) if (> ?n 0) forget ?n
○ waiting
  ├─▶ out             after 1.5 s
  └─▶ in       host   open, wave
◎ in (end)
knock: 3 states, 4 moves
";
    let folder = Folder::with(&[("knock.kqml", KNOCK)]);
    for flags in [&["--define", "knock.kqml"][..], &["knock.kqml"]] {
        assert_eq!(
            folder.run(&[&["diagram", "--states", "KNOCK"], flags].concat(), "").clean(),
            wanted
        );
    }
    assert_eq!(draw(&["--states", "knock"], KNOCK), wanted);
    let mermaid = draw(&["--states", "knock", "--format", "mermaid"], KNOCK);
    assert!(mermaid.ends_with("s1 --> s2: host<br>open, wave\n    s2 --> [*]\n"), "{mermaid}");
    let manual = include_str!("../../../docs/watching.md");
    assert!(manual.contains(&draw(&["--states", "fipa-propose"], "")));
    kqml(&["diagram", "--states", "knok"], KNOCK).fails(2, "inquiry, knock");
}

#[test]
fn a_protocol_with_a_dead_end_is_drawn_and_reported() {
    let stuck = KNOCK.replace("(wave :sender host) in", "(wave :sender host) stuck");
    let folder = Folder::with(&[("stuck.kqml", &stuck)]);
    for flags in [&["--define", "stuck.kqml"][..], &["stuck.kqml"]] {
        let run = folder.run(&[&["diagram", "--states", "knock"], flags].concat(), "");
        run.fails(1, "no end can be reached from `stuck`");
        assert!(run.out.contains("○ stuck\n"), "{run:?}");
    }
}

#[test]
fn no_box_of_a_state_diagram_covers_another() {
    let steps = (0..30).map(|n| {
        format!(
            "(s{n} (go :sender a) s{}) (s{n} (back :sender a) s0) (s{n} (stay :sender b) s{n})",
            n + 1
        )
    });
    let long = format!(
        "(define-protocol :name long :roles (a b) :start s0 :end s30 :content ({}))",
        String::from_iter(steps)
    );
    let stock = kqml::protocol::Declarations::stock();
    for name in stock.protocols().map(|protocol| protocol.name()).chain(["long"]) {
        let svg = draw(&["--states", name, "--format", "svg"], &long);
        let tree = roxmltree::Document::parse(&svg).unwrap();
        // The second border of an end has other corners.
        let boxes =
            tree.descendants().filter(|node| matches!(node.attribute("rx"), Some("3" | "8")));
        let boxes: Vec<[i32; 4]> = boxes
            .map(|node| {
                ["x", "y", "width", "height"]
                    .map(|key| node.attribute(key).unwrap().parse().unwrap())
            })
            .collect();
        assert!(boxes.len() >= 7, "{svg}");
        for (index, [x, y, width, height]) in boxes.iter().enumerate() {
            for [left, top, wide, high] in &boxes[..index] {
                let is_apart = x + width <= *left
                    || left + wide <= *x
                    || y + height <= *top
                    || top + high <= *y;
                assert!(is_apart, "{name}: box {index}");
            }
        }
    }
}

#[test]
fn the_texts_of_a_protocol_stay_text() {
    let odd = "(define-protocol :name p :roles (<b> &c) :start <script> :end --> :content (
      (<script> (tell :sender <b> :content \"\x1b[2J\u{202e}</text>\n direction LR %%\") -->)))";
    let [text, mermaid, svg] =
        ["text", "mermaid", "svg"].map(|format| draw(&["--states", "p", "--format", format], odd));
    for drawn in [&text, &mermaid, &svg] {
        assert!(!drawn.contains(['\x1b', '\u{202e}']), "{drawn}");
    }
    assert_eq!((text.lines().count(), mermaid.lines().count()), (4, 6));
    assert!(
        ["<script", "<b>", "direction", "%%"].iter().all(|it| !mermaid.contains(it)),
        "{mermaid}"
    );
    let tree = roxmltree::Document::parse(&svg).unwrap();
    assert!(tree.descendants().any(|node| node.text() == Some("<script>")));
}

#[test]
fn what_is_off_a_protocol_or_unfinished_is_marked() {
    let talk = "(knock :sender ann :receiver bob :protocol knock :conversation-id 1 :content (times 2))
                (open :sender bob :receiver ann :conversation-id 1)
                (knock :sender cy :receiver bob :protocol knock :conversation-id 2 :content (times 3))
                (growl :sender bob :receiver cy :conversation-id 2)";
    let folder = Folder::with(&[("knock.kqml", KNOCK)]);
    let drawn = folder.run(&["diagram", "--define", "knock.kqml"], talk).clean();
    let marks = drawn.lines().filter_map(|line| Some((&line[..1], line.split_once("! ")?.1)));
    assert_eq!(Vec::from_iter(marks), [("3", "unfinished"), ("4", "off-protocol")], "{drawn}");
}
