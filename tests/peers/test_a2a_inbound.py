"""The official A2A SDK's client calls KQML agents."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from a2a.client import A2ACardResolver, ClientConfig, create_client
from a2a.helpers import new_text_message
from a2a.types import CancelTaskRequest, GetTaskRequest, Role, SendMessageRequest, TaskState
from harness import EXAMPLES, KQML, PATIENCE


class Caller:
    """Each call runs on a thread, so that the test can play the KQML agent meanwhile."""

    def __init__(self, hub, name, streaming=False, token=None):
        self.url, self.streaming = f"{hub.url}agents/{name}", streaming
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}

    def run(self, act):
        async def session():
            async with httpx.AsyncClient(
                timeout=PATIENCE, trust_env=False, headers=self.headers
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
    caller.run(lambda client, _: client.cancel_task(CancelTaskRequest(id=task.id))).result()
    answer(b, "(request)", "(reply :content late)")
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
