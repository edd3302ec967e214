"""The example's pricing agent, with other moods that the text of a message chooses."""

import sys

from a2a.helpers import new_data_part, new_text_message, new_text_part
from harness import EXAMPLES

sys.path.append(str(EXAMPLES / "a2a"))
from pricing import Pricing, serve  # noqa: E402


class Moody(Pricing):
    async def execute(self, context, event_queue):
        if context.get_user_input() == "chat":
            await event_queue.enqueue_event(new_text_message("no task needed"))
        elif context.get_user_input() == "crash":
            raise RuntimeError("out of order")
        else:
            await super().execute(context, event_queue)

    async def work(self, context, task):
        mood = context.get_user_input()
        endings = {"fail": task.failed, "reject": task.reject}
        results = {
            "data": [new_data_part({"total": "12.50", "items": ["desk", True]})],
            "context": [new_text_part(context.context_id)],
            "task": [new_text_part(context.task_id)],
        }
        if mood in endings:
            await task.add_artifact([new_text_part("999 EUR")])
            await endings[mood](task.new_agent_message([new_text_part("no price list")]))
        elif mood in results or mood.startswith("(echo"):
            await task.add_artifact(results.get(mood, list(context.message.parts)))
            await task.complete()
        else:
            await super().work(context, task)


serve(Moody(float(sys.argv[2])), int(sys.argv[1]))
