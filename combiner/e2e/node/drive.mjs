// Drives the reference servers behind a combiner with an official TypeScript
// client: version 1 of the SDK for the legacy era, version 2 for the modern one.
//
//   node drive.mjs legacy|modern URL FOLDER
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import * as v2 from "@modelcontextprotocol/client";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import * as types from "@modelcontextprotocol/sdk/types.js";

const [era, url, folder] = process.argv.slice(2);
const legacy = era === "legacy";
const identity = { name: "tester", version: "1" };
const capabilities = { elicitation: { form: {} }, sampling: {} };

const client = legacy
  ? new Client(identity, { capabilities })
  : new v2.Client(identity, { capabilities, versionNegotiation: { mode: { pin: "2026-07-28" } } });
client.setRequestHandler(legacy ? types.ElicitRequestSchema : "elicitation/create", () => ({
  action: "accept",
  content: { name: `Tester ${era}` },
}));
client.setRequestHandler(legacy ? types.CreateMessageRequestSchema : "sampling/createMessage", () => ({
  role: "assistant",
  model: "m",
  content: { type: "text", text: "sampled words" },
}));
const updated = Promise.withResolvers();
client.setNotificationHandler(legacy ? types.ResourceUpdatedNotificationSchema : "notifications/resources/updated", updated.resolve);
await client.connect(new (legacy ? StreamableHTTPClientTransport : v2.StreamableHTTPClientTransport)(new URL(url)));

async function call(name, args = {}, options = {}) {
  const params = { name, arguments: args };
  const result = await (legacy ? client.callTool(params, undefined, options) : client.callTool(params, options));
  assert.ok(!result.isError, JSON.stringify(result));
  return JSON.stringify(result);
}

assert.match(client.getInstructions(), /## Server everything/);
const names = (await client.listTools()).tools.map((tool) => tool.name);
assert.equal(names.filter((name) => name.startsWith("broken_")).length, 7);

await call("files_write_file", { path: `${folder}/${era}.txt`, content: "naïve 日本語" });
assert.equal(await readFile(`${folder}/${era}.txt`, "utf8"), "naïve 日本語");
await call("memory_create_entities", { entities: [{ name: era, entityType: "era", observations: ["seen"] }] });
assert.match(await call("memory_search_nodes", { query: era }), /seen/);
assert.match(await call("everything_trigger-elicitation-request"), new RegExp(`Tester ${era}`));
assert.match(await call("everything_trigger-sampling-request", { prompt: "?" }), /sampled words/);

const steps = [];
await call("everything_trigger-long-running-operation", { duration: 0.3, steps: 3 }, { onprogress: (p) => steps.push(p.progress) });
assert.deepEqual(steps.slice(0, 2), [1, 2]);

assert.ok((await client.listPrompts()).prompts.some(({ name }) => name === "broken_p"));
const prompt = await client.getPrompt({ name: "everything_args-prompt", arguments: { city: "Oslo" } });
assert.match(JSON.stringify(prompt), /Oslo/);
const { completion } = await client.complete({
  ref: { type: "ref/prompt", name: "everything_completable-prompt" },
  argument: { name: "department", value: "Eng" },
});
assert.deepEqual(completion.values, ["Engineering"]);

const { uriTemplate } = (await client.listResourceTemplates()).resourceTemplates[0];
const { uri } = (await client.listResources()).resources.find((resource) => resource.uri.includes("://everything/"));
for (const each of [uri, uriTemplate.replace(/\{.*\}/, "7")]) {
  assert.equal((await client.readResource({ uri: each })).contents[0].uri, each);
}

await (legacy ? client.subscribeResource({ uri }) : client.listen({ resourceSubscriptions: [uri] }));
await call("everything_toggle-subscriber-updates");
assert.equal((await updated.promise).params.uri, uri);
await call("everything_toggle-subscriber-updates");

if (legacy) {
  const request = { name: "everything_simulate-research-query", arguments: { topic: "gateways", ambiguous: true } };
  const messages = await Array.fromAsync(client.experimental.tasks.callToolStream(request, undefined, { task: { ttl: 60000 } }));
  assert.equal(messages[0].type, "taskCreated");
  assert.match(JSON.stringify(messages.at(-1).result), /gateways/, JSON.stringify(messages));
}

await client.close();
console.log("all checks held");
