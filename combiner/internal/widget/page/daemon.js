// The host page's line to the daemon. A browser gives all tabs of an origin six
// connections between them, so both directions are sparing with those.

/** How many requests may wait for the widget's server; one more connection must stay free for the user's answers. */
const maxSlow = 3;

/** A JSON-RPC error. */
export class Refusal extends Error {
  /** @param {number} code @param {string} message @param {unknown} [data] */
  constructor(code, message, data) {
    super(message);
    this.code = code;
    this.data = data;
  }
}

/** @param {string} method @param {unknown} params @param {RequestInit} [options] @returns {Promise<any>} */
export async function request(method, params, options) {
  const body = JSON.stringify({ jsonrpc: "2.0", id: 0, method, params });
  // Under the page's own policy, which sends no referrer, a browser may send no origin either.
  const response = await fetch("rpc", { method: "POST", body, referrerPolicy: "origin", ...options }).catch(() => undefined);
  if (!response?.ok) {
    throw new Refusal(-32000, response ? "this widget's link is no longer valid" : "mcp-combiner does not answer");
  }
  const { result, error } = await response.json();
  if (error) throw new Refusal(error.code, error.message, error.data);
  return result;
}

/** @type {Promise<unknown>} */
let latest = Promise.resolve();

/** Sends a quick request after all earlier such ones, so that Done cannot overtake a message.
 * @param {string} method @param {unknown} params */
export function inTurn(method, params) {
  const result = latest.then(() => request(method, params));
  latest = result.catch(() => {});
  return result;
}

let slow = 0;
/** @type {(() => void)[]} */
const waiting = [];

/** Sends a request that waits for the widget's server.
 * @param {string} method @param {unknown} params @param {AbortSignal} signal */
export async function toServer(method, params, signal) {
  if (slow < maxSlow) slow++;
  else await new Promise((resolve) => waiting.push(() => resolve(undefined)));
  try {
    return await request(method, params, { signal });
  } finally {
    const next = waiting.shift();
    if (next) next();
    else slow--;
  }
}

/**
 * Follows the session's events, with a replay of those that were missed. A tab
 * that is not in view lets go of its stream.
 * @param {Record<string, (data: any) => void>} handlers by event name
 * @param {(link: "up" | "down" | "gone") => void} onLink
 * @returns {() => void} stops following
 */
export function follow(handlers, onLink) {
  /** @type {EventSource | undefined} */
  let source;
  let after = "";
  let heard = false;
  const adjust = () => {
    if (following.signal.aborted || (document.hidden && heard)) {
      source?.close();
      source = undefined;
    } else if (!source) {
      const opened = (source = new EventSource(`events?after=${after}`));
      opened.addEventListener("open", () => onLink("up"));
      opened.addEventListener("error", async () => {
        if (opened.readyState !== EventSource.CLOSED) return onLink("down");
        // The browser has given up, and does not say why: it also does when the user begins to leave the page.
        if ((await fetch(location.href).catch(() => undefined))?.status === 404) return onLink("gone");
        if (source === opened) source = undefined;
        setTimeout(adjust, 1000);
      });
      for (const [name, handle] of Object.entries(handlers)) {
        opened.addEventListener(name, (event) => {
          after = event.lastEventId || after;
          handle(JSON.parse(event.data));
          if (!heard && name === "state") {
            heard = true;
            setTimeout(adjust, 1000); // the rest of the replay comes first
          }
        });
      }
    }
  };
  const following = new AbortController();
  document.addEventListener("visibilitychange", adjust, { signal: following.signal });
  adjust();
  return () => {
    following.abort();
    adjust();
  };
}
