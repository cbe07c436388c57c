// `./dev bench browser`: a step of Tent on the browser's CPU, tuned and in plain burn, in turn.

import { cpus } from "node:os";

import { MANIFEST, launch, startHost } from "./support.mjs";
import { defineStartWorker } from "./worker.mjs";

const REPEATS = 5;
// With its two marks, each text is 32 tokens.
const TEXTS = `text\n${`${"the ".repeat(30)}\n`.repeat(64)}`;

// Runs in the page. Gives the seconds of each step, for the tuned operations and for the plain ones.
async function time({ stream, batch, texts, repeats }) {
  const call = await window.startWorker();
  const own = texts ? (await call({ request: "read", stream, names: ["a.csv"] }, [new TextEncoder().encode(texts)])).files : [];
  const config = { method: "tent", batch, source: false };
  await call({ request: "start", stream, config, device: "cpu", own: Boolean(texts), baselines: [] }, own);
  const seconds = [[], []];
  for (let repeat = 0; repeat < 2 + repeats; repeat += 1) {
    for (const plain of [false, true]) {
      await call({ request: "kernels", reference: plain });
      const started = performance.now();
      await call({ request: "send", commands: [{ command: "step" }], save: false });
      seconds[Number(plain)].push((performance.now() - started) / 1e3);
    }
  }
  // The first steps run before the browser has optimised the code.
  return seconds.map((steps) => steps.slice(2).sort((a, b) => a - b));
}

const [host, browser] = [await startHost(), await launch()];
const page = await browser.newPage();
await page.goto(`${host.url}icon.svg`);
await page.evaluate(defineStartWorker);
console.log(`${cpus()[0].model}, Chromium ${browser.version()}, one thread. Seconds a step, as median (least–most).`);
for (const [name, data, batch, texts] of [
  ["DistilBERT, 4 × 32 tokens", "starter-comments", 4, TEXTS],
  ["ResNet-20, batch 32", "cifar10", 32],
]) {
  const stream = MANIFEST.streams.find((offered) => offered.data === data);
  if (!stream) {
    console.log(`${name}: left out, as the site has no ${data}`);
    continue;
  }
  const [tuned, plain] = await page.evaluate(time, { stream, batch, texts, repeats: REPEATS });
  const median = (steps) => steps[(REPEATS - 1) / 2];
  const show = (steps) => `${median(steps).toFixed(3)} (${steps[0].toFixed(3)}–${steps.at(-1).toFixed(3)})`;
  console.log(`${name}: tuned ${show(tuned)}, plain burn ${show(plain)}, ratio ${(median(plain) / median(tuned)).toFixed(2)}`);
}
await browser.close();
host.stop();
