//! What a client does for a user who has set no option.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use kqml::bus::{Deadline, Failure};
use kqml::net::{Agent, Error, Options, Server};
use kqml::{Bindings, ExprBuf, Filter, Message, Performative, expr};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio::time::{Instant, sleep, timeout};
use tracing::{Event, Level, Metadata, Subscriber, span};

use crate::client::{SECOND, join, named, start};
use crate::{Raw, serve};

#[derive(Serialize, Deserialize)]
struct Order {
    model: String,
    count: u32,
}

fn text(message: &str) -> Performative {
    message.parse().unwrap()
}

fn param<'a>(message: &'a Message, name: &str) -> &'a str {
    message.performative().get(name).map_or("", |value| value.as_str())
}

async fn next_mail(agent: &Agent) -> Message {
    timeout(60 * SECOND, agent.mail().next()).await.expect("no mail came").unwrap()
}

#[tokio::test]
async fn what_was_told_or_sent_arrives_though_the_program_ends_at_once() {
    let server = serve(|_| {}).await;
    let mut clerk = Raw::named(&server, "clerk").await;
    for is_told in [true, false] {
        let address = server.local_addr().to_string();
        let program = async move {
            let agent = Agent::connect(&address, &format!("boss-{is_told}")).await.unwrap();
            for n in 0..10 {
                let message = text(&format!("(tell :receiver clerk :content {n})"));
                if is_told {
                    agent.tell(Some("clerk"), n).await
                } else {
                    agent.send(message).await
                }
                .unwrap();
            }
        };
        let run = || {
            tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()
                .unwrap()
                .block_on(program)
        };
        tokio::task::spawn_blocking(run).await.unwrap();
        for n in 0..10 {
            clerk.expect(&format!("(tell :content {n})")).await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_message_to_a_misspelt_name_fails_its_tell_or_the_next_flush_or_close() {
    let server = start().await;
    let boss = join(&server, named("boss")).await;
    assert!(matches!(
        boss.tell(Some("clrek"), 1).await,
        Err(Error::Failed(Failure::UnknownAgent, _))
    ));
    boss.send(text("(tell :receiver boss :content 1)")).await.unwrap();
    boss.send(text("(tell :receiver clrek :content 2)")).await.unwrap();
    let error = boss.flush().await.unwrap_err().to_string();
    assert!(error.starts_with("(tell :receiver clrek :content 2) was not delivered"), "{error}");
    boss.flush().await.unwrap();
    boss.send(text("(tell :receiver clrek :content 3)")).await.unwrap();
    assert!(boss.close().await.unwrap_err().to_string().contains(":content 3"));
}

#[tokio::test(start_paused = true)]
async fn a_break_casts_doubt_only_on_what_was_unconfirmed() {
    let server = start().await;
    let boss = join(&server, named("boss")).await;
    boss.send(text("(tell :content 1)")).await.unwrap();
    sleep(SECOND).await;
    boss.send(text("(tell :content 2)")).await.unwrap();
    drop(server);
    boss.closed().await;
    let error = boss.flush().await.unwrap_err().to_string();
    assert_eq!(error, "(tell :content 2) may not have arrived: the connection ended");
}

#[tokio::test]
async fn no_call_hangs_on_a_facilitator_that_gives_no_receipts() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let facilitator = tokio::spawn(async move {
        let (input, mut output) = listener.accept().await.unwrap().0.into_split();
        let (mut lines, mut heard) = (BufReader::new(input).lines(), Vec::new());
        while let Ok(Some(line)) = lines.next_line().await {
            let message: Message = line.parse().unwrap();
            if param(&message, "content") == "(get-status)" {
                let label = param(&message, "reply-with");
                let status = format!("(tell :sender facilitator :in-reply-to {label})\n");
                output.write_all(status.as_bytes()).await.unwrap();
            } else {
                heard.push(line);
            }
        }
        heard
    });
    let agent = Agent::connect(&address, "module").await.unwrap();
    agent.listen("request", "(add . *)", async |_, _, _: Bindings| Ok(())).await.unwrap();
    agent.tell(None, 1).await.unwrap();
    agent.close().await.unwrap();
    assert_eq!(facilitator.await.unwrap()[2..], ["(tell :content 1)"]);
}

#[tokio::test(start_paused = true)]
async fn a_question_has_thirty_seconds_unless_it_asks_for_no_deadline() {
    let server = start().await;
    let (_mute, asker) =
        (join(&server, named("mute").keep_mail()).await, join(&server, named("asker")).await);
    for verb in ["achieve", "monitor", "propose"] {
        let began = Instant::now();
        let mut answers =
            asker.ask(text(&format!("({verb} :receiver mute :content x)"))).await.unwrap();
        assert!(matches!(answers.first().await, Err(Error::Failed(Failure::Timeout, _))), "{verb}");
        assert!((30..=31).contains(&began.elapsed().as_secs()), "{verb}");
    }
    let endless = asker.ask_one(Some("mute"), "x", Deadline::NONE);
    assert!(timeout(1000 * SECOND, endless).await.is_err());
    let mut held = asker.ask(text("(monitor :content (price ?p))")).await.unwrap();
    assert!(timeout(1000 * SECOND, held.next()).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn two_agents_that_ask_each_other_do_not_stay_stuck() {
    let server = start().await;
    let asking = |name, other: &'static str| {
        named(name).state(other).on("(ask-one . *)".parse().unwrap(), async |me, _| {
            let question = kqml::kqml!("(ask-one :receiver {} :content x)", me.state::<&str>()?)?;
            Ok(me.ask(question).await?.first().await.map(drop)?)
        })
    };
    let (a, _b) = (join(&server, asking("a", "b")).await, join(&server, asking("b", "a")).await);
    let mut answers = a.ask(text("(ask-one :receiver b :content x)")).await.unwrap();
    assert!(timeout(40 * SECOND, answers.first()).await.unwrap().is_err());
}

#[tokio::test(start_paused = true)]
async fn dropping_a_question_calls_it_off() {
    let server = start().await;
    let shop = join(&server, named("shop").keep_mail()).await;
    let asker = join(&server, named("asker").keep_mail()).await;
    for verb in ["ask-one :receiver shop", "monitor :receiver shop", "ask-all"] {
        let answers = asker.ask(text(&format!("({verb} :content x)"))).await.unwrap();
        let question = next_mail(&shop).await;
        drop(answers);
        let call = next_mail(&shop).await;
        assert_eq!((call.performative().verb(), call.reply_to()), ("discard", Some(question.id())));
    }
    assert!(timeout(100 * SECOND, asker.mail().next()).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn an_agent_that_leaves_tells_the_senders_of_unhandled_mail() {
    let server = start().await;
    let boss = join(&server, named("boss").keep_mail()).await;
    let stuck =
        join(&server, named("stuck").on(Filter::any(), |_, _| std::future::pending())).await;
    boss.send(text("(tell :receiver stuck :reply-with first)")).await.unwrap();
    boss.send_all(vec![text("(tell :receiver stuck)"); 3]).await.unwrap();
    boss.flush().await.unwrap();
    stuck.close_within(SECOND).await.unwrap_err();
    let (labelled, counted) = (next_mail(&boss).await, next_mail(&boss).await);
    assert_eq!((param(&labelled, "reason"), labelled.reply_to()), ("disconnected", Some("first")));
    assert_eq!((param(&counted, "reason"), param(&counted, "count")), ("disconnected", "3"));

    let idle = join(&server, named("idle").keep_mail()).await;
    boss.tell(Some("idle"), 1).await.unwrap();
    sleep(SECOND).await;
    drop(idle);
    assert_eq!(next_mail(&boss).await.sender(), "idle");
}

#[tokio::test(start_paused = true)]
async fn a_verb_that_looks_misspelt_is_refused_unless_it_is_insisted_on() {
    let server = start().await;
    let agent = join(&server, named("agent")).await;
    let error = agent.listen("reqest", "*", async |_, _, _: Bindings| Ok(())).await.unwrap_err();
    assert!(error.to_string().ends_with("did you mean `request`? To insist, write \"reqest!\""));
    agent
        .listen("reqest!", "*", async |me, asked, _: Bindings| Ok(me.reply(&asked, 1).await?))
        .await
        .unwrap();
    agent.ask(text("(reqest :timeout 1 :content x)")).await.unwrap().first().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_durable_handler_is_retried_in_order_and_then_its_message_is_a_dead_letter() {
    let server = start().await;
    let clerk = named("clerk").durable().state(Mutex::new(Vec::<u32>::new()));
    let clerk = clerk.on_content("tell", async |me, _, n: u32| {
        let mut tries = me.state::<Mutex<Vec<u32>>>()?.lock().unwrap();
        tries.push(n);
        if tries.len() == 1 || n == 2 { Err("no database".into()) } else { Ok(()) }
    });
    let (clerk, boss) =
        (join(&server, clerk).await, join(&server, named("boss").keep_mail()).await);
    let began = Instant::now();
    for n in 1..=3 {
        boss.tell(Some("clerk"), n).await.unwrap();
    }
    let error = next_mail(&boss).await;
    assert_eq!((error.comment().unwrap().as_ref(), began.elapsed().as_secs()), ("no database", 8));
    clerk.close().await.unwrap();
    assert_eq!(
        *clerk.state::<Mutex<Vec<u32>>>().unwrap().lock().unwrap(),
        [1, 1, 2, 2, 2, 2, 2, 3]
    );
    assert_eq!(server.inspect(|facilitator| facilitator.agents()[0].stored), Some(0));
    let request = text("(request :receiver facilitator :content (dead-letters))");
    let letters = boss.ask(request).await.unwrap().first().await.unwrap();
    assert!(param(&letters, "content").contains("(tell :receiver clerk :content 2 "), "{letters}");
}

#[tokio::test(start_paused = true)]
async fn a_durable_agent_carries_out_a_command_that_failed_once_and_declines_after_its_set_up() {
    let server = start().await;
    let clerk = named("clerk").durable().state(AtomicU32::new(0));
    let clerk = clerk.on_content("achieve", async |me, asked, order: Order| {
        if me.state::<AtomicU32>()?.fetch_add(1, SeqCst) == 0 {
            return Err("no database".into());
        }
        Ok(me.reply(&asked, order).await?)
    });
    let (_clerk, boss) = (join(&server, clerk).await, join(&server, named("boss")).await);
    let began = Instant::now();
    assert!(matches!(boss.ask_one(Some("clerk"), "x", 30 * SECOND).await, Err(Error::Declined(_))));
    assert_eq!(began.elapsed().as_secs(), 5);
    let command = text("(achieve :receiver clerk :content (order :model JET :count 2))");
    let done = boss.ask(command).await.unwrap().first().await.unwrap();
    assert_eq!(done.content_as::<Order>().unwrap().count, 2);
    let command = text("(achieve :receiver clerk :content (order :model JET :count many))");
    let error = boss.ask(command).await.unwrap().first().await.unwrap_err();
    assert!(error.to_string().contains("wanted a number, found `many`"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn reply_all_gives_only_what_fits_in_the_shape_asked_for() {
    let server = start().await;
    let shop = named("shop").on(Filter::any(), async |me, asked| {
        let facts = ["(price jet 120)", "(price laser 300)", "(order :model jet :count 2)"];
        Ok(me.reply_all(&asked, facts.map(|fact| fact.parse::<ExprBuf>().unwrap())).await?)
    });
    let (_shop, buyer) = (join(&server, shop).await, join(&server, named("buyer")).await);
    for (question, verb, content) in [
        ("ask-if :content (price laser 1)", "untell", "(price laser 1)"),
        ("ask-if :content (price laser 300)", "tell", "(price laser 300)"),
        ("ask-one :content (price laser ?p)", "tell", "(price laser 300)"),
        ("ask-one :content (order :count ?n) :aspect ?n", "tell", "2"),
        ("ask-all :content (price ?m ?p) :aspect (?p ?m)", "tell", "((120 jet) (300 laser))"),
        ("stream-all :content (price ?m 300) :aspect ?m", "tell", "laser"),
        ("ask-one :content (price ink ?p)", "sorry", ""),
        ("ask-one :content (price jet ?p) :aspect ?q", "error", ""),
    ] {
        let mut answers = buyer.ask(text(&format!("({question} :receiver shop)"))).await.unwrap();
        let _ = answers.next().await;
        let reply = answers.last_message().unwrap();
        assert_eq!(
            (reply.performative().verb(), param(reply, "content")),
            (verb, content),
            "{question}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn an_answer_that_is_too_large_gives_its_asker_an_error() {
    let mut options = Options::default();
    options.limits = options.limits.max_bytes(1000);
    let server = Server::in_process(options).await.unwrap();
    let shop = named("shop").on(Filter::any(), async |me, asked| {
        Ok(me.reply_all(&asked, ["x".repeat(500), "x".repeat(2000)]).await?)
    });
    let (_shop, buyer) = (join(&server, shop).await, join(&server, named("buyer")).await);
    for verb in ["ask-all", "stream-all"] {
        let mut answers =
            buyer.ask(text(&format!("({verb} :receiver shop :content x)"))).await.unwrap();
        let _ = answers.finish().await;
        assert_eq!(param(answers.last_message().unwrap(), "reason"), "too-large", "{verb}");
    }
}

#[tokio::test(start_paused = true)]
async fn content_is_any_value_and_text_is_never_parsed() {
    let server = start().await;
    let me = join(&server, named("me").keep_mail()).await;
    me.tell(Some("me"), Order { model: "JET".into(), count: 2 }).await.unwrap();
    me.tell(Some("me"), expr!("(a ?b)").unwrap()).await.unwrap();
    me.tell(Some("me"), ExprBuf::string("t")).await.unwrap();
    for bare in ["t", "120", "(a b)"] {
        me.tell(Some("me"), bare).await.unwrap();
    }
    for content in ["(order :model JET :count 2)", "(a ?b)", "\"t\"", "t", "120", "\"(a b)\""] {
        assert_eq!(param(&next_mail(&me).await, "content"), content);
    }
}

#[tokio::test(start_paused = true)]
async fn an_answer_that_is_too_deep_gives_its_asker_an_error_even_after_a_longer_one() {
    let mut options = Options::default();
    options.limits = options.limits.max_depth(20);
    let server = Server::in_process(options).await.unwrap();
    let shop = named("shop").on_content("ask-one", async |me, asked, depth: usize| {
        let filler = "x".repeat(1000 / depth);
        let nested: ExprBuf =
            format!("{}{filler}{}", "(".repeat(depth), ")".repeat(depth)).parse()?;
        Ok(me.reply(&asked, nested).await?)
    });
    let (_shop, buyer) = (join(&server, shop).await, join(&server, named("buyer")).await);
    buyer.ask_one(Some("shop"), 1, SECOND).await.unwrap();
    let error = buyer.ask_one(Some("shop"), 30, SECOND).await.unwrap_err();
    assert!(error.to_string().contains("the answer is too large"), "{error}");
}

/// The warnings of all tests in this process.
static WARNINGS: Mutex<Vec<String>> = Mutex::new(Vec::new());

struct Recorder;

impl Subscriber for Recorder {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event() && *metadata.level() == Level::WARN
    }
    fn event(&self, event: &Event<'_>) {
        WARNINGS.lock().unwrap().push(format!("{event:?}"));
    }
    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }
    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}

#[tokio::test(start_paused = true)]
async fn a_refused_message_is_logged_and_unhandled_mail_once_for_each_verb() {
    tracing::subscriber::set_global_default(Recorder).unwrap();
    let server = start().await;
    let me = join(&server, named("me")).await;
    let messages =
        ["(wink :receiver me)", "(WINK :receiver me)", "(nod :receiver me)", "(wave :receiver x)"];
    me.send_all(messages.map(text)).await.unwrap();
    me.close().await.unwrap_err();
    let warnings = WARNINGS.lock().unwrap().join("\n").to_lowercase();
    for warning in ["takes a `wink`", "takes a `nod`", "(wave :receiver x) was not delivered"] {
        assert_eq!(warnings.matches(warning).count(), 1, "{warning}");
    }
}
