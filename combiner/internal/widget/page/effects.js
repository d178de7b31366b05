// What a widget may ask the browser to do. Both would take data past its policy, so the user confirms each.

import { inTurn, Refusal, toServer } from "./daemon.js";
import { confirm } from "./prompt.js";

let asking = false;

/** @param {string} kind @param {string} what @param {string} message @param {string} yes @param {AbortSignal} signal */
async function permit(kind, what, message, yes, signal) {
  if (asking) throw new Refusal(-32000, "the user is still being asked about another request");
  asking = true;
  try {
    await inTurn(`page/${kind}`, { text: `offered ${what}` });
    const agreed = await confirm(`${message}\n\n${what}`, yes, signal);
    if (agreed) inTurn(`page/${kind}`, { text: `accepted ${what}` }).catch(() => {});
    return agreed;
  } finally {
    asking = false;
  }
}

/** @param {any} params @param {AbortSignal} signal */
export async function openLink(params, signal) {
  const url = URL.parse(String(params?.url));
  if (url?.protocol !== "http:" && url?.protocol !== "https:") throw new Refusal(-32000, "only http and https links are opened");
  if (!(await permit("link", url.href, "The widget wants to open this in a new tab:", "Open", signal))) return { isError: true };
  open(url, "_blank", "noopener,noreferrer");
  return {};
}

/** @param {any} params @param {AbortSignal} signal */
export async function downloadFiles(params, signal) {
  /** @type {any[]} */
  const items = [params?.contents].flat().map((item) => item?.resource ?? item).filter((item) => typeof item?.uri === "string");
  const names = items.map(({ uri }) => uri.split("/").pop().replace(/\p{C}/gu, "") || "download");
  if (items.length === 0) throw new Refusal(-32602, "there is nothing to download");
  if (!(await permit("download", names.join("\n"), "The widget wants to save:", "Save", signal))) return { isError: true };
  for (const [i, item] of items.entries()) {
    const { text, blob } = "text" in item || "blob" in item ? item : (await toServer("resources/read", { uri: item.uri }, signal)).contents[0];
    const bytes = text ?? Uint8Array.from(atob(blob), (char) => char.charCodeAt(0));
    // As anything but bytes, it could be opened as a page of this origin.
    const href = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
    Object.assign(document.createElement("a"), { href, download: names[i] }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }
  return {};
}
