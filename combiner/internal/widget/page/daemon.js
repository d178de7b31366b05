// The host page's line to the daemon. A browser gives all tabs of an origin six
// connections between them, so both directions are sparing with those.

/** Tells this page from the session's others, and its requests from theirs. */
export const pageId = Math.random().toString(36).slice(2);
let lastId = 0;

/** A JSON-RPC error. */
export class Refusal extends Error {
  /** @param {number} code @param {string} message @param {unknown} [data] */
  constructor(code, message, data) {
    super(message);
    this.code = code;
    this.data = data;
  }
}

/** @param {string} method @param {unknown} params @param {RequestInit & {id?: string}} [options] @returns {Promise<any>} */
export async function request(method, params, { id = "", ...options } = {}) {
  const body = JSON.stringify({ jsonrpc: "2.0", id, method, params });
  // Under the page's own policy, which sends no referrer, a browser may send no origin either.
  const response = await fetch("rpc", { method: "POST", body, referrerPolicy: "origin", ...options }).catch(() => undefined);
  if (!response?.ok) {
    throw new Refusal(-32000, response ? "this widget's link is no longer valid" : "mcp-combiner does not answer");
  }
  return outcomeOf(await response.json());
}

/** @param {any} response */
function outcomeOf({ result, error }) {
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

/** @type {Map<string, (response: unknown) => void>} the requests whose responses are to be collected */
const late = new Map();
let collecting = false;

/** @param {Promise<any>} answer @param {string[]} ids that it is about */
async function settle(answer, ids) {
  const { responses } = await answer.catch(({ code, message }) => ({ responses: ids.map((id) => ({ id, error: { code, message } })) }));
  for (const response of responses) {
    late.get(response.id)?.(response);
    late.delete(response.id);
  }
}

/** @type {Set<string>} */
const starting = new Set();

async function collect() {
  if (collecting) return;
  collecting = true;
  for (let ids; (ids = [...late.keys()].filter((id) => !starting.has(id))).length > 0; ) {
    await settle(request("page/collect", { ids }), ids);
  }
  collecting = false;
}

/** Sends a request that may wait for the widget's server, or for the user. Done does not overtake its start.
 * @param {string} method @param {unknown} params @param {AbortSignal} [signal] @returns {Promise<any>} */
export function toServer(method, params, signal) {
  const id = `${pageId}-${++lastId}`;
  const response = new Promise((resolve) => late.set(id, resolve));
  starting.add(id);
  const started = settle(request(method, params, { id }), [id]).then(() => {
    starting.delete(id);
    void collect();
  });
  latest = Promise.all([latest, started]).then(() => {});
  signal?.addEventListener("abort", () => inTurn("page/cancel", { id }).catch(() => {}));
  return response.then(outcomeOf);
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
      const opened = (source = new EventSource(`events?page=${pageId}&after=${after}`));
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
