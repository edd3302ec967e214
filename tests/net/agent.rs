use std::time::Duration;

use kqml::bus::Failure;
use kqml::facilitator::Credential;
use kqml::knowledge::KnowledgeBase;
use kqml::net::{Agent, Error, Identity, Options, Server, Trust, blocking};
use kqml::{ExprBuf, Filter, Message};
use tokio::sync::mpsc;

use crate::{Raw, TEST_TIMEOUT, serve};

fn expr(text: &str) -> ExprBuf {
    text.parse().unwrap()
}

fn content(message: &Message) -> &str {
    message.content_expr().unwrap().as_str()
}

async fn connect(server: &Server, name: &str) -> Agent {
    Agent::connect(&server.local_addr().to_string(), name).await.unwrap()
}

#[tokio::test]
async fn each_way_for_a_question_to_end_is_its_own_error() {
    let server = serve(|_| {}).await;
    let (asker, shop) = (connect(&server, "asker").await, connect(&server, "shop").await);
    let about = |word: &str| format!("(* &key :content {word})").parse::<Filter>().unwrap();
    shop.on(about("good"), |shop, question| async move { Ok(shop.reply(&question, 120).await?) });
    shop.on(about("bad"), |_, _| async { Err("no database".into()) });
    shop.on(about("worse"), |_, _| async { panic!("a handler that fails") });
    shop.on(about("slow"), |_, _| async { Ok(()) });
    let ask = |word: &'static str| asker.ask_one(Some("shop"), word, TEST_TIMEOUT);
    assert!(
        matches!(ask("bad").await, Err(Error::Failed(Failure::Remote(why), _)) if why == "no database")
    );
    assert!(matches!(ask("worse").await, Err(Error::Failed(Failure::Remote(_), _))));
    assert_eq!(content(&ask("good").await.unwrap()), "120");
    assert!(matches!(ask("unhandled").await, Err(Error::Declined(name)) if name == "shop"));
    let slow = asker.ask_one(Some("shop"), "slow", Duration::from_millis(5)).await;
    assert!(matches!(slow, Err(Error::Failed(Failure::Timeout, _))));
    assert!(matches!(asker.ask_one(None, "good", TEST_TIMEOUT).await, Err(Error::NoProvider)));
    shop.close().await.unwrap();
    assert!(matches!(ask("good").await, Err(Error::Failed(Failure::UnknownAgent, _))));
    let taken = Agent::connect(&server.local_addr().to_string(), "ASKER").await;
    assert!(matches!(taken, Err(Error::Refused { reason, .. }) if reason == "name-taken"));
}

#[tokio::test]
async fn ask_all_gives_answers_as_they_come_and_then_who_was_missing() {
    let server = serve(|_| {}).await;
    let mut facts = KnowledgeBase::new();
    facts.add(expr("(price jet 120)")).unwrap();
    let _shop =
        Agent::builder().name("shop").group("all").knowledge(facts).attach(&server).await.unwrap();
    let _shy = Agent::builder().name("shy").group("all").attach(&server).await.unwrap();
    let leaver = Raw::named(&server, "leaver :group all").await;
    let asker = Agent::builder().attach(&server).await.unwrap();

    let mut answers =
        asker.ask_all(Some("all"), expr("(price jet ?p)"), TEST_TIMEOUT).await.unwrap();
    assert_eq!(content(&answers.next().await.unwrap().unwrap()), "((price jet 120))");
    drop(leaver);
    let round = answers.finish().await.unwrap();
    assert_eq!(
        (round.declined, round.failed),
        (vec!["shy".into()], vec![("leaver".into(), Failure::Disconnected)])
    );

    let mut direct =
        asker.ask_all(Some("shop"), expr("(price ?x ?p)"), TEST_TIMEOUT).await.unwrap();
    assert_eq!(direct.finish().await.unwrap().answers.len(), 1);
}

#[tokio::test]
async fn an_agent_comes_back_with_its_names_subscriptions_and_adverts() {
    let server = serve(|_| {}).await;
    let (address, agent) = (server.local_addr().to_string(), connect(&server, "a").await);
    let (heard, mut news) = mpsc::unbounded_channel();
    let note = move |_, message| std::future::ready(heard.send(message).map_err(Into::into));
    agent.subscribe(r#"{"topic": "news"}"#, note).await.unwrap();
    for text in [
        "(register :name alias)",
        "(subscribe :topic old)",
        "(unsubscribe :topic OLD)",
        "(advertise :content (ask-one :content x))",
    ] {
        agent.send_confirmed(text.parse().unwrap()).await.unwrap();
    }
    server.shutdown().await;

    let server = Server::bind(&address, Options::default()).await.unwrap();
    while !server.inspect(|facilitator| {
        facilitator.agents().first().is_some_and(|agent| agent.adverts.1 == 1)
    }) {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    let agents = server.inspect(|facilitator| facilitator.agents());
    assert_eq!((agents[0].subscriptions.1, agents[1].name.as_str()), (1, "alias"));
    Raw::open(&server).await.send("(tell :topic news :content back)").await;
    assert_eq!(content(&news.recv().await.unwrap()), "back");
}

#[tokio::test]
async fn tls_needs_a_trusted_certificate_and_credentials_the_right_token() {
    let folder = tempfile::tempdir().unwrap();
    let [(chain, key), (other, _)] = ["own", "other"].map(|name| {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
        let (chain, key) = (folder.path().join(name), folder.path().join(format!("{name}.key")));
        std::fs::write(&chain, made.cert.pem()).unwrap();
        std::fs::write(&key, made.signing_key.serialize_pem()).unwrap();
        (chain, key)
    });
    assert!(Identity::from_pem_files(&other, &key).is_err());
    let server = serve(|options| {
        options.tls = Some(Identity::from_pem_files(&chain, &key).unwrap());
        options.facilitator.credentials = Some(vec![Credential::new("a", "hush")]);
    })
    .await;
    let (address, named) = (server.local_addr().to_string(), Agent::builder().name("a"));
    let trusting = |path| named.clone().tls(Trust::from_pem_file(path).unwrap());
    assert!(matches!(named.clone().token("hush").connect(&address).await, Err(Error::Io(..))));
    assert!(matches!(trusting(&other).token("hush").connect(&address).await, Err(Error::Io(..))));
    let wrong = trusting(&chain).token("wrong").connect(&address).await;
    assert!(matches!(wrong, Err(Error::Failed(Failure::NotAuthorized(_), _))), "{wrong:?}");
    let agent = trusting(&chain).token("hush").connect(&address).await.unwrap();
    agent.on(Filter::any(), |me, question| async move {
        Ok(me.reply(&question, "x".repeat(200_000).as_str()).await?)
    });
    assert_eq!(
        content(&agent.ask_one(Some("a"), "big", TEST_TIMEOUT).await.unwrap()).len(),
        200_000
    );
}

#[tokio::test]
async fn a_blocking_handler_may_ask_in_its_turn() {
    let server = serve(|_| {}).await;
    let address = server.local_addr().to_string();
    let asking = tokio::task::spawn_blocking(|| {
        std::thread::spawn(move || {
            let [asker, middle, end] = ["asker", "middle", "end"]
                .map(|name| blocking::Agent::connect(&address, name).unwrap());
            end.on(Filter::any(), |end, question| Ok(end.reply(&question, 42)?));
            middle.on(Filter::any(), |middle, question| {
                let answer = middle.ask_one(Some("end"), "x", TEST_TIMEOUT)?;
                Ok(middle.reply(&question, answer.content_expr().unwrap())?)
            });
            let answer = asker.ask_one(Some("middle"), "x", TEST_TIMEOUT).unwrap();
            asker.close().unwrap();
            assert!(matches!(asker.tell(None, "x"), Err(Error::Offline)));
            answer
        })
        .join()
    });
    assert_eq!(content(&asking.await.unwrap().unwrap()), "42");
}
