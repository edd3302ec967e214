//! The desk quote over sockets, with the pricing process killed in the middle of a question:
//! `cargo run --example quote_net`. The program starts a second copy of itself to do the pricing.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Duration;

use kqml::knowledge::KnowledgeBase;
use kqml::net::{Agent, HandlerResult, Options, Server, blocking};
use kqml::{Bindings, ExprBuf, ValueError, expr};

const PATIENCE: Duration = Duration::from_secs(10);

/// Prices the first question. On the second, it says that it is thinking, and never finishes.
fn pricing(address: &str) -> HandlerResult {
    let (agent, first) = (blocking::Agent::connect(address, "pricing")?, std::sync::Once::new());
    agent.answer("(price desk ?count ?total)", move |agent, question, asked: Bindings| {
        if first.is_completed() {
            println!("thinking");
            return Ok(());
        }
        first.call_once(|| {});
        let count: u64 = asked.get("count")?;
        let cents = count * 32_900 * if count >= 5 { 95 } else { 100 } / 100;
        Ok(agent.reply(&question, expr!("(price desk {} {})", count, cents as f64 / 100.0)?)?)
    })?;
    println!("ready");
    // Its input ends when the other copy does, so it never outlives that.
    Ok(std::io::stdin().lines().try_for_each(|line| line.map(drop))?)
}

async fn quote(sales: &Agent) -> Result<String, ValueError> {
    let mut parts = Vec::new();
    let goals =
        [("stock", expr!("(in-stock desk ?n)")?), ("pricing", expr!("(price desk 6 ?total)")?)];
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
    assert_eq!(quote(&sales).await?, "(in-stock desk 8), (price desk 6 1875.3)");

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
