// Drives Chromium for a Go test. Each line of input is the body of an async
// function, as a JSON string; each line of output is its value or its error.
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

const browser = await chromium.launch({ executablePath: process.argv[2], args: ["--disable-gpu", "--disable-quic"] });
const context = await browser.newContext({ viewport: { width: 900, height: 520 } });
context.setDefaultTimeout(40_000);
const requested = [];
context.on("request", (request) => requested.push(request));
const page = await context.newPage();
const app = page.frameLocator("iframe").frameLocator("iframe");

const scope = {
  page, app, context, requested,
  // Runs a function inside the widget.
  inWidget: async (run, argument) => (await (await app.locator("html").elementHandle()).ownerFrame()).evaluate(run, argument),
  // Waits until what the selector finds has this text.
  shows: (within, selector, text) => within.locator(selector, { hasText: text }).first().waitFor(),
};

const AsyncFunction = (async () => {}).constructor;
for await (const line of createInterface({ input: process.stdin })) {
  const outcome = await new AsyncFunction(...Object.keys(scope), JSON.parse(line))(...Object.values(scope))
    .then((value) => ({ value: typeof value === "string" ? value : JSON.stringify(value) }), (error) => ({ error: String(error) }));
  console.log(JSON.stringify(outcome));
}
await browser.close();
