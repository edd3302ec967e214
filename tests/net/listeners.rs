//! Agents that open a socket for each message, and listen for their mail.

use kqml::net::Server;
use tokio::io::BufReader;
use tokio::net::TcpListener;

use crate::{Raw, serve, stop_clock};

struct Listening(TcpListener);

impl Listening {
    async fn new() -> Self {
        Listening(TcpListener::bind("127.0.0.1:0").await.unwrap())
    }

    /// The host is one that must never be dialled.
    fn address(&self) -> String {
        let port = self.0.local_addr().unwrap().port();
        format!("(\"socket://elsewhere.invalid:{port}\" nil nil {port})")
    }

    async fn register(server: &Server, name: &str) -> Self {
        let own = Self::new().await;
        post(server, &format!("(register :sender {name} :content {})", own.address())).await;
        own
    }

    async fn expect(&self, pattern: &str) -> Raw {
        let mut call = Raw(BufReader::new(self.0.accept().await.unwrap().0));
        call.expect(pattern).await;
        assert_eq!(call.next().await, None, "one message a socket");
        call
    }
}

/// Sends one message on a socket of its own, and waits until it has been dealt with.
async fn post(server: &Server, message: &str) {
    let mut socket = Raw::open(server).await;
    socket.send(message).await;
    socket.confirm("tell :content (nothing)").await;
}

#[tokio::test]
async fn a_name_outlives_its_sockets_and_its_mail_is_dialled_out() {
    let server = serve(|options| options.dial_back = true).await;
    let (calc, mut a) =
        (Listening::register(&server, "calc").await, Raw::named(&server, "a").await);
    a.send("(ask-one :receiver calc :reply-with q :content x)(tell :receiver calc :content y)")
        .await;
    calc.expect("(ask-one :sender a)").await;
    calc.expect("(tell :content y)").await;
    post(&server, "(tell :sender calc :receiver a :content :ok)").await;
    post(&server, "(tell :sender calc :receiver a :in-reply-to q :content :ok)").await;
    a.expect("(tell :sender calc :in-reply-to q)").await;

    post(&server, "(tell :sender calc :receiver nobody :content z)").await;
    calc.expect("(error :reason unknown-agent)").await;

    a.send("(register :name calc)").await;
    a.expect("(error :reason name-taken)").await;

    let moved = Listening::new().await;
    post(&server, &format!("(transport-address :sender calc :content {})", moved.address())).await;
    a.send("(tell :receiver calc :content moved)").await;
    moved.expect("(tell :content moved)").await;

    post(&server, "(unregister :sender calc)").await;
    a.send("(tell :receiver calc :content gone)").await;
    a.expect("(error :reason unknown-agent)").await;
}

#[tokio::test]
async fn each_message_for_an_agent_that_cannot_be_dialled_is_reported() {
    let _stopped = stop_clock();
    let server = serve(|options| options.dial_back = true).await;
    let (calc, mut a) =
        (Listening::register(&server, "calc").await, Raw::named(&server, "a").await);
    a.send("(tell :receiver calc :content 0)").await;
    // While this call is open, later mail waits.
    let call = calc.expect("(tell :content 0)").await;
    a.send("(tell :receiver calc :content 1)(ask-one :receiver calc :reply-with q :content 2)")
        .await;
    a.confirm("tell :content (nothing)").await;
    drop((calc, call));
    a.expect("(error :reason unreachable)").await;
    a.expect("(error :reason unreachable :in-reply-to q)").await;
    Raw::named(&server, "calc").await;
}

#[tokio::test]
async fn the_facilitator_does_not_dial_itself() {
    let server = serve(|options| options.dial_back = true).await;
    post(
        &server,
        &format!("(register :sender me :content (\"socket://{}\"))", server.local_addr()),
    )
    .await;
    let mut a = Raw::named(&server, "a").await;
    a.send("(tell :receiver me :content x)").await;
    a.expect("(error :reason unreachable)").await;
}

#[tokio::test]
async fn an_address_is_refused_without_the_option_or_a_port_or_a_free_name() {
    for (dial_back, name, port, reason) in
        [(false, "b", 9, "invalid"), (true, "b", 70_000, "invalid"), (true, "a", 9, "name-taken")]
    {
        let server = serve(|options| options.dial_back = dial_back).await;
        let (_a, mut b) = (Raw::named(&server, "a").await, Raw::open(&server).await);
        b.send(format!(
            "(register :sender {name} :content (\"socket://h:{port}\" nil nil {port}))"
        ))
        .await;
        b.expect(&format!("(error :reason {reason})")).await;
        assert_eq!(server.inspect(|facilitator| facilitator.agents().len()), 1);
    }
}
