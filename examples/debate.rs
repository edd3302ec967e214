//! A debate that uses all five channels: `cargo run --example debate`.
//!
//! A strategic chair has a tactical moderator settle a motion. Two operational analysts argue it
//! in a conversation and hand in their evidence, and the verdict is published.

use std::error::Error;
use std::thread;
use std::time::Duration;

use kqml::bus::{AgentHandle, DataRef};
use kqml::{Bus, Draft, Filter, Level, Message};
use serde_json::json;

type Outcome<T = ()> = Result<T, Box<dyn Error + Send + Sync>>;

const PATIENCE: Duration = Duration::from_secs(10);
const DEBATE: &str = "four-day-week";

fn next(agent: &AgentHandle, wanted: &str) -> Outcome<Message> {
    agent
        .receive_matching(&wanted.parse()?, PATIENCE)
        .ok_or_else(|| format!("no {wanted} came").into())
}

fn analyst(bus: &Bus, me: &AgentHandle, claim: &str, studies: &[f64]) -> Outcome {
    let call = next(me, "(:message-type request)")?;
    me.send(Draft::information("claim", claim).conversation(DEBATE))?;
    let rival = next(me, "(:content (:info-type claim))")?;
    me.send(Draft::information("aside", "well argued").to(rival.sender()).channel("local"))?;
    let evidence = bus.store(me.name(), studies)?;
    me.send(Draft::information("analysis_result", evidence).to(call.sender()))?;
    Ok(me.send(call.response())?)
}

fn moderator(bus: &Bus, me: &AgentHandle) -> Outcome {
    let order = next(me, "(:message-type command)")?;
    me.send(order.acknowledgement())?;
    let round =
        me.ask_many(["pro", "con"], Draft::request("assistance", "Argue your side", ()), PATIENCE);
    assert_eq!((round.answers.len(), round.failed.len()), (2, 0));
    let mut best = (String::new(), 0.0);
    for _ in 0..2 {
        let result = next(me, "(:content (:info-type analysis_result))")?;
        let evidence: DataRef = serde_json::from_value(result.content()["data"].clone())?;
        let studies: Vec<f64> = serde_json::from_value(bus.fetch(&evidence).unwrap_or_default())?;
        let weight = studies.iter().sum();
        if weight > best.1 {
            best = (result.sender().into(), weight);
        }
    }
    me.set_state(DEBATE, "winner", best.0.as_str())?;
    me.send(Draft::publication("verdicts").with("motion", DEBATE).with("winner", best.0.as_str()))?;
    Ok(me.send(order.response().with("winner", best.0))?)
}

fn main() -> Outcome {
    let bus = Bus::new();
    for name in ["hierarchical", "collaboration", "data", "pubsub", "local"] {
        let print = move |message: &Message| {
            println!("{name:13} {:9} {}", message.sender(), json!(message.content()))
        };
        bus.channel(name).ok_or("no such channel")?.subscribe(Filter::any(), print)?;
    }
    let (chair, host) =
        (bus.join("chair", Level::Strategic)?, bus.join("moderator", Level::Tactical)?);
    let (pro, con) = (bus.join("pro", Level::Operational)?, bus.join("con", Level::Operational)?);
    [&host, &pro, &con].into_iter().try_for_each(|agent| agent.join_conversation(DEBATE))?;
    chair.subscribe(Filter::any().on_topic("verdicts"))?;

    let report = thread::scope(|scope| -> Outcome<Message> {
        let team = [
            scope.spawn(|| moderator(&bus, &host)),
            scope.spawn(|| analyst(&bus, &pro, "Output holds up", &[0.8, 0.7])),
            scope.spawn(|| analyst(&bus, &con, "Cover gets thin", &[0.9])),
        ];
        let report = chair.ask(Draft::command("settle", DEBATE).to("moderator"), PATIENCE)?;
        team.into_iter()
            .try_for_each(|member| member.join().map_err(|_| "a thread panicked")?)?;
        Ok(report)
    })?;

    assert_eq!(report.content()["winner"], "pro");
    assert_eq!(next(&chair, "(:topic verdicts)")?.content()["winner"], "pro");
    assert_eq!(
        (con.state(DEBATE, "winner")?, con.conversation_history(DEBATE)?.len()),
        (Some(json!("pro")), 2)
    );
    assert_eq!(next(&con, "(:content (:info-type aside))")?.sender(), "pro");
    let appeal = con
        .send(Draft::command("overturn", DEBATE).to("chair"))
        .expect_err("commands do not go up");
    println!("The appeal is refused: {appeal}");
    Ok(())
}

#[test]
fn runs() {
    main().unwrap();
}
