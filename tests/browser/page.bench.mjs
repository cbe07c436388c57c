// `./dev bench page`: the page's weight, wait, responsiveness and memory, on the CPU fallback.

import { readFileSync, readdirSync, statSync } from "node:fs";
import { cpus } from "node:os";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { SITE, answerTruthfully, button, figureReaches, launch, newPage, startHost, streamOf } from "./support.mjs";

const COLD_LOADS = 5;
const BATCHES = 300;
const BATCH = 8;
const ANSWERS = 30;
const ANSWER_MS = 3000;

const host = await startHost();
// The worker's memory is found through the exports of its module.
host.prepareWorker(() => {
  const instantiate = WebAssembly.instantiateStreaming;
  WebAssembly.instantiateStreaming = async (...parameters) => {
    const loaded = await instantiate(...parameters);
    self.memory = loaded.instance.exports.memory;
    return loaded;
  };
});

async function withNewBrowser(work) {
  const browser = await launch();
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
  page.setDefaultTimeout(600_000);
  await page.goto(host.url);
  await page.locator("#question[data-item]").waitFor();
  const result = await work(page);
  await browser.close();
  return result;
}

const size = (name) => statSync(join(SITE, name)).size;

function weight() {
  const kilobytes = (...names) => Math.round(names.reduce((sum, name) => sum + gzipSync(readFileSync(join(SITE, name))).length, 0) / 1e3);
  const page = kilobytes("index.html", "base.css", "play.css", "own.css", "learn.css", "icon.svg", "page.js", "page_bg.wasm", "streams.json");
  console.log(`To paint the whole interface: ${page} kB gzipped (target: at most 1000)`);
  console.log(`The engine, which loads beside it: ${kilobytes("worker.js", "worker_bg.wasm")} kB gzipped (target: at most 2500)`);
  console.log(`The engine for a browser with a GPU: ${kilobytes("worker-gpu.js", "worker-gpu_bg.wasm")} kB gzipped`);
  const largest = Math.max(...readdirSync(SITE, { recursive: true }).map(size));
  console.log(`The largest file: ${(largest / 1e6).toFixed(1)} MB (target: at most 75)`);
}

async function opening() {
  const browser = await launch();
  const page = await newPage(browser, { serviceWorkers: "block" });
  host.requests.length = 0;
  await page.goto(host.url);
  await page.locator("#question[data-item]").waitFor();
  const bytes = host.requests.reduce((sum, { name }) => sum + size(name), 0);
  console.log(`The opening scenario, with the page and its engine: ${(bytes / 1e6).toFixed(1)} MB uncompressed (target: at most 20)`);
  await browser.close();
}

/** Times each answer from its last key to the first frame that shows its effect, at a person's pace. */
async function effects(data) {
  const browser = await launch();
  const page = await newPage(browser);
  await page.goto(`${host.url}?data=${data}`);
  await page.evaluate(() => {
    const pressed = {};
    window.waits = [];
    addEventListener("keydown", (event) => (pressed[document.getElementById("question").dataset.item] = event.timeStamp), true);
    new MutationObserver(() => {
      const item = document.getElementById("effect")?.dataset.item;
      const since = pressed[item];
      if (since && delete pressed[item]) requestAnimationFrame(() => window.waits.push(performance.now() - since));
    }).observe(document.body, { subtree: true, childList: true, attributes: true });
  });
  await page.locator("#question[data-item]").waitFor();
  for (let answers = 0; answers < ANSWERS; answers += 1) {
    await page.waitForTimeout(ANSWER_MS);
    await answerTruthfully(page);
  }
  await page.waitForTimeout(ANSWER_MS);
  const waits = (await page.evaluate(() => window.waits)).map(Math.round).sort((a, b) => a - b);
  const at = (share) => waits[Math.ceil(share * waits.length) - 1];
  console.log(`An answer's effect on ${data}, of ${waits.length}: median ${at(0.5)} ms, 90% ${at(0.9)}, longest ${at(1)} (target: within 300)`);
  await browser.close();
}

async function firstQuestion() {
  const seconds = [];
  while (seconds.length < COLD_LOADS) seconds.push(await withNewBrowser((page) => page.evaluate(() => performance.now() / 1e3)));
  const [least, , median, , most] = seconds.sort((a, b) => a - b).map((value) => value.toFixed(2));
  console.log(`First question after a cold load: median ${median} s, from ${least} to ${most} (target: within 5)`);
}

async function whileLearning(page) {
  await page.evaluate(() => {
    window.longest = 0;
    const note = (tasks) => (window.longest = Math.max(window.longest, ...tasks.getEntries().map((task) => task.duration)));
    new PerformanceObserver(note).observe({ type: "longtask" });
  });
  await button(page, "Let the computer answer").click();
  const inspector = await page.context().newCDPSession(page);
  for (let batches = 100; batches <= BATCHES; batches += 200) {
    await figureReaches(page, "seen", batches * BATCH);
    const longest = await page.evaluate(() => window.longest);
    await inspector.send("HeapProfiler.collectGarbage");
    const { usedSize } = await inspector.send("Runtime.getHeapUsage");
    const { nodes } = await inspector.send("Memory.getDOMCounters");
    const engine = await page.workers()[0].evaluate(() => self.memory.buffer.byteLength);
    const own = await page.evaluate(() => import("./page.js").then(async (glue) => (await glue.default()).memory.buffer.byteLength));
    const megabytes = (bytes) => `${(bytes / 1e6).toFixed(1)} MB`;
    console.log(
      `After ${batches} batches: engine ${megabytes(engine)}, page ${megabytes(own)}, JavaScript ${megabytes(usedSize)}, ${nodes} nodes;` +
        ` longest main-thread task ${longest ? `${longest} ms` : "under 50 ms"} (target: at most 100)`,
    );
  }
}

console.log(`${cpus().length} × ${cpus()[0].model}`);
weight();
await opening();
await firstQuestion();
for (const data of ["starter-photos", "foggy-photos", "starter-images", "cifar10"].filter(streamOf)) await effects(data);
await withNewBrowser(whileLearning);
host.stop();
