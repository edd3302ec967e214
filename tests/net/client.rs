//! The client under load and at its edges, in process and on tokio's paused clock.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use futures_util::future::join_all;
use futures_util::{SinkExt, StreamExt, TryStreamExt};
use kqml::bus::Failure;
use kqml::net::{Agent, AgentBuilder, Codec, Error, Options, Server, blocking};
use kqml::{Bindings, ExprBuf, Filter, Message, expr, kqml};
use serde::{Deserialize, Serialize};
use tokio::net::TcpStream;
use tokio::sync::{Semaphore, mpsc};
use tokio::time::{Instant, sleep};
use tokio_util::codec::Framed;

use crate::{Raw, TEST_TIMEOUT, serve};

pub const SECOND: Duration = Duration::from_secs(1);

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Prix(String, u32);

pub async fn start() -> Server {
    Server::in_process(Options::default()).await.unwrap()
}

pub fn named(name: &str) -> AgentBuilder {
    Agent::builder().name(name)
}

pub async fn join(server: &Server, builder: AgentBuilder) -> Agent {
    builder.attach(server).await.unwrap()
}

fn echo(name: &str) -> AgentBuilder {
    named(name).on(Filter::any(), async |me, asked| {
        Ok(me.reply(&asked, asked.content_as::<ExprBuf>()?).await?)
    })
}

fn counter(name: &str) -> AgentBuilder {
    named(name).answer("(count ?to)", async |me, asked, bound: Bindings| {
        Ok(me.reply_all(&asked, 0..bound.get::<u32>("to")?).await?)
    })
}

fn number(message: &Message) -> u32 {
    message.content_as().unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_handler_gets_its_answers_however_much_mail_waits() {
    let server = start().await;
    let _peer = join(&server, echo("peer")).await;
    let (done, mut answers) = mpsc::unbounded_channel();
    let gate = Arc::new(Semaphore::new(0));
    let opened = gate.clone();
    let worker = named("worker").on(Filter::any(), move |me, job| {
        let (done, gate) = (done.clone(), gate.clone());
        async move {
            drop(gate.acquire().await?);
            let answer = me.ask_one(Some("peer"), number(&job), SECOND / 2).await;
            Ok(done.send(answer.map(|answer| number(&answer)))?)
        }
    });
    let (_worker, boss) = (join(&server, worker).await, join(&server, named("boss")).await);
    // This is more than the agent reads ahead while it has no question open.
    let padding = "x".repeat(2000);
    for n in 0..3000 {
        let job = kqml!("(tell :receiver worker :content {} :padding {})", n, padding);
        boss.send(job.unwrap()).await.unwrap();
    }
    sleep(SECOND).await;
    assert!(server.inspect(|facilitator| facilitator.agents()[1].queued) > 0);
    opened.add_permits(1);
    for n in 0..3000 {
        assert_eq!(answers.recv().await.unwrap().unwrap(), n);
    }
}

#[tokio::test(start_paused = true)]
async fn a_question_is_answered_while_a_long_stream_is_unread() {
    let server = start().await;
    let _others = [join(&server, echo("peer")).await, join(&server, counter("rows")).await];
    let asker = join(&server, named("asker")).await;
    let mut rows = asker
        .ask(kqml!("(stream-all :receiver rows :content (count 20000))").unwrap())
        .await
        .unwrap();
    assert_eq!(number(&rows.first().await.unwrap()), 0);
    sleep(SECOND).await;
    assert_eq!(number(&asker.ask_one(Some("peer"), 7, SECOND / 2).await.unwrap()), 7);
    let rest: Vec<_> = rows.map_ok(|row| number(&row)).try_collect().await.unwrap();
    assert!(rest.into_iter().eq(1..20000));
}

#[tokio::test(start_paused = true)]
async fn past_its_bound_an_agent_refuses_mail_by_name_and_still_gets_answers() {
    let server = start().await;
    let _peer = join(&server, echo("peer")).await;
    let stuck = named("stuck").on(Filter::any(), |_, _| std::future::pending());
    let stuck = join(&server, stuck).await;
    let boss = join(&server, named("boss").keep_mail()).await;
    let _open = stuck.ask(kqml!("(ask-one :receiver boss :content never)").unwrap()).await.unwrap();
    let megabyte = ExprBuf::string(&"x".repeat(1 << 20));
    for _ in 0..70 {
        boss.tell(Some("stuck"), &megabyte).await.unwrap();
    }
    sleep(SECOND).await;
    assert_eq!(number(&stuck.ask_one(Some("peer"), 7, SECOND).await.unwrap()), 7);
    boss.close().await.unwrap();
    let refusals = boss.mail().filter(|mail| std::future::ready(!mail.is_question()));
    let reasons: Vec<_> =
        refusals.map(|mail| mail.performative().get("reason").unwrap().to_string()).collect().await;
    // One is with the handler, and 64 wait.
    assert_eq!(reasons, ["mailbox-full"; 5]);
}

fn slow(name: &str, done: &Arc<AtomicUsize>) -> AgentBuilder {
    let done = done.clone();
    named(name).on(Filter::any(), move |me, asked| {
        let done = done.clone();
        async move {
            sleep(SECOND).await;
            done.fetch_add(1, SeqCst);
            Ok(me.reply(&asked, "done").await?)
        }
    })
}

async fn command(boss: &Agent, count: usize) -> Vec<kqml::net::Answers> {
    let mut asked = Vec::new();
    for _ in 0..count {
        let command = kqml!("(achieve :receiver worker :content job)").unwrap();
        asked.push(boss.ask_within(command, 100 * SECOND).await.unwrap());
    }
    asked
}

#[tokio::test(start_paused = true)]
async fn closing_answers_every_command_that_has_come_and_declines_later_ones() {
    let (server, done) = (start().await, Arc::default());
    let (worker, boss) =
        (join(&server, slow("worker", &done)).await, join(&server, named("boss")).await);
    let asked = command(&boss, 50).await;
    sleep(SECOND / 2).await;
    let late = async {
        sleep(SECOND).await;
        let mut late = command(&boss, 1).await.remove(0);
        assert!(matches!(late.first().await, Err(Error::Declined(_))));
        assert_eq!(late.last_message().unwrap().comment().unwrap(), "this agent is closing");
    };
    tokio::join!(worker.close(), late).0.unwrap();
    for mut answers in asked {
        answers.first().await.unwrap();
    }
    assert_eq!(done.load(SeqCst), 50);
}

#[tokio::test(start_paused = true)]
async fn closing_within_a_time_carries_out_only_what_it_answers() {
    let (server, done) = (start().await, Arc::default());
    let (worker, boss) =
        (join(&server, slow("worker", &done)).await, join(&server, named("boss")).await);
    let asked = command(&boss, 50).await;
    sleep(SECOND / 10).await;
    let began = Instant::now();
    assert!(worker.close_within(SECOND * 7 / 2).await.is_err());
    assert_eq!(began.elapsed().as_secs(), 3);
    for (n, mut answers) in asked.into_iter().enumerate() {
        match answers.first().await {
            Ok(_) => assert!(n < 3),
            Err(error) => {
                assert!(
                    n >= 3 && matches!(error, Error::Failed(Failure::Disconnected, _)),
                    "{n}: {error}"
                )
            }
        }
    }
    sleep(10 * SECOND).await;
    assert_eq!(done.load(SeqCst), 3);
}

#[tokio::test(start_paused = true)]
async fn handlers_overlap_up_to_their_limit() {
    let (server, done) = (start().await, Arc::default());
    let _worker = join(&server, slow("worker", &done).concurrency(5)).await;
    let boss = join(&server, named("boss")).await;
    let ask = |deadline| boss.ask_one(Some("worker"), "job", deadline);
    assert!(join_all((0..5).map(|_| ask(SECOND * 3 / 2))).await.iter().all(Result::is_ok));
    let began = Instant::now();
    assert!(join_all((0..11).map(|_| ask(TEST_TIMEOUT))).await.iter().all(Result::is_ok));
    assert_eq!(began.elapsed().as_secs(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_group_gives_every_answer_and_its_members_may_sign_with_its_name() {
    let server = start().await;
    let mut members = Vec::new();
    for name in ["a", "b", "c"] {
        let member = named(name).group("shops").on(Filter::any(), async |me, asked| {
            let response: Message = asked.response().with("price", 120).into();
            Ok(me.send(response.performative().clone()).await?)
        });
        members.push(join(&server, member).await);
    }
    let asker = join(&server, named("asker")).await;
    let question = kqml!("(ask-one :receiver shops :content x)").unwrap();
    let round = asker.ask_within(question, SECOND).await.unwrap().finish().await.unwrap();
    let mut senders: Vec<_> = round.answers.iter().map(Message::sender).collect();
    senders.sort_unstable();
    assert_eq!((senders, round.failed), (vec!["a", "b", "c"], vec![]));

    let forged = kqml!("(tell :sender shops :receiver a :in-reply-to q)").unwrap();
    assert!(matches!(
        asker.send_confirmed(forged).await,
        Err(Error::Failed(Failure::NotAuthorized(_), _))
    ));
}

#[tokio::test(start_paused = true)]
async fn a_failed_stream_keeps_its_rows_and_a_late_answer_goes_to_the_handlers() {
    let server = start().await;
    let flaky = named("flaky").on(Filter::any(), async |me, asked| {
        me.reply(&asked, 1).await?;
        me.reply(&asked, 2).await?;
        if asked.verb() == kqml::Verb::StreamAll { Err("no disk".into()) } else { Ok(()) }
    });
    let (_flaky, asker) =
        (join(&server, flaky).await, join(&server, named("asker").keep_mail()).await);
    let stream = kqml!("(stream-all :receiver flaky :content x)").unwrap();
    let round = asker.ask(stream).await.unwrap().finish().await.unwrap();
    assert_eq!(round.answers.iter().map(number).collect::<Vec<_>>(), [1, 2]);
    assert_eq!(round.failed, [("flaky".into(), Failure::Remote("no disk".into()))]);

    assert_eq!(number(&asker.ask_one(Some("flaky"), "x", SECOND).await.unwrap()), 1);
    assert_eq!(number(&asker.mail().next().await.unwrap()), 2);
}

#[tokio::test(start_paused = true)]
async fn patterns_give_typed_values_and_a_bad_value_is_explained_to_the_asker() {
    #[derive(Deserialize)]
    struct Asked {
        model: Option<String>,
        most: u32,
    }
    let server = start().await;
    let shop = named("shop").answer("(under ?most ?model)", async |me, question, asked: Asked| {
        let stock = [Prix("JET".into(), 120), Prix("INK".into(), 15)].into_iter();
        let fits = |prix: &Prix| {
            prix.1 < asked.most && asked.model.as_ref().is_none_or(|it| *it == prix.0)
        };
        let found: Vec<_> = stock.filter(fits).map(|prix| ("under", asked.most, prix.0)).collect();
        Ok(me.reply_all(&question, found).await?)
    });
    let (_shop, buyer) = (join(&server, shop).await, join(&server, named("buyer")).await);
    let one =
        async |goal: &str| buyer.ask_one(None, goal.parse::<ExprBuf>().unwrap(), SECOND).await;
    assert_eq!(
        one("(under 200 INK)").await.unwrap().content_expr().unwrap().as_str(),
        "(under 200 INK)"
    );
    assert!(matches!(one("(under 10 ?m)").await, Err(Error::Declined(_))));
    let failure = one("(under dear ?m)").await.unwrap_err().to_string();
    assert_eq!(failure, "shop failed: :most: wanted a number, found `dear` (remote-error)");
    let mut all = buyer.ask_all(None, expr!("(under 200 ?m)").unwrap(), SECOND).await.unwrap();
    assert_eq!(all.first().await.unwrap().content_as::<Vec<ExprBuf>>().unwrap().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_field_that_the_pattern_lacks_is_refused_with_its_handler() {
    #[derive(Deserialize)]
    struct Asked {
        modle: Option<String>,
    }
    let server = start().await;
    let shop = join(&server, named("shop")).await;
    let handler =
        async |me: Agent, it, asked: Asked| Ok(me.reply(&it, asked.modle.is_some()).await?);
    for error in [
        shop.answer("(PRIX ?model)", handler).await.unwrap_err(),
        shop.listen("request", "(PRIX ?model)", handler).await.unwrap_err(),
    ] {
        assert!(matches!(&error, Error::Options(why) if why.contains("no ?modle")), "{error}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_subscription_that_is_refused_or_is_only_content_leaves_no_handler() {
    let mut options = Options::default();
    options.facilitator.max_subscriptions = 1;
    let server = Server::in_process(options).await.unwrap();
    let agent = join(&server, named("agent").subscribe("(cfp . *)", async |_, _| Ok(()))).await;
    let refused =
        agent.subscribe("(ask-one . *)", async |me, asked| Ok(me.reply(&asked, 1).await?));
    assert!(matches!(refused.await, Err(Error::Failed(Failure::TooLarge(_), _))));
    assert!(matches!(agent.ask_one(Some("agent"), "x", SECOND).await, Err(Error::Declined(_))));
    for content in ["(PRIX JET ?p)", "(PRIX ?model ?p)", "(tell (PRIX JET ?p))"] {
        let error = agent.subscribe(content, async |_, _| Ok(())).await.unwrap_err().to_string();
        assert!(error.contains(&format!("write (tell &key :content {content})")), "{error}");
    }
    let greedy = named("greedy").subscribe("(a . *)", async |_, _| Ok(()));
    assert!(greedy.subscribe("(b . *)", async |_, _| Ok(())).attach(&server).await.is_err());
    join(&server, named("greedy")).await;
}

#[tokio::test]
async fn exactly_what_stands_is_restored_after_a_reconnection() {
    let server = serve(|_| {}).await;
    let address = server.local_addr().to_string();
    let (heard, mut news) = mpsc::unbounded_channel();
    let mut builder = named("reader").answer("(p ?x)", async |_, _, _: Bindings| Ok(()));
    for pattern in [r#""A""#, r#""a""#] {
        let heard = heard.clone();
        builder = builder.listen("tell", pattern, move |_, _, _: Bindings| {
            std::future::ready(heard.send(pattern).map_err(Into::into))
        });
    }
    let reader = builder.connect(&address).await.unwrap();
    reader.withdraw(r#""A""#).await.unwrap();
    reader.withdraw("(P ?x)").await.unwrap();
    assert!(matches!(reader.withdraw(r#""A""#).await, Err(Error::Options(_))));
    server.shutdown().await;

    let server = Server::bind(&address, Options::default()).await.unwrap();
    while reader.send_confirmed(kqml!("(tell :content ping)").unwrap()).await.is_err() {
        sleep(Duration::from_millis(10)).await;
    }
    let restored = server.inspect(|facilitator| facilitator.agents().remove(0));
    assert_eq!((restored.subscriptions.1, restored.adverts.1), (1, 0));
    Raw::named(&server, "writer").await.send(r#"(tell :content "A")(tell :content "a")"#).await;
    assert_eq!(news.recv().await, Some(r#""a""#));
}

#[tokio::test]
async fn an_agent_comes_back_to_exactly_the_conversations_that_it_was_in() {
    let server = serve(|_| {}).await;
    let address = server.local_addr().to_string();
    let request = |content: &str| {
        format!("(request :receiver facilitator :content {content})").parse().unwrap()
    };
    let other = join(&server, named("other")).await;
    other.send_confirmed(request("(join taken)")).await.unwrap();
    let agent = named("a").connect(&address).await.unwrap();
    for content in ["(join sent :new t)", "(join taken :new t)", "(join left)"] {
        agent.send(request(content)).await.unwrap();
    }
    assert!(matches!(agent.flush().await, Err(Error::Undelivered(_))));
    for content in ["(join asked :new t)", "(leave left)"] {
        agent.ask(request(content)).await.unwrap().first().await.unwrap();
    }
    server.shutdown().await;

    let _server = Server::bind(&address, Options::default()).await.unwrap();
    while agent.send_confirmed(kqml!("(tell :content ping)").unwrap()).await.is_err() {
        sleep(Duration::from_millis(10)).await;
    }
    let mut joined = Vec::new();
    for name in ["sent", "taken", "left", "asked"] {
        if agent.send_confirmed(request(&format!("(set-state {name} k v)"))).await.is_ok() {
            joined.push(name);
        }
    }
    assert_eq!(joined, ["sent", "asked"]);
}

/// A server with a store, in which the durable agent `worker` has these jobs waiting.
async fn with_stored_jobs(folder: &tempfile::TempDir, jobs: u32, padding: &str) -> (Server, Raw) {
    let server = serve(|options| options.data = Some(folder.path().into())).await;
    let worker = named("worker").durable().answer("(job ?n)", async |_, _, _: Bindings| Ok(()));
    join(&server, worker).await.close().await.unwrap();
    let mut boss = Raw::named(&server, "boss").await;
    for n in 0..jobs {
        boss.confirm(&format!(r#"ask-one :reply-with j{n} :content (job {n}) :x "{padding}""#))
            .await;
    }
    (server, boss)
}

fn stored(server: &Server) -> Option<u64> {
    server.inspect(|facilitator| facilitator.agents()[0].stored)
}

#[tokio::test]
async fn stored_jobs_wait_for_an_advert_that_is_made_after_connecting() {
    let folder = tempfile::tempdir().unwrap();
    let (server, mut boss) = with_stored_jobs(&folder, 20, "").await;
    let worker = join(&server, named("worker").durable()).await;
    // This answer comes through the store, after all the jobs.
    let _peer = join(&server, echo("peer")).await;
    worker.ask_one(Some("peer"), 1, TEST_TIMEOUT).await.unwrap();
    let offer = kqml!("(ask-one :content (job ?n))").unwrap();
    worker.advertise(offer, async |me, job| Ok(me.reply(&job, "done").await?)).await.unwrap();
    for n in 0..20 {
        boss.expect(&format!("(tell :in-reply-to j{n})")).await;
    }
    worker.close().await.unwrap();
    assert_eq!(stored(&server), Some(0));
}

#[tokio::test]
async fn a_durable_agent_withdraws_what_an_earlier_run_advertised() {
    let folder = tempfile::tempdir().unwrap();
    let (server, mut boss) = with_stored_jobs(&folder, 0, "").await;
    let worker = join(&server, named("worker").durable()).await;
    worker.withdraw("(job ?n)").await.unwrap();
    boss.send("(ask-one :reply-with q :content (job 1))").await;
    boss.expect("(sorry :reason no-provider)").await;
    assert!(worker.answer("(job *)", async |_, _, _: Bindings| Ok(())).await.is_err());
    assert!(worker.connected().await);
    worker.close().await.unwrap();
    assert!(!worker.connected().await);
}

#[tokio::test]
async fn pulled_mail_is_confirmed_when_the_next_is_asked_for() {
    let folder = tempfile::tempdir().unwrap();
    let (server, _boss) = with_stored_jobs(&folder, 3, "").await;
    let worker = join(&server, named("worker").durable().keep_mail()).await;
    let labels: Vec<_> = worker.mail().take(2).map(|job| job.id().to_string()).collect().await;
    assert_eq!(labels, ["j0", "j1"]);
    worker.close().await.unwrap();
    assert_eq!(stored(&server), Some(1));
}

#[tokio::test]
async fn stored_mail_past_the_bound_is_fetched_again_in_order() {
    let folder = tempfile::tempdir().unwrap();
    let (server, mut boss) = with_stored_jobs(&folder, 20, &"x".repeat(4 << 20)).await;
    let _peer = join(&server, echo("peer")).await;
    let worker = named("worker").durable().answer("(job ?n)", async |me, job, n: Bindings| {
        // The first answer is behind all the jobs.
        let n = me.ask_one(Some("peer"), n.get::<u32>("n")?, TEST_TIMEOUT).await?;
        Ok(me.reply(&job, number(&n)).await?)
    });
    let _worker = worker.connect(&server.local_addr().to_string()).await.unwrap();
    for n in 0..20 {
        boss.expect(&format!("(tell :in-reply-to j{n} :content {n})")).await;
    }
}

#[tokio::test]
async fn the_codec_talks_to_a_facilitator() {
    let server = serve(|_| {}).await;
    let mut wire =
        Framed::new(TcpStream::connect(server.local_addr()).await.unwrap(), Codec::default());
    let message = kqml!("(tell :sender a :receiver a :content {})", "two\nlines").unwrap();
    wire.send(message.clone()).await.unwrap();
    assert_eq!(wire.next().await.unwrap().unwrap().unwrap(), message);
}

#[tokio::test]
async fn a_blocking_agent_has_patterns_streams_and_a_timed_close() {
    let server = Arc::new(start().await);
    let own = server.clone();
    let work = move || {
        let rows = blocking::pattern_handler(|me, asked, bound: Bindings| {
            Ok(me.reply_all(&asked, 0..bound.get::<u32>("to")?)?)
        });
        let shop = blocking::Agent::attach(named("shop").answer("(count ?to)", rows), &own)?;
        let buyer = blocking::Agent::attach(named("buyer").keep_mail(), &own)?;
        let rows = buyer.ask_within(kqml!("(stream-all :content (count 3))")?, TEST_TIMEOUT)?;
        assert_eq!(rows.map(|row| number(&row.unwrap())).collect::<Vec<_>>(), [0, 1, 2]);
        shop.withdraw("(count ?to)")?;
        shop.tell(Some("buyer"), 5)?;
        shop.close_within(TEST_TIMEOUT)?;
        shop.close_within(TEST_TIMEOUT)?;
        assert_eq!(buyer.mail().next().map(|mail| number(&mail)), Some(5));
        Ok::<_, Error>(())
    };
    tokio::task::spawn_blocking(work).await.unwrap().unwrap();
}

#[tokio::test]
async fn handlers_get_what_a_forward_or_a_deny_comes_to() {
    let server = serve(|_| {}).await;
    let worker = counter("worker")
        .on("(unachieve . *)".parse().unwrap(), async |me, asked| Ok(me.reply(&asked, 0).await?));
    let _worker = join(&server, worker).await;
    let mut boss = Raw::named(&server, "boss").await;
    boss.send("(forward :to worker :content (ask-all :reply-with q :content (count 2)))").await;
    boss.expect("(tell :in-reply-to q :content (0 1))").await;
    boss.send("(forward :to worker :content (ask-one :reply-with r :content (other)))").await;
    boss.expect("(sorry :in-reply-to r)").await;
    boss.send("(deny :receiver worker :reply-with d :content (achieve :content (dig)))").await;
    boss.expect("(reply :in-reply-to d :content 0)").await;
    boss.send("(deny :receiver worker :content (insert :content (p 1)))").await;
    boss.expect("(sorry :sender worker)").await;
}
