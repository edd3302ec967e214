//! Durable mailboxes, across restarts of a real server.

use std::path::Path;
use std::time::Duration;

use kqml::facilitator::Credential;
use kqml::net::{Agent, Options, Server};
use kqml::store::DurableBus;
use kqml::{Draft, Filter, Level, Message};
use tempfile::tempdir;
use tokio::io::AsyncWriteExt;

use crate::{Raw, TEST_TIMEOUT, serve};

async fn stored_with(folder: &Path, change: impl FnOnce(&mut Options)) -> Server {
    serve(|options| {
        options.data = Some(folder.into());
        change(options);
    })
    .await
}

async fn stored(folder: &Path) -> Server {
    stored_with(folder, |_| {}).await
}

async fn restart(server: Server, folder: &Path) -> Server {
    server.shutdown().await;
    stored(folder).await
}

async fn durable(server: &Server, name: &str) -> Raw {
    Raw::named(server, &format!("{name} :durable t")).await
}

fn delivery(message: &Message) -> String {
    message.performative().get("delivery").unwrap().to_string()
}

impl Raw {
    /// Returns once the facilitator has seen it go.
    pub async fn leave(mut self) {
        self.0.shutdown().await.unwrap();
        while self.next().await.is_some() {}
    }

    async fn request(&mut self, content: &str) -> String {
        self.send(format!("(request :receiver facilitator :reply-with q :content {content})"))
            .await;
        self.expect("(reply :in-reply-to q)").await.content_expr().unwrap().to_string()
    }
}

#[tokio::test]
async fn unconfirmed_mail_comes_again_by_priority_under_the_same_numbers() {
    let folder = tempdir().unwrap();
    let server = stored(folder.path()).await;
    durable(&server, "b").await.leave().await;
    let mut a = Raw::named(&server, "a").await;
    for more in ["1 :priority low", "2 :delivery 99", "3", "4 :priority high"] {
        a.confirm(&format!("tell :receiver b :content {more}")).await;
    }
    let server = restart(server, folder.path()).await;
    let mut b = Raw::open(&server).await;
    b.send("(register :name B :durable t)").await;
    for n in [4, 2, 3, 1] {
        b.expect(&format!("(tell :sender a :content {n} :delivery {n})")).await;
    }
    b.send("(ack :delivery 4)(ack :delivery 99)").await;
    b.expect("(error :reason invalid)").await;
    b.confirm("ack :delivery 2").await;
    b.leave().await;
    let mut b = durable(&server, "b").await;
    b.expect("(tell :delivery 3)").await;
    b.expect("(tell :delivery 1)").await;
    assert!(b.request("(agents :detail t)").await.contains(":stored 2 :away nil"));
    assert_eq!(b.request("(dead-letters)").await.matches("dead-letter").count(), 1);
}

#[tokio::test]
async fn interests_groups_histories_and_conversations_are_restored() {
    let folder = tempdir().unwrap();
    let server = stored(folder.path()).await;
    let mut b = Raw::named(&server, "b").await;
    for step in [
        "subscribe :topic prices",
        "register :name b :durable t :group g :level tactical",
        "monitor :reply-with m :content (stock ?n)",
        "subscribe :topic gossip",
        "unsubscribe :topic gossip",
        "advertise :content (ask-one :content (price ?p))",
        "request :receiver facilitator :content (join c)",
        "request :receiver facilitator :content (set-state c Turn (of \"b\"))",
        "tell :channel collaboration :conversation c :content said",
        "tell :topic news :content old",
    ] {
        b.confirm(step).await;
    }
    let server = restart(server, folder.path()).await;
    let mut a = Raw::named(&server, "a").await;
    a.request("(join c)").await;
    assert_eq!(a.request("(get-state c turn)").await, "(of \"b\")");
    for (of, word) in
        [(":conversation c", "said"), (":topic news", "old"), (":channel data", "old")]
    {
        assert!(a.request(&format!("(history {of})")).await.contains(word), "{of}");
    }
    a.send("(achieve :receiver b :content x)").await;
    a.expect("(error :reason not-authorized)").await;
    let mail = [
        "tell :topic prices :content 1",
        "tell :content (stock 2)",
        "ask-one :reply-with p :content (price ?p)",
        "tell :receiver g :content 4",
        "tell :channel collaboration :conversation c :content 5",
    ];
    a.confirm("tell :topic gossip :content 0").await;
    for message in mail {
        a.confirm(message).await;
    }
    let mut b = durable(&server, "b").await;
    for pattern in [
        "(tell :content 1)",
        "(tell :in-reply-to m)",
        "(ask-one :sender a)",
        "(tell :content 4)",
        "(tell :content 5)",
    ] {
        b.expect(pattern).await;
    }
    b.send("(tell :in-reply-to p :content (price 3))").await;
    a.expect("(tell :in-reply-to p)").await;
}

#[tokio::test]
async fn a_name_needs_its_token_to_return_and_takes_all_with_it_when_it_unregisters() {
    let folder = tempdir().unwrap();
    let server = stored(folder.path()).await;
    let mut b = Raw::named(&server, "b :durable t :token \"hush\"").await;
    b.confirm("subscribe :topic t").await;
    b.leave().await;
    Raw::named(&server, "a").await.confirm("tell :receiver b :content old").await;
    let server = restart(server, folder.path()).await;
    let mut other = Raw::open(&server).await;
    for (attempt, reason) in [
        ("(register :name b :token \"hush\")", "name-taken"),
        ("(register :name b :durable t)", "not-authorized"),
        ("(register :name b :durable t :token \"wrong\")", "not-authorized"),
        ("(tell :sender b :content x)", "not-authorized"),
        ("(ack :delivery 1)", "invalid"),
    ] {
        other.send(attempt).await;
        other.expect(&format!("(error :reason {reason})")).await;
    }
    let mut b = Raw::named(&server, "b :durable t :token \"hush\"").await;
    b.expect("(tell :content old)").await;
    b.confirm("unregister :name b").await;
    server.shutdown().await;
    let mut left = Vec::new();
    kqml::store::export(folder.path(), &mut left).unwrap();
    assert!(left.ends_with(b"(end :records 0)\n"), "{}", String::from_utf8_lossy(&left));
}

#[tokio::test]
async fn senders_hear_of_the_stored_mail_that_an_unregister_deletes() {
    let folder = tempdir().unwrap();
    let server = stored(folder.path()).await;
    durable(&server, "b").await.leave().await;
    let mut a = Raw::named(&server, "a").await;
    a.confirm("tell :receiver b :content confirmed").await;
    a.send("(tell :receiver b :reply-with first)").await;
    // This is several pages, and more than is kept whole.
    a.send(format!("(tell :receiver b :content {})", "x".repeat(200)).repeat(3000)).await;
    a.confirm("tell :receiver b :content last").await;
    drop(a);
    let server = restart(server, folder.path()).await;
    let mut a = Raw::named(&server, "a").await;
    let mut b = Raw::open(&server).await;
    let itself = "(tell :sender a2 :receiver b)";
    b.send(format!("(register :name b :durable t)(ack :delivery 1){itself}(unregister :name b)"))
        .await;
    a.expect("(error :in-reply-to first :reason disconnected :agent b)").await;
    a.expect("(error :reason disconnected :agent b :count 3001)").await;
    while b.next().await.unwrap().performative().get("count").is_none_or(|it| !it.is("1")) {}
}

#[tokio::test]
async fn a_full_mailbox_refuses_the_sender_until_mail_is_confirmed_and_retention_holds() {
    let folder = tempdir().unwrap();
    let server = stored_with(folder.path(), |options| {
        let kept = &mut options.retention;
        (kept.max_mailbox_bytes, kept.max_names, kept.topic_history) = (100, 1, 2);
    })
    .await;
    let (mut a, mut b) = (Raw::named(&server, "a").await, durable(&server, "b").await);
    a.send("(register :name a :durable t)").await;
    a.expect("(error :reason too-large)").await;
    a.confirm("tell :receiver b :content the-first-message").await;
    a.send("(tell :receiver b :receipt r :content the-second-message)").await;
    a.expect("(error :in-reply-to r :reason mailbox-full)").await;
    let first = b.expect("(tell :content the-first-message)").await;
    b.confirm(&format!("ack :delivery {}", delivery(&first))).await;
    a.confirm("tell :receiver b :content the-third-message").await;
    for n in 1..=3 {
        a.confirm(&format!("tell :topic t :content (n {n})")).await;
    }
    let server = restart(server, folder.path()).await;
    let history = Raw::named(&server, "a").await.request("(history :topic t)").await;
    assert!(!history.contains("(n 1)") && history.contains("(n 2)"), "{history}");
}

#[tokio::test]
async fn the_end_of_a_round_does_not_overtake_stored_answers() {
    let folder = tempdir().unwrap();
    let server = stored(folder.path()).await;
    let (mut a, mut b) = (durable(&server, "a").await, Raw::named(&server, "b").await);
    a.send("(stream-all :reply-with q :content x)").await;
    b.expect("(stream-all :sender a)").await;
    b.send("(tell :in-reply-to q :content 1)(tell :in-reply-to q :content 2)(eos :in-reply-to q)")
        .await;
    for pattern in ["(tell :content 1)", "(tell :content 2)", "(eos :answered (b))"] {
        a.expect(pattern).await;
    }
}

#[tokio::test]
async fn a_backlog_of_many_pages_comes_in_order_and_a_sender_that_has_finished_gets_its_receipts() {
    let (folder, count, padding) = (tempdir().unwrap(), 3000, "x".repeat(3000));
    let server = stored(folder.path()).await;
    durable(&server, "b").await.leave().await;
    let mut a = Raw::named(&server, "a").await;
    for n in 0..count {
        a.send(format!("(tell :receiver b :receipt r{n} :n {n} :content {padding})")).await;
    }
    a.0.shutdown().await.unwrap();
    for n in 0..count {
        assert_eq!(a.next().await.unwrap().reply_to().unwrap(), format!("r{n}"));
    }
    let mut b = durable(&server, "b").await;
    for n in 0..count {
        assert_eq!(
            b.next().await.unwrap().performative().get("n").unwrap().as_str(),
            n.to_string()
        );
    }
}

#[tokio::test]
async fn the_client_confirms_only_what_its_handler_has_finished() {
    let folder = tempdir().unwrap();
    let server = stored(folder.path()).await;
    durable(&server, "b").await.leave().await;
    let a = Agent::builder().name("a").attach(&server).await.unwrap();
    for content in ["good :priority critical", "fine", "last"] {
        a.send_confirmed(format!("(tell :receiver b :content {content})").parse().unwrap())
            .await
            .unwrap();
    }
    let builder = Agent::builder().name("b").durable().on(Filter::any(), |_, message| async move {
        if message.content_expr().unwrap().is("last") {
            std::future::pending().await
        } else {
            Ok(())
        }
    });
    let b = builder.attach(&server).await.unwrap();
    let confirmed = async {
        while server.inspect(|facilitator| facilitator.agents()[0].stored) != Some(1) {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(TEST_TIMEOUT, confirmed).await.unwrap();
    b.close_within(Duration::ZERO).await.unwrap_err();
    durable(&server, "b").await.expect("(tell :content last)").await;
}

#[tokio::test]
async fn a_bus_and_a_server_take_turns_on_one_store() {
    let folder = tempdir().unwrap();
    let bus = DurableBus::open(&folder).unwrap();
    drop(bus.join_durably("b", Level::Operational).unwrap());
    bus.send(Draft::information("order", 7).to("b")).unwrap();
    drop(bus);
    let server = stored(folder.path()).await;
    let mut b = durable(&server, "b").await;
    b.expect("(tell :delivery 1)").await;
    b.confirm("ack :delivery 1").await;
    b.confirm("tell :receiver b :content (note to self)").await;
    server.shutdown().await;
    let bus = DurableBus::open(&folder).unwrap();
    let waiting = bus.join_durably("b", Level::Operational).unwrap().pending();
    assert_eq!(waiting.iter().map(delivery).collect::<Vec<_>>(), ["2"]);
}

#[tokio::test]
async fn a_stored_question_is_never_taken_for_one_asked_after_a_restart() {
    let folder = tempdir().unwrap();
    let mut labels = Vec::new();
    for _ in 0..3 {
        let server = stored(folder.path()).await;
        let mut shop = durable(&server, "shop").await;
        for _ in 0..labels.len() {
            shop.expect("(ask-one :sender facilitator)").await;
        }
        shop.confirm("advertise :content (ask-one :content ?x)").await;
        let mut a = Raw::open(&server).await;
        a.send("(broker-one :reply-with q :content (ask-one :content x))").await;
        let label = shop.expect("(ask-one :sender facilitator)").await.id().to_string();
        assert!(!labels.contains(&label), "{label}");
        labels.push(label);
        server.shutdown().await;
    }
}

#[tokio::test]
async fn a_restart_keeps_invitations_and_only_the_groups_that_are_still_allowed() {
    let folder = tempdir().unwrap();
    let start = async |groups: &[&str]| {
        let entries = ["a", "b", "c"].map(|name| Credential::new(name, name).groups(groups));
        stored_with(folder.path(), |all| all.facilitator.credentials = Some(entries.into())).await
    };
    let server = start(&["kept", "lost"]).await;
    let mut a = Raw::named(&server, "a :token a :durable t :group (kept lost)").await;
    a.request("(join deal)").await;
    a.request("(invite deal b)").await;
    a.leave().await;
    server.shutdown().await;

    let server = start(&["kept"]).await;
    let mut b = Raw::named(&server, "b :token b").await;
    assert_eq!(b.request("(members kept)").await, "(a)");
    assert_eq!(b.request("(members lost)").await, "()");
    assert_eq!(b.request("(join deal)").await, "(ok)");
    let mut c = Raw::named(&server, "c :token c").await;
    c.send("(request :receiver facilitator :content (join deal))").await;
    c.expect("(error :reason not-authorized)").await;
}

#[tokio::test]
async fn a_former_admin_is_out_of_the_conversations_that_it_entered_by_that_right() {
    let folder = tempdir().unwrap();
    let entries =
        |is_admin| vec![Credential::new("a", "a"), Credential::new("b", "b").admin(is_admin)];
    let server =
        stored_with(folder.path(), |all| all.facilitator.credentials = Some(entries(true))).await;
    let mut a = Raw::named(&server, "a :token a").await;
    a.request("(join deal)").await;
    let mut b = Raw::named(&server, "b :token b :durable t").await;
    b.request("(join deal)").await;
    b.request("(join own)").await;
    b.leave().await;
    server.set_credentials(entries(false)).unwrap();
    a.confirm("tell :conversation deal :content secret").await;
    let mut b = Raw::named(&server, "b :token b :durable t").await;
    b.send("(request :receiver facilitator :content (join deal))").await;
    b.expect("(error :reason not-authorized)").await;
    assert_eq!(b.request("(history :conversation own)").await, "()");
}

#[tokio::test]
async fn the_answer_to_a_question_from_before_a_restart_does_not_go_to_a_new_asker() {
    let folder = tempdir().unwrap();
    let server = stored(folder.path()).await;
    durable(&server, "shop").await.leave().await;
    let mut a = Raw::named(&server, "a").await;
    a.send("(ask-one :receiver shop :reply-with q :content (price jet))").await;
    a.confirm("tell :receiver shop :content stored").await;
    let server = restart(server, folder.path()).await;
    let (mut a, mut b) = (Raw::named(&server, "a").await, Raw::named(&server, "b").await);
    let mut shop = durable(&server, "shop").await;
    shop.expect("(ask-one :sender a :reply-with q)").await;
    shop.expect("(tell :content stored)").await;
    b.send("(ask-one :receiver shop :reply-with q :content (price laser))").await;
    let label = shop.expect("(ask-one :sender b)").await.id().to_string();
    shop.send(format!(
        "(tell :in-reply-to q :content 120)(tell :in-reply-to {label} :content 340)"
    ))
    .await;
    b.expect("(tell :in-reply-to q :content 340)").await;
    a.expect("(tell :in-reply-to q :content 120)").await;
}

#[tokio::test]
async fn an_asker_is_told_that_its_stored_question_outlasts_the_facilitator() {
    let folder = tempdir().unwrap();
    let server = stored(folder.path()).await;
    let mut shop = durable(&server, "shop").await;
    let mut a = Raw::open(&server).await;
    a.send("(achieve :sender a :receiver shop :reply-with q :content open)").await;
    shop.expect("(achieve :reply-with q)").await;
    let stopping = tokio::spawn(server.shutdown());
    let error = a.expect("(error :in-reply-to q :reason disconnected)").await;
    assert!(error.to_string().contains("may still get the question"), "{error}");
    drop((a, shop));
    stopping.await.unwrap();
    let server = stored(folder.path()).await;
    durable(&server, "shop").await.expect("(achieve :reply-with q)").await;
}
