//! `/help`

use kqml::Verb;
use kqml::message::describe_parameter;

use super::commands::COMMANDS;
use crate::outcome::{Outcome, Stop};
use crate::output::{CYAN, Output};

pub fn show(topic: &str, out: &Output) -> Outcome<()> {
    if topic.is_empty() {
        out.text("Type a message, over as many lines as you like, such as\n")?;
        out.text("  (ask-one :sender a :receiver b :reply-with q1 :content (price jet ?p))\n")?;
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
    match (Verb::of(topic), describe_parameter(parameter)) {
        (Verb::Other, Some(meaning)) => out.text(&format!(":{parameter}: {meaning}\n")),
        (Verb::Other, None) => {
            let verbs: Vec<_> = Verb::RESERVED.iter().map(|verb| verb.as_str()).collect();
            Err(Stop::Trouble(format!(
                "`{topic}` is not a reserved verb; those are: {}",
                verbs.join(", ")
            )))
        }
        (verb, _) => out.text(&format!("{}: {}\n", verb.as_str(), verb.meaning())),
    }
}
