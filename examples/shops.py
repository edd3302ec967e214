"""Three shops and an `ask-all`. One shop answers, one declines, and one stays silent."""

import time

from kqmlkit import Agent, Facilitator, dumps, expr

hub = Facilitator()


def open_shop(name: str, prices: dict[str, int], delay: float = 0) -> None:
    @Agent(name, hub).answer("(PRIX ?model ?prix)")
    def quote(model: str | None) -> object:
        time.sleep(delay)
        return expr("(PRIX {} {})", model, prices[model]) if model in prices else None


open_shop("shop-a", {"JET": 120})
open_shop("shop-b", {"LASER": 300})
open_shop("shop-c", {"JET": 99}, delay=3600)

result = Agent("Ag1", hub).ask_all(expr("(PRIX JET ?prix)"), timeout=2)
for answer in result.answers:
    print(answer.sender, "says", dumps(answer.content))
print("declined:", *result.declined)
print("failed:", *result.failed.values())
