//! The rules of `grammar/accepted.abnf`, each under its own name. Choice 0 is always the plainest.

use super::characters::{
    AFTER_HASH, BAR_START, CHARACTER, IN_COMMENT, IN_LINE, NOT_DIGIT, WORD_CHARACTER, WORD_START,
};
use super::generator::Generator;
use super::vocabulary::{ODD_WORDS, PARAMETERS, PRIORITIES, VERBS, WORDS};

impl Generator<'_> {
    /// A message, spelled in any of the ways that the reader accepts. It starts a line and may span
    /// several. Comments may surround it, so end the line before you write more.
    pub fn message(&mut self) -> String {
        self.spell(|it| {
            if it.one_in(16) {
                it.between();
                it.put("\n");
            }
            it.bare_message();
            if it.one_in(16) {
                it.between();
            }
            if it.one_in(16) {
                it.open_line_comment();
            }
        })
    }

    /// An expression, with nothing around it. White space or a `)` may follow it.
    pub fn expression(&mut self) -> String {
        self.spell(|it| {
            it.quote_marks();
            match it.below(12) {
                0..=2 => it.word(),
                3 => it.short_word(),
                4 | 5 => it.string(),
                6 => it.counted_string(),
                _ => it.list(),
            }
        })
    }

    fn between(&mut self) {
        if self.one_in(4) { self.put("\u{feff}") } else { self.gap() }
    }

    // ---- Messages

    fn bare_message(&mut self) {
        self.put("(");
        self.gaps();
        match self.below(32) {
            0 => self.verb(),
            1 => {
                self.put(",");
                self.comment();
                self.parameters();
            }
            _ => {
                self.verb();
                self.space();
                self.parameters();
            }
        }
        self.put(")");
    }

    fn parameters(&mut self) {
        self.repeat(4, |it| {
            it.gaps();
            it.parameter();
        });
        if self.one_in(2) {
            self.spaced_name();
            self.last_expression();
        }
    }

    fn parameter(&mut self) {
        match self.below(16) {
            0..=11 => {
                self.spaced_name();
                self.ended_expression();
            }
            12 => {
                self.spaced_name();
                self.term();
            }
            13 => {
                self.name();
                self.list();
            }
            14 => {
                self.name();
                self.string();
            }
            _ => {
                self.put(":priority ");
                self.put_one_of(PRIORITIES);
                self.space();
            }
        }
    }

    fn verb(&mut self) {
        match self.below(16) {
            0..=12 => self.put_one_of(VERBS),
            13 | 14 => self.other_word(),
            _ => self.short_word(),
        }
    }

    fn name(&mut self) {
        match self.below(16) {
            0..=12 => self.put_one_of(PARAMETERS),
            13 | 14 => self.keyword(),
            _ => {
                self.lone_colon();
                self.plain_word();
            }
        }
    }

    fn spaced_name(&mut self) {
        if self.one_in(64) {
            self.lone_colon();
            self.put(",");
            self.gap();
        } else {
            self.name();
            self.space();
        }
        self.gaps();
    }

    fn lone_colon(&mut self) {
        self.put(":");
        self.space();
        self.gaps();
    }

    fn term(&mut self) {
        if self.one_in(8) {
            self.hash_digits()
        } else {
            self.word()
        }
        self.list();
    }

    // ---- Expressions

    /// The rule `expression`, which includes the white space that ends a word.
    fn ended_expression(&mut self) {
        self.quote_marks();
        match self.below(32) {
            15..=22 if self.can_nest() => self.list(),
            23..=26 => self.string(),
            27 | 28 => self.counted_string(),
            29 => {
                self.put(",");
                self.comment();
            }
            _ => {
                self.any_word();
                self.space();
                return;
            }
        }
        // Only a word needs the space, but most writers put one here too.
        if !self.one_in(4) {
            self.space();
        }
    }

    fn last_expression(&mut self) {
        self.quote_marks();
        self.any_word();
    }

    fn quote_marks(&mut self) {
        if self.one_in(8) {
            self.repeat(2, |it| it.character_of("'`,"));
        }
    }

    fn list(&mut self) {
        self.put("(");
        self.nest(|it| {
            it.repeat(5, |it| {
                it.gaps();
                if it.one_in(16) && it.can_nest() { it.touching() } else { it.ended_expression() }
            });
            if it.one_in(2) {
                it.last_expression();
            }
        });
        self.put(")");
    }

    fn touching(&mut self) {
        self.quote_marks();
        match self.below(4) {
            0 | 1 => return self.term(),
            2 => self.word(),
            _ => self.hash_letter(),
        }
        self.string();
    }

    fn string(&mut self) {
        let text = self.text();
        self.quoted(&text);
    }

    fn counted_string(&mut self) {
        let text = self.text();
        self.counted(&text);
    }

    // ---- Words

    fn any_word(&mut self) {
        if self.one_in(16) { self.short_word() } else { self.word() }
    }

    fn word(&mut self) {
        self.end_lone_bar();
        match self.below(32) {
            0..=17 => self.put_one_of(WORDS),
            18..=20 => self.put_one_of(ODD_WORDS),
            21 | 22 => self.keyword(),
            23 => self.put(":"),
            _ => self.other_word(),
        }
    }

    /// Keeps a lone bar that ends a list apart from the next word, since `|)|` is one word.
    fn end_lone_bar(&mut self) {
        if self.written.ends_with("|)") {
            self.put(" ");
        }
    }

    fn keyword(&mut self) {
        self.put(":");
        self.word_part();
        self.word_parts();
    }

    fn other_word(&mut self) {
        match self.below(4) {
            0 | 1 => self.plain_word(),
            2 => self.bar_word(),
            _ => self.hash_word(),
        }
    }

    fn plain_word(&mut self) {
        self.character(WORD_START);
        self.word_parts();
    }

    fn word_parts(&mut self) {
        self.repeat(4, Self::word_part);
    }

    fn word_part(&mut self) {
        if self.one_in(12) { self.bars() } else { self.character(WORD_CHARACTER) }
    }

    fn bars(&mut self) {
        self.put("|");
        self.repeat(3, Self::barred);
        self.put("|");
    }

    fn bar_word(&mut self) {
        self.put("|");
        match self.below(8) {
            0 => {}
            1 => self.put(")"),
            choice => {
                if choice == 2 {
                    self.escape()
                } else {
                    self.character(BAR_START)
                }
                self.repeat(3, Self::barred);
            }
        }
        self.put("|");
        self.word_parts();
    }

    fn barred(&mut self) {
        match self.below(8) {
            0..=4 => self.character(BAR_START),
            5 => self.put(")"),
            6 => self.blank(),
            _ => self.escape(),
        }
    }

    fn escape(&mut self) {
        self.put("\\");
        self.character(IN_LINE);
    }

    fn hash_word(&mut self) {
        match self.below(4) {
            0 => {
                self.put("#");
                self.character(AFTER_HASH);
            }
            1 => {
                self.put("#\\");
                self.character(CHARACTER);
            }
            2 => {
                self.put_one_of(&["#S", "#s"]);
                self.word_part();
            }
            _ => {
                self.hash_digits();
                if self.one_in(3) { self.bars() } else { self.character(NOT_DIGIT) }
            }
        }
        self.word_parts();
    }

    fn short_word(&mut self) {
        self.end_lone_bar();
        match self.below(4) {
            0 => self.put(","),
            1 => self.put("|"),
            2 => self.hash_letter(),
            _ => self.hash_digits(),
        }
    }

    fn hash_digits(&mut self) {
        self.put_one_of(&["#1", "#0", "#42", "#007", "#99999999999999999999"]);
    }

    fn hash_letter(&mut self) {
        self.put_one_of(&["#", "#S", "#s"]);
    }

    // ---- White space and comments

    fn gaps(&mut self) {
        if self.one_in(6) {
            self.repeat(2, Self::gap);
        }
    }

    fn gap(&mut self) {
        if self.one_in(2) { self.comment() } else { self.space() }
    }

    fn space(&mut self) {
        match self.below(16) {
            0..=13 => self.put(" "),
            14 => self.put_one_of(&["\n", "\r\n\t", "\r"]),
            _ => self.blank(),
        }
    }

    fn comment(&mut self) {
        if self.one_in(2) {
            self.block_comment();
        } else {
            self.open_line_comment();
            self.put_one_of(&["\n", "\r\n", "\r"]);
        }
    }

    fn open_line_comment(&mut self) {
        self.put_one_of(&["; note", "; note", ";"]);
        self.repeat(4, |it| it.character(IN_LINE));
    }

    fn block_comment(&mut self) {
        self.put_one_of(&["#| note", "#| note", "#|"]);
        self.repeat(3, |it| match it.below(8) {
            6 if it.can_nest() => it.nest(Self::block_comment),
            choice => {
                // Bars and hashes mean nothing here, so long as they do not touch each other.
                if choice > 3 {
                    it.put_one_of(&["|", "#", "||", "##"]);
                }
                it.character(IN_COMMENT);
            }
        });
        self.put_one_of(&["|#", "|#", "||#"]);
    }
}
