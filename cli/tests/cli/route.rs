//! `kqml route`

use serde_json::{Value, json};

use crate::{PRINTERS, json_lines, kqml};

fn column(output: &str, key: &str) -> Value {
    json_lines(output).iter().map(|line| line[key].clone()).collect()
}

#[test]
fn a_message_is_explained_in_words() {
    let expected = "\
ask-one: VERB  (<stdin>:2)
  :sender       ann                       who says it
  :receiver     bob                       who it is for
  :reply-with   q                         the label that answers will quote
  on the bus    request with normal priority
  channel       hierarchical, because no other routing rule fits
  delivered to  bob, because it is addressed by name

Still unanswered:
  q: ann waits for bob
";
    let output = kqml(&["route"], "\n(ask-one :sender ann :receiver bob :reply-with q)").clean();
    assert_eq!(output, expected.replace("VERB", kqml::Verb::AskOne.meaning()));
}

#[test]
fn json_follows_a_round_to_its_end() {
    let output = kqml(&["route", "--json"], PRINTERS).clean();
    let round: String = output.split_inclusive('\n').skip(4).collect();
    let delivered = json!([["shop-a", "shop-b", "shop-c"], ["Ag1"], ["Ag1"], [], ["Ag1"]]);
    assert_eq!(column(&round, "delivered_to"), delivered);
    let answers = json!([null, "prixJet", "prixJet", "prixJet", "prixJet"]);
    assert_eq!(column(&round, "answers"), answers);
    assert_eq!(column(&round, "message")[4]["metadata"]["performative"], "eos");
    assert_eq!(kqml(&["route", "--json"], PRINTERS).clean(), output);
}

#[test]
fn json_input_is_routed_as_its_kqml_is() {
    let json = kqml(&["convert", "--to", "json"], PRINTERS).clean();
    let [from_json, from_kqml] =
        [&json, PRINTERS].map(|input| kqml(&["route", "--json"], input).clean());
    for key in ["channel", "delivered_to", "answers"] {
        assert_eq!(column(&from_json, key), column(&from_kqml, key), "{key}");
    }
}

#[test]
fn a_reply_from_a_newcomer_is_tied_to_its_question() {
    let input = "(ask-all :sender ann :reply-with q :content (p ?x))
                 (tell :sender bob :in-reply-to q :content (p 1))";
    let output = kqml(&["route", "--json"], input).clean();
    assert_eq!(column(&output, "answers")[1], "q");
    assert_eq!(column(&output, "delivered_to")[1], json!(["ann"]));
}

#[test]
fn progress_refusals_and_failures_are_not_called_answers() {
    for (reply, effect, stays_open) in [
        ("agree", "its sender is at work", true),
        ("tell :acknowledgement t", "it only confirms receipt", true),
        ("refuse", "its sender has no answer to give", false),
        ("not-understood", "it reports a failure", false),
    ] {
        let input =
            format!("(cfp :sender m :receiver p :reply-with c) ({reply} :sender p :in-reply-to c)");
        let output = kqml(&["route"], input).clean();
        assert!(output.contains(&format!("replies to    c, which m asked: {effect}")), "{output}");
        assert!(
            !output.contains("\n  answers") && !output.contains("the agents give it"),
            "{output}"
        );
        assert_eq!(output.ends_with("c: m waits for p\n"), stays_open, "{output}");
    }
}

#[test]
fn with_json_open_questions_go_to_standard_error() {
    let run = kqml(&["route", "--json"], "(ask-one :sender ann :receiver bob :reply-with q)");
    assert_eq!((run.code, run.err.as_str()), (0, "Still unanswered:\n  q: ann waits for bob\n"));
    assert_eq!(json_lines(&run.out).len(), 1);
}

#[test]
fn route_and_lint_agree_that_nothing_is_owed_to_a_standing_or_cancelled_question() {
    let monitor = "(monitor :sender a :receiver b :reply-with q :content (p ?x))";
    let update = "(tell :sender b :receiver a :in-reply-to q :content (p 1))";
    let ask = "(achieve :sender a :receiver b :reply-with q :content (p 1))";
    let mut transcripts = vec![monitor.to_string(), format!("{monitor} {update} {update}")];
    for verb in ["cancel", "discard", "unachieve"] {
        transcripts.push(format!("{ask} ({verb} :sender a :receiver b :in-reply-to q)"));
    }
    for transcript in transcripts {
        kqml(&["route", "--json"], &transcript).clean();
        assert_eq!(kqml(&["lint", "--json"], &transcript).clean(), "", "{transcript}");
    }
}

#[test]
fn a_refusal_is_a_result() {
    let output =
        kqml(&["route", "--json"], "(tell :sender a :receiver b :priority urgent)").clean();
    assert_eq!(column(&output, "delivered_to"), json!([[], ["a"]]));
    assert_eq!(column(&output, "message")[1]["metadata"]["reason"], "invalid");
}

#[test]
fn the_first_rule_that_matches_decides() {
    let args = ["route", "--json", "--rule", "(:ontology a=b)=data", "--rule", "(tell . *)=local"];
    let input = "(tell :sender a :ontology a=b) (tell :sender a) (deny :sender a)";
    let channels = column(&kqml(&args, input).clean(), "channel");
    assert_eq!(channels, json!(["data", "local", "hierarchical"]));
}

#[test]
fn a_bad_rule_is_named() {
    for (rule, cause) in [
        ("(:ontology a=b)", "write FILTER=CHANNEL"),
        ("(:ontolgy a)=data", "filters have no key `ontolgy`"),
        ("()=bogus", "there is no channel `bogus`"),
    ] {
        kqml(&["route", "--rule", rule], "").fails(2, &format!("--rule {rule}: {cause}"));
    }
}
