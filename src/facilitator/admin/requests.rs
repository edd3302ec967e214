//! `(request :receiver facilitator :content C)`.

use serde_json::Value;

use super::snapshot::Snapshot;
use super::{conversations, listings};
use crate::facilitator::admission::access::{require_admin, require_control};
use crate::facilitator::admission::check_group_names;
use crate::facilitator::context::{Handled, Incoming};
use crate::facilitator::core::Core;
use crate::facilitator::directory::to_name;
use crate::facilitator::effects::{ConnectionId, Effect};
use crate::facilitator::hooks::ClusterHooks;
use crate::facilitator::interests::Interests;
use crate::facilitator::observe::Observers;
use crate::facilitator::refusal::Refusal;
use crate::facilitator::updates::Update;
use crate::filter::Filter;
use crate::message::Verb;
use crate::syntax::{Expr, ExprBuf, Name, shorten};

const KNOWN: &str = "agents, members, stats, nodes, questions, runs, breakers, dead-letters, tap, \
    join, invite, leave, set-state, get-state, history, awaited, define-group, get-status";
const DEFAULT_HISTORY: usize = 100;

/// Acts on a request.
pub(in crate::facilitator) fn serve(
    core: &mut Core,
    interests: &Interests,
    observers: &mut Observers,
    cluster: Option<&dyn ClusterHooks>,
    request: &Incoming,
) -> Result<Handled, Refusal> {
    let content = request.message.content_expr().filter(|content| content.is_list());
    let Some((content, name)) = content.and_then(|list| Some((list, list.item(0)?.as_word()?)))
    else {
        return Err(Refusal::invalid(format!(
            "a request's :content is a list that starts with one of: {KNOWN}"
        )));
    };
    let state = || Snapshot { core, interests, observers, cluster };
    let has_trips_requests = core.settings.dialect.has_trips_requests;
    let name = Verb::bare(name).to_ascii_lowercase();
    let answer = match name.as_str() {
        "agents" => listings::agents(&state(), content.get("detail").is_some_and(Expr::is_true)),
        "members" => {
            let [group] = arguments(content, "(members GROUP)")?;
            let members = core.directory.groups().members(&group.text()).unwrap_or_default();
            ExprBuf::list(members.into_iter().map(|id| ExprBuf::from(core.name(id).as_str())))
        }
        "stats" => listings::stats(&state()),
        "nodes" => listings::nodes(&state()),
        "breakers" => listings::breakers(&state()),
        "questions" => {
            require_admin(core, request.from, "open questions")?;
            listings::questions(&state())
        }
        "runs" => {
            require_admin(core, request.from, "open runs")?;
            listings::runs(&state())
        }
        "dead-letters" => {
            require_admin(core, request.from, "dead letters")?;
            listings::dead_letters(&state())
        }
        "awaited" => {
            let is_awaited = is_awaited(core, content, request, cluster.is_some())?;
            ExprBuf::from(if is_awaited { "t" } else { "nil" })
        }
        "join" => {
            return conversations::join(core, cluster, content, request).map(|()| Handled::ok());
        }
        "invite" => {
            let [conversation, guest] = arguments(content, "(invite CONVERSATION AGENT)")?;
            conversations::invite(core, to_name(conversation)?, to_name(guest)?.as_str(), request)?;
            return Ok(Handled::ok());
        }
        "history" => history(core, content, request.message.sender())?,
        "get-state" => return get_state(core, content, request),
        "get-status" => {
            let statuses = listings::statuses(core);
            return Ok(show(core, request, "tell", &statuses));
        }
        "tap" => {
            require_admin(core, request.from, "a tap")?;
            let filter = content.item(1).map_or_else(|| Ok(Filter::any()), Filter::from_expr)?;
            return observers.add_tap(core, request, filter).map(|()| Handled::ok());
        }
        "exit" | "chdir" | "start-module" => {
            require_control(core, request.from, &name)?;
            core.effects.push(Effect::Control(ConnectionId(request.from), request.message.clone()));
            return Ok(Handled::Accepted);
        }
        "dump-registry" if has_trips_requests => {
            let agents = listings::agents(&state(), true);
            return Ok(show(core, request, "reply", &agents));
        }
        "dump-subscriptions" if has_trips_requests => {
            let subscriptions = listings::subscriptions(core, interests);
            return Ok(show(core, request, "reply", &subscriptions));
        }
        "hide-window" | "show-window" if has_trips_requests => return Ok(Handled::ok()),
        "stop-module" if has_trips_requests => {
            return Err(Refusal::invalid("stop-module is not implemented"));
        }
        name => return change(core, name, content, request).map(|()| Handled::ok()),
    };
    Ok(Handled::Answered(answer))
}

/// Sends an answer that TRIPS modules expect even when their request has no label.
fn show(core: &mut Core, request: &Incoming, verb: &str, content: &ExprBuf) -> Handled {
    let to = request.return_address();
    core.notify(&to, to.with_content(verb, content.as_expr()));
    Handled::Accepted
}

/// The arguments after a request's name, which must be exactly as in `usage`.
fn arguments<'a, const N: usize>(content: Expr<'a>, usage: &str) -> Result<[Expr<'a>; N], Refusal> {
    let given: Vec<_> = content.items().skip(1).take(N + 1).collect();
    given.try_into().map_err(|_| Refusal::invalid(format!("write {usage}")))
}

/// Acts on the requests that change conversations and groups.
fn change(
    core: &mut Core,
    name: &str,
    content: Expr<'_>,
    request: &Incoming,
) -> Result<(), Refusal> {
    let asker = request.message.sender();
    let (channels, journal) = core.router.channels_mut();
    let conversations = &mut channels.collaboration;
    let update = match name {
        "leave" => {
            let [conversation] = arguments(content, "(leave CONVERSATION)")?;
            conversations.leave(&conversation.text(), asker, journal);
            Update::Changed(request.sender)
        }
        "set-state" => {
            let [conversation, key, value] =
                arguments(content, "(set-state CONVERSATION KEY VALUE)")?;
            let (key, value) = (to_name(key)?, value.as_str().into());
            conversations.set_state(&conversation.text(), asker, key.as_str(), value, journal)?;
            Update::State { conversation: to_name(conversation)?, key }
        }
        "define-group" => define_group(core, content, request)?,
        _ => {
            let name = shorten(name, 40);
            return Err(Refusal::invalid(format!(
                "the facilitator has no request {name}; it has: {KNOWN}"
            )));
        }
    };
    core.note_update(|| update);
    Ok(())
}

fn define_group(core: &mut Core, content: Expr<'_>, request: &Incoming) -> Result<Update, Refusal> {
    // Without credentials anyone may join any group, so there is nothing to guard.
    if core.settings.credentials.is_some() {
        require_admin(core, request.from, "a group to be defined")?;
    }
    let usage = || Refusal::invalid("write (define-group GROUP [:parent GROUP])");
    let name = to_name(content.item(1).ok_or_else(usage)?)?;
    let parent = content.get("parent").map(to_name).transpose()?;
    let both: Vec<Name> = [name.clone()].into_iter().chain(parent.clone()).collect();
    check_group_names(core, &both)?;
    core.directory.define_group(&name, parent.as_ref())?;
    Ok(Update::Group { name, parent })
}

/// Whether an answer from the request's sender may still be wanted. In doubt, it is.
fn is_awaited(
    core: &Core,
    content: Expr<'_>,
    request: &Incoming,
    has_nodes: bool,
) -> Result<bool, Refusal> {
    let asker = content.item(1).ok_or_else(|| Refusal::invalid("write (awaited ASKER [LABEL])"))?;
    let Some(asker) = core.find(&asker.text()) else { return Ok(false) };
    let Some(label) = content.item(2) else { return Ok(true) };
    let is_tracked_here = match asker == core.me {
        true => !has_nodes,
        false => core.connection_of(asker).is_some() && !core.is_durable(asker),
    };
    Ok(!is_tracked_here
        || !core.settings.dialect.keeps_questions
        || core.is_durable(request.sender)
        || !core.router.questions().all_under(request.sender, &label.text()).is_empty())
}

fn get_state(core: &mut Core, content: Expr<'_>, request: &Incoming) -> Result<Handled, Refusal> {
    let [conversation, key] = arguments(content, "(get-state CONVERSATION KEY)")?;
    let conversations = &core.router.channels().collaboration;
    let value = conversations.state(&conversation.text(), request.message.sender(), &key.text())?;
    if let Some(text) = value.and_then(Value::as_str) {
        return Ok(Handled::Answered(text.parse().unwrap_or_else(|_| ExprBuf::string(text))));
    }
    let to = request.return_address();
    let sorry = to.begin("sorry").key("comment").string("that key has no value").finish_message();
    core.notify(&to, sorry);
    Ok(Handled::Accepted)
}

fn history(core: &Core, content: Expr<'_>, asker: &str) -> Result<ExprBuf, Refusal> {
    let channels = core.router.channels();
    let messages = match ["conversation", "topic", "channel"].map(|key| content.get(key)) {
        [Some(conversation), None, None] => {
            channels.collaboration.history(&conversation.text(), asker)?
        }
        [None, Some(topic), None] => channels.pubsub.history(&topic.text(), core.now),
        [None, None, Some(channel)] if channel.text().eq_ignore_ascii_case("data") => {
            channels.data.history(asker)
        }
        _ => {
            return Err(Refusal::invalid(
                "ask for the history of one :conversation, one :topic or :channel data",
            ));
        }
    };
    let last = content.get("last").map_or(Ok(DEFAULT_HISTORY), |count| count.text().parse());
    let last = last.map_err(|_| Refusal::invalid(":last is a whole number"))?;
    Ok(listings::messages(&messages[messages.len().saturating_sub(last)..]))
}
