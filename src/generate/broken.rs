//! Messages of the 1993 grammar, but for one mistake.

use super::generator::Generator;
use super::strict::Lines;
use super::vocabulary::{PARAMETERS, VERBS};

/// What cannot stand in place of a message's `(` and verb.
const BAD_STARTS: &[&str] = &["tell", "（tell", "(\"tell\"", "((tell)", "('tell", "(:sender ann"];

/// What cannot stand in place of a parameter.
const BAD_PARAMETERS: &[&str] =
    &["sender ann", "：sender ann", ":content big dog", "\"content\" a", "(price jet)"];

/// What is no expression, wherever it stands.
const BAD_VALUES: &[&str] = &["#(1 2)", "#S(point :x 1)", "#<TABLE>", "(a ')", "(a ` b)"];

/// Values that never end. Each goes last in its message, where nothing can close it by chance.
const ENDLESS_VALUES: &[&str] =
    &["(price jet", "\"jet", "\"jet\\\"", "#99\"jet", "|jet", "[X|Rest]", "jet #| note"];

impl Generator<'_> {
    /// A message of one line with one mistake, which the reader refuses.
    pub fn broken_message(&mut self) -> String {
        self.spell(|it| {
            let mistake = it.below(12);
            if mistake < 2 {
                it.put_one_of(BAD_STARTS);
            } else {
                it.put("(");
                it.put_one_of(VERBS);
            }
            it.strict_parameters(Lines::One);
            match mistake {
                0 | 1 => {}
                2 => return,
                3 => {
                    it.put(" ");
                    it.put_one_of(PARAMETERS);
                }
                4 | 5 => {
                    it.put(" ");
                    it.put_one_of(BAD_PARAMETERS);
                    it.strict_parameters(Lines::One);
                }
                6..=8 => {
                    it.parameter_holding(BAD_VALUES);
                    it.strict_parameters(Lines::One);
                }
                _ => it.parameter_holding(ENDLESS_VALUES),
            }
            it.put(")");
        })
    }

    /// A parameter with one of `values` somewhere inside its value.
    fn parameter_holding(&mut self, values: &[&str]) {
        let depth = self.below(3);
        self.put(" ");
        self.put_one_of(PARAMETERS);
        self.put(" ");
        self.put(&"(and ".repeat(depth));
        self.put_one_of(values);
        self.put(&")".repeat(depth));
    }
}
