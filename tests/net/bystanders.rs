//! Only an agent that was asked can answer, decline or fail a question.

use kqml::bus::{Failure, Round};
use kqml::net::{Agent, Answers, Error, Server};
use kqml::{Message, Performative};
use tokio::time::timeout;

use crate::{Raw, TEST_TIMEOUT, serve};

/// What a bystander sends under the question's label, as a verb and any parameters.
const MEDDLING: [&str; 7] = [
    "tell :content (price 1)",
    "tell :content (price 1) :kqml-match last",
    "sorry",
    "refuse",
    "error",
    "failure",
    "eos",
];

/// An asker, two shops that offer prices, and a bystander that offers something else.
struct Market {
    asker: Agent,
    shops: Vec<Raw>,
    bystander: Raw,
    _server: (Server, tempfile::TempDir),
}

fn text(message: &str) -> Performative {
    message.parse().unwrap()
}

fn contents(answers: &[Message]) -> Vec<&str> {
    answers.iter().map(|answer| answer.content_expr().unwrap().as_str()).collect()
}

#[derive(Clone, Copy, PartialEq)]
enum Asker {
    Named,
    /// It registers no name, and only uses one as its `:sender`.
    Nameless,
    Durable,
}

impl Market {
    async fn open(kind: Asker) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let data = (kind == Asker::Durable).then(|| folder.path().into());
        let server = serve(|options| options.data = data).await;
        let builder = match kind {
            Asker::Named => Agent::builder().name("asker"),
            Asker::Nameless => Agent::builder(),
            Asker::Durable => Agent::builder().name("asker").durable(),
        };
        let asker = builder.keep_mail().connect(&server.local_addr().to_string()).await.unwrap();
        asker.send_confirmed(text("(tell :sender asker :content hello)")).await.unwrap();
        let mut shops = Vec::new();
        for name in ["a", "b"] {
            let mut shop = Raw::named(&server, &format!("{name} :group shops")).await;
            for verb in ["ask-one", "monitor"] {
                shop.confirm(&format!("advertise :content ({verb} :content (price ?p))")).await;
            }
            shops.push(shop);
        }
        let mut bystander = Raw::named(&server, "bystander").await;
        bystander.confirm("advertise :content (ask-one :content (weather ?w))").await;
        Market { asker, shops, bystander, _server: (server, folder) }
    }

    async fn ask(&self, question: &str) -> Answers {
        self.asker.ask(text(question)).await.unwrap()
    }

    async fn expect_mail(&self, verb: &str) {
        let mail = timeout(TEST_TIMEOUT, self.asker.mail().next()).await.expect(verb).unwrap();
        assert_eq!((mail.sender(), mail.performative().verb()), ("bystander", verb));
        assert!(mail.performative().get("kqml-match").is_none(), "{mail}");
    }

    /// Has the bystander say everything under the label `q`, and checks that it is ordinary mail.
    async fn meddle(&mut self) {
        for message in MEDDLING {
            self.bystander.send(format!("({message} :receiver asker :in-reply-to q)")).await;
            self.expect_mail(message.split(' ').next().unwrap()).await;
        }
    }

    /// Asks a question that the first `asked` shops get. They answer only after the bystander has.
    async fn play(&mut self, question: &str, asked: usize) -> Round {
        let mut answers = self.ask(question).await;
        for place in 0..asked {
            let question = self.shops[place].next().await.unwrap();
            self.meddle().await;
            let answer = question.reply("tell").param("content", 120).build().unwrap();
            self.shops[place].send(answer.as_str()).await;
        }
        timeout(TEST_TIMEOUT, answers.finish()).await.expect(question).unwrap()
    }
}

async fn play_every_question(kind: Asker) {
    for (question, asked) in [
        ("ask-one :receiver a :content (price ?p)", 1),
        ("ask-one :receiver a :timeout 60 :content (price ?p)", 1),
        ("ask-one :content (price ?p)", 1),
        ("ask-one :receiver shops :content (price ?p)", 2),
        ("ask-one :receiver shops :timeout 60 :content (price ?p)", 2),
        ("ask-all :content (price ?p)", 2),
        ("broker-one :content (ask-one :content (price ?p))", 1),
        ("broker-all :content (ask-one :content (price ?p))", 2),
        ("recruit-one :content (ask-one :content (price ?p))", 1),
        ("recruit-all :content (ask-one :content (price ?p))", 2),
        // The facilitator takes neither of these for a question.
        ("propose :receiver a :content (price 100)", 1),
        ("forward :to a :content (ask-one :content (price ?p))", 1),
    ] {
        let mut market = Market::open(kind).await;
        let round = market.play(&format!("({question} :reply-with q)"), asked).await;
        assert_eq!(contents(&round.answers), vec!["120"; asked], "{question}");
        assert!(round.declined.is_empty() && round.failed.is_empty(), "{question}: {round:?}");
        let is_marked = |answer: &Message| answer.performative().get("kqml-match").is_some();
        assert!(!round.answers.iter().any(is_marked), "{question}: {round:?}");
    }
}

#[tokio::test]
async fn a_bystander_settles_no_question_of_a_named_asker() {
    play_every_question(Asker::Named).await;
}

#[tokio::test]
async fn a_bystander_settles_no_question_of_an_asker_that_has_registered_no_name() {
    play_every_question(Asker::Nameless).await;
}

#[tokio::test]
async fn a_bystander_settles_no_question_of_a_durable_asker() {
    play_every_question(Asker::Durable).await;
}

#[tokio::test]
async fn a_bystander_cannot_bring_a_mark_in_a_broadcast() {
    let mut market = Market::open(Asker::Named).await;
    let mut answers = market.ask("(ask-one :receiver a :reply-with q)").await;
    market.shops[0].expect("(ask-one :reply-with q)").await;
    market.bystander.send("(broadcast :content (tell :in-reply-to q :kqml-match last))").await;
    market.expect_mail("tell").await;
    market.shops[0].send("(sorry :receiver asker :in-reply-to q)").await;
    assert!(matches!(answers.first().await, Err(Error::Declined(name)) if name == "a"));
}

#[tokio::test]
async fn a_standing_question_takes_its_providers_updates_until_that_leaves() {
    for question in [
        "(monitor :receiver a :reply-with q :content (price ?p))",
        "(broker-one :reply-with q :content (monitor :content (price ?p)))",
    ] {
        let mut market = Market::open(Asker::Named).await;
        let mut answers = market.ask(question).await;
        let asked = market.shops[0].expect("(monitor :content (price ?p))").await;
        for price in [1, 2] {
            market.meddle().await;
            let update = asked.reply("tell").param("content", price).build().unwrap();
            market.shops[0].send(update.as_str()).await;
        }
        let updates = [answers.first().await.unwrap(), answers.first().await.unwrap()];
        assert_eq!(contents(&updates), ["1", "2"], "{question}");
        market.shops.remove(0);
        let ending = answers.next().await;
        assert!(matches!(ending, Err(Error::Failed(Failure::Disconnected, _))), "{ending:?}");
    }
}

#[tokio::test]
async fn a_question_that_its_asker_calls_off_has_no_more_answers() {
    let market = Market::open(Asker::Named).await;
    for (question, call) in [
        ("monitor :receiver a :content (price ?p)", "discard :receiver a"),
        ("monitor :content (price ?p)", "discard"),
        ("ask-one :receiver shops :timeout 600", "cancel :receiver shops"),
    ] {
        let mut answers = market.ask(&format!("({question} :reply-with q)")).await;
        market.asker.send_confirmed(text(&format!("({call} :in-reply-to q)"))).await.unwrap();
        assert_eq!(timeout(TEST_TIMEOUT, answers.next()).await.expect(question).unwrap(), None);
    }
}

#[tokio::test]
async fn a_subscription_at_the_facilitator_takes_only_what_it_selects() {
    let mut market = Market::open(Asker::Named).await;
    let mut updates = market.ask("(monitor :reply-with q :content (price ?p))").await;
    market.asker.send_confirmed(text("(subscribe :topic gossip)")).await.unwrap();
    market.meddle().await;
    market.bystander.send("(tell :topic gossip :in-reply-to q :content (weather fine))").await;
    market.expect_mail("tell").await;
    market.bystander.send("(tell :content (price 7))").await;
    assert_eq!(contents(&[updates.first().await.unwrap()]), ["(price 7)"]);
}

#[tokio::test]
async fn a_tap_takes_only_the_facilitators_copies() {
    let mut market = Market::open(Asker::Named).await;
    let tap = "(request :receiver facilitator :reply-with q :content (tap (:sender a)))";
    let mut copies = market.ask(tap).await;
    assert_eq!(contents(&[copies.first().await.unwrap()]), ["(ok)"]);
    market.meddle().await;
    market.shops[0].send("(tell :sender a :content 1)").await;
    assert_eq!(contents(&[copies.first().await.unwrap()]), ["(tell :sender a :content 1)"]);
}

#[tokio::test]
async fn a_receipt_confirms_marks_with_or_without_a_name() {
    let server = serve(|_| {}).await;
    let mut shop = Raw::named(&server, "shop").await;
    for name in [":name asker", ""] {
        let mut asker = Raw::open(&server).await;
        asker.send(format!("(register {name} :mark-replies t :receipt r)")).await;
        asker.expect("(reply :in-reply-to r :content (accepted) :mark-replies t)").await;
        asker.send("(stream-all :receiver shop :reply-with q)").await;
        let question = shop.expect("(stream-all :reply-with q)").await;
        for (verb, mark) in [("tell", "more"), ("eos", "last")] {
            shop.send(question.reply(verb).build().unwrap().as_str()).await;
            asker.expect(&format!("({verb} :kqml-match {mark})")).await;
        }
    }
    shop.send("(register :mark-replies t :group shops :receipt r)").await;
    shop.expect("(error :reason invalid)").await;
}
