"""The official A2A SDK's client calls KQML agents."""

import asyncio
import json
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from a2a.client import A2ACardResolver, ClientConfig, create_client
from a2a.helpers import new_text_message
from a2a.types import (
    CancelTaskRequest,
    GetExtendedAgentCardRequest,
    GetTaskRequest,
    ListTasksRequest,
    Role,
    SendMessageRequest,
    SubscribeToTaskRequest,
    TaskState,
)
from harness import EXAMPLES, HERE, KQML, NODE_MODULES, PATIENCE, PYTHON_WITH_A2A_0_3


class Caller:
    """Each call runs on a thread, so that the test can play the KQML agent meanwhile."""

    def __init__(self, hub, name, streaming=False, token=None, timeout=PATIENCE):
        self.url, self.streaming = f"{hub.url}agents/{name}", streaming
        self.timeout = timeout
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}

    def run(self, act):
        async def session():
            async with httpx.AsyncClient(
                timeout=self.timeout, trust_env=False, headers=self.headers
            ) as http:
                config = ClientConfig(streaming=self.streaming, httpx_client=http)
                return await act(await create_client(self.url, config), http)

        return ThreadPoolExecutor().submit(asyncio.run, session())

    def card(self):
        return self.run(lambda _, http: A2ACardResolver(http, self.url).get_agent_card()).result()

    def send(self, text, at_once=False, **ids):
        request = SendMessageRequest(message=new_text_message(text, role=Role.ROLE_USER, **ids))
        request.configuration.return_immediately = at_once

        async def act(client, _):
            return [event async for event in client.send_message(request)]

        return self.run(act)


def outcome(task):
    said = "".join(part.text for part in task.status.message.parts)
    texts = [part.text for artifact in task.artifacts for part in artifact.parts]
    return TaskState.Name(task.status.state).removeprefix("TASK_STATE_"), texts, said


def finished(sending):
    return outcome(sending.result()[-1].task)


def answer(agent, pattern, reply):
    label = agent.expect(pattern).get("reply-with")
    agent.send(f"{reply[:-1]} :in-reply-to {label})")
    return label


@pytest.fixture
def hub(serve):
    return serve("--http", "127.0.0.1:0")


def test_a_knowledge_base_has_a_card_and_answers(hub, start):
    facts = EXAMPLES / "shop-a.facts"
    start(KQML, "agent", "shop-a", "--facts", facts, "--connect", hub.address).await_line(".")
    shop = Caller(hub, "shop-a")
    assert "ask-one PRIX" in [skill.name for skill in shop.card().skills]
    assert finished(shop.send("(ask-one :content (PRIX JET ?p))"))[:2] == (
        "COMPLETED",
        ["(PRIX JET 120)"],
    )
    assert finished(shop.send("(ask-one :content (PRIX NONE ?p))"))[0] == "REJECTED"


def test_plain_text_is_a_request_and_each_ending_has_its_state(hub):
    b, caller = hub.agent("b"), Caller(hub, "b")
    for reply, wanted in [
        ('(reply :content "plain \\"text\\"")', ("COMPLETED", ['plain "text"'], "")),
        ('(error :comment "broken")', ("FAILED", [], "b failed: broken (remote-error)")),
        ("(sorry)", ("REJECTED", [], "b has no answer")),
    ]:
        sending = caller.send("hello (there")
        answer(b, '(request :sender a2a :content "hello (there")', reply)
        assert finished(sending) == wanted
    assert "timeout" in finished(caller.send("(ask-one :sender b :timeout 0.1 :content x)"))[2]
    b.expect("(ask-one :sender a2a)")
    sending = caller.send("go")
    b.expect("(request)")
    b.close()
    assert "disconnected" in finished(sending)[2]


def test_a_question_back_needs_input_and_a_task_can_be_cancelled(hub):
    b, caller = hub.agent("b"), Caller(hub, "b")
    sending = caller.send("price")
    label = answer(b, "(request)", '(ask-one :reply-with which :content "which one?")')
    assert finished(sending) == ("INPUT_REQUIRED", [], "which one?")
    sending = caller.send("red", task_id=sending.result()[-1].task.id)
    answer(b, f'(tell :in-reply-to which :reply-with {label} :content "red")', "(tell :content 12)")
    assert finished(sending)[:2] == ("COMPLETED", ["12"])

    task = caller.send("slow", at_once=True).result()[-1].task
    assert outcome(task)[0] == "WORKING"
    label = b.expect("(request)").get("reply-with")
    caller.run(lambda client, _: client.cancel_task(CancelTaskRequest(id=task.id))).result()
    b.expect(f"(discard :in-reply-to {label})")
    b.send(f"(reply :content late :in-reply-to {label})")
    b.expect_nothing()
    later = caller.run(lambda client, _: client.get_task(GetTaskRequest(id=task.id))).result()
    assert outcome(later) == ("CANCELED", [], "")


def test_an_ask_all_streams_its_answers_and_says_who_failed(hub):
    a, b = hub.agent("a"), hub.agent("b")
    sending = Caller(hub, "facilitator", streaming=True).send("(ask-all :content (p ?x))")
    answer(a, "(ask-all)", "(tell :content (p 1))")
    answer(b, "(ask-all)", '(error :comment "no database")')
    first, result, last = sending.result()
    assert outcome(first.task)[0] == "WORKING"
    artifact = result.artifact_update.artifact
    assert (artifact.name, artifact.parts[0].text) == ("a", "(p 1)")
    status = last.status_update.status
    assert status.state == TaskState.TASK_STATE_COMPLETED
    assert 'failed: ((b remote-error "no database"))' in status.message.parts[0].text


def test_with_credentials_the_card_asks_for_a_bearer_token(serve, tmp_path):
    (tmp_path / "c.toml").write_text('[agents.b]\ntoken = "tb"\n[agents.ann]\ntoken = "ta"\n')
    hub = serve("--http", "127.0.0.1:0", "--credentials", tmp_path / "c.toml")
    b = hub.agent("b", ':token "tb"')
    assert (
        Caller(hub, "b").card().security_schemes["bearer"].http_auth_security_scheme.scheme
        == "Bearer"
    )
    with pytest.raises(Exception, match="401"):
        Caller(hub, "b").send("hello").result()
    sending = Caller(hub, "b", token="ta").send("hello")
    answer(b, "(request :sender a2a-ann)", "(reply :content hi)")
    assert finished(sending)[1] == ["hi"]


def test_tasks_are_listed_in_pages_with_their_history(hub):
    b, caller = hub.agent("b"), Caller(hub, "b")
    for number in range(3):
        sending = caller.send(f"job {number}", context_id="c" if number else "other")
        answer(b, "(request)", "(reply :content (:total 6 :unit EUR))")
        [text, data] = sending.result()[-1].task.artifacts[0].parts
    assert text.text == "(:total 6 :unit EUR)"
    assert dict(data.data.struct_value) == {"total": 6, "unit": "EUR"}

    def page(**wanted):
        return caller.run(lambda client, _: client.list_tasks(ListTasksRequest(**wanted))).result()

    first = page(page_size=2)
    last = page(page_size=2, page_token=first.next_page_token, include_artifacts=True)
    asked = [task.history[0].parts[0].text for task in [*first.tasks, *last.tasks]]
    assert (asked, first.total_size, last.next_page_token) == (["job 2", "job 1", "job 0"], 3, "")
    assert not first.tasks[0].artifacts and last.tasks[0].artifacts
    assert [len(task.history) for task in page(context_id="c", history_length=0).tasks] == [0, 0]
    assert not page(status=TaskState.TASK_STATE_FAILED).tasks


def test_a_subscription_outlasts_a_need_for_input_and_five_seconds_of_silence(hub):
    b, caller = hub.agent("b"), Caller(hub, "b")
    sending = caller.send("price")
    answer(b, "(request)", '(ask-one :reply-with which :content "which one?")')
    task = sending.result()[-1].task

    async def subscribe(client, _):
        return [event async for event in client.subscribe(SubscribeToTaskRequest(id=task.id))]

    following = Caller(hub, "b", streaming=True, timeout=5).run(subscribe)
    with pytest.raises(Exception, match="another contextId"):
        caller.send("red", task_id=task.id, context_id="wrong").result()
    time.sleep(5.5)
    sending = caller.send("red", task_id=task.id, context_id=task.context_id)
    answer(b, "(tell)", "(tell :content 12)")
    history = [message.parts[0].text for message in sending.result()[-1].task.history]
    assert history == ["price", "which one?", "red"]
    first, *_, result, last = following.result()
    assert outcome(first.task)[0] == "INPUT_REQUIRED"
    assert result.artifact_update.artifact.parts[0].text == "12"
    assert last.status_update.status.state == TaskState.TASK_STATE_COMPLETED


def test_what_is_not_offered_is_refused_and_an_id_alone_is_no_repeat(hub):
    b, caller = hub.agent("b"), Caller(hub, "b")

    def send(text, push=None):
        request = SendMessageRequest(message=new_text_message(text, role=Role.ROLE_USER))
        request.message.message_id = "1"
        if push:
            request.configuration.task_push_notification_config.url = push
        return caller.run(lambda client, _: anext(client.send_message(request)))

    with pytest.raises(Exception, match="(?i)push"):
        send("hello", push=hub.url).result()
    for text in ["first", "second"]:
        sending = send(text)
        answer(b, f'(request :content "{text}")', f"(reply :content {text})")
        assert outcome(sending.result().task)[1] == [text]
    with httpx.Client(trust_env=False) as http:
        refusal = http.post(caller.url, content="hello", headers={"Content-Type": "text/plain"})
    assert refusal.json()["error"]["code"] == -32005


def test_the_card_names_the_public_url_and_can_be_cached(serve):
    hub = serve("--http", "127.0.0.1:0", "--public-url", "https://agents.example/kqml")
    _b = hub.agent("b")
    with httpx.Client(
        base_url=hub.url, trust_env=False, headers={"Host": "agents.example"}
    ) as http:
        card = http.get("agents/b/.well-known/agent-card.json")
        urls = {each["url"] for each in [card.json(), *card.json()["supportedInterfaces"]]}
        assert urls == {"https://agents.example/kqml/agents/b"}
        assert "max-age" in card.headers["Cache-Control"]
        again = http.get("agents/b", headers={"If-None-Match": card.headers["ETag"]})
        assert again.status_code == 304
        listing = {"jsonrpc": "2.0", "id": 1, "method": "ListTasks"}
        refusal = http.post("agents/b", json=listing, headers={"A2A-Version": "1.0"})
        assert "contextId" in refusal.json()["error"]["message"]


def test_with_a_token_both_versions_get_the_skills(serve, start, tmp_path):
    (tmp_path / "c.toml").write_text('[agents.b]\ntoken = "tb"\n')
    hub = serve("--http", "127.0.0.1:0", "--credentials", tmp_path / "c.toml")
    b = hub.agent("b", ':token "tb"')
    b.confirm("(advertise :content (ask-one :content (PRIX ?model ?p)))")
    public = Caller(hub, "b").card()
    assert public.capabilities.extended_agent_card and not public.skills
    request, caller = GetExtendedAgentCardRequest(), Caller(hub, "b", token="tb")
    card = caller.run(lambda client, _: client.get_extended_agent_card(request)).result()
    assert [skill.name for skill in card.skills] == ["ask-one PRIX"]
    old = start(PYTHON_WITH_A2A_0_3, HERE / "sdk_0_3_client.py", caller.url, "tb")
    old.await_line("skills: .'ask-one PRIX'")


@pytest.mark.parametrize("flags", [[], ["stream"]], ids=["blocking", "streamed"])
def test_a_client_of_0_3_is_asked_for_input_and_answered(hub, start, flags):
    b = hub.agent("b")
    old = start(PYTHON_WITH_A2A_0_3, HERE / "sdk_0_3_client.py", f"{hub.url}agents/b", *flags)
    for said, got, reply, state in [
        ("price", "request", '(ask-one :reply-with w :content "which?")', "input-required"),
        ("red", "tell", "(tell :content (:total 12))", "completed"),
        ("again", "request", '(error :comment "broken")', "failed"),
    ]:
        old.say(said)
        answer(b, f'({got} :content "{said}")', reply)
        task = json.loads(old.await_line("task: (.*)")[1])
        assert task["status"]["state"] == state
        if state == "completed":
            [text, data] = task["artifacts"][0]["parts"]
            assert (text["text"], data["data"]) == ("(:total 12)", {"total": 12})


@pytest.mark.parametrize(
    ("path", "card_path", "name"),
    [("agents/shop-a/", [], "shop-a"), ("agents/shop-a", [""], "shop-a"), ("", [], "facilitator")],
)
def test_the_javascript_client_finds_the_card_and_is_answered(hub, start, path, card_path, name):
    facts = EXAMPLES / "shop-a.facts"
    start(KQML, "agent", "shop-a", "--facts", facts, "--connect", hub.address).await_line(".")
    question = "(ask-one :content (PRIX JET ?p))"
    said = subprocess.check_output(
        ["node", HERE / "sdk_client.cjs", hub.url + path, question, *card_path],
        env={**os.environ, "NODE_PATH": str(NODE_MODULES)},
        timeout=PATIENCE,
    )
    got = json.loads(said)
    assert (got["name"], got["events"][0], got["totalSize"]) == (name, "task", 1)
    assert got["task"]["artifacts"][0]["parts"] == [{"text": "(PRIX JET 120)"}]
