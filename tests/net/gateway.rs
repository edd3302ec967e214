//! One gateway calls another, and what an A2A caller cannot do. The second tier has the real SDKs.
#![cfg(all(feature = "a2a", feature = "web"))]

use kqml::a2a::{Remote, expose};
use kqml::facilitator::Credential;
use serde_json::{Value, json};

use crate::http::Site;
use crate::{Raw, serve};

async fn call(site: &Site, agent: &str, token: &str, method: &str, params: Value) -> Value {
    let request = format!("POST /agents/{agent}\nA2A-Version: 1.0\nAuthorization: Bearer {token}");
    site.json(
        &request,
        &json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string(),
    )
    .await
}

fn message(id: &str, text: &str, at_once: bool) -> Value {
    let message = json!({"messageId": id, "role": "ROLE_USER", "parts": [{"text": text}]});
    json!({"message": message, "configuration": {"returnImmediately": at_once}})
}

#[tokio::test]
async fn a_message_runs_once_and_its_task_is_its_callers_alone() {
    let credentials = ["ann", "bob", "b"].map(|name| Credential::new(name, name)).into();
    let server = serve(|options| options.facilitator.credentials = Some(credentials)).await;
    let (site, mut b) = (Site::of(&server, expose).await, Raw::named(&server, "b :token b").await);
    let mut ids = Vec::new();
    for (caller, text) in [("ann", "first"), ("ann", "first"), ("bob", "other"), ("ann", "again")] {
        ids.push(call(&site, "b", caller, "SendMessage", message("m", text, true)).await["result"]["task"]["id"].clone());
    }
    assert!(ids[0] == ids[1] && ids[0] != ids[2] && ids[0] != ids[3]);
    b.expect("(request :sender a2a-ann :content \"first\")").await;
    b.expect("(request :sender a2a-bob :content \"other\")").await;
    b.expect("(request :sender a2a-ann :content \"again\")").await;
    assert_eq!(call(&site, "b", "bob", "ListTasks", json!({})).await["result"]["totalSize"], 1);
    let mut continued = message("n", "mine", true);
    continued["message"]["taskId"] = ids[0].clone();
    for (method, params) in [
        ("GetTask", json!({"id": ids[0]})),
        ("CancelTask", json!({"id": ids[0]})),
        ("SendMessage", continued),
    ] {
        assert_eq!(call(&site, "b", "bob", method, params).await["error"]["code"], -32001);
    }
    for code in [Value::Null, json!(-32002)] {
        assert_eq!(
            call(&site, "b", "ann", "CancelTask", json!({"id": ids[0]})).await["error"]["code"],
            code
        );
    }
}

#[tokio::test]
async fn a_caller_can_give_the_facilitator_no_order_and_pose_as_nobody() {
    let server = serve(|_| {}).await;
    let (site, mut b) = (Site::of(&server, expose).await, Raw::named(&server, "b").await);
    for (text, state) in [
        ("(request :receiver FACILITATOR :content (exit))", "REJECTED"),
        ("(kqml::request :receiver \"facilitator\" :content (tap))", "REJECTED"),
        ("(request :content (exit))", "REJECTED"),
        ("(register :name c)", "REJECTED"),
        ("(subscribe :content *)", "REJECTED"),
        ("(pipe :to b)", "REJECTED"),
        ("(broadcast :content (tell :sender c :content x))", "FAILED"),
        ("(forward :to facilitator :content (request :content (exit)))", "FAILED"),
        ("(tell :sender c :sender d :receiver b :sender-level strategic :content x)", "COMPLETED"),
    ] {
        let answer =
            call(&site, "facilitator", "", "SendMessage", message(text, text, false)).await;
        assert_eq!(
            answer["result"]["task"]["status"]["state"],
            format!("TASK_STATE_{state}"),
            "{text}: {answer}"
        );
    }
    b.expect("(tell :sender a2a :sender-level operational)").await;
    b.send("(register :name a2a)").await;
    b.expect("(error :reason name-taken)").await;
}

#[tokio::test]
async fn bad_requests_get_the_protocols_codes() {
    let server = serve(|_| {}).await;
    let site = Site::of(&server, expose).await;
    let get = r#"{"jsonrpc": "2.0", "id": 1, "method": "GetTask", "params": {"id": "x"}}"#;
    for (version, body, code) in [
        ("1.0", "{", -32700),
        ("1.0", "[]", -32600),
        ("0.3", get, -32009),
        ("2.0", get, -32009),
        ("1.0", get, -32001),
    ] {
        assert_eq!(
            site.json(&format!("POST /agents/b\nA2A-Version: {version}"), body).await["error"]["code"],
            code
        );
    }
    for (method, code) in
        [("Nope", -32601), ("SendMessage", -32602), ("GetExtendedAgentCard", -32004)]
    {
        assert_eq!(call(&site, "b", "", method, json!({})).await["error"]["code"], code);
    }
    assert_eq!(site.exchange("GET /agents/b/.well-known/agent-card.json", "").await.0, 404);
}

#[tokio::test]
async fn a_remote_needs_a_web_address_and_a_free_name() {
    let server = serve(|_| {}).await;
    for (name, url, cause) in [
        ("p", "file:///x", "http://"),
        ("p", "http://u:pw@127.0.0.1:1", "password"),
        ("facilitator", "http://127.0.0.1:1", "taken"),
    ] {
        let error = Remote::new(name, url).attach(&server).unwrap_err().to_string();
        assert!(error.contains(cause) && !error.contains("pw@"), "{error}");
    }
}

/// The next question that `agent` gets, which it answers with `reply`.
async fn answer(agent: &mut Raw, question: &str, reply: &str) {
    let label = agent.expect(question).await.id().to_string();
    agent.send(format!("({reply} :in-reply-to {label})")).await;
}

#[tokio::test]
async fn an_answer_crosses_two_gateways_unchanged() {
    let (near, far) = (serve(|_| {}).await, serve(|_| {}).await);
    let (site, mut b) = (Site::of(&far, expose).await, Raw::named(&far, "b").await);
    Remote::new("far", &format!("http://{}/agents/b", site.0)).attach(&near).unwrap();
    Remote::new("lost", &format!("http://{}/agents/c", site.0)).attach(&near).unwrap();
    let mut a = Raw::named(&near, "a").await;
    for (reply, wanted) in [
        ("tell :content \"1875.30\"", "(tell :content \"1875.30\")"),
        ("tell :content (:total 6)", "(tell :content \"(:total 6)\")"),
        ("sorry", "(sorry :comment \"b has no answer\")"),
        ("error :comment broken", "(error :reason remote-error)"),
    ] {
        a.send("(ask-one :receiver far :reply-with q :content \"6 desks\")").await;
        answer(&mut b, "(request :content \"6 desks\")", reply).await;
        a.expect(wanted).await;
    }

    a.send("(ask-one :receiver far :reply-with q :content desks)").await;
    answer(&mut b, "(request :sender a2a)", "ask-one :reply-with n :content \"How many?\"").await;
    answer(&mut a, "(ask-one :content \"How many?\")", "tell :content 6").await;
    answer(&mut b, "(tell :in-reply-to n :content \"6\")", "tell :content ok").await;
    a.expect("(tell :in-reply-to q :content \"ok\")").await;

    a.send("(ask-one :receiver lost :reply-with q :content x)").await;
    let error = a.expect("(error :reason unreachable)").await;
    assert!(error.to_string().contains("its card cannot be fetched: HTTP 404"), "{error}");
    assert!(error.to_string().contains("/.well-known/agent-card.json"), "{error}");
}

#[tokio::test]
async fn snake_case_fields_count_and_the_card_is_at_the_older_path_too() {
    let server = serve(|_| {}).await;
    let (site, mut b) = (Site::of(&server, expose).await, Raw::named(&server, "b").await);
    let mut id = Value::Null;
    for context in ["mine", "other"] {
        let parts = json!([{"data": {"unit_price": 6}}]);
        let message =
            json!({"message_id": "m", "context_id": context, "role": "ROLE_USER", "parts": parts});
        let params = json!({"message": message, "configuration": {"return_immediately": true}});
        id = call(&site, "b", "", "SendMessage", params).await["result"]["task"]["id"].take();
        b.expect(&format!("(request :conversation {context} :content (:unit_price 6))")).await;
    }
    let list = call(&site, "b", "", "ListTasks", json!({"context_id": "mine"})).await;
    assert_eq!(list["result"]["totalSize"], 1, "{list}");
    let task = call(&site, "b", "", "GetTask", json!({"id": id, "history_length": 0})).await;
    assert_eq!((&task["result"]["id"], &task["result"]["history"]), (&id, &Value::Null));
    for (folder, name) in [("", "facilitator"), ("/agents/b", "b")] {
        let card = site.json(&format!("GET {folder}/.well-known/agent.json"), "").await;
        assert_eq!(card["name"], name);
    }
}

#[tokio::test]
async fn a_cancellation_reaches_an_agent_that_works_or_waits_for_input() {
    let server = serve(|_| {}).await;
    let (site, mut b) = (Site::of(&server, expose).await, Raw::named(&server, "b").await);
    for needs_input in [false, true] {
        let params = message(&needs_input.to_string(), "desks", !needs_input);
        let (sent, label) = tokio::join!(call(&site, "b", "", "SendMessage", params), async {
            let label = b.expect("(request :sender a2a)").await.id().to_string();
            if needs_input {
                b.send(format!("(ask-one :in-reply-to {label} :reply-with n :content many)")).await;
            }
            label
        });
        call(&site, "b", "", "CancelTask", json!({"id": sent["result"]["task"]["id"]})).await;
        b.expect(&format!("(discard :sender a2a :in-reply-to {label})")).await;
    }
    b.expect("(sorry :in-reply-to n :comment \"the task was cancelled\")").await;
}
