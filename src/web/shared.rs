//! The history and its selections, as all requests share them.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use hashlink::LruCache;

use super::history::History;
use super::selection::{Selection, Wanted};
use crate::net::http::{HttpError, run_blocking};
use crate::net::lock;
use crate::net::server::Hub;

const MAX_SELECTIONS: usize = 8;
/// How many entries a selection looks at before it lets the history take in new traffic.
const SLICE: usize = 2000;
/// The pause between takings, so that traffic comes in batches.
const PAUSE: Duration = Duration::from_millis(50);

pub(super) struct Shared {
    /// Tells this process from the next, whose numbers start again.
    pub run: String,
    /// The facilitator, unless this shows a file.
    pub hub: Option<Arc<Hub>>,
    history: Mutex<History>,
    /// The latest selections. Each is locked before the history is.
    selections: Mutex<LruCache<Wanted, Arc<Mutex<Selection>>>>,
}

impl Shared {
    pub fn new(history: History, hub: Option<Arc<Hub>>) -> Arc<Self> {
        Arc::new(Shared {
            run: uuid::Uuid::new_v4().to_string(),
            hub,
            history: Mutex::new(history),
            selections: Mutex::new(LruCache::new(MAX_SELECTIONS)),
        })
    }

    /// The history, with all that the facilitator has seen so far. This blocks.
    pub fn history(&self) -> MutexGuard<'_, History> {
        let mut history = lock(&self.history);
        if let Some(hub) = &self.hub {
            for sighting in hub.with(|facilitator, _| facilitator.take_sightings()) {
                history.add_sighting(sighting);
            }
        }
        history
    }

    /// Takes in the facilitator's traffic as it comes, whether or not a page is open.
    pub async fn follow(self: Arc<Self>, hub: Arc<Hub>) {
        loop {
            hub.wait_for_sightings().await;
            let shared = self.clone();
            _ = run_blocking(move || drop(shared.history())).await;
            tokio::time::sleep(PAUSE).await;
        }
    }

    /// Brings a selection up to date, and lends it to `look`. This blocks.
    pub fn select<T>(
        &self,
        wanted: &Wanted,
        look: impl FnOnce(&History, &Selection) -> T,
    ) -> Result<T, HttpError> {
        let selection = self.selection(wanted)?;
        let mut selection = lock(&selection);
        let mut goal = None;
        loop {
            let history = self.history();
            let mut whole_after = u64::MAX;
            if let (Some(hub), Some(filter)) = (&self.hub, &selection.filter) {
                whole_after = hub.with(|facilitator, now| facilitator.focus_feed(filter, now));
            }
            selection.advance(&history, SLICE, whole_after);
            if selection.seen >= *goal.get_or_insert(history.last) {
                selection.review(&history);
                return Ok(look(&history, &selection));
            }
        }
    }

    fn selection(&self, wanted: &Wanted) -> Result<Arc<Mutex<Selection>>, HttpError> {
        let mut selections = lock(&self.selections);
        if let Some(selection) = selections.get(wanted) {
            return Ok(selection.clone());
        }
        let selection = Arc::new(Mutex::new(Selection::new(&self.history(), wanted)?));
        selections.insert(wanted.clone(), selection.clone());
        Ok(selection)
    }
}
