//! `/help`

use kqml::Verb;
use kqml::message::{describe_fipa_act, describe_parameter};

use super::commands::COMMANDS;
use crate::outcome::{Outcome, Stop};
use crate::output::Output;
use crate::palette::CYAN;

/// What `/help` says of the words that have to do with declarations.
const DECLARING: [(&str, &str); 3] = [
    (
        "define-ontology",
        "define-ontology: declares what content may say, for messages with that :ontology
  (define-ontology :name printers :content (
    (class printer) (instance jet printer) (predicate price printer number)))\n",
    ),
    (
        "define-protocol",
        "define-protocol: declares who may say what and when, for messages with that :protocol
  (define-protocol :name quote :roles (buyer seller) :start open :end (done) :content (
    (open  (ask-one :sender buyer) asked)
    (asked (tell :sender seller) done)
    (asked (after 5) done)))\n",
    ),
    ("protocol", ":protocol: the protocol that the message follows; see /help define-protocol\n"),
];

pub fn show(topic: &str, out: &Output) -> Outcome<()> {
    if topic.is_empty() {
        out.text("Type a message, over as many lines as you like, such as\n")?;
        out.text("  (ask-one :sender a :receiver b :reply-with q1 :content (price jet ?p))\n")?;
        out.text(
            "To declare rules of your own, see /help define-ontology and /help define-protocol.\n",
        )?;
        out.text(
            "Tab completes verbs, parameters and names. Ctrl-C drops an unfinished message.\n\n",
        )?;
        for (name, arguments, meaning) in COMMANDS {
            let usage =
                out.palette.paint(CYAN, format_args!("{:23}", format!("/{name} {arguments}")));
            out.text(&format!("  {usage} {meaning}\n"))?;
        }
        return Ok(());
    }
    let parameter = topic.trim_start_matches(':');
    if let Some((_, help)) = DECLARING.iter().find(|(word, _)| word.eq_ignore_ascii_case(parameter))
    {
        return out.text(help);
    }
    let (verb, act) = (Verb::of(topic), describe_fipa_act(topic));
    // `request` and `subscribe` are both KQML's and FIPA's.
    if verb != Verb::Other {
        out.text(&format!("{}: {}\n", verb.as_str(), verb.meaning()))?;
    }
    match (act, describe_parameter(parameter)) {
        (Some(act), _) => out.text(&format!("{} (FIPA): {act}\n", topic.to_ascii_lowercase())),
        _ if verb != Verb::Other => Ok(()),
        (None, Some(meaning)) => out.text(&format!(":{parameter}: {meaning}\n")),
        (None, None) => {
            let verbs: Vec<_> = Verb::RESERVED.iter().map(|verb| verb.as_str()).collect();
            Err(Stop::Trouble(format!(
                "`{topic}` is not a reserved verb; those are: {}",
                verbs.join(", ")
            )))
        }
    }
}
