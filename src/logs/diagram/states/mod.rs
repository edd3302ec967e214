//! State diagrams of protocols.

mod chart;
mod layout;
mod mermaid;
mod svg;
mod text;

use super::Format;
use crate::conversation::declared::Protocol;
use chart::Chart;

/// A protocol's states and moves. Names and patterns are escaped as the format needs.
///
/// ```
/// use kqml::diagram::{self, Format};
/// use kqml::protocol::Declarations;
///
/// let stock = Declarations::stock();
/// let drawn = diagram::states(stock.protocol("fipa-request").unwrap(), Format::Mermaid);
/// assert!(drawn.contains("agreed"));
/// ```
pub fn states(protocol: &Protocol, format: Format) -> String {
    let chart = Chart::of(protocol);
    match format {
        Format::Text { width, is_coloured } => text::draw(&chart, width, is_coloured),
        Format::Mermaid => mermaid::draw(&chart),
        Format::Svg => svg::draw(&chart),
    }
}
