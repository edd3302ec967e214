// Asks an agent with the official JavaScript client, plainly and then by a stream, and prints what came.
// node sdk_client.cjs URL TEXT [CARD_PATH]

const { randomUUID } = require("node:crypto");
const { SendMessageRequest, Task } = require("@a2a-js/sdk");
const { ClientFactory } = require("@a2a-js/sdk/client");

async function main(url, text, cardPath) {
  const client = await new ClientFactory().createFromUrl(url, cardPath);
  const request = () => SendMessageRequest.fromJSON({ message: { messageId: randomUUID(), role: "ROLE_USER", parts: [{ text }] } });
  const task = Task.toJSON(await client.sendMessage(request()));
  const events = [];
  for await (const event of client.sendMessageStream(request())) events.push(event.payload.$case);
  const { totalSize } = await client.listTasks({ tenant: "", contextId: task.contextId, status: 0, pageToken: "" });
  console.log(JSON.stringify({ name: (await client.getAgentCard()).name, task, events, totalSize }));
}

main(...process.argv.slice(2));
