use std::time::Duration;

use kqml::facilitator::Credential;
use kqml::net::{Error, Options, Server};
use tokio::io::AsyncWriteExt;

use crate::{Raw, serve, stop_clock};

#[tokio::test]
async fn a_stalled_subscriber_costs_a_healthy_one_nothing() {
    const LIMIT: usize = 4 << 20;
    const COUNT: usize = 3000;
    let server = serve(|options| options.facilitator.max_mailbox_bytes = LIMIT).await;
    let (mut healthy, mut stalled) =
        (Raw::named(&server, "healthy").await, Raw::named(&server, "stalled").await);
    healthy.confirm("subscribe :content (tell . *)").await;
    stalled.confirm("subscribe :content (tell . *)").await;
    let mut sender = Raw::named(&server, "sender").await;
    let padding = "x".repeat(8000);
    let sending = async {
        for n in 0..COUNT {
            sender.send(format!("(tell :content {n} :padding {padding})")).await;
        }
        sender.expect("(error :reason mailbox-full)").await;
    };
    let receiving = async {
        for n in 0..COUNT {
            healthy.expect(&format!("(tell :content {n})")).await;
        }
    };
    tokio::join!(sending, receiving);
    let queued = server.inspect(|facilitator| facilitator.agents()[1].queued);
    assert!(queued > 0 && queued * padding.len() <= LIMIT + 2 * padding.len(), "{queued}");
}

#[tokio::test]
async fn text_may_be_split_anywhere_and_bad_bytes_cost_one_message() {
    let server = serve(|_| {}).await;
    let mut a = Raw::named(&server, "a").await;
    for byte in "(tell :receiver a :content \"é\")"
        .bytes()
        .chain(*b"(tell :x \xff)(tell :receiver a :content 2)")
    {
        a.send([byte]).await;
        tokio::task::yield_now().await;
    }
    a.expect("(tell :content \"é\")").await;
    a.expect("(error :reason syntax)").await;
    a.expect("(tell :content 2)").await;
}

#[tokio::test]
async fn at_the_end_of_input_mail_is_flushed_and_the_name_comes_free() {
    let server = serve(|_| {}).await;
    let mut a = Raw::named(&server, "a").await;
    a.send("(tell :receiver a :content 1)(tell :content").await;
    a.0.shutdown().await.unwrap();
    a.expect("(tell :content 1)").await;
    a.expect("(error :reason syntax)").await;
    assert_eq!(a.next().await, None);
    Raw::named(&server, "a").await;
}

#[tokio::test]
async fn silence_in_the_middle_of_a_message_closes_the_connection() {
    let server = serve(|options| options.max_silence = Duration::from_millis(20)).await;
    let (mut idle, mut stuck) = (Raw::named(&server, "idle").await, Raw::open(&server).await);
    stuck.send("(tell :content \"never closed").await;
    stuck.expect("(error :reason syntax)").await;
    assert_eq!(stuck.next().await, None);
    idle.confirm("subscribe :topic still-here").await;
}

#[tokio::test]
async fn unfinished_messages_count_towards_the_total() {
    let server = serve(|options| options.facilitator.max_total_bytes = 10_000).await;
    let mut greedy = Raw::open(&server).await;
    greedy.send(format!("(tell :content {}", "x".repeat(20_000))).await;
    greedy.expect("(error :reason too-large)").await;
    Raw::named(&server, "next").await.confirm("subscribe :topic t").await;
}

#[tokio::test]
async fn what_a_browser_sends_is_closed_unread() {
    let server = serve(|_| {}).await;
    let mut web = Raw::open(&server).await;
    web.send("PO").await;
    tokio::task::yield_now().await;
    web.send("ST / HTTP/1.1\r\n\r\n(tell :sender web)").await;
    assert_eq!(web.next().await, None);
    assert_eq!(server.inspect(|facilitator| facilitator.stats().total().sent), 0);
}

#[tokio::test]
async fn a_connection_past_the_limit_is_told_so() {
    let server = serve(|options| options.max_connections = 1).await;
    let mut first = Raw::named(&server, "first").await;
    Raw::open(&server).await.expect("(error :reason too-large)").await;
    first.confirm("subscribe :topic t").await;
}

#[tokio::test]
async fn deadlines_pass_without_any_traffic_and_shutdown_fails_the_rest() {
    let server = serve(|_| {}).await;
    let (mut a, _b) = (Raw::named(&server, "a").await, Raw::named(&server, "b").await);
    a.confirm("ask-one :receiver b :reply-with long :timeout 999").await;
    a.send("(ask-one :receiver b :reply-with short :timeout 0.01)").await;
    a.expect("(error :in-reply-to short :reason timeout)").await;
    server.shutdown().await;
    a.expect("(error :in-reply-to long :reason disconnected)").await;
    assert_eq!(a.next().await, None);
}

#[tokio::test]
async fn shutdown_waits_until_a_connection_that_still_sends_has_taken_its_mail() {
    let server = serve(|_| {}).await;
    let (mut a, mut b) = (Raw::named(&server, "a").await, Raw::named(&server, "b").await);
    let _stopped = stop_clock();
    a.confirm("tell :receiver b :content last").await;
    let stopping = tokio::spawn(server.shutdown());
    assert_eq!(a.next().await, None);
    drop(a);
    // This is more than a socket holds, so it has to be read.
    b.send("(tell :receiver a)".repeat(1 << 20)).await;
    b.expect("(tell :content last)").await;
    assert_eq!(b.next().await, None);
    assert!(!stopping.is_finished());
    drop(b);
    stopping.await.unwrap();
}

#[tokio::test]
async fn mail_that_was_being_written_when_its_receiver_left_is_reported() {
    let server = serve(|_| {}).await;
    let (mut a, b) = (Raw::named(&server, "a").await, Raw::named(&server, "b").await);
    // No socket holds all of this, so it is neither in the mailbox nor written.
    a.confirm(&format!("tell :receiver b :content {}", "x".repeat(12 << 20))).await;
    b.0.get_ref().readable().await.unwrap();
    drop(b);
    a.expect("(error :in-reply-to r :reason disconnected :agent b)").await;
}

#[tokio::test]
async fn start_up_messages_come_first_and_the_log_holds_no_token() {
    let folder = tempfile::tempdir().unwrap();
    let log = folder.path().join("traffic.kqml");
    let server = serve(|options| {
        let requests = ["(define-group g)", "(exit :status 7)"];
        options.init = requests
            .map(|each| format!("(request :receiver facilitator :content {each})").parse().unwrap())
            .into();
        options.facilitator.credentials = Some(vec![Credential::new("a", "hush")]);
        options.log = Some(log.clone());
    })
    .await;
    let mut a = Raw::named(&server, "a :token \"hush\"").await;
    a.send("(tell :receiver g)").await;
    a.expect("(error :comment \"the group g has no members\")").await;
    assert_eq!(server.exit_requested().await, 7);
    server.shutdown().await;
    let logged = std::fs::read_to_string(log).unwrap();
    let verbs: Vec<_> = logged
        .lines()
        .filter(|line| !line.ends_with(" left (facilitator)"))
        .map(|line| line.parse::<kqml::Performative>().unwrap().verb().to_string())
        .collect();
    assert_eq!(verbs, ["request", "request", "register", "reply", "tell", "error"]);
    assert!(!logged.contains("hush"));
}

#[tokio::test]
async fn the_log_says_who_left() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("traffic.kqml");
    let server = serve(|options| options.log = Some(path.clone())).await;
    let (mut a, mut b) = (Raw::named(&server, "a").await, Raw::named(&server, "b").await);
    a.send("(ask-one :receiver b :reply-with q)(ask-all :reply-with r)").await;
    b.expect("(ask-one :sender a)").await;
    b.expect("(ask-all :sender a)").await;
    b.leave().await;
    a.expect("(error :in-reply-to q)").await;
    a.expect("(eos :in-reply-to r)").await;
    drop(a);
    server.shutdown().await;
    let log = std::fs::read_to_string(path).unwrap();
    assert!(log.contains(" left (b)\n") && log.ends_with(" left (facilitator)\n"), "{log}");
    let (mut linter, mut reporter) = (kqml::lint::Linter::new(), kqml::report::Reporter::new());
    for event in kqml::recording::Recording::new(kqml::transcript::Transcript::new(log.as_bytes()))
    {
        let event = event.unwrap();
        assert_eq!(linter.add(&event), []);
        reporter.add(&event);
    }
    assert_eq!(linter.unfinished().count(), 0, "{log}");
    let causes = Vec::from_iter(reporter.finish().failed.into_iter().map(|it| it.cause));
    assert_eq!(causes, ["disconnected"; 2]);
}

#[tokio::test]
async fn listening_beyond_loopback_is_refused_before_any_socket_is_opened() {
    let refusal = Server::bind("0.0.0.0:0", Options::default()).await.unwrap_err();
    assert!(
        matches!(&refusal, Error::Options(why) if why.contains("require credentials")),
        "{refusal}"
    );
}
