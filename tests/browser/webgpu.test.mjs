import assert from "node:assert/strict";
import { test } from "node:test";
import { SOFTWARE_GPU, question, visit } from "./support.mjs";
import { TINY_STREAMS, tinySite } from "./tiny.mjs";
import { defineStartWorker } from "./worker.mjs";

// Runs in the page: two batches in a worker of its own.
async function runInWorker({ stream, config, device }) {
  const call = await window.startWorker();
  const started = await call({ request: "start", stream, config, device, own: false, baselines: [] });
  const commands = [{ command: "step" }, { command: "step" }];
  const { events } = await call({ request: "send", commands, save: false });
  return {
    device: started.device,
    probabilities: events.flatMap((event) => event.items ?? []).flatMap((item) => item.probabilities),
    drift: events.findLast((event) => event.event === "updated").distances_from_source.map(([, distance]) => distance),
  };
}

const largestDifference = (a, b) => Math.max(...a.map((value, place) => Math.abs(value - b[place])));

for (const [stream, method, settings] of [
  [TINY_STREAMS[0], "uitta", { steps: 1, k: 10 }],
  [TINY_STREAMS[1], "staf", {}],
]) {
  test(`WebGPU gives the CPU's results for ${method} on ${stream.modality}`, async (t) => {
    const { page, host } = await visit(t, { args: SOFTWARE_GPU });
    host.tamper = tinySite();
    await page.goto(`${host.url}icon.svg`);
    await page.evaluate(defineStartWorker);
    const config = { method, settings: { ...settings, optimizer: "sgd", lr: 0.05 }, batch: 2, limit: 4 };
    const cpu = await page.evaluate(runInWorker, { stream, config, device: "cpu" });
    const gpu = await page.evaluate(runInWorker, { stream, config, device: "gpu" });

    assert.match(gpu.device, /^gpu/);
    assert.equal(gpu.probabilities.length, 4 * stream.classes.length);
    assert.ok(largestDifference(cpu.probabilities, gpu.probabilities) < 1e-4);
    assert.ok(largestDifference(cpu.drift, gpu.drift) < 0.01 * Math.max(...cpu.drift));
  });
}

const engines = (host) => [...new Set(host.requests.map(({ name }) => name).filter((name) => /^worker.*wasm$/.test(name)))];

test("a browser with no GPU never downloads the engine for one", async (t) => {
  const { page, host } = await visit(t);
  await page.goto(host.url);
  await question(page);
  await page.evaluate(() => navigator.serviceWorker.ready.then(() => {}));
  assert.deepEqual(engines(host), ["worker_bg.wasm"]);
});

test("a browser with a GPU runs on the CPU while the site lacks the engine for one", async (t) => {
  const { page, host } = await visit(t, { args: SOFTWARE_GPU, allowErrors: true });
  host.tamper = (name) => (name === "worker-gpu.js" ? 404 : undefined);
  await page.goto(host.url);
  await question(page);
  await page.getByText("as the engine for GPUs could not be loaded").waitFor();
});
