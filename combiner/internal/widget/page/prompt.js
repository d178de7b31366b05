// Questions to the user. They are shown one at a time, outside the widget's frame. They
// leave the rest of the page in reach, since a widget that polls may never stop asking.

/** @typedef {{action: "accept" | "decline" | "cancel", content?: Record<string, unknown>}} Answer */
/** @typedef {{message?: string, requestedSchema?: {properties?: Record<string, any>, required?: string[]}}} Question */

/** A widget chooses when a question comes, so a click or key that was meant for it must not count as an answer. */
const armingMs = 600;

const dialog = /** @type {HTMLDialogElement} */ (document.getElementById("prompt"));
/** @type {Promise<unknown>} */
let latest = Promise.resolve();

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag @param {object} properties @param {(Node | string)[]} children @returns {HTMLElementTagNameMap[K]}
 */
function element(tag, properties, ...children) {
  const made = document.createElement(tag);
  Object.assign(made, properties);
  made.append(...children);
  return made;
}

/** @param {any} schema @returns {{value: unknown, title: string}[] | undefined} */
function choicesOf(schema) {
  const titled = schema?.oneOf ?? schema?.anyOf;
  if (Array.isArray(titled)) return titled.map((choice) => ({ value: choice?.const, title: String(choice?.title ?? choice?.const) }));
  if (Array.isArray(schema?.enum)) return [...schema.enum].map((value, i) => ({ value, title: String(schema.enumNames?.[i] ?? value) }));
  return undefined;
}

/** @param {string} name @param {any} schema @param {boolean} required @returns {{label: HTMLElement, read: () => unknown}} */
function field(name, schema, required) {
  const labelled = (/** @type {HTMLElement} */ input) =>
    element("label", {}, String(schema?.title ?? name), element("small", {}, String(schema?.description ?? "")), input);
  const multiple = schema?.type === "array";
  const choices = choicesOf(multiple ? schema.items : schema);
  if (choices) {
    const options = choices.map(({ value, title }) => element("option", { selected: [schema.default].flat().includes(value) }, title));
    const select = element("select", { multiple, required }, ...(multiple ? [] : [element("option", {})]), ...options);
    const chosen = () => choices.filter((_, i) => options[i]?.selected).map(({ value }) => value);
    return { label: labelled(select), read: () => (multiple ? chosen() : chosen()[0]) };
  }
  if (schema?.type === "boolean") {
    const box = element("input", { type: "checkbox", checked: schema.default === true });
    return { label: labelled(box), read: () => box.checked };
  }
  const numeric = schema?.type === "number" || schema?.type === "integer";
  const input = element("input", {
    type: numeric ? "number" : "text", required, value: String(schema?.default ?? ""),
    step: schema?.type === "integer" ? "1" : "any", min: String(schema?.minimum ?? ""), max: String(schema?.maximum ?? ""),
  });
  return { label: labelled(input), read: () => (input.value === "" ? undefined : numeric ? input.valueAsNumber : input.value) };
}

/** Returns a form for a question. One choice among a few becomes buttons.
 * @param {Question} question @param {(answer: Answer) => void} answer */
function formFor({ message, requestedSchema }, answer) {
  const properties = Object.entries(requestedSchema?.properties ?? {});
  const button = (/** @type {string} */ title, /** @type {Answer} */ meaning) => element("button", { type: "button", onclick: () => answer(meaning) }, title);
  const form = element("form", {}, element("small", {}, `Server ${document.getElementById("server")?.textContent}`), element("p", { id: "prompt-text" }, String(message ?? "")));
  const [name, only] = properties[0] ?? [];
  const choices = choicesOf(only);
  if (name !== undefined && properties.length === 1 && choices?.length && choices.length <= 4) {
    form.append(element("div", { className: "actions" }, ...choices.map(({ value, title }) => button(title, { action: "accept", content: { [name]: value } }))));
    return form;
  }
  const required = [requestedSchema?.required].flat();
  const fields = properties.map(([key, schema]) => ({ key, ...field(key, schema, required.includes(key)) }));
  form.append(...fields.map(({ label }) => label), element("div", { className: "actions" }, button("Decline", { action: "decline" }), element("button", { className: "primary" }, "Send")));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    answer({ action: "accept", content: Object.fromEntries(fields.map(({ key, read }) => [key, read()])) });
  });
  return form;
}

/** Asks a question in the form of MCP's elicitation. `dismiss`, or the signal, cancels it.
 * @param {Question} question @param {AbortSignal} signal @returns {Promise<Answer>} */
export function ask(question, signal) {
  const answered = latest.then(async () => {
    if (signal.aborted) return /** @type {Answer} */ ({ action: "cancel" });
    const shown = new AbortController();
    /** @type {Answer} */
    const answer = await new Promise((resolve) => {
      signal.addEventListener("abort", () => resolve({ action: "cancel" }), { signal: shown.signal });
      dialog.addEventListener("cancel", () => resolve({ action: "cancel" }), { signal: shown.signal });
      dialog.replaceChildren(formFor(question, resolve));
      const buttons = [...dialog.querySelectorAll("button")];
      for (const button of buttons) button.disabled = true;
      setTimeout(() => buttons.forEach((button) => (button.disabled = false)), armingMs);
      dialog.show();
    });
    shown.abort();
    dialog.close();
    return answer;
  });
  latest = answered.catch(() => {});
  return answered;
}

/** Cancels the question that is shown, and reports whether there was one. */
export function dismiss() {
  return dialog.open && dialog.dispatchEvent(new Event("cancel"));
}

/** @param {string} message @param {string} yes @param {AbortSignal} signal */
export async function confirm(message, yes, signal) {
  const { content } = await ask({ message, requestedSchema: { properties: { value: { enum: ["No", yes] } } } }, signal);
  return content?.value === yes;
}
