//! Sequence diagrams of a log, or of what a [`Session`](crate::facilitator::Session) has played,
//! and [state diagrams](states) of protocols.
//!
//! ```
//! use kqml::diagram::{Diagram, Format};
//! use kqml::{Timestamp, facilitator::Session};
//!
//! let (mut session, mut diagram) = (Session::new(Timestamp::UNIX_EPOCH), Diagram::new());
//! diagram.add(&session.play("(ask-one :sender a :receiver b :reply-with q :content (price ?p))".parse()?));
//! assert!(diagram.draw(Format::Mermaid).contains("no answer"));
//! # Ok::<(), kqml::Diagnostic>(())
//! ```

mod caption;
mod mermaid;
mod picture;
mod playback;
pub(crate) mod remarks;
mod rows;
mod states;
mod svg;
mod text;

pub use caption::describe_reply;
pub use states::states;
#[cfg(feature = "web")]
pub(crate) use {
    caption::{Tone, caption},
    picture::{Arrow, Lanes, MAX_LANES},
    rows::has_room,
};

use crate::conversation::declared::Declarations;
use crate::facilitator::Trace;
use crate::filter::Filter;
use crate::logs::recording::Event;
use picture::Picture;
use playback::Playback;
use rows::Selection;

/// How a diagram is drawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// Lines for a terminal.
    #[non_exhaustive]
    Text {
        /// The columns that there is room for.
        width: usize,
        /// Whether to use the terminal's colours.
        is_coloured: bool,
    },
    /// The source of a Mermaid diagram.
    Mermaid,
    /// An SVG file that needs nothing else.
    Svg,
}

impl Format {
    /// Lines for a terminal of this width.
    pub fn text(width: usize, is_coloured: bool) -> Self {
        Format::Text { width, is_coloured }
    }
}

/// Who said what to whom, with each reply tied to its question. It holds 100,000 messages, and
/// says how many more there were.
#[derive(Debug, Default)]
pub struct Diagram {
    playback: Playback,
    selection: Selection,
    shows_times: bool,
}

impl Diagram {
    /// An empty diagram.
    pub fn new() -> Self {
        Self::default()
    }

    /// Shows only the messages that pass `filter`, of those added from now on.
    #[must_use]
    pub fn filter(mut self, filter: Filter) -> Self {
        self.selection.filter = Some(filter);
        self
    }

    /// Shows only what has this label or `:conversation`, and all that it caused: its answers,
    /// what the facilitator passes on or refuses, and what an agent asks while it owes an answer.
    #[must_use]
    pub fn label(mut self, label: &str) -> Self {
        self.selection.label = Some(label.into());
        self
    }

    /// Leaves out registrations, adverts, subscriptions, statuses and receipts, of the messages
    /// added from now on.
    #[must_use]
    pub fn brief(mut self) -> Self {
        self.selection.is_brief = true;
        self
    }

    /// Shows when each message passed and how long each reply took, where a log says so.
    #[must_use]
    pub fn times(self) -> Self {
        Diagram { shows_times: true, ..self }
    }

    /// Marks the messages that are off these ontologies and protocols too, of those added from now on.
    #[must_use]
    pub fn declarations(mut self, declarations: &Declarations) -> Self {
        self.playback.linter = self.playback.linter.declarations(declarations);
        self
    }

    /// Adds the traces of one step of a session.
    pub fn add(&mut self, traces: &[Trace]) {
        self.playback.add_step(traces, &self.selection);
    }

    /// Adds an event of a log, as it was recorded. The messages of a plain transcript name no
    /// receivers, so play those in a session and [`add`](Self::add) their traces.
    pub fn add_event(&mut self, event: &Event) {
        self.playback.add_event(event, &self.selection);
    }

    /// Whether further messages are only counted, and matched with the questions that are shown.
    /// They then need not be played, and can go to [`add_event`](Self::add_event).
    pub fn is_full(&self) -> bool {
        self.playback.rows().is_full()
    }

    /// Whether there is no message to show.
    pub fn is_empty(&self) -> bool {
        self.playback.rows().shown.is_empty()
    }

    /// The whole diagram. Names and content are escaped as the format needs.
    pub fn draw(&self, format: Format) -> String {
        let picture =
            Picture::of(self.playback.rows(), &self.playback.last_marks(), self.shows_times);
        match format {
            Format::Text { width, is_coloured } => text::draw(&picture, width, is_coloured),
            Format::Mermaid => mermaid::draw(&picture),
            Format::Svg => svg::draw(&picture),
        }
    }
}

/// Arrows that were made elsewhere, as SVG.
#[cfg(feature = "web")]
pub(crate) fn draw_svg(lanes: &Lanes, arrows: Vec<Arrow>, left_out: usize) -> String {
    svg::draw(&Picture { lanes: lanes.titles(), arrows, left_out })
}
