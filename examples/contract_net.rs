//! A contract net: a call for bids, one bidder silent, and an award. `cargo run --example contract_net`

use std::time::Duration;

use kqml::net::{Agent, HandlerResult, Options, Server};
use kqml::{bus::Failure, kqml};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
struct Paint {
    area: u32,
}

/// What a painter asks for a square metre. One with no rate does not bid.
struct Rate(Option<u32>);

#[tokio::main(flavor = "current_thread")]
async fn main() -> HandlerResult {
    let server = Server::in_process(Options::default()).await?;
    let mut painters = Vec::new();
    for (name, rate) in [("dear", Some(30)), ("cheap", Some(15)), ("asleep", None)] {
        let painter = Agent::builder()
            .name(name)
            .group("painters")
            .state(Rate(rate))
            .on_content("cfp", async |me, call, job: Paint| {
                let Rate(Some(rate)) = me.state()? else { return Ok(()) };
                let bid = call.reply("propose").param("content", rate * job.area);
                Ok(me.send(bid.build()?).await?)
            })
            .on_content("accept-proposal", async |me, award, _: Paint| {
                Ok(me.reply(&award, "painted").await?)
            });
        painters.push(painter.attach(&server).await?);
    }

    let owner = Agent::builder().name("owner").attach(&server).await?;
    let (job, deadline) = (Paint { area: 30 }, Duration::from_millis(500));
    let call = kqml!("(cfp :receiver painters :content {})", job)?;
    let round = owner.ask_within(call, deadline).await?.finish().await?;
    assert_eq!(round.failed, [("asleep".into(), Failure::Timeout)]);
    let mut bids = Vec::new();
    for bid in &round.answers {
        bids.push((bid.content_as::<u32>()?, bid.sender()));
    }
    let (cost, winner) = bids.into_iter().min().ok_or("nobody bid")?;
    let award = kqml!("(accept-proposal :receiver {} :content {})", winner, job)?;
    let report = owner.ask(award).await?.first().await?;
    println!("{winner} gets the job for {cost}, and reports: {report}");
    assert_eq!((winner, cost, report.content_as()?), ("cheap", 450, "painted"));
    Ok(())
}

#[test]
fn runs() {
    main().unwrap();
}
