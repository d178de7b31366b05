// The relay page: it frames the widget, and passes messages between that and the
// host page. It knows no capability and makes no request.

/** @type {{hostOrigin: string, sandbox: string, allow: string}} */
const settings = JSON.parse(document.documentElement.dataset.frame ?? "");
const frame = document.createElement("iframe");

// This follows the widget's document, and asks only what the widget could ask itself.
function assist() {
  const notify = (/** @type {string} */ method, /** @type {object} */ params) => parent.postMessage({ jsonrpc: "2.0", method, params }, "*");
  // Keys do not leave a frame. Escape is left alone, as widgets have their own uses for it.
  addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && !event.defaultPrevented) {
      notify("ui/notifications/request-teardown", { doneKey: true });
    }
  });
  // Following a link, even within the document, would leave an error page in the widget's place.
  addEventListener("click", (event) => {
    const link = event.composedPath().find((target) => target instanceof HTMLAnchorElement);
    const href = link?.getAttribute("href")?.trim();
    if (href === undefined || event.defaultPrevented || link?.protocol === "javascript:") return;
    event.preventDefault();
    if (href.startsWith("#")) location.hash = href;
    else if (/^https?:/i.test(href)) notify("ui/open-link", { url: href });
  });
}

/** @param {string} html */
function show(html) {
  const script = document.createElement("script");
  script.textContent = `(${assist})()`;
  frame.title = "Widget";
  frame.sandbox.value = settings.sandbox;
  frame.allow = settings.allow;
  frame.srcdoc = html + script.outerHTML;
  document.body.append(frame);
}

addEventListener("message", ({ source, origin, data }) => {
  const method = typeof data?.method === "string" ? data.method : "";
  const ours = method.startsWith("ui/notifications/sandbox-");
  if (source === parent && origin === settings.hostOrigin) {
    if (!ours) {
      frame.contentWindow?.postMessage(data, "*"); // a sandboxed origin has no name
    } else if (method === "ui/notifications/sandbox-resource-ready" && !frame.isConnected) {
      show(data.params.html);
    }
  } else if (source && source === frame.contentWindow && !ours) {
    parent.postMessage(data, settings.hostOrigin);
  }
});

parent.postMessage({ jsonrpc: "2.0", method: "ui/notifications/sandbox-proxy-ready", params: {} }, settings.hostOrigin);
