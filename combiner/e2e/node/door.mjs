// Talks through `mcp-combiner stdio` with an official TypeScript client, before
// and after a restart of the daemon.
//
//   node door.mjs legacy|modern BINARY FLAGS...
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import * as v2 from "@modelcontextprotocol/client";
import * as v2stdio from "@modelcontextprotocol/client/stdio";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import * as types from "@modelcontextprotocol/sdk/types.js";

const [era, command, ...flags] = process.argv.slice(2);
const legacy = era === "legacy";
const identity = { name: "tester", version: "1" };
const capabilities = { elicitation: { form: {} } };

const client = legacy
  ? new Client(identity, { capabilities })
  : new v2.Client(identity, { capabilities, versionNegotiation: { mode: { pin: "2026-07-28" } } });
const noticed = [];
let consents = 0;
Object.assign(client, { onerror: (error) => noticed.push(error), onclose: () => noticed.push("closed") });
client.setRequestHandler(legacy ? types.ElicitRequestSchema : "elicitation/create", ({ params }) => {
  const consent = params.message.startsWith("Allow");
  consents += consent;
  return { action: "accept", content: consent ? { value: "Allow for session" } : { name: `Tester ${era}` } };
});
await client.connect(new (legacy ? StdioClientTransport : v2stdio.StdioClientTransport)({ command, args: ["stdio", ...flags], env: process.env }));

async function call(name, args = {}) {
  const result = await client.callTool({ name, arguments: args });
  assert.ok(!result.isError, JSON.stringify(result));
  return JSON.stringify(result);
}

async function converse() {
  assert.match(await call("everything_trigger-elicitation-request"), new RegExp(`Tester ${era}`));
  assert.match(await call("notes_echo", { message: "naïve 日本語" }), /naïve 日本語/);
  assert.match(await call("notes_mock__recall"), /before the restart/);
  assert.ok((await client.listTools()).tools.some(({ name }) => name === "everything_echo"));
}

await call("notes_mock__remember", { value: "before the restart" });
await converse();
await promisify(execFile)(command, ["restart"]);
await converse();
assert.match(await call("combiner__status"), /"restored":true,"clean":true/);
assert.equal(consents, 1);
assert.deepEqual(noticed, []);

await client.close();
console.log("all checks held");
