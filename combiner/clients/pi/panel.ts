// The panel in Pi's terminal. Its rows come ready-made from GET /panel.

import { copyToClipboard, type Theme } from "@earendil-works/pi-coding-agent";
import { type Component, Input, parseKey, type TUI, truncateToWidth } from "@earendil-works/pi-tui";
import type { Session } from "./session.ts";
import { plain, reason } from "./text.ts";

/** See control.Row, control.Panel and control.PanelQuery. */
interface Row {
  id: string;
  kind: "server" | "item" | "note" | "call";
  server?: string;
  lead: string;
  tone?: "good" | "busy" | "bad";
  text: string;
  detail?: string;
  copy?: string;
}

export interface Panel {
  version: string;
  header: Row[];
  rows: Row[];
  calls: Row[];
  summary: string;
  compact: string;
}

export interface Query {
  search?: string;
  open?: string[];
  width?: number;
  calls?: number;
  after?: string;
}

const colours = { good: "success", busy: "warning", bad: "error", none: "dim" } as const;
const actions: Record<string, string> = { e: "toggle", s: "toggle_session", x: "restart" };
/** What Pi's own footer takes of the screen. */
const footerLines = 5;

export class PanelView implements Component {
  private readonly session: Session;
  private readonly tui: TUI;
  private readonly theme: Theme;
  private readonly close: () => void;
  private readonly search = new Input({ prompt: "/" });
  private readonly open = new Set<string>();
  private watching = new AbortController();
  private panel: Panel = { version: "", header: [], rows: [], calls: [], summary: "", compact: "" };
  private lost = "";
  private message = "";
  private width = 0;
  private page = 1;
  private cursor = 0;
  private top = 0;

  constructor(session: Session, tui: TUI, theme: Theme, close: () => void) {
    this.session = session;
    this.tui = tui;
    this.theme = theme;
    this.close = close;
  }

  private get calls(): number {
    return Math.floor(this.tui.terminal.rows / 12);
  }

  private watch(): void {
    this.watching.abort();
    this.watching = new AbortController();
    const query = { search: this.search.getValue(), open: [...this.open], width: this.width, calls: this.calls };
    void this.session.watch(query, AbortSignal.any([this.watching.signal, this.session.ended]), (panel) => {
      this.lost = panel instanceof Error ? plain(panel.message) : "";
      if (!(panel instanceof Error)) this.receive(panel);
      this.tui.requestRender();
    });
  }

  private receive(panel: Panel): void {
    const was = this.search.focused && this.cursor === 0 ? undefined : this.panel.rows[this.cursor];
    this.panel = panel;
    const places = [was?.id, `server/${was?.server}`].map((id) => panel.rows.findIndex((row) => row.id === id));
    this.cursor = places.find((place) => place >= 0) ?? this.cursor;
  }

  handleInput(data: string): void {
    const key = parseKey(data) ?? "";
    const all = this.panel.rows.length;
    const steps: Record<string, number> = { up: -1, down: 1, pageUp: -this.page, pageDown: this.page };
    const step = (this.search.focused ? steps : { ...steps, k: -1, j: 1, home: -all, g: -all, end: all, "shift+g": all, G: all })[key];
    this.message = "";
    if (step !== undefined) this.cursor = Math.max(0, Math.min(this.cursor + step, all - 1));
    else if (key === "escape" && (this.search.focused || this.search.getValue())) this.clearSearch();
    else if (key === "ctrl+c") this.close();
    else if (this.search.focused) this.typed(key, data);
    else this.pressed(key, this.panel.rows[this.cursor]);
    this.tui.requestRender();
  }

  private clearSearch(): void {
    this.search.focused = false;
    this.search.setValue("");
    this.watch();
  }

  private typed(key: string, data: string): void {
    this.search.focused = key !== "enter";
    if (!this.search.focused) return;
    this.search.handleInput(data);
    this.cursor = 0;
    this.watch();
  }

  private pressed(key: string, row: Row | undefined): void {
    const action = actions[key];
    if (key === "q" || key === "escape") {
      this.close();
    } else if (key === "/") {
      this.search.focused = true;
    } else if (key === "r") {
      this.message = "Refreshed.";
      this.watch();
    } else if (key === "enter" && row?.kind === "server" && row.server !== undefined) {
      if (!this.open.delete(row.server) || this.search.getValue()) this.open.add(row.server);
      this.clearSearch();
    } else if ((key === "enter" || key === "c") && row?.copy) {
      this.report(copyToClipboard(row.copy).then(() => `Copied ${row.copy}`));
    } else if (action && row?.kind === "item") {
      this.message = plain(`That key acts on a whole server; move up to ${row.server}.`);
    } else if (action && row?.server) {
      this.message = plain(`Working on ${row.server}…`);
      const body = { action, server: row.server, token: this.session.attachment.token };
      this.report(this.session.connection.rest<{ message: string }>("/panel", this.session.ended, body).then(({ message }) => message));
    }
  }

  private report(outcome: Promise<string>): void {
    void outcome
      .catch((error: unknown) => this.theme.fg("error", plain(reason(error)).replace(/\s+/g, " ")))
      .then((message) => {
        this.message = message;
        this.tui.requestRender();
      });
  }

  render(width: number): string[] {
    if (width !== this.width) {
      this.width = width;
      this.watch();
    }
    const { theme, panel } = this;
    const dim = (text: string) => theme.fg("dim", text);
    const rule = (title: string) => dim(`── ${title} `.padEnd(width, "─"));
    const draw = (row?: Row) => (row ? theme.fg(colours[row.tone ?? "none"], row.lead) + row.text + dim(row.detail ?? "") : "");
    const header = panel.header.slice(0, 6).map(draw);
    if (this.lost) header[0] = `${theme.fg("error", "✗ ")}${this.lost}${dim("  trying again")}`;
    const calls = Array.from({ length: this.calls }, (_, i) => draw(panel.calls[i]));
    const searching = this.search.focused || (this.search.getValue() && !this.message);
    const status = searching ? this.search.render(width) : [this.message || dim("s on/off in this chat · r refresh")];
    const keys = this.search.focused ? "↑↓ move · enter keep the filter · esc clear it" : "↑↓ move · enter expand · e on/off · x restart · c copy · / filter · q close";
    const below = [rule("calls"), ...calls, ...status, dim(keys)];

    this.page = Math.max(3, this.tui.terminal.rows - footerLines - header.length - 1 - below.length);
    this.cursor = Math.max(0, Math.min(this.cursor, panel.rows.length - 1));
    const least = this.cursor + Math.floor(this.page / 3) - this.page + 1; // an opened server's first tools are in sight
    this.top = Math.max(0, Math.min(Math.max(this.top, least), this.cursor, panel.rows.length - this.page));
    const list = Array.from({ length: this.page }, (_, i) => {
      const row = panel.rows[this.top + i];
      return row && this.top + i === this.cursor ? theme.inverse(truncateToWidth(row.lead + row.text + (row.detail ?? ""), width, "…", true)) : draw(row);
    });
    return [...header, rule(`${panel.summary} · row ${this.cursor + 1} of ${panel.rows.length}`), ...list, ...below].map((line) => truncateToWidth(line, width, "…"));
  }

  invalidate(): void {}

  dispose(): void {
    this.watching.abort();
  }
}
