//! `kqml --help`, with the commands in groups. clap by itself puts them all under one heading.

use std::fmt::Write;

use clap::Command;

/// Each heading and its commands, in the order of the guide.
const GROUPS: [(&str, &[&str]); 5] = [
    ("Learn and explore", &["repl", "route"]),
    ("Read and write KQML", &["check", "fmt", "convert", "filter", "generate"]),
    ("Exchange messages", &["serve", "trips", "agent", "ask", "send"]),
    ("Look into traffic", &["lint", "report", "diagram", "view", "replay", "probe", "tap"]),
    ("Operate", &["status", "store", "completions"]),
];

/// Gives `kqml` a help that lists its commands by group.
pub fn grouped(kqml: Command) -> Command {
    let header = *kqml.get_styles().get_header();
    let mut template = String::from("{about-with-newline}\n{usage-heading} {usage}\n\n");
    for (heading, names) in GROUPS {
        // A command that has only this group's subcommands lays them out and wraps them.
        let mut group =
            Command::new("").disable_help_subcommand(true).help_template("{subcommands}");
        for &name in names {
            let about = kqml.find_subcommand(name).and_then(Command::get_about);
            group = group.subcommand(Command::new(name).about(about.cloned().unwrap_or_default()));
        }
        let _ = writeln!(template, "{header}{heading}:{header:#}\n{}", group.render_help().ansi());
    }
    let _ = write!(template, "{header}Options:{header:#}\n{{options}}{{after-help}}");
    kqml.help_template(template)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn every_command_is_in_one_group() {
        let kqml = crate::Cli::command();
        let mut commands: Vec<_> = kqml.get_subcommands().map(Command::get_name).collect();
        let mut grouped = GROUPS.map(|(_, names)| names).concat();
        commands.sort_unstable();
        grouped.sort_unstable();
        assert_eq!(commands, grouped);
    }
}
