"""An adder written for pykqml, which knows nothing of this facilitator.

kqml serve &
python examples/pykqml_agent.py -connect 127.0.0.1:6200 &
kqml ask '(request :content (add 2 3))'
"""

import sys

from kqml import KQMLList, KQMLModule, KQMLPerformative


class Adder(KQMLModule):
    def __init__(self, argv: list[str]) -> None:
        super().__init__(argv, name="adder")
        self.subscribe_request("add")
        self.ready()

    def receive_request(self, msg: KQMLPerformative, content: KQMLList) -> None:
        try:
            total = sum(int(str(term)) for term in content.data[1:])
        except ValueError:
            self.error_reply(msg, "I add only whole numbers")
            return
        reply = KQMLPerformative("reply")
        reply.set("content", KQMLList(["sum", str(total)]))
        self.reply(msg, reply)


if __name__ == "__main__":
    Adder(sys.argv[1:]).start()
