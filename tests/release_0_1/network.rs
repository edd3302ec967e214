//! The server and its clients, on loopback ports. This file is never edited.

use std::time::Duration;

use kqml::ExprBuf;
use kqml::facilitator::Credential;
use kqml::knowledge::KnowledgeBase;
use kqml::net::{Agent, Options, Server, blocking};

const TIMEOUT: Duration = Duration::from_secs(60);

fn goal() -> ExprBuf {
    "(PRIX JET ?p)".parse().unwrap()
}

/// Compiles only if the future can be spawned on a runtime with several threads.
fn sendable<F: Future + Send>(future: F) -> F {
    future
}

#[tokio::test]
async fn agents_ask_and_answer() {
    let server = sendable(Server::bind("127.0.0.1:0", Options::default())).await.unwrap();
    let address = server.local_addr().to_string();
    let mut facts = KnowledgeBase::new();
    facts.add("(PRIX JET 120)".parse().unwrap()).unwrap();
    let _shop =
        sendable(Agent::builder().name("shop").knowledge(facts).attach(&server)).await.unwrap();
    let closed = sendable(Agent::connect(&address, "closed")).await.unwrap();
    let offer = "(ask-one :content (PRIX ?m ?p))".parse().unwrap();
    sendable(
        closed
            .advertise(offer, |agent, question| async move { Ok(agent.decline(&question).await?) }),
    )
    .await
    .unwrap();

    let buyer = sendable(Agent::builder().name("buyer").connect(&address)).await.unwrap();
    let mut answers = sendable(buyer.ask_all(None, goal(), TIMEOUT)).await.unwrap();
    let round = sendable(answers.finish()).await.unwrap();
    assert_eq!(
        (round.answers.len(), round.declined, round.failed),
        (1, vec!["closed".into()], vec![])
    );
    assert!(sendable(buyer.ask_one(Some("nobody"), goal(), TIMEOUT)).await.is_err());
    assert!(
        sendable(buyer.send_confirmed("(tell :receiver nobody)".parse().unwrap())).await.is_err()
    );

    let answer = tokio::task::spawn_blocking(move || {
        let agent = blocking::Agent::connect(&address, "script").unwrap();
        let answer = agent.ask_one(Some("shop"), goal(), TIMEOUT).unwrap();
        agent.close();
        answer
    });
    assert_eq!(answer.await.unwrap().content_expr().unwrap().as_str(), "(PRIX JET 120)");
    sendable(buyer.close()).await;
    sendable(server.shutdown()).await;
}

#[tokio::test]
async fn a_name_needs_its_token() {
    let mut options = Options::default();
    options.facilitator.credentials = Some(vec![Credential::new("ann", "sesame")]);
    let server = Server::bind("127.0.0.1:0", options).await.unwrap();
    let address = server.local_addr().to_string();
    assert!(Agent::builder().name("ann").token("barley").connect(&address).await.is_err());
    assert!(Agent::builder().name("ann").token("sesame").connect(&address).await.is_ok());
}

#[cfg(all(feature = "web", feature = "a2a"))]
#[tokio::test]
async fn the_http_port_serves_the_page_metrics_and_agent_cards() {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    let server = Server::bind("127.0.0.1:0", Options::default()).await.unwrap();
    let _shop = Agent::builder().name("shop").attach(&server).await.unwrap();
    let mut http = kqml::net::Http::bind(&server, "127.0.0.1:0").await.unwrap();
    kqml::web::attach(&mut http);
    kqml::a2a::expose(&mut http);
    let url = http.start();
    let host = url.trim_start_matches("http://").trim_end_matches('/');
    for path in ["/", "/healthz", "/metrics", "/agents/shop/.well-known/agent-card.json"] {
        let mut socket = tokio::net::TcpStream::connect(host).await.unwrap();
        socket
            .write_all(format!("GET {path} HTTP/1.0\r\nHost: {host}\r\n\r\n").as_bytes())
            .await
            .unwrap();
        let mut response = String::new();
        socket.read_to_string(&mut response).await.unwrap();
        assert_eq!(&response[9..12], "200", "{path}");
    }
}

#[test]
fn the_adapters_keep_their_defaults() {
    let trips = kqml::trips::Options::default();
    assert_eq!((trips.host.as_str(), trips.port), ("127.0.0.1", 6200));
    assert!(trips.scan && trips.log && !trips.allow_exec && !trips.insecure);
    #[cfg(feature = "cluster")]
    assert_eq!(kqml::cluster::Space::new("nats://127.0.0.1:4222").name, "default");
}
