//! The table of agents: what the history has counted, and how each agent is now.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::describe::printable;
use super::history::History;
use super::shared::Shared;
use super::state;
use crate::logs::report::{AgentRow, short};
use crate::syntax::Name;

/// How the table is sorted.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Order {
    sort: Option<String>,
    descending: bool,
}

#[derive(Default)]
struct Agent {
    counts: Option<AgentRow>,
    has_left: bool,
    /// The columns that a live facilitator gives.
    live: Map<String, Value>,
}

/// Each agent that has been seen or is connected.
pub(super) struct Agents(IndexMap<Name, Agent>);

impl Agents {
    /// `counts` are the survey's.
    pub fn of(shared: &Shared, history: &History, counts: Vec<AgentRow>) -> Self {
        let mut agents = IndexMap::<Name, Agent>::new();
        for row in counts {
            let name = printable(&row.name);
            let agent = agents.entry(Name::from(&*name)).or_default();
            agent.has_left = history.survey.has_left(&row.name);
            agent.counts = Some(AgentRow { name, ..row });
        }
        for live in shared.hub.iter().flat_map(|hub| state::agents(hub)) {
            let name = Name::from(&*short(live["name"].as_str().unwrap_or_default()));
            if let Value::Object(live) = live {
                agents.entry(name).or_default().live = live;
            }
        }
        Agents(agents)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// The rows. Agents that lack the column come last, whichever way it is sorted.
    pub fn sorted(&self, order: &Order) -> impl Iterator<Item = Value> {
        let key = |agent: &Agent| sort_key(&agent.columns()[order.sort.as_ref()?]);
        let mut agents: Vec<_> = self.0.values().map(|agent| (key(agent), agent)).collect();
        agents.sort_by(|(one, _), (other, _)| match (one, other) {
            (Some(one), Some(other)) => {
                let ascending = one.0.total_cmp(&other.0).then_with(|| one.1.cmp(&other.1));
                if order.descending { ascending.reverse() } else { ascending }
            }
            _ => one.is_none().cmp(&other.is_none()),
        });
        agents.into_iter().map(|(_, agent)| agent.columns())
    }
}

impl Agent {
    fn columns(&self) -> Value {
        let mut columns = json!(self.counts);
        if let Some(AgentRow { answered, declined, failed, unanswered, .. }) = self.counts {
            columns["asked"] = (answered + declined + failed + unanswered).into();
        }
        columns["has_left"] = (self.has_left && self.live.is_empty()).into();
        for (column, value) in &self.live {
            columns[column] = value.clone();
        }
        columns
    }
}

/// A cell's size and its text, by which it is sorted.
fn sort_key(cell: &Value) -> Option<(f64, String)> {
    Some(match cell {
        Value::Null => return None,
        Value::Bool(is_so) => (f64::from(*is_so), String::new()),
        Value::Number(number) => (number.as_f64()?, String::new()),
        Value::Object(_) => (cell["count"].as_f64()?, String::new()),
        Value::String(text) => (0.0, text.to_lowercase()),
        Value::Array(_) => (0.0, cell.to_string().to_lowercase()),
    })
}
