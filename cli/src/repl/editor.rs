//! Line editing, history and completion.

use std::path::PathBuf;

use kqml::Verb;
use kqml::message::parameter_names;
use rustyline::completion::{Completer, FilenameCompleter};
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{CompletionType, Config, Context, ExternalPrinter};

use super::commands::COMMANDS;
use crate::outcome::Outcome;

pub enum Line {
    Text(String),
    Interrupted,
    End,
}

/// The words that Tab can complete.
#[derive(Default)]
struct Completions {
    agents: Vec<String>,
}

impl Completions {
    /// Where the word before the cursor starts, and what it could be.
    fn candidates(&self, typed: &str) -> (usize, Vec<String>) {
        let start = typed.rfind([' ', '\t', '\n', '(']).map_or(0, |at| at + 1);
        let (before, word) = typed.split_at(start);
        let verbs = || {
            let reserved = Verb::RESERVED.iter().map(|verb| verb.as_str());
            reserved.chain(["define-ontology", "define-protocol"]).map(String::from).collect()
        };
        let all: Vec<String> = match word.chars().next() {
            Some('/') => COMMANDS.iter().map(|(name, ..)| format!("/{name}")).collect(),
            Some(':') => parameter_names().map(|name| format!(":{name}")).collect(),
            _ if before.ends_with('(') || before.trim() == "/help" => verbs(),
            _ => self.agents.clone(),
        };
        let word = word.to_ascii_lowercase();
        let fitting = all.into_iter().filter(|each| {
            each.to_ascii_lowercase().starts_with(&word) && !each.contains(char::is_control)
        });
        (start, fitting.map(|each| each + " ").collect())
    }
}

impl Completer for Completions {
    type Candidate = String;

    fn complete(
        &self,
        line: &str,
        at: usize,
        _: &Context<'_>,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        let wants_file = ["/load ", "/save ", "/agent ", "/define "]
            .iter()
            .any(|command| line.starts_with(command));
        if !wants_file {
            return Ok(self.candidates(&line[..at]));
        }
        let (start, paths) = FilenameCompleter::new().complete_path(line, at)?;
        Ok((start, paths.into_iter().map(|path| path.replacement).collect()))
    }
}

impl rustyline::hint::Hinter for Completions {
    type Hint = String;
}
impl rustyline::highlight::Highlighter for Completions {}
impl rustyline::validate::Validator for Completions {}
impl rustyline::Helper for Completions {}

pub struct Editor {
    lines: rustyline::Editor<Completions, FileHistory>,
    history_file: Option<PathBuf>,
    /// The lines of the message being typed, which go into the history as one entry.
    entry: Vec<String>,
}

fn history_file() -> Option<PathBuf> {
    let state =
        std::env::var_os("XDG_STATE_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
    let folder = state.or_else(|| Some(std::env::home_dir()?.join(".local/state")))?.join("kqml");
    std::fs::create_dir_all(&folder).ok()?;
    Some(folder.join("history"))
}

impl Editor {
    pub fn new() -> Outcome<Self> {
        let config =
            Config::builder().completion_type(CompletionType::List).max_history_size(1000)?;
        let mut lines = rustyline::Editor::with_config(config.build())?;
        let history_file = history_file();
        // The REPL is as useful without a history, so none of its failures is an error.
        if let Some(path) = &history_file {
            let _ = lines.load_history(path);
        }
        Ok(Editor { lines, history_file, entry: Vec::new() })
    }

    pub fn printer(&mut self) -> Option<super::Printer> {
        let mut printer = self.lines.create_external_printer().ok()?;
        Some(Box::new(move |text| _ = printer.print(text)))
    }

    pub fn read(&mut self, is_continuing: bool, agents: Vec<String>) -> Outcome<Line> {
        if !is_continuing {
            self.save_history_entry();
        }
        self.lines.set_helper(Some(Completions { agents }));
        match self.lines.readline(if is_continuing { "  ... " } else { "kqml> " }) {
            Ok(line) => {
                self.entry.push(line.clone());
                Ok(Line::Text(line))
            }
            Err(ReadlineError::Interrupted) => Ok(Line::Interrupted),
            Err(ReadlineError::Eof) => Ok(Line::End),
            Err(ReadlineError::Io(error)) if error.kind() == std::io::ErrorKind::InvalidData => {
                Ok(Line::Interrupted)
            }
            Err(error) => Err(error.into()),
        }
    }

    fn save_history_entry(&mut self) {
        let entry = std::mem::take(&mut self.entry).join("\n");
        let has_secret = entry.to_ascii_lowercase().contains(":token");
        if !has_secret
            && self.lines.add_history_entry(entry).is_ok_and(|is_new| is_new)
            && let Some(path) = &self.history_file
        {
            let _ = self.lines.append_history(path);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Completions;

    #[test]
    fn completion_depends_on_the_place() {
        let words = Completions { agents: vec!["Ag1".into(), "shop".into()] };
        assert_eq!(words.candidates("(ask-o"), (1, vec!["ask-one ".into()]));
        assert_eq!(words.candidates("(tell :onto"), (6, vec![":ontology ".into()]));
        assert_eq!(words.candidates("(tell :receiver a"), (16, vec!["Ag1 ".into()]));
        assert_eq!(words.candidates("/inb"), (0, vec!["/inbox ".into()]));
    }
}
