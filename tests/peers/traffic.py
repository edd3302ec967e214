"""Mail between nodes, and the checks on it that the tests of NATS share."""

import collections
import contextlib
import itertools
import re
import threading

from harness import Wire, eventually, kqml

# A flow waits while this many messages lack a verdict. Otherwise it would bury a slow machine,
# whose links then time out.
MOST_UNDECIDED = 300


def states(agent):
    return sorted(str(node.get("state")) for node in agent.request("(nodes)").data)


def refusal(url, *flags):
    """What a node says when it refuses to start."""
    run = kqml("serve", "--listen", "127.0.0.1:0", "--nats", url, *flags)
    assert run.returncode == 2, run.stderr
    return run.stderr


def await_joined(*nodes):
    for node in nodes:
        wire, wanted = Wire(node.port), ["here"] + ["up"] * (len(nodes) - 1)
        eventually(lambda wire=wire, wanted=wanted: states(wire) == wanted, "rejoining")
        wire.close()


def leave(agent, name, *watchers):
    """Disconnects a durable agent, and waits until these nodes know that it is away."""
    agent.close()
    for node in watchers:
        node.await_agent(name, ":away t")


def verdict(sender, text):
    """Sends a message with a receipt, and returns `accepted` or the reason for its refusal."""
    sender.send(f"{text[:-1]} :receipt r)")
    answer = sender.next()
    assert answer.gets("in-reply-to") == "r", f"got {answer}"
    return answer.gets("reason") or "accepted"


def expect_expulsion(agent):
    agent.expect("(error :reason send-failed)")
    assert agent.lines.readline() == ""


def exercise(near, far, backlog=3):
    """Uses all that two nodes need of NATS: names, frames, and a durable agent's whole life."""
    a, b = near.agent("a"), far.agent("b")
    assert verdict(Wire(far.port), "(register :name a)") == "name-taken"
    a.confirm("(tell :receiver b :content across)")
    b.expect("(tell :content across)")

    leave(far.agent("d", ":durable t"), "d", near)
    a.send("".join(f"(tell :receiver d :receipt r{n} :content {n})" for n in range(backlog)))
    for n in range(backlog):
        a.expect(f"(reply :in-reply-to r{n} :content (accepted))")
    d = far.agent("d", ":durable t")
    *read, last = [d.expect(f"(tell :content {n})").get("delivery") for n in range(backlog)]
    d.confirm("".join(f"(ack :delivery {number})" for number in read))
    leave(d, "d", near)
    d = near.agent("d", ":durable t")
    d.expect(f"(tell :delivery {last})")
    d.confirm("(unregister :name d)")
    far.agent("d", ":durable t").expect_nothing()


class Flow:
    """Numbered mail with receipts, sent steadily until `finish`. Durable mail is confirmed."""

    def __init__(self, source, target, name, more=""):
        self.receiver, self.sender = target.agent(name, more), source.agent(f"to-{name}")
        self.name, self.is_durable = name, ":durable" in more
        self.sent, self.came, self.verdicts, self.closed = 0, [], {}, []
        self.last_verdict = ""
        self.stopping = threading.Event()
        self.sending = threading.Thread(target=self.send_steadily, daemon=True)
        self.sending.start()
        for wire, take in [(self.sender, self.take_verdict), (self.receiver, self.take_mail)]:
            threading.Thread(target=self.read, args=(wire, take), daemon=True).start()

    def send(self, count):
        numbers = range(self.sent, self.sent + count)
        self.sent += count
        text = "(tell :receiver {0} :receipt m{1} :content (n {1}))"
        self.sender.send("".join(text.format(self.name, n) for n in numbers))

    def send_steadily(self):
        with contextlib.suppress(OSError):
            while not self.stopping.wait(0.02):
                if self.sent - len(self.verdicts) < MOST_UNDECIDED:
                    self.send(5)

    def read(self, wire, take):
        wire.socket.settimeout(None)
        line = ""
        with contextlib.suppress(OSError):
            for line in wire.lines:
                take(line)
        self.closed.append(line)

    def take_verdict(self, line):
        if found := re.search(r":in-reply-to m(\d+)", line):
            self.last_verdict = line
            reason = re.search(r":reason ([\w-]+)", line)
            self.verdicts.setdefault(int(found[1]), []).append(reason[1] if reason else "accepted")

    def take_mail(self, line):
        if found := re.match(r"\(tell .*?\(n (\d+)\)(?:.*:delivery (\d+))?", line):
            self.came.append(int(found[1]))
            if self.is_durable:
                self.receiver.send(f"(ack :delivery {found[2]})")

    def until(self, condition, what):
        eventually(lambda: self.closed or condition(), f"{what} for {self.name}")
        assert not self.closed, f"an agent of {self.name} was closed after {self.closed}"

    def await_progress(self):
        """Waits until mail that has yet to be sent gets through."""
        goal = self.sent + 100
        self.until(lambda: self.came and self.came[-1] >= goal, "new mail")

    def finish(self):
        """Checks that each message was delivered in order, or else reported."""
        self.stopping.set()
        self.sending.join()
        self.send(1)
        self.until(lambda: len(self.verdicts) == self.sent, "a verdict on each message")
        assert self.verdicts[self.sent - 1] == ["accepted"], self.last_verdict
        self.until(lambda: self.sent - 1 in self.came, "the last message")

        # Durable mail may come again.
        came = list(dict.fromkeys(self.came)) if self.is_durable else self.came
        assert [pair for pair in itertools.pairwise(came) if pair[0] >= pair[1]] == []
        judged = collections.defaultdict(set)
        for number, each in self.verdicts.items():
            judged[" ".join(each)].add(number)
        assert set(judged) <= {"accepted", "send-failed", "unreachable", "disconnected"}
        assert judged["accepted"] - set(came) == set()
        assert (judged["unreachable"] | judged["disconnected"]) & set(came) == set()
        return {reason for reason, numbers in judged.items() if numbers}
