//! The rules of `grammar/strict.abnf`.

use super::generator::Generator;
use super::vocabulary::{PARAMETERS, VERBS, WORDS};

const VERB_START: &str = "abcxyzABCXYZ0189<>=+-*/&^~_@$%.!?";

/// Whether white space and strings may hold line breaks and other control characters.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Lines {
    One,
    Many,
}

impl Generator<'_> {
    /// A message of the 1993 grammar. It may span several lines.
    pub fn strict_message(&mut self) -> String {
        self.spell(|it| {
            it.put("(");
            if it.one_in(8) {
                it.strict_spelling()
            } else {
                it.put_one_of(VERBS)
            }
            it.strict_parameters(Lines::Many);
            it.strict_parameters(Lines::Many);
            it.put(")");
        })
    }

    pub(super) fn strict_parameters(&mut self, lines: Lines) {
        self.repeat(3, |it| {
            it.spaces(lines);
            if it.one_in(8) {
                it.put(":");
                it.strict_word();
            } else {
                it.put_one_of(PARAMETERS);
            }
            it.spaces(lines);
            it.strict_expression(lines, false);
        });
    }

    fn strict_expression(&mut self, lines: Lines, is_backquoted: bool) {
        match self.below(16) {
            6 | 7 => {
                let text = self.strict_text(lines);
                self.quoted(&text);
            }
            8 => {
                let text = self.strict_text(lines);
                self.counted(&text);
            }
            9 | 10 if self.can_nest() => {
                self.character_of(if is_backquoted { ",'`" } else { "'`" });
                let is_backquoted = is_backquoted || self.written.ends_with('`');
                self.nest(|it| it.strict_expression(lines, is_backquoted));
            }
            11.. if self.can_nest() => {
                self.put("(");
                self.strict_word();
                self.repeat(4, |it| {
                    it.spaces(lines);
                    it.nest(|it| it.strict_expression(lines, is_backquoted));
                });
                self.put(")");
            }
            _ => self.strict_word(),
        }
    }

    fn strict_text(&mut self, lines: Lines) -> String {
        let mut text = self.text();
        if lines == Lines::One {
            text.retain(|c| !c.is_control() && !matches!(c, '\u{2028}' | '\u{2029}'));
        }
        text
    }

    fn strict_word(&mut self) {
        if self.one_in(4) { self.strict_spelling() } else { self.put_one_of(WORDS) }
    }

    /// A made-up word that does not start with a colon.
    fn strict_spelling(&mut self) {
        self.character_of(VERB_START);
        self.repeat(6, |it| if it.one_in(12) { it.put(":") } else { it.character_of(VERB_START) });
    }

    fn spaces(&mut self, lines: Lines) {
        if lines == Lines::Many && self.one_in(12) {
            self.put_one_of(&["  ", "\t", "\n", "\n  ", "\r\n", "\r", "\u{c}"]);
        } else {
            self.put(" ");
        }
    }
}
