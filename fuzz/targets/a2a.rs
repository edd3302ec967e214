//! The bodies that the A2A gateway reads: a letter and a body on each line. No socket is opened.

#![cfg_attr(fuzzing, no_main)]

use std::time::Duration;

use kqml::fuzzing::{FuzzGateway, FuzzRemote};
use kqml::net::{Agent, HandlerResult};
use kqml::{Filter, Message, Performative};
use serde_json::Value;
use tokio::runtime::Builder;
use tokio::time::timeout;

const ORIGIN: &str = "https://agent.example/";
/// Longer than the longest deadline that the gateway allows, with all its retries.
const FOR_EVER: Duration = Duration::from_secs(1000 * 3600);

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(|input: &[u8]| run(input));

pub fn run(input: &[u8]) {
    let (mut remote, mut requests) = (FuzzRemote::default(), Vec::new());
    for line in input.split(|byte| *byte == b'\n') {
        let [letter, body @ ..] = line else { continue };
        match (letter, serde_json::from_slice(body)) {
            (b'c', Ok(card)) => read_card(card),
            (b'r' | b'R', Ok(response)) => read_response(&mut remote, &response, *letter == b'r'),
            (b's', _) => requests.push(("shop", "0.3", body)),
            (b'S', _) => requests.push(("shop", "1.0", body)),
            (b'F', _) => requests.push(("facilitator", "1.0", body)),
            _ => {}
        }
    }
    if !requests.is_empty() {
        let runtime = Builder::new_current_thread().enable_time().start_paused(true).build();
        runtime.unwrap().block_on(serve(&requests[..requests.len().min(4)]));
    }
}

fn read_card(card: Value) {
    match FuzzRemote::read_card(card, ORIGIN) {
        Ok(url) => assert!(url.starts_with(ORIGIN), "a card has led to {url}"),
        Err(why) => assert!(!why.is_empty()),
    }
}

fn read_response(remote: &mut FuzzRemote, response: &Value, is_old: bool) {
    let before = remote.answer();
    let taken = remote.take(response.clone(), is_old);
    let answer = remote.answer();
    if taken.is_err() {
        return assert_eq!(answer, before, "a refused response has changed the answer");
    }
    if let Some(answer) = &answer {
        assert_eq!(answer.as_str().parse::<Performative>().unwrap().as_str(), answer.as_str());
    }
    // A poll gives a whole task, and may give the same one again.
    let task = &response["result"]["task"];
    if !is_old && task.is_object() && task["artifact"].is_null() {
        remote.take(response.clone(), is_old).unwrap();
        assert_eq!(remote.answer(), answer, "a second poll has changed the answer");
    }
}

/// Gives a question's content back, unless that tells it to do something else.
async fn shop(agent: Agent, message: Message) -> HandlerResult {
    let Some(content) = message.content_expr() else { return Ok(()) };
    let reply = match &*content.text() {
        _ if !message.is_question() => return Ok(()),
        "wait" => return Ok(()),
        "no" => message.reply("sorry"),
        "fail" => message.reply("error"),
        "ask" => message.reply("ask-one").param("reply-with", "which").param("content", "which"),
        _ => message.reply("tell").param("content", content),
    };
    Ok(agent.send(reply.build()?).await?)
}

async fn serve(requests: &[(&str, &str, &[u8])]) {
    let builder = Agent::builder().name("shop").on(Filter::any(), shop);
    let (gateway, _shop) = FuzzGateway::start(builder).await.unwrap();
    let mut last_task = String::new();
    for (agent, version, body) in requests {
        let body = match std::str::from_utf8(body) {
            Ok(text) => text.replace("$T", &last_task).into_bytes(),
            Err(_) => body.to_vec(),
        };
        let request: Value = serde_json::from_slice(&body).unwrap_or_default();
        // A task that waits for input may be followed for ever.
        let follows = request["method"] == "SubscribeToTask";
        let limit = if follows { Duration::from_secs(60) } else { FOR_EVER };
        let Ok(body) = timeout(limit, gateway.post(agent, version, body)).await else {
            assert!(follows, "{request} has hung");
            continue;
        };
        for response in responses(&String::from_utf8(body).unwrap()) {
            check(&request, &response);
            let result = &response["result"];
            let task = result.get("task").unwrap_or(result);
            if let Some(id) = task["id"].as_str() {
                last_task = id.into();
            }
            check_echo(&request["params"]["message"], task);
        }
    }
}

/// The one response in a body, or each event of a stream.
fn responses(body: &str) -> Vec<Value> {
    let events: Vec<_> = body.lines().filter_map(|line| line.strip_prefix("data: ")).collect();
    let texts = if events.is_empty() { vec![body] } else { events };
    texts.iter().map(|text| serde_json::from_str(text).expect(text)).collect()
}

fn check(request: &Value, response: &Value) {
    assert_eq!(response["jsonrpc"], "2.0");
    match (response.get("result"), response.get("error")) {
        (Some(_), None) if request.is_object() => assert_eq!(response["id"], request["id"]),
        (Some(_), None) => {}
        (None, Some(error)) => assert!(error["code"].is_i64() && error["message"].is_string()),
        _ => panic!("{response} is neither a result nor an error"),
    }
}

/// Plain text comes back from the shop as it was sent.
fn check_echo(sent: &Value, task: &Value) {
    if let Some([part]) = sent["parts"].as_array().map(Vec::as_slice)
        && let Some(text) = part["text"].as_str()
        && sent["taskId"].is_null()
        && sent["task_id"].is_null()
        && task["history"][1].is_null()
        && task["history"][0]["messageId"] == sent["messageId"]
        && task["history"][0]["parts"][0]["text"] == text
        && text.parse::<Performative>().is_err()
        && task["artifacts"][0]["name"] == "shop"
    {
        assert_eq!(task["artifacts"][0]["parts"][0]["text"], text);
    }
}
