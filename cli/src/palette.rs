//! The colours of the output.

use std::fmt::Display;

use clap::builder::styling::{AnsiColor, Style};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const CYAN: Style = AnsiColor::Cyan.on_default();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const RED: Style = AnsiColor::Red.on_default().bold();
pub const YELLOW: Style = AnsiColor::Yellow.on_default().bold();

/// Colours text, or leaves it plain.
#[derive(Clone, Copy)]
pub struct Palette(bool);

impl Palette {
    pub fn new(is_on: bool) -> Self {
        Palette(is_on)
    }

    pub fn is_on(self) -> bool {
        self.0
    }

    pub fn paint(self, style: Style, text: impl Display) -> String {
        if self.0 { format!("{style}{text}{style:#}") } else { text.to_string() }
    }
}
