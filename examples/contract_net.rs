//! A contract net: a call for bids, one bidder silent, and an award. `cargo run --example contract_net`

use std::future::ready;

use kqml::bus::Failure;
use kqml::net::{Agent, HandlerResult, Options, Server};
use kqml::{ExprBuf, Message, Performative};

async fn painter(
    server: &Server,
    name: &str,
    cost: u32,
) -> Result<Agent, Box<dyn std::error::Error + Send + Sync>> {
    let bid = move |me: Agent, call: Message| async move {
        let bid = Performative::builder("propose")
            .param("receiver", call.sender())
            .param("in-reply-to", call.id());
        Ok(me.send(bid.param("content", cost).build()?).await?)
    };
    let work = |me: Agent, award: Message| async move {
        Ok(me.reply(&award, ExprBuf::list(["painted"])).await?)
    };
    let builder = Agent::builder().name(name).group("painters");
    Ok(builder
        .on("(cfp . *)".parse()?, bid)
        .on("(achieve . *)".parse()?, work)
        .attach(server)
        .await?)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> HandlerResult {
    let server = Server::bind("127.0.0.1:0", Options::default()).await?;
    let _bidders = [painter(&server, "dear", 900).await?, painter(&server, "cheap", 450).await?];
    let asleep = Agent::builder().name("asleep").group("painters");
    let _asleep = asleep.on("(cfp . *)".parse()?, |_, _| ready(Ok(()))).attach(&server).await?;
    let owner = Agent::builder().name("owner").attach(&server).await?;

    let call = "(cfp :receiver painters :timeout 0.5 :content (paint wall))".parse()?;
    let round = owner.ask(call).await?.finish().await?;
    let cost = |bid: &&Message| {
        bid.content_expr().and_then(|cost| cost.as_str().parse().ok()).unwrap_or(u32::MAX)
    };
    round.answers.iter().for_each(|bid| println!("{} bids {}", bid.sender(), cost(&bid)));
    round.failed.iter().for_each(|(painter, failure)| println!("no bid from {painter}: {failure}"));
    assert_eq!(round.failed, [("asleep".into(), Failure::Timeout)]);

    let winner = round.answers.iter().min_by_key(cost).ok_or("nobody bid")?.sender();
    for loser in round.answers.iter().map(Message::sender).filter(|bidder| *bidder != winner) {
        owner.tell(Some(loser), ExprBuf::list(["rejected"])).await?;
    }
    let award = Performative::builder("achieve").param("receiver", winner).param("timeout", 10);
    let award = award.param("content", ExprBuf::list(["paint", "wall"])).build()?;
    let report = owner.ask(award).await?.next().await?.ok_or("no report")?;
    println!("{winner} gets the job, and reports: {report}");
    assert_eq!(
        (report.sender(), report.content_expr().map(|done| done.as_str())),
        ("cheap", Some("(painted)"))
    );
    server.shutdown().await;
    Ok(())
}

#[test]
fn runs() {
    main().unwrap();
}
