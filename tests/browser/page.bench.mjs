// `./dev bench page`: the page's weight, wait, responsiveness and memory, on the CPU fallback.

import { readFileSync } from "node:fs";
import { cpus } from "node:os";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { SITE, button, figureReaches, launch, startHost } from "./support.mjs";

const COLD_LOADS = 5;
const BATCHES = 500;
const BATCH = 16;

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

function weight() {
  const kilobytes = (...names) => Math.round(names.reduce((sum, name) => sum + gzipSync(readFileSync(join(SITE, name))).length, 0) / 1e3);
  const page = kilobytes("index.html", "base.css", "play.css", "learn.css", "icon.svg", "page.js", "page_bg.wasm", "streams.json");
  console.log(`To paint the whole interface: ${page} kB gzipped (target: at most 1000)`);
  console.log(`The engine, which loads beside it: ${kilobytes("worker.js", "worker_bg.wasm")} kB gzipped (target: at most 2500)`);
  console.log(`The engine for a browser with a GPU: ${kilobytes("worker-gpu.js", "worker-gpu_bg.wasm")} kB gzipped`);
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
  await button(page, "Let a simulated user take over").click();
  const inspector = await page.context().newCDPSession(page);
  for (let batches = 100; batches <= BATCHES; batches += 100) {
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
await firstQuestion();
await withNewBrowser(whileLearning);
host.stop();
