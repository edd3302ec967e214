//! `kqml status`

use kqml::bus::Failure;
use kqml::net::{Agent, Error, blocking};
use kqml::syntax::Printable;
use kqml::{Expr, ExprBuf};
use unicode_width::UnicodeWidthStr;

use crate::connect::{self, Client};
use crate::outcome::{Outcome, Status};
use crate::output::Output;
use crate::palette::BOLD;

/// Show a running facilitator's agents, queues, open questions, runs and breakers
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kqml status --connect 127.0.0.1:6200")]
pub struct Args {
    #[command(flatten)]
    client: Client,
}

pub fn run(args: &Args, out: &Output) -> Outcome {
    let agent = args.client.open(Agent::builder(), None)?;
    let nodes = fetch(&agent, "(nodes)")?;
    if nodes.as_expr().item(0).is_some() {
        table("Nodes", nodes, &["id", "address", "state", "agents"], out)?;
    }
    agents(&agent, out)?;
    pending(&agent, out)?;
    stats(&agent, out)?;
    Ok(Status::Success)
}

/// Sends the facilitator a request, and returns the content of its answer.
pub fn fetch(agent: &blocking::Agent, request: &str) -> Result<ExprBuf, Error> {
    let content = request.parse().unwrap_or_else(|_| ExprBuf::string(request));
    let answer = agent.ask(connect::request(content)?.with("timeout", 10)?)?.next().transpose()?;
    answer.and_then(|answer| Some(answer.content_expr()?.to_buf())).ok_or(Error::NoProvider)
}

pub fn agents(agent: &blocking::Agent, out: &Output) -> Outcome<()> {
    let agents = fetch(agent, "(agents :detail t)")?;
    let mut columns = vec!["name", "level", "groups", "queued", "subscriptions", "adverts"];
    let is_given = |column: &&str| agents.as_expr().items().any(|row| row.get(column).is_some());
    columns.extend(["node", "stored", "away", "skills"].into_iter().filter(is_given));
    table("Agents", agents, &columns, out)
}

pub fn pending(agent: &blocking::Agent, out: &Output) -> Outcome<()> {
    match fetch(agent, "(questions)") {
        Err(Error::Failed(Failure::NotAuthorized(_), _)) => {
            out.text("Open questions: shown only to an admin\n")?
        }
        questions => table(
            "Open questions",
            questions?,
            &["asker", "label", "waiting-for", "seconds-left"],
            out,
        )?,
    }
    match fetch(agent, "(runs)") {
        Err(Error::Failed(Failure::NotAuthorized(_), _)) => {}
        Ok(runs) if runs.as_expr().item(0).is_none() => {}
        runs => {
            let columns = ["protocol", "state", "agents", "conversation", "next"];
            table("Open runs", runs?, &columns, out)?
        }
    }
    table("Open breakers", fetch(agent, "(breakers)")?, &["asker", "receiver", "seconds-left"], out)
}

pub fn stats(agent: &blocking::Agent, out: &Output) -> Outcome<()> {
    let stats = fetch(agent, "(stats)")?;
    let counts = stats.as_expr().keywords().filter(|(_, value)| !value.is_list());
    let counts: Vec<_> = counts.map(|(name, value)| format!("{name} {value}")).collect();
    out.text(&format!("{}: {}\n", out.palette.paint(BOLD, "Totals"), Printable(&counts.join(", "))))
}

fn cell(value: Option<Expr<'_>>) -> String {
    let text = match value {
        Some(list) if list.is_list() => {
            let items: Vec<_> = list.items().map(Expr::text).collect();
            let has_phrases = list.items().any(|item| !item.is_list() && item.text().contains(' '));
            items.join(if has_phrases { "; " } else { " " })
        }
        Some(value) => value.text().into(),
        None => String::new(),
    };
    if text.is_empty() { "-".into() } else { Printable(&text).to_string() }
}

/// Prints a table with a row for each keyword list in `list`.
fn table(title: &str, list: ExprBuf, columns: &[&str], out: &Output) -> Outcome<()> {
    let title = out.palette.paint(BOLD, title);
    let mut rows = vec![columns.iter().map(|column| column.replace('-', " ")).collect::<Vec<_>>()];
    rows.extend(
        list.as_expr()
            .items()
            .map(|row| columns.iter().map(|column| cell(row.get(column))).collect()),
    );
    if rows.len() == 1 {
        return out.text(&format!("{title}: none\n"));
    }
    out.text(&format!("{title}:\n"))?;
    let widths: Vec<_> = (0..columns.len())
        .map(|at| rows.iter().map(|row| row[at].width()).max().unwrap_or(0).min(40))
        .collect();
    rows.iter().try_for_each(|row| {
        let cells: Vec<_> = row
            .iter()
            .zip(&widths)
            .map(|(cell, width)| crate::explain::pad(cell, *width))
            .collect();
        out.text(&format!("  {}\n", cells.join("  ").trim_end()))
    })
}
