//! `kqml serve --config FILE`. The file's keys are turned into flags, by clap's own description of
//! them, so both are checked by the same rules.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::parser::ValueSource;
use clap::{Arg, ArgAction, Command, ValueHint};
use kqml::protocol::Declarations;
use toml::{Spanned, Value};

use crate::input::read_text;
use crate::outcome::{Outcome, Stop};

/// If `line` names a file of flags, adds those that neither it nor the environment gives, and
/// returns the file's path.
pub fn add_flags(kqml: &Command, line: &mut Vec<OsString>) -> Outcome<Option<PathBuf>> {
    // A flag on the line may require one that is in the file, so errors wait for the second parse.
    let mut kqml = kqml.clone().ignore_errors(true);
    let Ok(matches) = kqml.try_get_matches_from_mut(&*line) else { return Ok(None) };
    let serve = kqml.find_subcommand("serve").zip(matches.subcommand_matches("serve"));
    let Some((serve, given)) = serve else { return Ok(None) };
    let Some(path) = given.get_one::<PathBuf>("config") else { return Ok(None) };

    let text = read_text(path)?;
    let place = |offset: usize| {
        let number = text.get(..offset).unwrap_or_default().matches('\n').count() + 1;
        format!("{}:{number}", path.display())
    };
    // The error's own text is not shown, since it quotes a line that may hold a password.
    let table: BTreeMap<Spanned<String>, Value> = toml::from_str(&text).map_err(|error| {
        let problem = format!("this is not valid TOML: {}", error.message());
        Stop::about(place(error.span().unwrap_or_default().start), problem)
    })?;
    let folder = path.parent().unwrap_or(Path::new(""));
    for (key, value) in &table {
        let invalid = |problem| Stop::about(place(key.span().start), problem);
        let key = key.get_ref();
        if value.is_table() {
            return Err(invalid(format!("`{key}` is a table; write each flag as KEY = VALUE")));
        }
        let flag = find_flag(serve, key).map_err(invalid)?;
        let arguments = arguments(flag, key, value, folder)
            .map_err(|problem| invalid(format!("`{key}` {problem}")))?;
        let source = given.value_source(flag.get_id().as_str());
        if matches!(source, None | Some(ValueSource::DefaultValue)) {
            let end = line.iter().position(|argument| argument == "--").unwrap_or(line.len());
            line.splice(end..end, arguments);
        }
    }
    Ok(Some(path.clone()))
}

fn find_flag<'a>(serve: &'a Command, key: &str) -> Result<&'a Arg, String> {
    let name = |flag: &'a Arg| flag.get_long().unwrap_or_default();
    let flags = || serve.get_arguments().filter(|flag| !matches!(name(flag), "config" | "help"));
    flags().find(|flag| name(flag) == key).ok_or_else(|| {
        let key: String = key.chars().take(100).collect();
        let likeness = |name: &str| strsim::jaro_winkler(&key.to_ascii_lowercase(), name);
        let nearest = flags().map(name).max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
        format!("there is no key `{key}`; the nearest is `{}`", nearest.unwrap_or_default())
    })
}

/// The arguments that say what `key = value` does.
fn arguments(flag: &Arg, key: &str, value: &Value, folder: &Path) -> Result<Vec<OsString>, String> {
    let values = match (flag.get_action(), value) {
        (ArgAction::SetTrue, Value::Boolean(true)) => return Ok(vec![format!("--{key}").into()]),
        (ArgAction::SetTrue, Value::Boolean(false)) => return Ok(Vec::new()),
        (ArgAction::SetTrue, _) => return Err("must be true or false, without quotes".into()),
        (ArgAction::Append, Value::Array(values)) => values,
        (_, Value::Array(_)) => return Err("takes one value, not a list".into()),
        _ => std::slice::from_ref(value),
    };
    let mut arguments = Vec::new();
    for value in values {
        let text = match value {
            Value::String(text) => text.clone(),
            Value::Integer(number) => number.to_string(),
            Value::Float(number) => number.to_string(),
            _ => return Err(format!("takes {}, as a string or a number", value_name(flag))),
        };
        check(flag, &text)?;
        let mut argument = OsString::from(format!("--{key}="));
        argument.push(with_folder(flag, &text, folder)?);
        arguments.push(argument);
    }
    Ok(arguments)
}

fn value_name(flag: &Arg) -> &str {
    flag.get_value_names().and_then(<[_]>::first).map_or("a value", |name| name.as_str())
}

/// Tries one value by itself, so that an error can name its line.
fn check(flag: &Arg, text: &str) -> Result<(), String> {
    let alone = Arg::new("value").value_parser(flag.get_value_parser().clone());
    let Err(error) = Command::new("").arg(alone).try_get_matches_from(["", "--", text]) else {
        return Ok(());
    };
    let choices = flag.get_possible_values();
    let choices: Vec<_> = choices.iter().map(|choice| choice.get_name()).collect();
    let why = match std::error::Error::source(&error) {
        Some(cause) => cause.to_string(),
        None if choices.is_empty() => format!("give {}", value_name(flag)),
        None => format!("give one of {}", choices.join(", ")),
    };
    Err(format!("cannot be \"{text}\": {why}"))
}

/// Makes a relative path start at the file's folder, so that the file means the same from anywhere.
fn with_folder(flag: &Arg, text: &str, folder: &Path) -> Result<OsString, String> {
    let is_stock = || !folder.join(text).is_file() && Declarations::new().add_stock(text);
    let (name, path) = match value_name(flag) {
        "NAME=FILE" => text.split_at(text.find('=').map_or(0, |at| at + 1)),
        "FILE|NAME" if is_stock() => return Ok(text.into()),
        _ if flag.get_value_hint() == ValueHint::AnyPath && text != "-" => ("", text),
        _ => return Ok(text.into()),
    };
    if path.starts_with("~/") {
        return Err("begins with ~, which only a shell expands; write the whole path".into());
    }
    let mut value = OsString::from(name);
    value.push(folder.join(path));
    Ok(value)
}
