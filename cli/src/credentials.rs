//! The `--credentials` file.

use std::collections::HashSet;
use std::path::Path;

use kqml::facilitator::Credential;
use kqml::{Level, Name};
use toml::{Table, Value};

use crate::input::read_text;
use crate::outcome::{Outcome, Stop};

/// What is wrong with the file. No variant quotes a value, since any value could be a token. That
/// is also why a TOML error, which holds the text, is not kept as a source.
#[derive(Debug, thiserror::Error)]
enum CredentialsError {
    #[error("line {line} is not valid TOML: {message}")]
    Syntax { line: usize, message: String },
    #[error("write a table [agents.NAME] with a token for each agent, and nothing else")]
    Layout,
    #[error("in [agents.{name}], {problem}")]
    Agent { name: String, problem: &'static str },
}

pub fn read(path: &Path) -> Outcome<Vec<Credential>> {
    let text = read_text(path)?;
    parse(&text).map_err(|error| Stop::about(path.display(), error))
}

fn parse(text: &str) -> Result<Vec<Credential>, CredentialsError> {
    let file: Table = text.parse().map_err(|error: toml::de::Error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        CredentialsError::Syntax {
            line: before.matches('\n').count() + 1,
            message: error.message().into(),
        }
    })?;
    let agents = match file.get("agents").and_then(Value::as_table) {
        Some(agents) if file.len() == 1 && !agents.is_empty() => agents,
        _ => return Err(CredentialsError::Layout),
    };
    let mut names = HashSet::new();
    let mut credentials = Vec::new();
    let taken: HashSet<Name> = agents.keys().map(|name| name.as_str().into()).collect();
    for (name, entry) in agents {
        let invalid = |problem| CredentialsError::Agent { name: name.clone(), problem };
        if !names.insert(Name::from(name.as_str())) {
            return Err(invalid("it is given twice; names have no case"));
        }
        credentials.push(credential(name, entry, &taken).map_err(invalid)?);
    }
    Ok(credentials)
}

/// `agents` has the names of all entries.
fn credential(
    name: &str,
    entry: &Value,
    agents: &HashSet<Name>,
) -> Result<Credential, &'static str> {
    let is_known = |key: &String| matches!(key.as_str(), "token" | "level" | "admin" | "groups");
    let entry = entry
        .as_table()
        .filter(|entry| entry.keys().all(is_known))
        .ok_or("the keys are token, level, admin and groups")?;
    let token = entry.get("token").and_then(Value::as_str).filter(|token| !token.is_empty());
    let level = entry.get("level").map_or(Some(Level::Operational), |level| {
        level.as_str()?.to_ascii_lowercase().parse().ok()
    });
    let is_admin = entry.get("admin").map_or(Some(false), Value::as_bool);
    let groups = entry
        .get("groups")
        .map_or(Some(Vec::new()), |groups| groups.as_array()?.iter().map(Value::as_str).collect());
    let groups = groups.ok_or("groups must be a list of names, such as [\"suppliers\"]")?;
    if groups.iter().any(|group| agents.contains(&Name::from(*group))) {
        return Err("one of the groups has the name of an agent");
    }
    Ok(Credential::new(name, token.ok_or("token must be a string that is not empty")?)
        .level(level.ok_or("level must be operational, tactical, strategic or system")?)
        .groups(groups)
        .admin(is_admin.ok_or("admin must be true or false")?))
}
