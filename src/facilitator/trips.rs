//! The ways in which the facilitator differs when it stands in for that of TRIPS.

use super::Facilitator;
use super::notices::{Refusal, ReturnAddress};
use crate::syntax::{ExprBuf, Writer};

const REQUESTS: [&str; 5] =
    ["dump-registry", "dump-subscriptions", "hide-window", "show-window", "stop-module"];

#[derive(Clone, Copy, Debug)]
pub(crate) struct TripsWays {
    /// Whether connections from this machine may launch programs.
    pub allow_exec: bool,
}

impl Facilitator {
    /// TRIPS modules give their own meanings to parameters such as `:timeout`.
    #[inline]
    pub(super) fn forgiving<T: Default>(&self, read: Result<T, Refusal>) -> Result<T, Refusal> {
        read.or_else(|refusal| self.settings.trips.map(|_| T::default()).ok_or(refusal))
    }

    pub(super) fn is_trips_request(&self, name: &str) -> bool {
        self.settings.trips.is_some() && REQUESTS.contains(&name)
    }

    pub(super) fn serve_trips_request(
        &mut self,
        name: &str,
        to: &ReturnAddress,
    ) -> Result<(), Refusal> {
        let dump = match name {
            "stop-module" => return Err(Refusal::invalid("stop-module is not implemented")),
            "dump-registry" => self.list_agents(true),
            "dump-subscriptions" => self.list_subscriptions(),
            _ => {
                self.reply_ok(to);
                return Ok(());
            }
        };
        // A dump is asked for in order to be seen, so it comes even without a label.
        self.notify(to, to.reply(dump.as_expr()));
        Ok(())
    }

    /// Cut short where it would no longer fit in an answer.
    fn list_subscriptions(&self) -> ExprBuf {
        let mut list = Writer::new();
        list.open();
        for (id, agent) in self.agents.by_age() {
            for held in agent.subscriptions.by_number.values() {
                if list.len() > super::requests::MAX_ANSWER_BYTES {
                    return list.word("...").finish();
                }
                list.open()
                    .atom(self.router.name(id).as_str())
                    .string(held.filter.as_str())
                    .close();
            }
        }
        list.finish()
    }
}
