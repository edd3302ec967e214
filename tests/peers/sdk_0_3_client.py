"""Sends each line of its input with a2a-sdk 0.3, and prints the task that results as JSON.

python sdk_0_3_client.py URL [stream] [TOKEN]

A task that needs input is continued by the next line.
"""

import asyncio
import sys

import httpx
from a2a.client import A2ACardResolver, ClientConfig, ClientFactory, create_text_message_object
from a2a.types import TaskQueryParams


async def main(url, *flags):
    headers = [("Authorization", f"Bearer {token}") for token in flags if token != "stream"]
    async with httpx.AsyncClient(trust_env=False, headers=headers) as http:
        card = await A2ACardResolver(http, url).get_agent_card()
        config = ClientConfig(streaming="stream" in flags, httpx_client=http)
        client, task = ClientFactory(config).create(card), None
        print("skills:", [skill.name for skill in (await client.get_card()).skills], flush=True)
        for line in sys.stdin:
            message = create_text_message_object(content=line.strip())
            if task and task.status.state == "input-required":
                message.task_id, message.context_id = task.id, task.context_id
            task = [event async for event in client.send_message(message)][-1][0]
            fetched = await client.get_task(TaskQueryParams(id=task.id))
            assert (fetched.status, fetched.artifacts) == (task.status, task.artifacts)
            print("task:", fetched.model_dump_json(exclude_none=True), flush=True)


asyncio.run(main(*sys.argv[1:]))
