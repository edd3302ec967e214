"""A pricing agent that speaks only A2A: python pricing.py PORT [SECONDS_TO_THINK]

It needs `pip install "a2a-sdk[http-server]" uvicorn`, and knows nothing of KQML.
"""

import asyncio
import re
import sys

import uvicorn
from a2a.server import agent_execution, events, request_handlers, routes, tasks
from starlette.applications import Starlette

from a2a import helpers, types

DESK_CENTS = 32_900


class Pricing(agent_execution.AgentExecutor):
    def __init__(self, thinking: float = 0) -> None:
        self.thinking = thinking

    async def execute(
        self, context: agent_execution.RequestContext, event_queue: events.EventQueue
    ) -> None:
        assert context.message
        print(f"asked: {context.get_user_input()}", flush=True)
        if not context.current_task:
            await event_queue.enqueue_event(helpers.new_task_from_user_message(context.message))
        await self.work(context, updater(context, event_queue))

    async def work(self, context: agent_execution.RequestContext, task: tasks.TaskUpdater) -> None:
        await task.start_work()
        number = re.search(r"\d+", context.get_user_input())
        if not number:
            await task.requires_input(
                task.new_agent_message([helpers.new_text_part("How many desks?")])
            )
            return
        await asyncio.sleep(self.thinking)
        count = int(number[0])
        cents = count * DESK_CENTS * (95 if count >= 5 else 100) // 100
        await task.add_artifact([helpers.new_text_part(f"{cents / 100:.2f} EUR")])
        await task.complete()

    async def cancel(
        self, context: agent_execution.RequestContext, event_queue: events.EventQueue
    ) -> None:
        print("cancelled", flush=True)
        await updater(context, event_queue).cancel()


def updater(context: agent_execution.RequestContext, queue: events.EventQueue) -> tasks.TaskUpdater:
    return tasks.TaskUpdater(queue, context.task_id or "", context.context_id or "")


def serve(agent: Pricing, port: int) -> None:
    card = types.AgentCard(name="pricing", description="Prices desks", version="1")
    card.supported_interfaces.add(
        url=f"http://127.0.0.1:{port}/rpc", protocol_binding="JSONRPC", protocol_version="1.0"
    )
    card.skills.add(id="price-desks", name="Price desks", description="The total for some desks")
    card.capabilities.streaming = False
    handler = request_handlers.DefaultRequestHandler(agent, tasks.InMemoryTaskStore(), card)
    paths = [*routes.create_agent_card_routes(card), *routes.create_jsonrpc_routes(handler, "/rpc")]
    uvicorn.run(Starlette(routes=paths), host="127.0.0.1", port=port, access_log=False)


if __name__ == "__main__":
    serve(Pricing(*map(float, sys.argv[2:])), int(sys.argv[1]))
