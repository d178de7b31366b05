// The relay page: it frames the widget, and passes messages between that and the
// host page. It knows no capability and makes no request.

/** @type {{hostOrigin: string, sandbox: string, allow: string}} */
const settings = JSON.parse(document.documentElement.dataset.frame ?? "");
const frame = document.createElement("iframe");

// Keys do not leave a frame, so this follows the widget's document. It asks only
// what the widget could ask itself. Escape is left alone, as widgets have their own uses for it.
function forwardDoneKey() {
  addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && !event.defaultPrevented) {
      parent.postMessage({ jsonrpc: "2.0", method: "ui/notifications/request-teardown" }, "*");
    }
  });
}

/** @param {string} html */
function show(html) {
  const script = document.createElement("script");
  script.textContent = `(${forwardDoneKey})()`;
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
