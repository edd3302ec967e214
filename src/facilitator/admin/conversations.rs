//! Joining conversations, and inviting others to them. Invitations matter only with credentials.

use crate::conversation::Failure;
use crate::facilitator::admission::access::{entry, is_admin};
use crate::facilitator::context::Incoming;
use crate::facilitator::core::Core;
use crate::facilitator::directory::to_name;
use crate::facilitator::hooks::ClusterHooks;
use crate::facilitator::refusal::Refusal;
use crate::facilitator::updates::Update;
use crate::syntax::{Expr, Name};

/// Acts on `(join CONVERSATION [:new t])`.
pub(super) fn join(
    core: &mut Core,
    cluster: Option<&dyn ClusterHooks>,
    content: Expr<'_>,
    request: &Incoming,
) -> Result<(), Refusal> {
    let (conversation, must_be_new) = match content.items().skip(1).take(4).collect::<Vec<_>>()[..]
    {
        [conversation] => (to_name(conversation)?, false),
        [conversation, key, value] if key.is(":new") => (to_name(conversation)?, value.is_true()),
        _ => return Err(Refusal::invalid("write (join CONVERSATION [:new t])")),
    };
    let (name, asker) = (conversation.as_str(), request.message.sender());
    if must_be_new && core.router.channels().collaboration.exists(name) {
        return Err(Refusal::name_taken(format!("the conversation {name} has begun already")));
    }
    let has_credentials = core.settings.credentials.is_some();
    let is_admin = is_admin(core, request.from);
    if has_credentials && !is_admin {
        check_welcome(core, cluster, name, request)?;
    }
    let (channels, journal) = core.router.channels_mut();
    // An admin enters others' conversations by its right alone, which it may lose.
    if has_credentials && !(is_admin && channels.collaboration.exists(name)) {
        // With an invitation of its own, it can come back after it has left.
        let key = channels.collaboration.join_as_guest(name, asker, journal)?;
        core.note_update(|| Update::State { conversation, key });
    } else {
        channels.collaboration.join(name, asker, journal)?;
    }
    core.note_update(|| Update::Changed(request.sender));
    Ok(())
}

/// Checks that the sender of `request` has been invited to a conversation, or would begin it.
fn check_welcome(
    core: &Core,
    cluster: Option<&dyn ClusterHooks>,
    conversation: &str,
    request: &Incoming,
) -> Result<(), Refusal> {
    // Its name is only lent to it, so an invitation to that name may be meant for someone else.
    if core.directory.is_confined(request.from) {
        return Err(Refusal::not_authorized("only a registered agent may join a conversation"));
    }
    let (conversations, asker) = (&core.router.channels().collaboration, request.message.sender());
    if conversations.is_invited(conversation, asker) {
        return Ok(());
    }
    if conversations.exists(conversation) {
        return Err(Refusal::not_authorized(format!(
            "{asker} is not invited to the conversation {conversation}; \
             a participant has to request (invite {conversation} {asker})"
        )));
    }
    if cluster.is_some_and(|cluster| cluster.nodes(core).iter().any(|node| !node.is_up)) {
        let why = format!("a node is out of reach, and may have a conversation {conversation}");
        return Err(Failure::SendFailed(why).into());
    }
    Ok(())
}

/// Acts on `(invite CONVERSATION AGENT)`.
pub(super) fn invite(
    core: &mut Core,
    conversation: Name,
    guest: &str,
    request: &Incoming,
) -> Result<(), Refusal> {
    let host = request.message.sender();
    core.router.channels().collaboration.participants(conversation.as_str(), host)?;
    if core.directory.groups().exists(guest) {
        return Err(Refusal::invalid(format!("{guest} is a group; invite each of its members")));
    }
    if entry(core, guest).is_none() && core.find(guest).is_none() {
        return Err(Refusal::of(guest, &Failure::UnknownAgent));
    }
    let (channels, journal) = core.router.channels_mut();
    let key = channels.collaboration.invite(conversation.as_str(), host, guest, journal)?;
    core.note_update(|| Update::State { conversation, key });
    Ok(())
}
