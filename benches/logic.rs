//! The solver, beside SWI-Prolog with tabling: `cargo bench --no-default-features --bench logic`.
//!
//! Each figure is the CPU time of a whole process, from its start through loading to its last
//! answer. Ours is a copy of this program. It needs Linux, and `swipl`.

#[path = "support/timing.rs"]
mod timing;

use std::collections::BTreeSet;
use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

use kqml::knowledge::KnowledgeBase;

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

const RUNS: usize = 9;
const NODES: u64 = 2000;
const EDGES: usize = 6000;
const QUESTIONS: usize = 200;

const RULES: &str = "\
:- table path/2.
path(X, Y) :- edge(X, Y).
path(X, Y) :- path(X, Z), edge(Z, Y).
";

/// The facts of a random graph, which is the same in every run.
fn graph(nodes: u64, edges: usize) -> String {
    let mut random = fastrand::Rng::with_seed(1);
    let (mut seen, mut facts) = (BTreeSet::new(), String::new());
    while seen.len() < edges {
        let (from, to) = (random.u64(..nodes), random.u64(..nodes));
        if seen.insert((from, to)) {
            facts += &format!("edge(n{from}, n{to}).\n");
        }
    }
    facts
}

/// Loads a program, asks what each of the first nodes reaches, and counts the answers.
fn answer(program: &str, questions: usize) -> Outcome<usize> {
    let mut base = KnowledgeBase::new();
    if let Some((line, why)) = base.add_prolog(&fs::read_to_string(program)?)?.first() {
        return Err(format!("line {line} was skipped: {why}").into());
    }
    let mut count = 0;
    for node in 0..questions {
        let question = format!(
            "(ask-all :sender me :reply-with q :language prolog :content \"path(n{node}, Y)\")"
        );
        for sent in base.handle(&question.parse()?) {
            let answers = sent.get("content").ok_or_else(|| sent.to_string())?;
            count += answers.as_str().matches("path(").count();
        }
    }
    Ok(count)
}

fn ours(program: &Path, questions: usize) -> Outcome<Command> {
    let mut command = Command::new(env::current_exe()?);
    command.arg("answer").arg(program).arg(questions.to_string());
    Ok(command)
}

fn swipl(program: &Path, questions: usize) -> Command {
    let goal = format!(
        "aggregate_all(sum(Count), (between(1, {questions}, I), N is I - 1, atom_concat(n, N, X), \
         findall(path(X, Y), path(X, Y), All), length(All, Count)), Sum), writeln(Sum)"
    );
    let mut command = Command::new("swipl");
    command.args(["--no-threads", "-f", "none", "-g", &goal, "-t", "halt"]).arg(program);
    command
}

/// The CPU seconds of a single-threaded command, and the count that it prints.
fn run(command: &mut Command) -> Outcome<(f64, usize)> {
    let spawned = command.stdout(Stdio::piped()).spawn();
    let mut child = spawned.map_err(|error| format!("cannot start {command:?}: {error}"))?;
    let mut said = String::new();
    child.stdout.take().ok_or("no output")?.read_to_string(&mut said)?;
    // Its output has closed, so it has ended, and its figures stay until it is waited for.
    let figures = fs::read_to_string(format!("/proc/{}/schedstat", child.id()))?;
    if !child.wait()?.success() {
        return Err(format!("{command:?} failed").into());
    }
    let nanoseconds: f64 = figures.split(' ').next().unwrap_or_default().parse()?;
    Ok((nanoseconds / 1e9, said.trim().parse()?))
}

/// The median CPU seconds of two commands, and the count that both must print.
fn compare(mut commands: [Command; 2]) -> Outcome<([f64; 2], usize)> {
    let (_, count) = run(&mut commands[1])?;
    let [mut first, mut second] = commands.map(|mut command| {
        move || {
            let (seconds, own) = run(&mut command).unwrap_or_else(|error| panic!("{error}"));
            assert_eq!(own, count, "{command:?} counts other answers");
            seconds
        }
    });
    Ok((timing::medians(RUNS, [&mut first, &mut second]), count))
}

fn main() -> Outcome<()> {
    if let [_, role, program, questions] = &env::args().collect::<Vec<_>>()[..]
        && role == "answer"
    {
        println!("{}", answer(program, questions.parse()?)?);
        return Ok(());
    }
    let folder = tempfile::tempdir()?;
    let [paths, few, many] = ["paths.pl", "few.pl", "many.pl"].map(|name| folder.path().join(name));
    fs::write(&paths, format!("{RULES}{}", graph(NODES, EDGES)))?;
    fs::write(&few, graph(10_000 / 3, 10_000))?;
    fs::write(&many, graph(100_000 / 3, 100_000))?;

    let ([own, theirs], count) = compare([ours(&paths, QUESTIONS)?, swipl(&paths, QUESTIONS)])?;
    println!("{QUESTIONS} questions, {NODES} nodes, {EDGES} edges, {count} answers");
    println!("  SWI-Prolog   {theirs:>7.3} s");
    println!("  kqml         {own:>7.3} s  {:.2} times its speed", theirs / own);

    let ([few, many], _) = compare([ours(&few, 0)?, ours(&many, 0)?])?;
    println!("loading facts");
    println!("  10,000       {few:>7.3} s");
    println!("  100,000      {many:>7.3} s  {:.1} times as long", many / few);
    Ok(())
}
