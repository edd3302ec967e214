//! The signatures of `kqml::diagram` in release 0.1. This file is never edited.

use kqml::diagram::{Diagram, Format};
use kqml::facilitator::Trace;
use kqml::filter::Filter;
use kqml::syntax::{Name, Performative};
use std::fmt::Debug;

mod format_type {
    use super::*;

    implements!(Format: Send + Sync + Unpin + Clone + Copy + Debug + PartialEq + Eq);
    fn variants(value: Format) {
        match value {
            Format::Text { width, is_coloured, .. } => {
                let _: usize = width;
                let _: bool = is_coloured;
            }
            Format::Mermaid => {}
            Format::Svg => {}
            _ => {}
        }
    }
    fn text(width: usize, is_coloured: bool) -> Format {
        Format::text(width, is_coloured)
    }
}

mod diagram_type {
    use super::*;

    implements!(Diagram: Send + Sync + Unpin + Debug + Default);
    fn new() -> Diagram {
        Diagram::new()
    }
    fn filter(this: Diagram, filter: Filter) -> Diagram {
        Diagram::filter(this, filter)
    }
    fn label(this: Diagram, label: &str) -> Diagram {
        Diagram::label(this, label)
    }
    fn add(this: &mut Diagram, traces: &[Trace]) {
        Diagram::add(this, traces)
    }
    fn add_recorded(this: &mut Diagram, message: Performative, receivers: Vec<Name>) {
        Diagram::add_recorded(this, message, receivers)
    }
    fn is_empty(this: &Diagram) -> bool {
        Diagram::is_empty(this)
    }
    fn draw(this: &Diagram, format: Format) -> String {
        Diagram::draw(this, format)
    }
}
