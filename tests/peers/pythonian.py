"""An unmodified Pythonian, but for listening on loopback. Each line of input is a command."""

import logging
import sys
import time

from companionsKQML import Pythonian, companionsKQMLModule, performative

PATTERN = "(level ?x)"

logging.basicConfig(stream=sys.stdout)
companionsKQMLModule.test_bind_in_range = lambda sock, _: sock.bind(("127.0.0.1", 0))
Pythonian.name = sys.argv[1]
agent = Pythonian(host="127.0.0.1", port=int(sys.argv[2]))
agent.polling_interval = 0.02
agent.add_ask(lambda n: 2 * int(str(n)), "double")
agent.add_achieve(lambda n: 2 * int(str(n)), "double")
agent.add_ask(lambda: 0, "level")
agent.advertise("(double ?n ?x)")
agent.add_subscription(PATTERN)

# A Pythonian has no locks. Its threads share one socket for sending, and it drops an update
# that is made before it has finished with the last.
for line in sys.stdin:
    while agent.out is not None or agent.subscriptions[PATTERN].new_data is not None:
        time.sleep(0.01)
    if line.startswith("("):
        agent.send(performative(line))
    else:
        agent.update_subscription(PATTERN, int(line))
