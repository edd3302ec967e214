//! Seeded random dialogues through the client, for plain and durable askers. The client must report
//! exactly what each responder did, whatever bystanders say and however often a label is used.

use kqml::net::{Agent, Error};
use kqml::{Message, Performative};

use crate::{Raw, serve};

const QUESTIONS: u64 = 60;

#[derive(Clone, Copy, Debug, PartialEq)]
enum End {
    Eos,
    Sorry,
    Error,
    Leaves,
    CalledOff,
}

fn row(question: &Message, number: u64, index: u64) -> String {
    format!("(tell :receiver asker :in-reply-to {} :content ({number} {index}))", question.id())
}

async fn play(seed: u64, is_durable: bool) {
    let (mut random, folder) = (fastrand::Rng::with_seed(seed), tempfile::tempdir().unwrap());
    let server = serve(|options| {
        options.data = Some(folder.path().into());
        options.facilitator.breaker.failures = 0;
    })
    .await;
    let builder = Agent::builder().name("asker");
    let builder = if is_durable { builder.durable() } else { builder };
    let asker = builder.attach(&server).await.unwrap();
    let mut bystander = Raw::named(&server, "bystander").await;
    bystander.confirm("advertise :content (achieve)").await;
    let mut shop = Raw::named(&server, "shop").await;
    // A row for a question that has been called off. It is sent during the next question.
    let mut late: Option<String> = None;
    for number in 0..QUESTIONS {
        let receiver = [":receiver shop", ""][random.usize(..2)];
        let text = format!("(stream-all {receiver} :reply-with q :timeout 99 :content ({number}))");
        let mut answers = asker.ask(text.parse::<Performative>().unwrap()).await.unwrap();
        let question = shop.expect(&format!("(stream-all :content ({number}))")).await;
        if let Some(late) = late.take() {
            shop.send(late).await;
        }
        let verb = ["tell", "sorry", "error", "eos"][random.usize(..4)];
        bystander.confirm(&format!("{verb} :receiver asker :in-reply-to q :content (0 0)")).await;
        let rows = random.u64(..4);
        for index in 0..rows {
            shop.send(row(&question, number, index)).await;
        }
        let end =
            [End::Eos, End::Sorry, End::Error, End::Leaves, End::CalledOff][random.usize(..5)];
        match end {
            End::Leaves => {
                shop.leave().await;
                shop = Raw::named(&server, "shop").await;
            }
            End::CalledOff => {
                for _ in 0..rows {
                    answers.next().await.unwrap().unwrap();
                }
                let discard = format!("(discard {receiver} :in-reply-to q)");
                asker.send(discard.parse::<Performative>().unwrap()).await.unwrap();
                shop.expect("(discard :sender asker)").await;
                late = Some(row(&question, number, rows));
                continue;
            }
            _ => {
                shop.send(format!("({end:?} :receiver asker :in-reply-to {})", question.id())).await
            }
        }
        let case = format!("seed {seed}, {text}, {rows} rows and {end:?}");
        let (got, has_declined, has_failed) = match answers.finish().await {
            Ok(round) => (round.answers, !round.declined.is_empty(), !round.failed.is_empty()),
            Err(Error::Declined(..)) => (Vec::new(), true, false),
            Err(Error::Failed(..)) => (Vec::new(), false, true),
            Err(other) => panic!("{case}: {other}"),
        };
        let got: Vec<(u64, u64)> = got.iter().map(|row| row.content_as().unwrap()).collect();
        assert_eq!(got, Vec::from_iter((0..rows).map(|index| (number, index))), "{case}");
        assert_eq!(has_declined, end == End::Sorry && rows == 0, "{case}");
        assert_eq!(has_failed, matches!(end, End::Error | End::Leaves), "{case}");
    }
}

#[tokio::test]
async fn an_asker_is_told_what_its_responder_did() {
    play(1, false).await;
}

#[tokio::test]
async fn so_is_a_durable_one() {
    play(2, true).await;
}
