// The servers' prompts, as slash commands.

import { setTimeout as sleep } from "node:timers/promises";
import type { ExtensionCommandContext } from "@earendil-works/pi-coding-agent";
import { type ContentBlock, type McpClient, toLlmContent } from "@earendil-works/pi-mcp";
import type { Session } from "./session.ts";
import { plain, reason, splitWords } from "./text.ts";
import { originOf } from "./tools.ts";

/** How long Pi may take to begin a turn, in milliseconds. */
const turnStart = 5000;

interface Prompt {
  name: string;
  title?: string;
  description?: string;
  arguments?: { name: string; required?: boolean }[];
  _meta?: Record<string, unknown>;
}

const usageOf = (prompt: Prompt) => (prompt.arguments ?? []).map(({ name, required }) => (required ? `<${name}>` : `[${name}]`)).join(" ");

/** Gives each name=value to its argument, and the other words to the rest in order. */
function bind(prompt: Prompt, line: string): Record<string, string> {
  const declared = prompt.arguments ?? [];
  const values = new Map<string, string>();
  const loose: string[] = [];
  for (const { text, typed } of splitWords(line)) {
    const name = declared.find((argument) => typed.startsWith(`${argument.name}=`))?.name;
    if (name === undefined) loose.push(text);
    else if (values.has(name)) throw new Error(`${name} is given twice`);
    else values.set(name, text.slice(name.length + 1));
  }
  for (const { name, required } of declared) {
    const value = values.get(name) ?? loose.shift();
    if (value !== undefined) values.set(name, value);
    else if (required) throw new Error(`${name} is missing`);
  }
  if (loose.length > 0) throw new Error(`"${loose[0]}" is one argument too many; put quotes around a value with spaces`);
  return Object.fromEntries(values);
}

export class Prompts {
  private readonly session: Session;

  constructor(session: Session) {
    this.session = session;
  }

  /** Pi cannot withdraw a command, so one whose prompt has gone stays, and says so when it is run. */
  async update(client: McpClient): Promise<void> {
    const { prompts } = await client.request<{ prompts: Prompt[] }>("prompts/list");
    const names = new Set<string>();
    for (const prompt of this.session.ended.aborted ? [] : prompts) {
      const origin = originOf(prompt);
      const usual = `mcp__${origin?.server}__${origin?.name}`.replace(/[^\w-]/g, "_");
      const name = names.has(usual) ? `mcp__${prompt.name}` : usual;
      names.add(name);
      this.session.pi.registerCommand(name, {
        description: plain(`${usageOf(prompt)} ${prompt.description ?? prompt.title ?? ""}`).trim(),
        handler: (line, ctx) =>
          this.send(prompt, line, ctx).catch((error: unknown) => {
            const message = plain(`${reason(error)}\nUsage: /${name} ${usageOf(prompt)}`);
            if (!ctx.hasUI) throw new Error(message);
            ctx.ui.notify(message, "error");
          }),
      });
    }
  }

  private async send(prompt: Prompt, line: string, ctx: ExtensionCommandContext): Promise<void> {
    const params = { name: prompt.name, arguments: bind(prompt, line) };
    const { messages } = await this.session.connection.use((client) =>
      client.request<{ messages: { role: string; content: ContentBlock }[] }>("prompts/get", params),
    );
    // Pi takes one message from the user, so a dialogue keeps its roles as labels.
    const labelled = messages.some(({ role }) => role !== "user");
    const content = messages.flatMap(({ role, content }) => toLlmContent({ content: labelled ? [{ type: "text", text: `[${role}]` }, content] : [content] }));
    if (content.length === 0) throw new Error("the prompt is empty");
    for (const block of content) if (block.type === "text") block.text = plain(block.text); // Pi draws a user's message as it is
    this.session.pi.sendUserMessage(content, ctx.isIdle() ? {} : { deliverAs: "followUp" });
    if (ctx.hasUI) return;
    // `pi -p` exits when the command returns, and nothing tells whether the turn is going to begin.
    for (let waited = 0; ctx.isIdle() && waited < turnStart; waited += 5) await sleep(5);
    await ctx.waitForIdle();
  }
}
