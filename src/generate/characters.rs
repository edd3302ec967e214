//! The grammars' classes of characters, and the strings that are made of them.

use super::generator::Generator;

/// The rule `ordinary`: characters that have no meaning of their own anywhere.
#[rustfmt::skip]
const ORDINARY: &[(u32, u32)] = &[
    (0x61, 0x72), (0x74, 0x7B), (0x41, 0x52), (0x54, 0x5B), (0x5D, 0x5F), (0x3D, 0x40),
    (0x21, 0x21), (0x24, 0x26), (0x2A, 0x2B), (0x2D, 0x2F), (0x7D, 0x9F), (0xA1, 0x167F),
    (0x1681, 0x1FFF), (0x2007, 0x2007), (0x200B, 0x205E), (0x2060, 0x2FFF), (0x3001, 0x10FFFF),
    (0x00, 0x08), (0x0B, 0x0B), (0x0E, 0x1F),
];

/// Ordinary characters that readers often mistake for something else, or count wrongly.
const TRICKY: &[char] = &['é', '😀', '“', '”', '（', '）', '：', '\u{feff}', '\u{85}', '\u{2028}'];

#[rustfmt::skip]
const BLANKS: &[(u32, u32)] = &[
    (0x20, 0x20), (0x09, 0x09), (0x0C, 0x0C), (0xA0, 0xA0), (0x1680, 0x1680), (0x2000, 0x2006),
    (0x2008, 0x200A), (0x205F, 0x205F), (0x3000, 0x3000),
];

// The other classes are `ordinary` and these characters.
pub(super) const WORD_START: &str = "0123456789Ss<\\";
pub(super) const AFTER_HASH: &str = "'`,#:;";
pub(super) const NOT_DIGIT: &str = "'`,#:;Ss<\\";
pub(super) const WORD_CHARACTER: &str = "'`,#:;Ss<\\019";
pub(super) const BAR_START: &str = "'`,#:;Ss<(\"019";
pub(super) const IN_LINE: &str = "()\"\\|#'`,:;1 \t\u{a0}";
pub(super) const IN_COMMENT: &str = "()\"\\';1 \t\r\n";
pub(super) const CHARACTER: &str = "()\"\\|#'`,:;1 \t\r\n\u{a0}";

impl Generator<'_> {
    /// Short text of any kind, rich in the characters that KQML gives a meaning.
    pub fn text(&mut self) -> String {
        self.spell(|it| it.repeat(8, |it| it.character(CHARACTER)))
    }

    /// An ordinary character, or one of `others`.
    pub(super) fn character(&mut self, others: &str) {
        match self.below(8) {
            0..=2 => self.character_of("abAB"),
            3 => self.character_in(ORDINARY),
            4 => {
                let tricky = *self.pick(TRICKY);
                self.written.push(tricky);
            }
            _ => self.character_of(others),
        }
    }

    pub(super) fn character_of(&mut self, characters: &str) {
        let place = self.below(characters.chars().count());
        self.written.extend(characters.chars().nth(place));
    }

    /// A character in one of `ranges`. Mistakes are likeliest at their ends.
    fn character_in(&mut self, ranges: &[(u32, u32)]) {
        let &(low, high) = self.pick(ranges);
        let code = match self.below(4) {
            0 => low,
            1 => high,
            _ => low + self.below((high - low + 1) as usize) as u32,
        };
        self.written.push(char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER));
    }

    pub(super) fn blank(&mut self) {
        self.character_in(BLANKS);
    }

    /// `text` between quotes, with a needless backslash here and there.
    pub(super) fn quoted(&mut self, text: &str) {
        self.put("\"");
        for c in text.chars() {
            if matches!(c, '"' | '\\') || self.one_in(16) {
                self.put("\\");
            }
            self.written.push(c);
        }
        self.put("\"");
    }

    /// `text` as a counted string.
    pub(super) fn counted(&mut self, text: &str) {
        let zero = if self.one_in(8) { "0" } else { "" };
        self.put(&format!("#{zero}{}\"{text}", text.chars().count()));
    }
}
