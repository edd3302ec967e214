//! Reading a `start-module` request.

use std::path::Path;

use tokio::process::Command;

use crate::syntax::{Expr, Performative, Writer};

/// What is wrong with a `start-module` request.
#[derive(Debug, thiserror::Error)]
pub(in crate::net::server) enum SpecError {
    #[error("start-module needs a :name")]
    NoName,
    #[error("start-module needs either :exec or :class")]
    NoProgram,
    #[error("{0} is not the name of a class")]
    Class(String),
    #[error(":urlclasspath holds only files and folders: {0}")]
    ClassPath(#[from] std::env::JoinPathsError),
    #[error(":envp is a list of \"NAME=VALUE\"")]
    Environment,
}

/// The program that a `start-module` request asks for.
pub(super) struct ModuleSpec {
    pub name: String,
    pub command: Command,
    /// Whether its standard input and output are a connection.
    pub is_connected: bool,
    pub registration: Option<Performative>,
}

/// The items of a list, or a lone value as a list of one.
fn texts(value: Option<Expr<'_>>) -> Vec<String> {
    match value.filter(|value| !value.is("nil")) {
        Some(list) if list.is_list() => list.items().map(|item| item.text().into()).collect(),
        Some(one) => vec![one.text().into()],
        None => Vec::new(),
    }
}

/// Reads a switch, which is on if it is not given.
fn is_on(value: Option<Expr<'_>>) -> bool {
    let is_true =
        |text: &str| ["true", "t", "yes", "1"].iter().any(|yes| yes.eq_ignore_ascii_case(text));
    value.is_none_or(|value| is_true(&value.text()))
}

fn java(class: &str, jars: &[String]) -> Result<Command, SpecError> {
    if class.starts_with(['-', '@']) {
        return Err(SpecError::Class(class.into()));
    }
    let mut command = match std::env::var_os("JAVA_HOME").filter(|home| !home.is_empty()) {
        Some(home) => Command::new(Path::new(&home).join("bin/java")),
        None => Command::new("java"),
    };
    if !jars.is_empty() {
        let mut paths = Vec::new();
        for listed in jars {
            let listed = listed.replace("file://", "").replace("file:", "");
            paths.extend(std::env::split_paths(&listed));
        }
        // In TRIPS, a module finds these on the facilitator's own class path.
        for name in ["TRIPS.KQML.jar", "TRIPS.util.jar"] {
            let beside = paths.iter().map(|jar| jar.with_file_name(name)).find(|jar| jar.is_file());
            paths.extend(beside.filter(|jar| !paths.contains(jar)));
        }
        let inherited = std::env::var_os("CLASSPATH")
            .into_iter()
            .flat_map(|all| std::env::split_paths(&all).collect::<Vec<_>>());
        let joined = std::env::join_paths(inherited.chain(paths));
        command.arg("-cp").arg(joined?);
    }
    command.arg(class);
    Ok(command)
}

impl ModuleSpec {
    pub fn read(request: Expr<'_>) -> Result<Self, SpecError> {
        let text = |key| request.get(key).map(Expr::text);
        let name = text("name").ok_or(SpecError::NoName)?.into_owned();
        let (mut command, is_connected) = match (text("exec"), text("class")) {
            (Some(program), None) => (Command::new(&*program), is_on(request.get("connect"))),
            (None, Some(class)) => (java(&class, &texts(request.get("urlclasspath")))?, false),
            _ => return Err(SpecError::NoProgram),
        };
        command.args(texts(request.get("argv")));
        for setting in texts(request.get("envp")) {
            let (variable, value) = setting.split_once('=').ok_or(SpecError::Environment)?;
            command.env(variable, value);
        }
        let registration = is_on(request.get("register")).then(|| {
            let mut message = Writer::message("register");
            message.key("name").atom(&name);
            if let Some(group) = request.get("group") {
                message.key("group").expr(group);
            }
            message.finish_message()
        });
        Ok(ModuleSpec { name, command, is_connected, registration })
    }
}
