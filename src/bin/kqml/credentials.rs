//! The `--credentials` file.

use std::collections::HashSet;
use std::path::Path;

use kqml::facilitator::Credential;
use kqml::{Level, Name};
use toml::{Table, Value};

use crate::outcome::{Outcome, Stop};

pub fn read(path: &Path) -> Outcome<Vec<Credential>> {
    let text = std::fs::read_to_string(path).map_err(|error| error.to_string());
    text.and_then(|text| parse(&text)).map_err(|problem| Stop::about(path.display(), problem))
}

/// No error quotes a value, since any of them could be a token.
fn parse(text: &str) -> Result<Vec<Credential>, String> {
    let file: Table = text.parse().map_err(|error: toml::de::Error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        format!("line {} is not valid TOML: {}", before.matches('\n').count() + 1, error.message())
    })?;
    let agents = file
        .get("agents")
        .and_then(Value::as_table)
        .filter(|agents| file.len() == 1 && !agents.is_empty());
    let agents = agents
        .ok_or("write a table [agents.NAME] with a token for each agent, and nothing else")?;
    let mut names = HashSet::new();
    let each = |(name, entry): (&String, &Value)| {
        let is_new = names.insert(Name::from(name.as_str()));
        let read = if is_new {
            credential(name, entry)
        } else {
            Err("it is given twice; names have no case")
        };
        read.map_err(|problem| format!("in [agents.{name}], {problem}"))
    };
    agents.iter().map(each).collect()
}

fn credential(name: &str, entry: &Value) -> Result<Credential, &'static str> {
    let is_known = |key: &String| matches!(key.as_str(), "token" | "level" | "admin");
    let entry = entry
        .as_table()
        .filter(|entry| entry.keys().all(is_known))
        .ok_or("the keys are token, level and admin")?;
    let token = entry.get("token").and_then(Value::as_str).filter(|token| !token.is_empty());
    let level =
        entry.get("level").map_or(Some(Level::Operational), |level| level.as_str()?.parse().ok());
    let is_admin = entry.get("admin").map_or(Some(false), Value::as_bool);
    Ok(Credential::new(name, token.ok_or("token must be a string that is not empty")?)
        .level(level.ok_or("level must be operational, tactical, strategic or system")?)
        .admin(is_admin.ok_or("admin must be true or false")?))
}
