// A plain web host, a real Chromium, and a scripted visitor.

import assert from "node:assert/strict";
import { createReadStream, existsSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { delimiter, extname, join } from "node:path";
import { chromium } from "playwright-core";

export const SITE = process.env.DRIFTWISE_SITE;
export const MANIFEST = JSON.parse(readFileSync(join(SITE, "streams.json")));
export const SOFTWARE_GPU = ["--enable-unsafe-webgpu", "--use-webgpu-adapter=swiftshader"];
// Every test runs from a sub-path, as on GitHub Pages.
const PREFIX = "/someone/driftwise/";
const TYPES = {
  ".html": "text/html",
  ".js": "text/javascript",
  ".css": "text/css",
  ".svg": "image/svg+xml",
  ".wasm": "application/wasm",
};
// Generous, since a test must not depend on the machine's speed.
const TIMEOUT_MS = 300_000;

/** `host.tamper(name)` may give other bytes, or a status, for a file. */
export async function startHost() {
  const host = { requests: [], tamper: () => undefined };
  const server = createServer((request, response) => {
    const { pathname } = new URL(request.url, "http://localhost");
    const name = pathname.slice(PREFIX.length) || "index.html";
    const other = host.tamper(name);
    host.requests.push({ method: request.method, name });
    if (typeof other === "number") return response.writeHead(other).end();
    if (!pathname.startsWith(PREFIX) || !(other || existsSync(join(SITE, name)))) return response.writeHead(404).end();
    response.writeHead(200, { "Content-Type": TYPES[extname(name)] ?? "application/octet-stream" });
    return other ? response.end(other) : createReadStream(join(SITE, name)).pipe(response);
  });
  await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
  host.url = `http://localhost:${server.address().port}${PREFIX}`;
  host.stop = () => server.close().closeAllConnections();
  /** Runs this code in the engine's worker before it loads. */
  host.prepareWorker = (code) => {
    const loader = readFileSync(join(SITE, "worker-loader.js"));
    host.tamper = (name) => (name === "worker-loader.js" ? `(${code})();\n${loader}` : undefined);
  };
  return host;
}

export function launch(args = []) {
  const onPath = process.env.PATH.split(delimiter).map((folder) => join(folder, "chromium"));
  return chromium.launch({ executablePath: process.env.CHROMIUM ?? onPath.find(existsSync), args });
}

// Keeps what the engine reports, so that a test knows the labels and can check the page's sums.
function listenToEngine() {
  window.engine = { items: [], events: [] };
  window.Worker = class extends Worker {
    constructor(...parameters) {
      super(...parameters);
      this.addEventListener("message", ({ data }) => {
        for (const event of JSON.parse(data[0]).events ?? []) {
          if (event.event !== "predicted") window.engine.events.push(event);
          for (const [row, item] of (event.items ?? []).entries()) {
            window.engine.items[event.position + row] = { ...item, input: item.input.text, domain: event.domain };
          }
        }
      });
    }
  };
}

export async function newPage(browser, options = {}) {
  const context = await browser.newContext({ viewport: { width: 1440, height: 900 }, ...options });
  context.setDefaultTimeout(TIMEOUT_MS);
  await context.addInitScript(listenToEngine);
  return context.newPage();
}

/** A host and a page of their own for one test. Any uncaught error in the page fails it. */
export async function visit(test, { args, allowErrors, ...options } = {}) {
  const [host, browser] = [await startHost(), await launch(args)];
  const page = await newPage(browser, options);
  const errors = [];
  page.on("pageerror", (error) => errors.push(error.message));
  test.after(async () => {
    await browser.close();
    host.stop();
    if (!allowErrors) assert.deepEqual(errors, []);
  });
  return { host, browser, page };
}

export const button = (page, name) => page.getByRole("button", { name, exact: true });
export const figure = async (page, id) => Number.parseFloat(await page.locator(`#${id}`).innerText());

export function figureReaches(page, id, least) {
  const reached = ([name, bound]) => Number.parseFloat(document.getElementById(name)?.innerText) >= bound;
  return page.waitForFunction(reached, [id, least]);
}

/** Waits for a question, and gives the item that it is about. */
export async function question(page) {
  const id = Number(await page.locator("#question[data-item]").getAttribute("data-item"));
  return { id, ...(await page.evaluate((position) => window.engine.items[position], id)) };
}

export const questionGone = (page, id) => page.locator(`#question[data-item="${id}"]`).waitFor({ state: "detached" });

/** Answers the next question truthfully, by keyboard, and gives its item. */
export async function answerTruthfully(page, classes = MANIFEST.streams[0].classes) {
  const item = await question(page);
  await page.keyboard.press(item.label === item.guess.class ? "y" : "n");
  if (item.label !== item.guess.class && classes.length > 2) {
    await button(page, "None of these").waitFor();
    const right = button(page, classes[item.label]);
    await page.keyboard.press((await right.count()) ? await right.getAttribute("aria-keyshortcuts") : "0");
  }
  await questionGone(page, item.id);
  return item;
}

export const openSettings = (page) => page.getByText("Settings and sharing").click();

export async function download(page, name) {
  const [file] = await Promise.all([page.waitForEvent("download"), button(page, name).click()]);
  return readFileSync(await file.path());
}

export async function downloadedAnswers(page) {
  return (await download(page, "Download answers")).toString().trim().split("\n").map(JSON.parse);
}

/** Gives 30 true answers on the default stream, lets one scoring window pass, and reads both gaps. */
export async function scriptedVisit(page, url, seed) {
  await page.goto(`${url}?seed=${seed}`);
  for (let answers = 0; answers < 30; answers += 1) await answerTruthfully(page);
  await figureReaches(page, "seen", (await figure(page, "seen")) + 400);
  await button(page, "Pause").click();
  return page.evaluate(() => {
    const shown = (id) => Number.parseFloat(document.getElementById(id).innerText);
    const latest = window.engine.items.slice(0, shown("seen")).slice(-400);
    const score = (pick) => latest.filter((item) => pick(item).class === item.label).length / 4;
    const own = score((item) => item.guess);
    return {
      shown: [shown("gap-frozen"), shown("gap-rival")],
      recounted: [own - score((item) => item.source), own - score((item) => item.baselines[0])],
    };
  });
}
