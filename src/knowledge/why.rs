//! Draws the proof of a goal as a tree.

use super::asker::Refusal;
use super::facts::Facts;
use super::query::Query;
use crate::logic::{Line, Tracking, Variables};
use crate::message::Verb;
use crate::syntax::{ExprBuf, Writer};

/// The most lines that are drawn.
const MAX_LINES: usize = 500;

/// Returns `None` if the goal does not hold. A goal that is no list is read as Prolog.
pub(super) fn draw(facts: &Facts, goal: &str) -> Result<Option<String>, Refusal> {
    let mut question = Writer::message("ask-one");
    question.key("content").string(goal).key("explain").word("t");
    if !goal.trim_start().starts_with('(') {
        question.key("language").word("prolog");
    }
    let query = Query::new(Verb::AskOne, &question.finish_message(), facts)?;
    let search = query.search(facts, Tracking::Derivations, facts.limits.budget())?;
    let Some(answer) = search.answers().next() else { return Ok(None) };
    let lines = search.proof(answer).lines;

    // A goal that one fact or rule settles is its own first line. Any other is put above its parts.
    let tops: Vec<_> = lines.iter().filter(|line| line.depth == 0).collect();
    let is_single = matches!(tops[..], [only] if only.statement() == answer);
    let (mut tree, indent) = match is_single {
        true => (String::new(), 0),
        false => (format!("{}\n", plain(&query.content.write(answer))), 1),
    };
    // For each depth above the present line, whether more is to come at that depth.
    let mut has_more = vec![false; indent];
    for (place, line) in lines.iter().enumerate().take(MAX_LINES) {
        let next = lines[place + 1..].iter().find(|later| later.depth <= line.depth);
        has_more.truncate(line.depth + indent);
        has_more.push(next.is_some_and(|next| next.depth == line.depth));
        for (depth, has_more) in has_more.iter().enumerate().skip(1) {
            tree += match (depth == line.depth + indent, has_more) {
                (true, true) => "├─ ",
                (true, false) => "└─ ",
                (false, true) => "│  ",
                (false, false) => "   ",
            };
        }
        tree += &describe(line, &query);
    }
    if lines.len() > MAX_LINES {
        tree += &format!("and {} lines more\n", lines.len() - MAX_LINES);
    }
    Ok(Some(tree))
}

fn describe(line: &Line, query: &Query) -> String {
    let statement =
        plain(&query.content.text.notation.write(line.statement(), &Variables::default()));
    match line.conclusion {
        None => format!("{statement}\n"),
        Some(_) if line.is_repeat => format!("{statement}, as above\n"),
        Some(_) => format!("{statement}, by {}\n", plain(&line.entry.sentence.as_told())),
    }
}

/// KIF as it is, and Prolog without the quotes around it.
pub(super) fn plain(sentence: &ExprBuf) -> String {
    sentence.as_expr().text().into_owned()
}
