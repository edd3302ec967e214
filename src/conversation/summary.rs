//! The notices that end a question. The `eos` that closes a round lists who answered, who declined
//! and who failed.

use super::FACILITATOR;
use super::address::ReplyAddress;
use super::declared::Violation;
use super::failure::Failure;
use super::intent::is_from_facilitator;
use super::reply::Ending;
use crate::syntax::{Name, Performative, shorten};

/// Comments quote names and labels, which can be of any length.
const MAX_COMMENT_CHARACTERS: usize = 1200;

const PLAIN_ENDINGS: [(&str, Ending); 2] =
    [("answered", Ending::Answered), ("declined", Ending::Declined)];

/// The message that closes a round with these endings.
pub(crate) fn write_summary(to: &ReplyAddress, endings: &[(Name, Ending)]) -> Performative {
    let mut eos = to.begin("eos", Some(FACILITATOR));
    for (key, wanted) in PLAIN_ENDINGS {
        let names = endings.iter().filter(|(_, ending)| *ending == wanted);
        eos.key(key).list(names, |list, (name, _)| list.atom(name.as_str()));
    }
    eos.key("failed").open();
    for (name, ending) in endings {
        let Ending::Failed(failure) = ending else { continue };
        eos.open().atom(name.as_str()).word(failure.reason());
        if !failure.comment().is_empty() {
            eos.string(failure.comment());
        }
        eos.close();
    }
    eos.finish_message()
}

/// The `error` that ends a direct question whose responder has failed, or whose reply was lost.
pub(crate) fn write_error(
    to: &ReplyAddress,
    (responder, failure): (&Name, &Failure),
    is_reply_lost: bool,
) -> Performative {
    let comment = match failure {
        Failure::Violation(violation) => {
            let mut error = to.begin("error", Some(FACILITATOR));
            violation.write(error.key("agent").atom(responder.as_str()));
            return error.finish_message();
        }
        Failure::MailboxFull if is_reply_lost => {
            format!("{responder}: a reply from it was lost, because your mailbox was full")
        }
        _ if is_reply_lost => format!("{responder}: a reply from it was lost: {failure}"),
        _ => format!("{responder}: {failure}"),
    };
    let mut error = to.begin("error", Some(FACILITATOR));
    error.key("reason").word(failure.reason()).key("agent").atom(responder.as_str());
    error.key("comment").string(&shorten(&comment, MAX_COMMENT_CHARACTERS));
    error.finish_message()
}

/// The message that ends a question for which there was nobody to ask.
pub(crate) fn no_provider(to: &ReplyAddress) -> Performative {
    to.begin("sorry", Some(FACILITATOR)).key("reason").word("no-provider").finish_message()
}

/// The endings that `message` lists, if it is the facilitator's `eos` that closes a round.
pub(crate) fn read_summary(message: &crate::message::Message) -> Option<Vec<(Name, Ending)>> {
    if message.verb() != crate::message::Verb::Eos || !is_from_facilitator(message) {
        return None;
    }
    let text = message.performative();
    let mut endings = Vec::new();
    for (key, ending) in PLAIN_ENDINGS {
        for name in text.get(key)?.items() {
            endings.push((Name::from(&*name.text()), ending.clone()));
        }
    }
    for entry in text.get("failed")?.items() {
        let [name, reason, comment] =
            [0, 1, 2].map(|at| entry.item(at).map(|item| item.text()).unwrap_or_default());
        let violation = Violation::from_reason(&reason, &comment).map(Box::new);
        let failure = Failure::from_reason(&reason, &comment)
            .or(violation.map(Failure::Violation))
            .unwrap_or(Failure::Remote(reason.into()));
        endings.push((Name::from(&*name), Ending::Failed(failure)));
    }
    Some(endings)
}
