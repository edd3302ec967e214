//! The desk quote over sockets, with the pricing process killed in the middle of a question:
//! `cargo run --example quote_net`. The program starts a second copy of itself to do the pricing.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::time::Duration;

use kqml::knowledge::KnowledgeBase;
use kqml::net::{Agent, HandlerResult, Options, Server, blocking};
use kqml::syntax::{Event, Reader};
use kqml::{Bindings, ExprBuf, ValueError, expr};

const PATIENCE: Duration = Duration::from_secs(10);

/// Prices the first question, by the rules in `desks.facts`. On the second, it says that it is
/// thinking, and never finishes.
fn pricing(address: &str) -> HandlerResult {
    let mut rules = KnowledgeBase::new();
    let mut file = Reader::file().expressions(true);
    file.feed(include_bytes!("desks.facts"));
    file.finish();
    for event in file {
        if let Event::Expr(sentence) = event {
            rules.add(sentence)?;
        }
    }
    let (agent, rules) = (blocking::Agent::connect(address, "pricing")?, Mutex::new(Some(rules)));
    agent.answer("(devis ?objet ?n ?total)", move |agent, question, _: Bindings| {
        match rules.lock().map_err(|_| "a handler panicked")?.take() {
            Some(mut rules) => agent.send(rules.handle(&question).remove(0))?,
            None => println!("thinking"),
        }
        Ok(())
    })?;
    println!("ready");
    // Its input ends when the other copy does, so it never outlives that.
    Ok(std::io::stdin().lines().try_for_each(|line| line.map(drop))?)
}

async fn quote(sales: &Agent) -> Result<String, ValueError> {
    let mut parts = Vec::new();
    let goals =
        [("stock", expr!("(in-stock desk ?n)")?), ("pricing", expr!("(devis BUREAU 6 ?total)")?)];
    for (agent, goal) in goals {
        parts.push(match sales.ask_one(Some(agent), goal, PATIENCE).await {
            Ok(answer) => answer.content_as::<ExprBuf>()?.to_string(),
            Err(missing) => format!("MISSING {missing}"),
        });
    }
    let quote = parts.join(", ");
    println!("{quote}");
    Ok(quote)
}

async fn sell() -> HandlerResult {
    let server = Server::bind("127.0.0.1:0", Options::default()).await?;
    let mut facts = KnowledgeBase::new();
    facts.add(expr!("(in-stock desk 8)")?)?;
    let _stock = Agent::builder().name("stock").knowledge(facts).attach(&server).await?;
    let sales = Agent::builder().name("sales").attach(&server).await?;

    let mut command = Command::new(std::env::current_exe()?);
    let mut child = command
        .arg(server.local_addr().to_string())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let mut said = BufReader::new(child.stdout.take().ok_or("no output")?).lines();
    let (_, mut said) = tokio::task::spawn_blocking(move || (said.next(), said)).await?;
    assert_eq!(quote(&sales).await?, "(in-stock desk 8), (devis BUREAU 6 1875.3)");

    let killer = tokio::task::spawn_blocking(move || {
        said.next();
        child.kill().and_then(|()| child.wait())
    });
    assert_eq!(
        quote(&sales).await?,
        "(in-stock desk 8), MISSING pricing: it left without answering (disconnected)"
    );
    killer.await??;
    assert_eq!(
        quote(&sales).await?,
        "(in-stock desk 8), MISSING pricing: no agent has this name (unknown-agent)"
    );
    Ok(())
}

fn main() -> HandlerResult {
    match std::env::args().nth(1) {
        Some(address) => pricing(&address),
        None => {
            tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(sell())
        }
    }
}
