// A plain web host, a real Chromium, and a scripted visitor.

import assert from "node:assert/strict";
import { createReadStream, existsSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { delimiter, extname, join } from "node:path";
import { chromium } from "playwright-core";

export const SITE = process.env.DRIFTWISE_SITE;
export const MANIFEST = JSON.parse(readFileSync(join(SITE, "streams.json")));
export const streamOf = (name) => MANIFEST.streams.find((stream) => stream.name === name);
/** The tiny model on small pictures, for tests of what does not depend on the data. */
export const QUICK = "data=starter-images&set.steps=0&set.views=1&set.budget=0.25&set.k=10";
export const SOFTWARE_GPU = ["--enable-unsafe-webgpu", "--use-webgpu-adapter=swiftshader"];
// Every test runs from a sub-path, as on GitHub Pages.
const PREFIX = "/someone/driftwise/";
const TYPES = {
  ".html": "text/html",
  ".js": "text/javascript",
  ".mjs": "text/javascript",
  ".css": "text/css",
  ".svg": "image/svg+xml",
  ".wasm": "application/wasm",
};
// Generous, since a test must not depend on the machine's speed.
export const TIMEOUT_MS = 300_000;

/** `host.tamper(name)` may give other bytes, or a status, for a file. An `isolated` host lets the engine use threads. */
export async function startHost({ isolated = false } = {}) {
  const headers = isolated ? { "Cross-Origin-Opener-Policy": "same-origin", "Cross-Origin-Embedder-Policy": "require-corp" } : {};
  const host = { requests: [], tamper: () => undefined };
  const server = createServer((request, response) => {
    const { pathname } = new URL(request.url, "http://localhost");
    const name = pathname.slice(PREFIX.length) || "index.html";
    const other = host.tamper(name);
    host.requests.push({ method: request.method, name });
    if (typeof other === "number") return response.writeHead(other).end();
    if (!pathname.startsWith(PREFIX) || !(other || existsSync(join(SITE, name)))) return response.writeHead(404).end();
    response.writeHead(200, { ...headers, "Content-Type": TYPES[extname(name)] ?? "application/octet-stream" });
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

export const onPath = (name) => process.env.PATH.split(delimiter).map((folder) => join(folder, name)).find(existsSync);
export const launch = (args = []) => chromium.launch({ executablePath: process.env.CHROMIUM ?? onPath("chromium"), args });

// Keeps what the engine reports, so that a test knows the labels and can check the page's sums.
export function listenToEngine() {
  window.engine = { items: [], events: [], positions: {}, busy: 0 };
  window.Worker = class extends Worker {
    constructor(...parameters) {
      super(...parameters);
      this.addEventListener("message", ({ data }) => {
        const { response, events } = JSON.parse(data[0]);
        if (response !== "downloading") window.engine.busy = 0;
        for (const event of events ?? []) {
          if (!["predicted", "mapped"].includes(event.event)) window.engine.events.push(event);
          if (event.event === "asked") window.engine.positions[event.id] = events.find((own) => own.event === "predicted")?.position;
          for (const [row, item] of (event.items ?? []).entries()) {
            window.engine.items[event.position + row] = { ...item, input: item.input.text, domain: event.domain };
          }
        }
      });
    }

    postMessage(...parameters) {
      window.engine.busy = 1;
      super.postMessage(...parameters);
    }
  };
}

export async function newPage(browser, options = {}) {
  const context = await browser.newContext({ viewport: { width: 1280, height: 800 }, ...options });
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
export const figure = async (page, id) => Number.parseFloat(await page.locator(`#${id}`).textContent());

export function figureReaches(page, id, least) {
  const reached = ([name, bound]) => Number.parseFloat(document.getElementById(name)?.textContent) >= bound;
  return page.waitForFunction(reached, [id, least]);
}

/** Waits until a question takes answers, and gives its id. */
export async function shownQuestion(page) {
  const ready = () => document.querySelector(".choices button:not([aria-disabled])") && document.getElementById("question").dataset.item;
  return Number(await (await page.waitForFunction(ready)).jsonValue());
}

/** Waits for a question, and gives the item that it is about. */
export async function question(page) {
  const id = await shownQuestion(page);
  return { id, ...(await page.evaluate((position) => window.engine.items[position], id)) };
}

export const questionGone = (page, id) => page.locator(`#question[data-item="${id}"]`).waitFor({ state: "detached" });
export const classesOf = (page) => streamOf(new URL(page.url()).searchParams.get("data")).classes;

/** Gives the key of the true reply in each round, for a question about a word or an answer. */
function trueKeys({ id, item, guess, candidates, focus }) {
  const sample = window.engine.items[window.engine.positions[id] + item];
  if ("word" in focus) {
    const place = [guess.class, ...candidates].indexOf(sample.detail.tags.label[focus.word]);
    return place === 0 ? ["y"] : ["n", `${Math.max(place, 0)}`];
  }
  const side = "start" in focus ? "start" : "end";
  const place = focus[side].findIndex((span) => sample.detail.answer.label.some((right) => right[side] === span[side]));
  return place === 0 ? ["y"] : ["n", `${Math.max(place, 0)}`];
}

/** Answers the next question truthfully, by keyboard, and gives its item. */
export async function answerTruthfully(page) {
  const item = await question(page);
  const asked = await page.evaluate((id) => {
    const { input: _input, clean: _clean, ...query } = window.engine.events.findLast((event) => event.event === "asked" && event.id === id);
    return query;
  }, item.id);
  const [first, second] = asked.focus ? await page.evaluate(trueKeys, asked) : [item.label === asked.guess.class ? "y" : "n"];
  await page.keyboard.press(first);
  const isSettled = (id) => document.querySelector(".choices.many") || document.getElementById("question")?.dataset.item !== `${id}`;
  await page.waitForFunction(isSettled, item.id);
  if (await page.locator(`#question[data-item="${item.id}"]`).count()) {
    const right = !second && button(page, classesOf(page)[item.label]);
    await page.keyboard.press(second ?? ((await right.count()) ? await right.getAttribute("aria-keyshortcuts") : "0"));
  }
  await questionGone(page, item.id);
  return item;
}

/** Says yes to the next question, whatever it is, and gives its id. */
export async function sayYes(page) {
  const id = await shownQuestion(page);
  await page.keyboard.press("y");
  await questionGone(page, id);
  return id;
}

export async function setShift(page, name, level) {
  await page.getByLabel("Add", { exact: true }).selectOption(name);
  await page.getByLabel("Severity").fill(`${level}`);
}

/** Pauses, and waits until the last batch is in. */
export async function pause(page) {
  await button(page, "Pause").click();
  await page.waitForFunction(() => window.engine.busy === 0);
}

export const go = (page, view) => page.getByRole("navigation", { name: "Views" }).getByRole("link", { name: view }).click();
export const openSettings = (page) => page.getByText("Settings and sharing").click();

export async function download(page, name) {
  const [file] = await Promise.all([page.waitForEvent("download"), button(page, name).click()]);
  return readFileSync(await file.path());
}

export async function downloadedAnswers(page) {
  return (await download(page, "Download answers")).toString().trim().split("\n").map(JSON.parse);
}

/** Returns the gaps that the page shows, and the same from the engine's own reports. */
export async function gaps(page) {
  return page.evaluate(() => {
    const shown = (id) => Number.parseFloat(document.getElementById(id).innerText);
    const latest = window.engine.items.slice(0, shown("seen")).slice(-200);
    const score = (pick) => (100 * latest.filter((item) => pick(item).class === item.label).length) / latest.length;
    const [own, alone, frozen] = [(item) => item.guess, (item) => item.baselines[0], (item) => item.source].map(score);
    const margin = Number(document.getElementById("gap-rival").innerText.match(/±([\d.]+)/)[1]);
    return { shown: [shown("gap-rival"), shown("gap-alone")], recounted: [own - alone, alone - frozen], margin };
  });
}
