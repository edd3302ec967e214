//! Where a run of a protocol stands, for people to read.

use crate::conversation::declared::{Declarations, Played, Protocol, Referee, RunView};
use crate::conversation::is_from_facilitator;
use crate::message::Message;
use crate::syntax::Name;

/// The most moves that are listed as coming next.
const MAX_NEXT: usize = 12;

/// The state of one run of a declared protocol, and what may come next in it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The protocol.
    pub protocol: Name,
    /// The receiver of the message that moved it. For an open run, all its agents so far.
    pub agents: Vec<Name>,
    /// For an open run, the role of each of those agents.
    pub roles: Vec<Name>,
    /// For an open run, its conversation.
    pub conversation: Option<String>,
    /// The state that a move has just left. An `error` or `cancel` that breaks the run off is no move.
    pub from: Option<Name>,
    /// The state that it is in.
    pub state: Name,
    /// Whether it has ended.
    pub is_over: bool,
    /// The moves that leave the state, such as `seller: sorry`. A long list is cut, and says so.
    pub next: Vec<String>,
    /// Tells it from the other runs of one facilitator.
    pub(crate) run: u64,
}

impl Progress {
    fn new(protocol: &Protocol, from: Option<usize>, state: usize, is_over: bool) -> Self {
        let mut next = Vec::new();
        if !is_over {
            let moves = protocol.moves_from(state).take(MAX_NEXT);
            next.extend(moves.map(|(_, step)| protocol.describe(step)));
            let unlisted = protocol.states[state].moves.len() - next.len();
            if unlisted > 0 {
                next.push(format!("one of {unlisted} more moves"));
            }
        }
        let name = |state: usize| protocol.states[state].name.clone();
        let (from, state) = (from.map(name), name(state));
        Progress {
            protocol: protocol.name.clone(),
            agents: Vec::new(),
            roles: Vec::new(),
            conversation: None,
            from,
            state,
            is_over,
            next,
            run: 0,
        }
    }

    pub(super) fn of_move(receiver: &Name, played: &Played) -> Self {
        let Played { protocol, from, step, is_over, .. } = played;
        let progress = match step {
            Some(step) => Self::new(protocol, Some(*from), protocol.moves[*step].to, *is_over),
            None => Self::new(protocol, None, *from, true),
        };
        Progress { agents: vec![receiver.clone()], run: played.run.0, ..progress }
    }

    /// As `of_move`, with all the agents and their roles if the run is still open.
    pub(crate) fn after(receiver: &Name, played: &Played, referee: &Referee) -> Self {
        let moved = Self::of_move(receiver, played);
        match referee.run(played.run) {
            Some(run) => Progress { from: moved.from, ..Self::of_open(run) },
            None => moved,
        }
    }

    pub(super) fn of_open(run: RunView) -> Self {
        let mut progress = Self::new(&run.protocol, None, run.state, false);
        progress.run = run.id.0;
        progress.conversation = run.address.conversations().next();
        for (role, agent) in run.protocol.roles.iter().zip(run.agents) {
            if let Some(agent) = agent {
                progress.roles.push(role.clone());
                progress.agents.push(agent);
            }
        }
        progress
    }

    /// The `after` move that a notice of the facilitator's tells of.
    pub(super) fn of_expiry(notice: &Message, declarations: &Declarations) -> Option<Self> {
        let content = notice.content_expr()?;
        if !is_from_facilitator(notice) || !content.item(0)?.is("expired") {
            return None;
        }
        let protocol = declarations.protocol(&notice.performative().get("protocol")?.text())?;
        let state = |place| {
            let name = content.item(place)?.as_str();
            protocol.states.iter().position(|state| state.name == name)
        };
        let (from, to) = (state(1)?, state(2)?);
        let agents = Vec::from_iter(notice.recipient().map(Name::from));
        Some(Progress { agents, ..Self::new(protocol, Some(from), to, protocol.states[to].is_end) })
    }
}
