// The {type, payload} messages of widgets from before MCP Apps, as MCP-UI has
// them. Each becomes a request of MCP Apps, under the same checks.

import { inTurn } from "./daemon.js";

export class OlderDialect {
  #post;
  #handle;
  #renderData;
  #spoken = false;

  /**
   * @param {(message: unknown) => void} post
   * @param {(method: string, params: unknown) => Promise<unknown>} handle
   * @param {() => unknown} renderData
   */
  constructor(post, handle, renderData) {
    this.#post = post;
    this.#handle = handle;
    this.#renderData = renderData;
  }

  /** Sends the call's data again, to a widget that has asked for it before. @param {unknown} [messageId] */
  refresh(messageId) {
    if (this.#spoken) this.#post({ type: "ui-lifecycle-iframe-render-data", messageId, payload: { renderData: this.#renderData() } });
  }

  /** @param {any} message */
  async receive(message) {
    if (typeof message?.type !== "string") return;
    const { type, messageId, payload, ...flat } = message;
    if (type === "ui-lifecycle-iframe-ready" || type === "ui-request-render-data") {
      this.#spoken = true;
      return this.refresh(messageId);
    }
    if (type.startsWith("ui-lifecycle-") || type.startsWith("ui-message-")) return;
    if (messageId !== undefined) this.#post({ type: "ui-message-received", messageId });
    const outcome = await this.#run(type, { ...flat, ...payload }).then((response) => ({ response }), (error) => ({ error: error.message }));
    if (messageId !== undefined) this.#post({ type: "ui-message-response", messageId, payload: outcome });
  }

  /** @param {string} type @param {any} fields */
  async #run(type, fields) {
    switch (type) {
      case "tool":
        return this.#handle("tools/call", { name: fields.toolName, arguments: fields.params ?? {} });
      case "prompt":
        return this.#handle("ui/message", { role: "user", content: [{ type: "text", text: fields.prompt }] });
      case "link":
        return this.#handle("ui/open-link", fields);
      case "ui-size-change":
        return this.#handle("ui/notifications/size-changed", fields);
      case "notify":
      case "message":
        return inTurn("page/notice", { text: String(fields.message) });
      case "intent":
        return inTurn("page/intent", { text: `${fields.intent} ${JSON.stringify(fields.params ?? {})}` });
      case "ui-request-data":
        throw new Error("this host has no data to give");
    }
    return inTurn("page/intent", { text: `${type} ${JSON.stringify(fields)}` });
  }
}
