// `./dev bench browser`: Tent and frozen prediction on the browser's CPU, in each way that it can run them, in turn.

import { readFileSync } from "node:fs";
import { cpus } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import { MANIFEST, launch, startHost } from "./support.mjs";
import { defineStartWorker } from "./worker.mjs";

const REPEATS = 9;
// The first steps run before the browser has optimised the code.
const WARM_UP = 3;
// With its two marks, each text is 32 tokens.
const TEXTS = `text\n${`${"the ".repeat(30)}\n`.repeat(64)}`;
const NETWORKS = [
  { name: "DistilBERT, 4 × 32 tokens", data: "starter-comments", batch: 4, texts: TEXTS, onnx: "distilbert.onnx" },
  { name: "ResNet-20, batch 32", data: "cifar10", batch: 32, onnx: "resnet20.onnx" },
];
const ENGINES = [
  { name: "plain burn", isPlain: true },
  { name: "without products.wasm", blocks: "products.js" },
  { name: "one thread" },
  { name: "all threads", isolated: true },
  { name: "ONNX Runtime Web, one thread", isOnnx: true },
  { name: "ONNX Runtime Web, all threads", isOnnx: true, isolated: true },
];

// These two run in the page, and define `step`.
async function startOurs({ stream, method, batch, texts, isPlain }) {
  const call = await window.startWorker();
  const read = { request: "read", stream, names: ["a.csv"], classes: stream.classes };
  const own = texts ? (await call(read, [new TextEncoder().encode(texts)])).files : [];
  const config = { method, batch, source: false };
  await call({ request: "start", stream, config, device: "cpu", own: Boolean(texts), baselines: [] }, own);
  await call({ request: "kernels", reference: Boolean(isPlain) });
  window.step = () => call({ request: "send", commands: [{ command: "step" }], save: false });
}

async function startOnnx({ onnx, texts, batch }) {
  const ort = await import(new URL("onnx/node_modules/onnxruntime-web/dist/ort.wasm.min.mjs", location).href);
  ort.env.wasm.numThreads = crossOriginIsolated ? navigator.hardwareConcurrency : 1;
  const session = await ort.InferenceSession.create(`onnx/${onnx}`);
  const input = texts
    ? new ort.Tensor(new BigInt64Array(batch * 32).fill(1996n), [batch, 32])
    : new ort.Tensor(Float32Array.from({ length: batch * 3072 }, Math.random), [batch, 3, 32, 32]);
  window.step = () => session.run({ [session.inputNames[0]]: input });
}

async function timeStep() {
  const started = performance.now();
  await window.step();
  return performance.now() - started;
}

async function open(browser, engine, work) {
  const [host, page] = [await startHost(engine), await browser.newPage()];
  host.tamper = (name) => {
    if (name.startsWith("onnx/")) return readFileSync(join(process.env.DRIFTWISE_ONNX, name.slice(5)));
    return name === engine.blocks ? 404 : { "blank.html": "<!doctype html>" }[name];
  };
  await page.goto(`${host.url}blank.html`);
  await page.evaluate(defineStartWorker);
  await page.evaluate(engine.isOnnx ? startOnnx : startOurs, { ...work, ...engine });
  return { name: engine.name, host, page, times: [] };
}

const browser = await launch();
console.log(`${cpus().length} × ${cpus()[0].model}, Chromium ${browser.version()}. Milliseconds a batch, as median (least–most).`);
for (const network of NETWORKS) {
  const stream = MANIFEST.streams.find((offered) => offered.data === network.data);
  if (!stream) console.log(`${network.name}: left out, as the site has no ${network.data}`);
  for (const method of stream ? ["tent", "source"] : []) {
    const sides = [];
    for (const engine of ENGINES.filter(({ isOnnx }) => !isOnnx || method === "source")) {
      sides.push(await open(browser, engine, { ...network, stream, method }));
    }
    for (let repeat = 0; repeat < WARM_UP + REPEATS; repeat += 1) {
      for (const { page, times } of sides) {
        // The last side's threads may still be spinning.
        await sleep(200);
        times.push(await page.evaluate(timeStep));
      }
    }
    console.log(`${network.name}, ${method}`);
    for (const { name, host, page, times } of sides) {
      const sorted = times.slice(WARM_UP).toSorted((a, b) => a - b).map(Math.round);
      console.log(`  ${name}: ${sorted[(REPEATS - 1) / 2]} (${sorted[0]}–${sorted.at(-1)})`);
      await page.close();
      host.stop();
    }
  }
}
await browser.close();
