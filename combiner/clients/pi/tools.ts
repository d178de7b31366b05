// The daemon's tools, as Pi's.

import { mkdtemp, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { ToolDefinition } from "@earendil-works/pi-coding-agent";
import {
  createMcpResultSchema,
  isMcpInputSchemaDeclarable,
  limitMcpContent,
  type McpClient,
  normalizeMcpInputSchema,
  type Tool,
  toMcpModelContent,
} from "@earendil-works/pi-mcp";
import { run } from "./program.ts";
import type { Session } from "./session.ts";
import { plain } from "./text.ts";

export const uiKey = "mcp-combiner/ui";

/** Every direct tool rides in every request, so more than this many are worth a warning. */
const manyDirect = 50;
/** The tools that read resources are direct if there are no more than this many. */
const fewReaders = 25;
/** Pi goes through all its tools for each one that is registered, which for this many takes a second. */
const maxScripted = 2000;

/** See control.Origin. */
export interface Origin {
  server: string;
  name: string;
  resource?: boolean;
  direct?: boolean;
}

type Meta = Record<string, unknown> | undefined;

export const originOf = (item: { _meta?: Meta }) => item._meta?.["mcp-combiner/origin"] as Origin | undefined;

/** Keeps what is too large for the model where it can read it. */
async function saveOutput(data: string | Uint8Array, extension: string): Promise<string> {
  const path = join(await mkdtemp(join(tmpdir(), "pi-mcp-combiner-")), `output${extension}`);
  await writeFile(path, data, { mode: 0o600 });
  return path;
}

/** Some models write the router's "args" as JSON text, which Pi would refuse before the daemon could read it. */
function parseArgs(given: unknown): object {
  const { args } = given as { args?: unknown };
  return typeof args === "string" ? { ...(given as object), args: JSON.parse(args || "{}") as unknown } : (given as object);
}

export class Tools {
  private readonly session: Session;
  /** What Pi has been given, and as JSON to tell a change by. */
  private readonly registered = new Map<string, { definition: ToolDefinition; text: string }>();
  private readonly warned = new Set<string>();

  constructor(session: Session) {
    this.session = session;
  }

  registerRouter(router: Tool): void {
    const definition = this.define(router, this.session.settings.tool_name);
    this.register({ ...definition, outputSchema: undefined, promptSnippet: "Search, describe and call MCP tools", prepareArguments: parseArgs });
  }

  async update(client: McpClient): Promise<void> {
    const { pi, settings, ended } = this.session;
    const listed = await client.listTools();
    if (ended.aborted) return;
    // A server's tool must not take the place of Pi's own. The router still reaches it.
    const taken = new Set([settings.tool_name, ...pi.getAllTools().flatMap(({ name }) => (this.registered.has(name) ? [] : [name]))]);
    const readers = listed.filter((tool) => originOf(tool)?.resource).length;
    const gone = new Map(this.registered);
    gone.delete(settings.tool_name);
    let direct = 0;
    for (const tool of listed) {
      const origin = originOf(tool);
      if (!origin) this.registerRouter(tool);
      if (!origin || taken.has(tool.name) || (origin.resource && !settings.resources)) continue;
      const declared = (origin.direct || (origin.resource && readers <= fewReaders)) && isMcpInputSchemaDeclarable(tool.inputSchema);
      if (!declared && listed.length > maxScripted) continue;
      this.register({ ...this.define(tool, tool.name), exposure: declared ? "direct" : "codemode", namespace: { name: origin.server } });
      gone.delete(tool.name);
      if (declared) direct++;
    }
    for (const { definition } of gone.values()) this.register({ ...definition, exposure: "hidden" });
    if (direct > manyDirect && settings.warn_large) this.warnOnce(`more than ${manyDirect} tools are direct, and each is sent with every request; narrow "directTools"`);
    if (listed.length > maxScripted) this.warnOnce(`with more than ${maxScripted} tools, those that are not direct are reached only through ${settings.tool_name}`);
  }

  private warnOnce(warning: string): void {
    if (!this.warned.has(warning)) this.session.notify(warning, "warning");
    this.warned.add(warning);
  }

  private register(definition: ToolDefinition): void {
    const text = JSON.stringify(definition);
    if (this.registered.get(definition.name)?.text !== text) this.session.pi.registerTool(definition);
    this.registered.set(definition.name, { definition, text });
  }

  private define(tool: Tool, name: string): ToolDefinition {
    const { title, ...annotations } = tool.annotations ?? {};
    return {
      name,
      label: name,
      description: tool.description || tool.title || title || name,
      parameters: normalizeMcpInputSchema(tool.inputSchema),
      outputSchema: createMcpResultSchema(tool.outputSchema),
      annotations,
      execute: async (_, args, signal, onUpdate) => {
        const openWidget = this.widgetOpener();
        const { _meta, ...result } = await this.session.connection.use((client) =>
          client.callTool(tool.name, args as Record<string, unknown>, {
            signal,
            onProgress(progress) {
              openWidget((progress as { _meta?: Meta })._meta);
              const text = progress.message ?? [progress.progress, progress.total ?? []].flat().join("/");
              onUpdate?.({ content: [{ type: "text", text: plain(text) }], details: {} });
            },
          }),
        );
        openWidget(_meta);
        const { content } = await limitMcpContent(await toMcpModelContent(originOf(tool)?.server ?? name, result, { saveOutput }), saveOutput);
        if (result.isError && content.length === 0) content.push({ type: "text", text: `${tool.name} failed` });
        return { content, details: {}, structuredContent: result as never, isError: result.isError === true };
      },
    };
  }

  /** Returns a function that opens the first widget that it is told of. */
  private widgetOpener(): (meta: Meta) => void {
    const { settings } = this.session;
    let opened = false;
    return (meta) => {
      const link = meta?.[uiKey] as { url?: string; open?: boolean } | undefined;
      const url = URL.parse(String(link?.url));
      // A server could write a link too, so only the path is taken, and only a widget's.
      if (opened || !settings.auto_open || !link?.open || !url?.pathname.startsWith("/ui/")) return;
      opened = true;
      const address = settings.base + url.pathname + url.search;
      void run(["open", "-"], address).then(({ ok }) => ok || this.session.notify(`open the widget at ${address}`, "warning"));
    };
  }
}
