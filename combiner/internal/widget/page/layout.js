// The widget's surroundings: the theme, the display mode and the frame's size.

/** A widget may first report next to nothing, and one that fills its frame may grow with it for ever. */
const minHeight = 80;
const maxHeight = 6000;

const root = document.documentElement;
const sizeButton = /** @type {HTMLElement} */ (document.getElementById("size"));
const prefersDark = matchMedia("(prefers-color-scheme: dark)");

const theme = () => root.dataset.theme ?? (prefersDark.matches ? "dark" : "light");

export class Layout {
  #area;
  #changed;
  #modes = ["inline", "fullscreen"];
  #limited = false;
  #mode = "inline";
  #told = "";

  /** @param {HTMLElement} area that holds the frame @param {() => void} changed hears when the context has */
  constructor(area, changed) {
    this.#area = area;
    this.#changed = changed;
    prefersDark.addEventListener("change", () => this.#tell());
    new ResizeObserver(() => this.#tell()).observe(area);
    document.getElementById("theme")?.addEventListener("click", () => {
      root.dataset.theme = theme() === "dark" ? "light" : "dark";
      this.#tell();
    });
    sizeButton.addEventListener("click", () => this.setMode(this.#mode === "inline" ? "fullscreen" : "inline"));
  }

  context() {
    const width = this.#area.clientWidth;
    const height = this.#area.querySelector("iframe")?.clientHeight;
    const hover = matchMedia("(hover: hover)").matches;
    return {
      theme: theme(), displayMode: this.#mode, availableDisplayModes: this.#modes,
      containerDimensions: this.#mode === "inline" ? { width, maxHeight } : { width, height },
      locale: navigator.language, timeZone: Intl.DateTimeFormat().resolvedOptions().timeZone,
      userAgent: "mcp-combiner", platform: "web", deviceCapabilities: { hover, touch: navigator.maxTouchPoints > 0 },
    };
  }

  /** Keeps to the modes that a widget declares. The first list counts, which is the resource's if it has one.
   * @param {unknown} declared */
  limitModes(declared) {
    if (Array.isArray(declared) && !this.#limited) {
      const common = this.#modes.filter((mode) => declared.includes(mode));
      this.#modes = common.length > 0 ? common : ["inline"];
      this.#limited = true;
    }
    this.setMode(this.#modes.includes(this.#mode) ? this.#mode : this.#modes[0]);
  }

  /** @param {unknown} wanted @returns {string} the mode now in force */
  setMode(wanted) {
    document.body.dataset.mode = this.#mode = this.#modes.find((mode) => mode === wanted) ?? this.#mode;
    sizeButton.hidden = this.#modes.length < 2;
    sizeButton.textContent = this.#mode === "inline" ? "Expand" : "Shrink";
    this.#tell();
    return this.#mode;
  }

  /** @param {unknown} height */
  resize(height) {
    if (typeof height === "number" && Number.isFinite(height)) {
      this.#area.style.setProperty("--height", `${Math.min(Math.max(Math.ceil(height), minHeight), maxHeight)}px`);
    }
  }

  #tell() {
    const now = JSON.stringify(this.context());
    if (now !== this.#told) {
      this.#told = now;
      this.#changed();
    }
  }
}
