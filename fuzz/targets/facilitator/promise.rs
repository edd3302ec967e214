//! The promise, checked against the mail that each client really read.

use std::time::Duration;

use kqml::{Message, Verb};

use super::compose::Bound;
use super::world::{Record, Sent, number_of};

/// How long a reply after the deadline is held back.
const LATE_FOR: Duration = Duration::from_secs(600);

pub fn check(record: &Record) {
    for (client, at) in &record.garbled {
        let client = &record.clients[*client];
        let is_told = client.mail.iter().any(|mail| is_failure(mail) && mail.timestamp() == *at);
        assert!(is_told || client.lost_mail, "bad text got no error");
    }
    for (number, sent) in record.sent.iter().enumerate() {
        // An `error` or `sorry` is never answered.
        if matches!(sent.draft.verb, "error" | "sorry") {
            continue;
        }
        let outcome =
            is_delivered_or_refused(record, number).and_then(|()| ends_once(record, sent));
        if let Err(fault) = outcome {
            let story: Vec<_> =
                record.sent.iter().map(|each| (each.client, &each.draft.text)).collect();
            let mail = &record.clients[sent.client].mail;
            panic!("{} {fault}\nsent: {story:#?}\nits sender read: {mail:#?}", sent.draft.text);
        }
    }
}

fn require(holds: bool, fault: &'static str) -> Result<(), &'static str> {
    if holds { Ok(()) } else { Err(fault) }
}

fn reason(mail: &Message) -> &str {
    mail.performative().get("reason").map_or("", |reason| reason.as_str())
}

fn is_passed_back(mail: &Message) -> bool {
    mail.sender() == "facilitator" && mail.performative().get("from").is_some()
}

fn is_notice(mail: &Message) -> bool {
    mail.sender() == "facilitator" && !is_passed_back(mail)
}

/// An `eos` is one too, since it lists who was not reached.
fn is_failure(mail: &Message) -> bool {
    is_notice(mail) && matches!(mail.verb(), Verb::Error | Verb::Sorry | Verb::Eos)
}

/// The failures that a message caused: at once, or later too if it is tried again.
fn failures<'a>(record: &'a Record, sent: &'a Sent) -> impl Iterator<Item = &'a Message> {
    record.clients[sent.client].mail.iter().filter(|mail| is_failure(mail)).filter(|mail| {
        mail.timestamp() == sent.at || sent.draft.has_retries && mail.timestamp() > sent.at
    })
}

fn is_delivered_or_refused(record: &Record, number: usize) -> Result<(), &'static str> {
    let sent = &record.sent[number];
    let (draft, client) = (&sent.draft, &record.clients[sent.client]);
    let is_delivered = record.delivered.contains(&number);
    // Retries end, untold, when their sender's input does.
    if client.lost_mail || draft.has_retries && client.left_early {
        return Ok(());
    }
    // A question that its asker has called off is owed nothing more.
    let mut later = record.sent[number + 1..].iter();
    if draft.label.as_deref() == Some("shared") && later.any(|it| it.draft.verb == "discard") {
        return Ok(());
    }
    let is_question = draft.label.is_some()
        && !draft.is_label_wrapped
        && draft.bound == Bound::Unaddressed
        && (draft.has_timeout || !matches!(draft.verb, "tell" | "untell" | "reply" | "eos"));
    let is_answer = draft.answers.is_some();
    let is_excused = match draft.bound {
        // A round's own `eos` stands for those of its agents.
        _ if is_answer && (sent.was_late || draft.verb == "eos") => true,
        Bound::Facilitator => !sent.was_awaited,
        Bound::Unaddressed if is_answer && sent.may_be_piped => true,
        Bound::Unaddressed | Bound::Everyone => sent.was_unwanted && !is_question,
        Bound::Name(_) | Bound::Providers => false,
    };
    // A question that fails before it is read is withdrawn. Its end says so, unless its asker has left.
    let may_be_withdrawn = draft.label.is_some() || draft.bound == Bound::Providers;
    let is_its_end = |mail: &Message| is_failure(mail) && mail.reply_to() == draft.label.as_deref();
    let is_withdrawn =
        may_be_withdrawn && (client.left_early || client.mail.iter().any(is_its_end));
    let is_refused = failures(record, sent).next().is_some() || is_withdrawn;
    require(is_delivered || is_refused || is_excused, "was neither delivered nor refused")?;

    let Some(receipt) = draft.receipt.as_deref() else { return Ok(()) };
    let under_receipt = || client.mail.iter().filter(|mail| mail.reply_to() == Some(receipt));
    let receipts = under_receipt().filter(|mail| mail.verb() == Verb::Reply).count();
    let is_labelled = |mail: &Message| {
        mail.reply_to()
            .is_some_and(|label| label == receipt || Some(label) == draft.label.as_deref())
    };
    require(receipts <= 1, "got two receipts")?;
    // Mail that has been accepted comes back if its receiver leaves without reading it.
    let verdicts = under_receipt().filter(|mail| reason(mail) != "disconnected").count();
    require(receipts == 0 || verdicts == 1, "was both accepted and refused")?;
    require(
        receipts == 1 || failures(record, sent).any(is_labelled),
        "got neither its receipt nor a failure under its label",
    )
}

fn is_round(sent: &Sent) -> bool {
    let asks_everyone = matches!(sent.draft.verb, "ask-all" | "stream-all");
    matches!(sent.draft.verb, "broker-all" | "recruit-all")
        || sent.is_for_group && (asks_everyone || sent.draft.has_timeout)
        || asks_everyone && sent.draft.bound == Bound::Unaddressed && !sent.may_be_piped
}

fn ends_once(record: &Record, sent: &Sent) -> Result<(), &'static str> {
    let (draft, client) = (&sent.draft, &record.clients[sent.client]);
    let has_deadline = draft.has_timeout || is_round(sent) || draft.bound == Bound::Providers;
    // Under the shared label, there is no telling which question a message belongs to.
    let Some(label) = draft.label.as_deref().filter(|label| has_deadline && *label != "shared")
    else {
        return Ok(());
    };
    let thread: Vec<_> = client.mail.iter().filter(|mail| mail.reply_to() == Some(label)).collect();
    let origin = |mail: &Message| {
        number_of(mail)
            .map(|number| &record.sent[number])
            .filter(|answer| answer.draft.answers.as_deref() == Some(label))
    };
    // Anyone may quote a label, but only these settle anything.
    let is_answer =
        |mail: &&&Message| is_passed_back(mail) || origin(mail).is_some_and(|own| own.was_awaited);
    let answers = thread.iter().filter(is_answer).count();
    // The facilitator's `(ok)` to a standing question is only its first reply.
    let is_standing = matches!(draft.verb, "subscribe" | "monitor");
    let is_end = |mail: &Message| if is_standing { is_failure(mail) } else { is_notice(mail) };
    require(thread.iter().filter(|mail| is_end(mail)).count() <= 1, "was closed twice")?;

    let Some(place) = thread.iter().position(|mail| is_end(mail)) else {
        // A wrapper is refused under its own label.
        let is_refused = draft.is_label_wrapped && failures(record, sent).next().is_some();
        let is_settled = !thread.is_empty() && !is_round(sent);
        return require(is_settled || is_refused || client.left_early, "never ended");
    };
    let (end, after) = (thread[place], &thread[place + 1..]);
    // An answer that is itself a question may be sent again, if it asks for retries.
    let is_retry = |mail: &Message| {
        origin(mail).is_some_and(|own| own.draft.has_retries)
            && thread[..place].iter().any(|first| number_of(first) == number_of(mail))
    };
    require(
        !after.iter().any(|mail| is_answer(&mail) && !is_retry(mail)),
        "was closed ahead of an answer",
    )?;
    // A direct stream can fail after some rows, and a round is cut short when its asker loses its name.
    let may_have_answers = end.verb() == Verb::Eos
        || is_standing
        || draft.text.contains("(stream-all ")
        || end
            .performative()
            .get("comment")
            .is_some_and(|text| text.text().starts_with("the asker"));
    require(answers == 0 || may_have_answers, "was both answered and failed")?;

    let is_late = |mail: &&Message| {
        draft.bound == Bound::Name(mail.sender().into())
            && mail.recipient() == end.recipient()
            && origin(mail).is_some_and(|own| {
                own.era == sent.era && own.at > end.timestamp() && own.at.since(sent.at) < LATE_FOR
            })
    };
    // An answer that came too late is itself refused with `timeout`, and was never asked.
    let has_timed_out = reason(end) == "timeout" && end.timestamp() > sent.at;
    require(!(has_timed_out && thread.iter().any(is_late)), "was answered after its time-out")
}
