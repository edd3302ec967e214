//! The status that an agent reports of itself, as TRIPS modules do.

use crate::facilitator::context::Incoming;
use crate::facilitator::core::Core;
use crate::facilitator::updates::Update;
use crate::message::Verb;
use crate::syntax::Expr;

const MAX_STATUS_BYTES: usize = 1024;

/// Records a `module-status` or `component-status`. Returns whether the message is one of them.
pub(in crate::facilitator) fn note_status(core: &mut Core, incoming: &Incoming) -> bool {
    let Incoming { sender, message, .. } = incoming;
    let content = if message.verb() == Verb::Tell { message.content_expr() } else { None };
    let Some((content, head)) = content.and_then(|content| Some((content, content.item(0)?)))
    else {
        return false;
    };
    let (subject, status) = if head.is("module-status") {
        (Some(*sender), content.item(1))
    } else if head.is("component-status") {
        (
            content.get("who").map_or(Some(*sender), |who| core.find(&who.text())),
            content.get("what"),
        )
    } else {
        return false;
    };
    // With credentials, an agent can speak only of itself.
    if let Some(subject) = subject
        && (subject == *sender || core.settings.credentials.is_none())
        && let Some(agent) = core.directory.agent_mut(subject)
    {
        agent.status =
            status.filter(|own| own.as_str().len() <= MAX_STATUS_BYTES).map(Expr::to_buf);
        core.note_update(|| Update::Changed(subject));
    }
    true
}
