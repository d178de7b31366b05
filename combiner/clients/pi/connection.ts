// One chat's way to the daemon: an MCP session, and the REST routes.

import { McpAuthRequiredError, McpClient, type McpClientOptions, McpSessionExpiredError, StreamableHttpTransport } from "@earendil-works/pi-mcp";
import type { Attachment } from "./program.ts";

/** Twice the daemon's limit for one message of a server. */
const maxMessageBytes = 256 << 20;

export interface Hooks {
  options: McpClientOptions;
  /** Sets a new client's handlers. */
  prepare(client: McpClient): void;
  /** Runs before a new client is used for anything else. */
  connected(client: McpClient): Promise<void>;
  /** Starts the daemon again, if that is ours to do. */
  revive(): Promise<void>;
}

/** Nothing listens, so the request has not been sent. */
const isRefused = (error: unknown): boolean => (error as { cause?: { code?: string } }).cause?.code === "ECONNREFUSED";

export class Connection {
  private readonly attachment: Attachment;
  private readonly hooks: Hooks;
  private readonly headers: Record<string, string>;
  private client: Promise<McpClient> | undefined;
  private closed = false;

  constructor(attachment: Attachment, hooks: Hooks) {
    const bearer = process.env[attachment.pi.bearer_variable]?.trim();
    this.attachment = attachment;
    this.hooks = hooks;
    this.headers = bearer ? { Authorization: `Bearer ${bearer}` } : {};
  }

  /** Runs a request. It is repeated once, and only if it cannot have run: the session was stale, or the daemon gone. */
  async use<T>(request: (client: McpClient) => Promise<T>): Promise<T> {
    for (let last = false; ; last = true) {
      const client = (this.client ??= this.connect());
      try {
        return await request(await client);
      } catch (error) {
        const lost = error instanceof McpSessionExpiredError || isRefused(error);
        const connected = await client.catch(() => undefined);
        if (this.client === client && (lost || !connected)) {
          this.client = undefined;
          // Requests that are under way on it are to fail as this one has, and be repeated too.
          setTimeout(() => void connected?.close(), 1000);
        }
        if (last || !lost) throw this.explain(error);
        if (isRefused(error)) await this.hooks.revive();
      }
    }
  }

  private async connect(): Promise<McpClient> {
    if (this.closed) throw new Error("the session has ended");
    const client = new McpClient(this.hooks.options);
    this.hooks.prepare(client);
    try {
      await client.connect(new StreamableHttpTransport({ url: this.attachment.url, headers: this.headers, maxMessageBytes }));
      await this.hooks.connected(client);
      return client;
    } catch (error) {
      await client.close();
      throw error;
    }
  }

  /** Sends a REST request; with a body, a POST. */
  async rest<T>(path: string, signal: AbortSignal, body?: object): Promise<T> {
    const request = { signal, headers: this.headers, ...(body && { method: "POST", body: JSON.stringify(body) }) };
    const response = await fetch(this.attachment.pi.base + path, request).catch((error: unknown) => {
      throw this.explain(error);
    });
    const answer = (await response.json()) as T & { error?: string };
    if (response.ok) return answer;
    throw response.status === 401 ? this.explain(new McpAuthRequiredError(response)) : new Error(answer.error);
  }

  private explain(error: unknown): unknown {
    const { base, bearer_variable } = this.attachment.pi;
    if (error instanceof McpAuthRequiredError) return new Error(`unauthorized: set ${bearer_variable} to the combiner's bearer token`);
    if (isRefused(error) || (error as Error).name === "TimeoutError") return new Error(`no combiner answers at ${base}`);
    return error instanceof TypeError && error.cause ? new Error(`the connection to the combiner at ${base} failed: ${String(error.cause)}`) : error;
  }

  async close(): Promise<void> {
    const client = this.client;
    this.closed = true;
    this.client = undefined;
    await client?.then((open) => open.close()).catch(() => {});
  }
}
