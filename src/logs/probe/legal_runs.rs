//! Whole runs of a protocol, with every role made up.

use std::collections::HashSet;
use std::time::Duration;

use super::choices::Choices;
use super::error::Error;
use super::play::Play;
use super::player::{Player, message};
use super::routes::{self, UNREACHABLE};
use crate::conversation::declared::{Declarations, Referee};
use crate::logs::lint::{Code, Linter};
use crate::logs::recording::Record;
use crate::syntax::{Name, Performative};

/// How many messages are tried for one run, beyond those that its length needs.
const ATTEMPTS: u64 = 30_000;
/// After this many moves, a run makes for the nearest end.
const WANDERING: usize = 12;
/// How many moves a run may have beyond one for each state.
const MAX_DETOUR: usize = 300;

/// Makes up whole runs of a protocol, in which `lint` finds nothing. Each role is played by an agent
/// of that name, and a seed always gives the same runs.
///
/// ```
/// use kqml::{probe::LegalRuns, protocol::Declarations};
///
/// let mut runs = LegalRuns::new(&Declarations::stock(), "fipa-request", 7)?;
/// let run = runs.next_run()?;
/// assert_eq!(run[0].verb(), "request");
/// assert_eq!(run[1].get("in-reply-to"), run[0].get("reply-with"));
/// # Ok::<(), kqml::probe::Error>(())
/// ```
#[derive(Debug)]
pub struct LegalRuns {
    player: Player,
    to_end: Vec<u64>,
    has_succeeded: bool,
}

impl LegalRuns {
    /// The runs of the declared or stock protocol with this name.
    pub fn new(declarations: &Declarations, protocol: &str, seed: u64) -> Result<Self, Error> {
        let mut player = Player::new(declarations, protocol)?;
        player.choices = Choices::new(seed);
        let protocol = player.protocol.clone();
        let to_end = routes::to_end(&protocol, |step| step.template().is_some());
        let runs = LegalRuns { player, to_end, has_succeeded: false };
        if protocol.moves_from(protocol.start).all(|(place, _)| runs.to_end[place] == UNREACHABLE) {
            let why = "every way to an end has an `after`, and no time passes in a transcript";
            return Err(runs.error(why.into()));
        }
        Ok(runs)
    }

    /// The messages of another run. It fails if a bounded search finds none, as when an `:if` never holds.
    pub fn next_run(&mut self) -> Result<Vec<Performative>, Error> {
        // A protocol that is known to have runs deserves a longer search.
        let most =
            (ATTEMPTS + 100 * self.to_end.len() as u64) * if self.has_succeeded { 100 } else { 1 };
        self.player.attempts = 0;
        loop {
            // Runs that are over need not be remembered, since no label is given twice.
            self.player.referee =
                Referee::new(std::mem::take(&mut self.player.referee.declarations));
            match self.walk(most).and_then(|play| self.tidied(&play)) {
                Ok(run) => {
                    self.has_succeeded = true;
                    return Ok(run);
                }
                Err(why) if self.player.attempts >= most => return Err(self.error(why)),
                Err(_) => self.player.attempts += 20,
            }
        }
    }

    fn error(&self, why: String) -> Error {
        Error::NoRun { protocol: self.player.protocol.name().into(), why }
    }

    /// Makes moves up to an end, or says which one could not be made.
    fn walk(&mut self, most_attempts: u64) -> Result<Play, String> {
        let protocol = self.player.protocol.clone();
        let (mut play, mut why) = (Play::new(protocol.start), None);
        while !play.is_over {
            let mut moves = self.player.shuffled_moves(play.state);
            moves.retain(|&place| self.to_end[place] != UNREACHABLE);
            if play.lines.len() >= WANDERING {
                moves.sort_by_key(|&place| self.to_end[place]);
            }
            let has_moved = moves.into_iter().any(|place| {
                let is_made =
                    self.player.make(&mut play, place, Duration::ZERO, |_| true).is_some();
                if !is_made {
                    why = Some(&protocol.moves[place]);
                }
                is_made
            });
            let is_spent = why.is_some() && self.player.attempts >= most_attempts
                || play.lines.len() > protocol.states.len() + MAX_DETOUR;
            if !has_moved || is_spent && !play.is_over {
                return Err(why.map_or("it goes on and on".into(), |step| {
                    let (state, step) = (protocol.state_name(step.from), protocol.describe(step));
                    format!("in `{state}`, no message was found that fits `{step}`")
                }));
            }
        }
        Ok(play)
    }

    /// The messages of a run, without the labels that would make `lint` expect an answer in vain.
    fn tidied(&self, play: &Play) -> Result<Vec<Performative>, String> {
        let messages = || play.lines.iter().map(|it| it.message.performative());
        let quoted: HashSet<_> =
            play.lines.iter().filter_map(|it| it.message.reply_to()).map(Name::from).collect();
        let if_quoted = play.lines.iter().map(|line| match line.label() {
            Some(label) if quoted.contains(&Name::from(label)) => {
                line.message.performative().clone()
            }
            _ => line.message.performative().without("reply-with"),
        });
        let unlabelled = messages().map(|it| it.without("reply-with").without("in-reply-to"));
        self.linted(if_quoted.collect()).or_else(|why| {
            let whole = self.linted(messages().cloned().collect());
            whole.or_else(|_| self.linted(unlabelled.collect())).or(Err(why))
        })
    }

    fn linted(&self, run: Vec<Performative>) -> Result<Vec<Performative>, String> {
        let mut linter = Linter::new().declarations(&self.player.referee.declarations);
        let mut findings = Vec::new();
        for text in &run {
            let record = Record::new(message(text.clone(), Duration::ZERO), None, None, 1);
            findings.extend(linter.add_message(&record));
        }
        findings.extend(linter.unfinished());
        // The spelling of parameters is the declaration's own.
        match findings.into_iter().find(|it| it.code != Code::Misspelled) {
            Some(finding) => Err(format!("`lint` finds that {}", finding.problem)),
            None => Ok(run),
        }
    }
}
