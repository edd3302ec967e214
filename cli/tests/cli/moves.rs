//! `route` and the REPL with declared protocols and ontologies.

use serde_json::json;

use crate::{Folder, json_lines, kqml};

const RULES: &str = "(define-ontology :name printers :content (
  (class printer) (instance jet printer) (predicate price printer number)))
(define-protocol :name quote :ontology printers :roles (buyer seller) :start open :end (done off)
  :content ((open (ask-one :sender buyer) asked)
            (asked (tell :sender seller) done) (asked (after 5) off)))
";
const ASK: &str =
    "(ask-one :sender ann :receiver shop :protocol quote :reply-with q :content (price jet ?p))\n";
const TELL: &str = "(tell :sender shop :in-reply-to q :content (price jet 120))\n";

fn folder() -> Folder {
    Folder::with(&[("rules.kqml", RULES)])
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    let mut rest = text;
    for part in parts {
        rest = rest.split_once(part).unwrap_or_else(|| panic!("no `{part}` in order in {text}")).1;
    }
}

#[test]
fn each_move_is_shown_with_what_may_come_next_however_it_was_declared() {
    for (args, before) in [
        (&["route", "--define", "rules.kqml"][..], ""),
        (&["repl", "--define", "rules.kqml"], ""),
        (&["route"], RULES),
        (&["repl"], RULES),
        (&["repl"], "/define rules.kqml\n"),
        (&["repl"], "/load rules.kqml\n"),
    ] {
        let run = folder().run(args, format!("{before}{ASK}{TELL}"));
        assert_eq!(run.code, 0, "{run:?}");
        let first = "  move          in quote, from open to asked
  next          seller: tell
    or          after 5 s\n\n";
        assert_has(&run.out, &[first, "in quote, from asked to done, which ends the run\n\n"]);
        assert!(!run.out.contains("Still"), "{run:?}");
    }
}

#[test]
fn a_refusal_is_explained_and_the_run_stays_open() {
    let input = format!("{ASK}{}{}", TELL.replace("tell", "deny"), TELL.replace("jet", "jt"));
    let out = folder().run(&["route", "--define", "rules.kqml"], &input).clean();
    assert_has(
        &out,
        &[
            "  off-protocol  in quote, seller may now send tell\n",
            "  off-ontology  argument 1 of `price` must be an instance of `printer`, but is `jt`; did you mean `jet`?\n",
            "Still unfinished:\n  quote between ann, shop is in asked; next is seller: tell, or after 5 s\n",
        ],
    );
    let brief = folder().run(&["route", "--brief", "--define", "rules.kqml"], &input).clean();
    assert_has(&brief, &["{quote: from open to asked}", "{off-protocol: in", "{off-ontology: arg"]);
}

#[test]
fn json_lists_the_moves_of_the_messages_that_have_any() {
    let input = format!("{ASK}(tell :sender a :receiver b)");
    let lines =
        json_lines(&folder().run(&["route", "--json", "--define", "rules.kqml"], input).out);
    let next = ["seller: tell", "after 5 s"];
    let expected = json!([{"protocol": "quote", "receiver": "shop", "from": "open",
        "state": "asked", "over": false, "next": next}]);
    assert_eq!((&lines[0]["moves"], lines[1].get("moves")), (&expected, None));
}

#[test]
fn the_runs_that_one_message_begins_are_shown_together() {
    let shops: String = (0..200).map(|n| format!("(register :name s{n} :group shop)\n")).collect();
    let out = folder().run(&["route", "--define", "rules.kqml"], shops + ASK).clean();
    assert_eq!(out.matches("  move ").count(), 1);
    assert_has(
        &out,
        &["in quote with s0, s1,", "and 188 more, from open to asked", "  and 100 more\n"],
    );
}

#[test]
fn the_findings_of_a_declaration_are_shown_and_a_bad_one_is_not_used() {
    let bad = RULES.replace("seller) done", "seller) stuck") + ASK;
    let run = kqml(&["route"], &bad);
    run.fails(1, "error[dead-end]");
    assert!(!run.out.contains("  move "), "{run:?}");
    assert!(kqml(&["repl"], &bad).err.contains("error[dead-end]"));
    let racing = RULES.replace("(after 5)", "(sorry :sender buyer)") + ASK;
    let run = kqml(&["route"], racing);
    run.fails(0, "warning[race]");
    assert!(run.out.contains("  move "), "{run:?}");
}

#[test]
fn time_moves_a_run_and_a_saved_log_shows_the_same_moves() {
    let folder = folder();
    let out =
        folder.run(&["repl"], format!("{RULES}{ASK}/runs\n/wait 6\n/runs\n/save log\n")).clean();
    let expiry = "from asked to off, which ends the run";
    assert_has(
        &out,
        &["Protocols: quote.\nOpen runs:\n  quote between", expiry, "No run is open."],
    );
    assert_has(&folder.run(&["route", "log"], "").out, &["from open to asked", expiry]);
}

#[test]
fn the_examples_in_the_help_are_sound_declarations() {
    for verb in ["define-ontology", "define-protocol"] {
        let help = kqml(&["repl"], format!("/help {verb}\n")).clean();
        let example = help.split_once('\n').unwrap().1;
        assert!(example.contains(verb) && !kqml(&["route"], example).clean().contains("error"));
    }
}

#[test]
fn a_running_facilitator_is_not_given_declarations_by_the_flag() {
    kqml(&["repl", "--name", "ann", "--define", "fipa-request"], "").fails(2, "kqml serve");
}
