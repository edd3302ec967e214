//! No connection, request or log stops the others.

use std::time::Duration;

use kqml::facilitator::Credential;
use kqml::net::Agent;

use crate::{Raw, serve};

#[tokio::test]
async fn a_long_write_is_routed_in_turns() {
    let server = serve(|_| {}).await;
    let (mut hoarder, mut busy) = (Raw::named(&server, "h").await, Raw::named(&server, "b").await);
    let mut bystander = Raw::named(&server, "x").await;
    // No index can tell these apart, so each is tried on every message.
    let patterns =
        (0..2000).map(|n| format!("(subscribe :content (tell &key :content (?a{n} ?a{n})))"));
    hoarder.send(patterns.collect::<String>()).await;
    hoarder.confirm("subscribe :topic t").await;
    let flood = "(tell :content (1 2))".repeat(100);
    busy.send(format!("(tell :receiver x :content first){flood}(tell :receiver x :content last)"))
        .await;
    bystander.expect("(tell :content first)").await;
    bystander.send("(tell :receiver x :content mine)").await;
    bystander.expect("(tell :content mine)").await;
    bystander.expect("(tell :content last)").await;
}

#[tokio::test]
async fn a_departing_askers_rounds_are_cleared_in_turns() {
    let server = serve(|_| {}).await;
    let (mut host, mut asker) = (Raw::named(&server, "h").await, Raw::named(&server, "a").await);
    host.send((0..500).map(|n| format!("(register :name h{n})")).collect::<String>()).await;
    host.confirm("register :name h").await;
    let rounds = (0..100).map(|n| format!("(ask-all :reply-with q{n} :timeout 600)"));
    asker.send(rounds.collect::<String>()).await;
    asker.confirm("register :name a").await;
    drop(asker);
    let mut seen = Vec::new();
    while seen.last() != Some(&0) {
        seen.push(server.inspect(|facilitator| facilitator.open_questions(100).len()));
        tokio::task::yield_now().await;
    }
    assert!(seen.iter().any(|open| (1..100).contains(open)), "{seen:?}");
}

#[tokio::test]
async fn a_large_message_stays_counted_once_while_stalled_readers_are_writing_it() {
    const LARGE: usize = 12 << 20;
    let server = serve(|options| options.facilitator.max_total_bytes = 4 * LARGE).await;
    let mut stalled = Vec::new();
    for n in 0..20 {
        stalled.push(Raw::named(&server, &format!("s{n} :group g")).await);
    }
    let mut sender = Raw::named(&server, "p").await;
    sender.confirm(&format!("tell :receiver g :content \"{}\"", "x".repeat(LARGE))).await;
    sender.send("(request :receiver facilitator :reply-with r :content (stats))").await;
    let stats = sender.expect("(reply :in-reply-to r)").await;
    let held: usize =
        stats.content_expr().unwrap().get("held-bytes").unwrap().as_str().parse().unwrap();
    assert_eq!(held / LARGE, 1);
    assert_eq!(stalled[0].next().await.unwrap().content_expr().unwrap().as_str().len(), LARGE + 2);
}

fn with_credentials(options: &mut kqml::net::Options) {
    options.facilitator.credentials =
        Some(vec![Credential::new("a", "t1"), Credential::new("b", "t2")]);
    options.max_connections = 21;
}

#[tokio::test]
async fn connections_that_have_not_signed_in_make_way_for_one_that_does() {
    let server = serve(with_credentials).await;
    let mut first = Raw::named(&server, "a :token t1").await;
    let mut idle = Vec::new();
    for _ in 0..20 {
        idle.push(Raw::open(&server).await);
    }
    let address = server.local_addr().to_string();
    let second = Agent::builder().name("b").token("t2").connect(&address).await.unwrap();
    idle[0].expect("(error :reason too-large)").await;
    second.tell(Some("a"), "hello").await.unwrap();
    first.expect("(tell :sender b)").await;
}

#[tokio::test]
async fn a_connection_has_ten_seconds_to_sign_in() {
    let server = serve(with_credentials).await;
    let mut idle = Raw::open(&server).await;
    let mut signed = Raw::named(&server, "a :token t1").await;
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(11)).await;
    tokio::time::resume();
    idle.expect("(error :reason not-authorized)").await;
    assert!(idle.next().await.is_none());
    signed.confirm("subscribe :topic t").await;
}

#[cfg(all(feature = "web", feature = "a2a"))]
mod http {
    use kqml::net::Http;
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpStream;

    use crate::http::Site;
    use crate::{Raw, serve};

    fn attach(http: &mut Http) {
        kqml::web::attach(http);
        kqml::a2a::expose(http);
    }

    async fn status(site: &Site, head: &str) -> u16 {
        let mut socket = TcpStream::connect(&site.0).await.unwrap();
        socket.write_all(format!("{head}\r\n\r\n").as_bytes()).await.unwrap();
        let mut start = [0; 12];
        socket.read_exact(&mut start).await.unwrap();
        String::from_utf8_lossy(&start[9..]).parse().unwrap()
    }

    #[tokio::test]
    async fn healthz_answers_when_every_place_is_taken_and_other_requests_get_503() {
        rlimit::increase_nofile_limit(1 << 14).unwrap();
        let server = serve(|_| {}).await;
        let (site, mut idle) = (Site::of(&server, attach).await, Vec::new());
        assert_eq!(status(&site, "GET /metrics HTTP/1.0").await, 403);
        for _ in 0..1400 {
            idle.push(TcpStream::connect(&site.0).await.unwrap());
        }
        assert_eq!(status(&site, "GET /healthz HTTP/1.0").await, 200);
        assert_eq!(status(&site, "GET /healthz HTTP/1.0\r\nHost: elsewhere").await, 403);
        assert_eq!(status(&site, "GET /metrics HTTP/1.0\r\nHost: localhost").await, 503);
    }

    #[tokio::test]
    async fn a_body_is_refused_for_its_declared_length_or_for_what_its_json_would_take() {
        let server = serve(|options| options.facilitator.max_total_bytes = 8 << 20).await;
        let (site, _agent) = (Site::of(&server, attach).await, Raw::named(&server, "b").await);
        let head = "POST /agents/b HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99999999";
        assert_eq!(status(&site, head).await, 413);
        let (numbers, text) = ("0,".repeat(100_000), "x".repeat(200_000));
        assert_eq!(site.exchange("POST /agents/b", &format!("[{numbers}0]")).await.0, 413);
        assert_eq!(site.exchange("POST /agents/b", &format!("[\"{text}\"]")).await.0, 200);
        assert!(site.exchange("GET /metrics", "").await.1.contains("kqml_held_bytes 0\n"));
    }
}

#[tokio::test]
async fn a_large_message_waits_for_stalled_readers_to_be_closed_and_its_sender_stays() {
    let server = serve(|options| options.facilitator.max_total_bytes = 32 << 20).await;
    let (mut sender, mut stalled) = (Raw::named(&server, "p").await, Vec::new());
    let content = "x".repeat(8 << 20);
    for n in 0..5 {
        stalled.push(Raw::named(&server, &format!("s{n}")).await);
        sender.send(format!("(tell :receiver s{n} :receipt r :content \"{content}\")")).await;
        loop {
            let answer = sender.next().await.expect("the sender was closed");
            // It also hears of the mail that each closed reader has left unread.
            match answer.performative().get("reason") {
                Some(reason) => assert!(reason.is("disconnected"), "{answer}"),
                None => break,
            }
        }
    }
    assert!(server.inspect(|facilitator| facilitator.agents().len()) < 6);
}

#[tokio::test]
async fn a_flood_of_small_subscriptions_is_refused_and_its_sender_stays() {
    let server = serve(|options| options.facilitator.max_total_bytes = 8 << 20).await;
    let mut hoarder = Raw::named(&server, "h").await;
    let flood: String = (0..20_000).map(|n| format!("(subscribe :topic t{n})")).collect();
    hoarder.send(flood + "(tell :receiver h :priority low :content last)").await;
    while hoarder.next().await.expect("it was closed").sender() != "h" {}
}
