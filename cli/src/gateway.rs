//! The flags that attach A2A agents to `kqml serve`.

use std::path::Path;

use kqml::a2a::Remote;

use crate::input::read_text;
use crate::outcome::{Outcome, Stop};

#[derive(clap::Args)]
#[command(next_help_heading = "A2A")]
pub struct Gateway {
    /// Give the A2A agent at URL a KQML name; may be repeated
    #[arg(long, value_name = "NAME=URL", value_parser = pair)]
    a2a: Vec<(String, String)>,
    /// Read that agent's bearer token from a file [default: $KQML_A2A_TOKEN_NAME]
    #[arg(long, value_name = "NAME=FILE", value_parser = pair)]
    a2a_token_file: Vec<(String, String)>,
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("give a name, then =, then the value")?;
    Ok((name.into(), value.into()))
}

impl Gateway {
    pub fn remotes(&self) -> Outcome<Vec<Remote>> {
        let is_known = |name: &str| self.a2a.iter().any(|(own, _)| own.eq_ignore_ascii_case(name));
        if let Some((name, _)) = self.a2a_token_file.iter().find(|(name, _)| !is_known(name)) {
            return Err(Stop::about(
                "--a2a-token-file",
                format_args!("no --a2a has the name {name}"),
            ));
        }
        let mut remotes = Vec::new();
        for (name, url) in &self.a2a {
            let remote = Remote::new(name, url);
            remotes.push(match self.token(name)? {
                Some(token) => remote.token(&token),
                None => remote,
            });
        }
        Ok(remotes)
    }

    fn token(&self, name: &str) -> Outcome<Option<String>> {
        let Some((_, file)) =
            self.a2a_token_file.iter().find(|(own, _)| own.eq_ignore_ascii_case(name))
        else {
            let suffix =
                name.to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            return Ok(std::env::var(format!("KQML_A2A_TOKEN_{suffix}"))
                .ok()
                .filter(|token| !token.is_empty()));
        };
        match read_text(Path::new(file))?.trim() {
            "" => Err(Stop::about(file, "it holds no token")),
            token => Ok(Some(token.into())),
        }
    }
}
