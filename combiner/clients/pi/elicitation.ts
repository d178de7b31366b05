// Questions from servers, and the daemon's consent prompts, in Pi's dialogs.

import type { ExtensionContext, ExtensionUIContext } from "@earendil-works/pi-coding-agent";
import { run } from "./program.ts";
import { plain } from "./text.ts";

interface Choices {
  enum?: string[];
  enumNames?: string[];
  oneOf?: { const: string; title?: string }[];
  anyOf?: { const: string; title?: string }[];
}

interface Field extends Choices {
  type?: string;
  title?: string;
  description?: string;
  default?: unknown;
  items?: Choices;
  minimum?: number;
  maximum?: number;
  minLength?: number;
  maxLength?: number;
  minItems?: number;
  maxItems?: number;
}

interface Question {
  mode?: "form" | "url";
  message: string;
  url?: string;
  requestedSchema?: { properties?: Record<string, Field>; required?: string[] };
}

type Answer = { action: "decline" | "cancel" } | { action: "accept"; content?: Record<string, unknown> };

const dismissed = Symbol("dismissed");

/** Returns the handler of elicitation/create. Pi shows one dialog at a time, so questions take turns. */
export function elicitations(ctx: ExtensionContext): (params: unknown, signal: AbortSignal) => Promise<Answer> {
  let turn: Promise<unknown> = Promise.resolve();
  return async (params, signal) => {
    if (!ctx.hasUI) return { action: "decline" };
    const answer = turn.then(() => new Dialogs(ctx.ui, signal).ask(params as Question));
    turn = answer.catch(() => {});
    return answer;
  };
}

const choicesOf = (field: Choices = {}): [string, unknown][] | undefined =>
  field.enum?.map((value, i) => [field.enumNames?.[i] ?? String(value), value]) ??
  (field.oneOf ?? field.anyOf)?.map((choice) => [choice.title ?? String(choice.const), choice.const]);

/** Returns what is wrong with a number, or "". */
function outside(n: number, least = -Infinity, most = Infinity, unit = ""): string {
  return n < least ? `At least ${least}${unit}, please.` : n > most ? `At most ${most}${unit}, please.` : "";
}

class Dialogs {
  private readonly ui: ExtensionUIContext;
  private readonly options: { signal: AbortSignal };

  constructor(ui: ExtensionUIContext, signal: AbortSignal) {
    this.ui = ui;
    this.options = { signal };
  }

  async ask({ mode, message, url, requestedSchema }: Question): Promise<Answer> {
    const fields = Object.entries(requestedSchema?.properties ?? {});
    if (mode === "url" || fields.length === 0) {
      const agreed = await this.choose(mode === "url" ? `${message}\n\n${url}` : message, [[mode === "url" ? "Open it" : "Accept", true], ["Decline", false]]);
      if (agreed !== true) return { action: agreed === dismissed ? "cancel" : "decline" };
      if (mode !== "url") return { action: "accept", content: {} };
      if (!(await run(["open", "-"], url)).ok) this.ui.notify(plain(`No browser was opened; go to ${url}`), "warning");
      return { action: "accept" };
    }
    const content = new Map<string, unknown>();
    for (const [name, field] of fields) {
      const required = requestedSchema?.required?.includes(name) === true;
      const label = `${field.title ?? name}${required ? "" : " (optional)"}${field.description ? `: ${field.description}` : ""}`;
      // A lone choice, as in a consent prompt, needs no label.
      const value = await this.fill(fields.length === 1 && field.enum && !field.description ? message : `${message}\n\n${label}`, field, required);
      if (value === dismissed) return { action: "cancel" };
      content.set(name, value);
    }
    return { action: "accept", content: Object.fromEntries(content) };
  }

  /** Returns undefined for a field that is left out. */
  private fill(title: string, field: Field, required: boolean): Promise<unknown> {
    const choices: [string, unknown][] | undefined = field.type === "boolean" ? [["Yes", true], ["No", false]] : choicesOf(field);
    if (field.type === "array") return this.chooseSeveral(title, field, required);
    if (!choices) return this.type(title, field, required);
    const defaultFirst = choices.toSorted((a, b) => Number(b[1] === field.default) - Number(a[1] === field.default));
    return this.choose(title, required ? defaultFirst : [...defaultFirst, ["Skip", undefined]]);
  }

  private async choose(title: string, choices: [string, unknown][]): Promise<unknown> {
    const cleaned = choices.map(([label]) => plain(label).replace(/\s+/g, " "));
    const labels = new Set(cleaned).size < cleaned.length ? cleaned.map((label, i) => `${i + 1}. ${label}`) : cleaned;
    const label = this.options.signal.aborted ? undefined : await this.ui.select(plain(title), labels, this.options);
    const chosen = label === undefined ? undefined : choices[labels.indexOf(label)];
    return chosen ? chosen[1] : dismissed;
  }

  private async chooseSeveral(title: string, field: Field, required: boolean): Promise<unknown> {
    const chosen = new Set<unknown>(Array.isArray(field.default) ? field.default : []);
    for (let fault = ""; ; ) {
      const boxes = (choicesOf(field.items) ?? []).map(([label, value]): [string, unknown] => [`[${chosen.has(value) ? "x" : " "}] ${label}`, value]);
      const value = await this.choose(`${title}\n${fault}`.trim(), [...boxes, ["Done", chosen]]);
      fault = value === chosen ? outside(chosen.size, field.minItems, field.maxItems) : "";
      if (value === dismissed) return value;
      if (fault && chosen.size === 0 && !required) return undefined;
      if (value === chosen && !fault) return [...chosen];
      if (value !== chosen && !chosen.delete(value)) chosen.add(value);
    }
  }

  private async type(title: string, field: Field, required: boolean): Promise<unknown> {
    const hint = field.default === undefined ? "" : plain(`Enter for ${JSON.stringify(field.default)}`);
    for (let fault = ""; ; ) {
      const text = this.options.signal.aborted ? undefined : await this.ui.input(plain(`${title}\n${fault || hint}`.trim()), hint, this.options);
      if (text === undefined) return dismissed;
      if (text === "" && (field.default !== undefined || !required)) return field.default;
      const numeric = field.type === "number" || field.type === "integer";
      const n = text.trim() === "" ? Number.NaN : Number(text);
      if (!numeric) fault = outside([...text].length, field.minLength, field.maxLength, " characters");
      else if (field.type === "integer" && !Number.isSafeInteger(n)) fault = "A whole number, please.";
      else fault = Number.isFinite(n) ? outside(n, field.minimum, field.maximum) : "A number, please.";
      if (!fault) return numeric ? n : text;
    }
  }
}
