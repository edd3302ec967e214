"""An agent on a2a-sdk 1.x or 0.3, whichever is installed, that answers in the way that it is told.

python sdk_agent.py PORT [stream] [replicas | forgetful]
"""

import asyncio
import itertools
import sys
from importlib.metadata import version

import uvicorn
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater

from a2a import types

PORT, FLAGS = int(sys.argv[1]), sys.argv[2:]
URL = f"http://127.0.0.1:{PORT}/"
CARD = {
    "name": "sdk",
    "description": "Answers as it is told",
    "version": "1",
    "capabilities": types.AgentCapabilities(streaming="stream" in FLAGS),
    "default_input_modes": ["text/plain"],
    "default_output_modes": ["text/plain"],
    "skills": [],
}

if version("a2a-sdk").startswith("0."):
    from a2a.server.apps import A2AStarletteApplication
    from a2a.utils import new_task

    def text(value):
        return types.Part(types.TextPart(text=value))

    def data(value):
        return types.Part(types.DataPart(data=value))

    def new_app():
        handler = DefaultRequestHandler(Told(), InMemoryTaskStore())
        return A2AStarletteApplication(types.AgentCard(url=URL, **CARD), handler).build()
else:
    from a2a.helpers import new_data_part as data
    from a2a.helpers import new_task_from_user_message as new_task
    from a2a.helpers import new_text_part as text
    from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
    from starlette.applications import Starlette

    def new_app():
        card = types.AgentCard(**CARD)
        card.supported_interfaces.add(url=URL, protocol_binding="JSONRPC", protocol_version="1.0")
        handler = DefaultRequestHandler(Told(), InMemoryTaskStore(), card)
        return Starlette(
            routes=create_agent_card_routes(card) + create_jsonrpc_routes(handler, "/")
        )


class Told(AgentExecutor):
    async def execute(self, context, event_queue):
        way = context.get_user_input()
        task = TaskUpdater(event_queue, context.task_id, context.context_id)

        def say(words):
            return task.new_agent_message([text(words)])

        if not context.current_task:
            await event_queue.enqueue_event(new_task(context.message))
        await task.start_work()
        await asyncio.sleep(600 if way == "never" else 0.05)
        last = None
        match way:
            case "chunks":
                for at, chunk in enumerate(["The total is 1", "875", ".30"]):
                    await task.add_artifact([text(chunk)], artifact_id="total", append=at > 0)
                await task.add_artifact([text("EUR")])
            case "working":
                await task.start_work(say("8 in stock"))
            case "draft":
                await task.add_artifact([text("6 desks")])
                return await task.requires_input(say("Approve?"))
            case "both" | "yes":
                await task.add_artifact([text("order 17")])
                last = say("It ships on Monday")
            case "whole":
                await task.add_artifact([data({"count": 6})])
            case "camel":
                await task.add_artifact([data({"unitPrice": 329})])
            case "wordless":
                await task.add_artifact([text("done")])
                last = task.new_agent_message([])
            case "fail":
                return await task.failed(say("no price list"))
        await task.complete(last)

    async def cancel(self, context, event_queue):
        print("cancelled", flush=True)
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


REPLICAS = itertools.cycle([new_app() for _ in range(3 if "replicas" in FLAGS else 1)])


async def balancer(scope, receive, send):
    await (new_app() if "forgetful" in FLAGS else next(REPLICAS))(scope, receive, send)


uvicorn.run(balancer, host="127.0.0.1", port=PORT, access_log=False, lifespan="off")
