//! The client and a facilitator that misbehaves: a byte that chooses how they meet, then a step on
//! each line.

#![cfg_attr(fuzzing, no_main)]

use std::time::Duration;

use kqml::fuzzing::attach_to;
use kqml::net::{Agent, Answers, Error};
use kqml::syntax::{Event, Reader};
use kqml::{Filter, Message, Performative};
use kqml_fuzz::assert_printable;
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio::runtime::Builder;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

const MOMENT: Duration = Duration::from_millis(1);
/// Longer than any default deadline, with its margin.
const LONG: Duration = Duration::from_secs(100);
const PLAIN_QUESTIONS: [&str; 6] = ["ask-one", "ask-all", "ask-if", "stream-all", "request", "cfp"];

struct Facilitator {
    stream: DuplexStream,
    reader: Reader,
    /// The last label that the client has used.
    label: String,
}

impl Facilitator {
    /// Lets the client run for `time`, and reads what it has written.
    async fn wait(&mut self, time: Duration) {
        sleep(time).await;
        let mut bytes = [0; 1024];
        while let Ok(Ok(len @ 1..)) = timeout(Duration::ZERO, self.stream.read(&mut bytes)).await {
            self.reader.feed(&bytes[..len]);
        }
        for event in self.reader.by_ref() {
            match event {
                Event::Message(message) => {
                    if let Some(label) = message.get("receipt").or(message.get("reply-with")) {
                        self.label = label.as_str().into();
                    }
                }
                Event::Diagnostic(found) => assert!(found.is_warning(), "it wrote {found:?}"),
                _ => {}
            }
        }
    }

    async fn send(&mut self, line: &str) {
        // The client may have hung up.
        let _ = self.stream.write_all((line.replace("$L", &self.label) + "\n").as_bytes()).await;
    }
}

/// Reads a question's replies to their end. `asked` is the only agent that may give any.
async fn follow(mut answers: Answers, label: Option<String>, asked: Option<String>) {
    loop {
        let reply = match answers.next_reply().await {
            Ok(Some(reply)) => reply,
            Ok(None) => break,
            Err(error) => break assert_printable(error),
        };
        if let Some(label) = &label {
            assert!(reply.reply_to().is_some_and(|it| it.eq_ignore_ascii_case(label)), "{reply}");
        }
        check_sender(&reply, asked.as_deref());
    }
    if let Some(ending) = answers.last_message() {
        check_sender(ending, asked.as_deref());
    }
    let again = timeout(Duration::ZERO, answers.next()).await;
    assert!(matches!(again, Ok(Ok(None))), "a question has gone on after its end: {again:?}");
}

fn check_sender(reply: &Message, asked: Option<&str>) {
    let is_from = |name| reply.sender().eq_ignore_ascii_case(name);
    assert!(asked.is_none_or(is_from) || is_from("facilitator"), "a bystander has sent {reply}");
}

/// A call that is under way, and whether it has to end with no help from the facilitator.
type Call = (JoinHandle<()>, bool);

/// Asks a question. Any agent's reply counts if the facilitator has marked it, as it `may_mark`.
async fn ask(agent: &Agent, question: Performative, may_mark: bool) -> Option<Call> {
    let is_plain = PLAIN_QUESTIONS.contains(&question.verb());
    let text = |key| question.get(key).filter(|it| is_plain && !it.is_list() && !it.is("nil"));
    let [label, asked] = ["reply-with", "receiver"].map(|key| Some(text(key)?.text().into_owned()));
    let has_default_deadline = is_plain
        && question.get("timeout").or(question.get("retries")).is_none()
        && Message::try_from(question.clone()).is_ok_and(|it| !it.is_standing());
    let answers = agent.ask(question).await.inspect_err(|e| assert_printable(e)).ok()?;
    let asked = if may_mark { None } else { asked };
    Some((tokio::spawn(follow(answers, label, asked)), has_default_deadline))
}

fn call(work: impl Future<Output = Result<(), Error>> + Send + 'static) -> Option<Call> {
    let printable = async { _ = work.await.inspect_err(|e| assert_printable(e)) };
    Some((tokio::spawn(printable), true))
}

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(|input: &[u8]| run(input));

pub fn run(input: &[u8]) {
    let [choice, steps @ ..] = input else { return };
    let runtime = Builder::new_current_thread().enable_time().start_paused(true).build();
    runtime.unwrap().block_on(play(*choice, &String::from_utf8_lossy(steps)));
}

async fn play(choice: u8, steps: &str) {
    let (near, stream) = tokio::io::duplex(1 << 20);
    let mut facilitator = Facilitator { stream, reader: Reader::socket(), label: String::new() };
    let receipt = "(reply :sender facilitator :in-reply-to registered :content (accepted)";
    let builder = match choice & 3 {
        0 => Agent::builder(),
        1 => Agent::builder().name("me").durable(),
        _ => Agent::builder().name("me"),
    };
    let marks = if choice & 4 == 0 { "" } else { " :mark-replies t" };
    let (greeting, steps) = match choice & 8 {
        0 => (&*format!("{receipt}{marks})"), steps),
        _ => steps.split_once('\n').unwrap_or((steps, "")),
    };
    facilitator.send(greeting).await;
    let builder = builder.on(Filter::any(), async |agent: Agent, message: Message| {
        match message.performative().verb() {
            "ask-one" => Ok(agent.reply(&message, "yes").await?),
            "achieve" => Err("it cannot be done".into()),
            _ => Ok(()),
        }
    });
    let agent = match timeout(LONG, attach_to(builder, near)).await.expect("connecting has hung") {
        Ok(agent) => agent,
        Err(error) => return assert_printable(error),
    };

    let said = [greeting, steps].concat().to_ascii_lowercase();
    let may_mark = said.contains("mark-replies") && said.contains("match");
    let mut calls: Vec<Call> = Vec::new();
    for line in steps.lines().take(24) {
        let (sign, rest) = line.split_at_checked(1).unwrap_or_default();
        let agent = agent.clone();
        match (sign, rest.parse::<Performative>()) {
            ("?", Ok(question)) => calls.extend(ask(&agent, question, may_mark).await),
            ("!", Ok(message)) => {
                calls.extend(call(async move { agent.send_confirmed(message).await }));
            }
            (">", Ok(message)) => calls.extend(call(async move {
                agent.send(message).await?;
                agent.flush().await
            })),
            ("?" | "!" | ">", Err(_)) => continue,
            ("w", _) => facilitator.wait(MOMENT * (1 << rest.len().min(16))).await,
            ("d", _) => drop_last(&mut calls).await,
            ("c", _) => drop(tokio::spawn(async move { agent.close().await })),
            _ => facilitator.send(line).await,
        }
        facilitator.wait(MOMENT).await;
    }

    if choice & 16 == 0 {
        facilitator.wait(LONG).await;
        let is_stuck = |(call, must_end): &Call| *must_end && !call.is_finished();
        assert!(!calls.iter().any(is_stuck), "a call has outlived its deadline");
        let _ = timeout(LONG, agent.close()).await.expect("closing has hung");
    }
    drop(facilitator);
    timeout(LONG, agent.closed()).await.expect("the agent has outlived its connection");
    for (call, _) in calls {
        timeout(LONG, call).await.expect("a call has outlived its connection").unwrap();
    }
}

/// Gives up the latest call, as a caller does that drops its future.
async fn drop_last(calls: &mut Vec<Call>) {
    if let Some((call, _)) = calls.pop() {
        call.abort();
        assert!(!call.await.is_err_and(|error| error.is_panic()));
    }
}
