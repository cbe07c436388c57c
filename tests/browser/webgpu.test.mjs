import assert from "node:assert/strict";
import { test } from "node:test";
import { SOFTWARE_GPU, visit } from "./support.mjs";
import { TINY_STREAMS, tinySite } from "./tiny.mjs";
import { defineStartWorker } from "./worker.mjs";

// Runs in the page: two batches in a worker of its own.
async function runInWorker({ stream, config, device }) {
  const call = await window.startWorker();
  const started = await call({ request: "start", stream, config, device, own: false, rivals: [] });
  const commands = [{ command: "predict" }, { command: "predict" }, { command: "learn" }];
  const { events } = await call({ request: "send", commands, save: false });
  return {
    device: started.device,
    probabilities: events.flatMap((event) => event.items ?? []).flatMap((item) => item.probabilities),
    drift: events.findLast((event) => event.event === "learned").drift.map(([, distance]) => distance),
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
