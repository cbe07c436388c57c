// The matrix products that the engine hands to `products.js`.

import assert from "node:assert/strict";
import { test } from "node:test";

import { launch, startHost } from "./support.mjs";

// Runs in a worker. Gives each product's largest error and its sum, or null for one that is left to the engine.
async function multiplyAll(address) {
  const multiply = await (await import(address)).openProducts();
  const values = (count, seed) => Float32Array.from({ length: count }, (_, place) => Math.sin(seed * place + seed));
  const results = [];
  for (const [rows, depth, columns, isTransposed, hasBias] of [
    [1, 768, 96, true, true],
    [7, 388, 192, false, false],
    [259, 64, 1024, true, true],
    [5, 1028, 64, false, true],
    [4, 1028, 72, false, true],
    [4, 1027, 64, true, true],
  ]) {
    const [left, right, bias] = [values(rows * depth, 1), values(depth * columns, 2), values(hasBias ? columns : 0, 3)];
    const out = new Float32Array(rows * columns);
    let [isDone, error] = [false, 0];
    // Many rounds, with pauses, let the helpers start and take part.
    for (let round = 0; round < 30; round += 1) {
      isDone = multiply(left, right, bias, out.fill(NaN), depth, isTransposed);
      await new Promise((resolve) => setTimeout(resolve, 5));
    }
    for (let place = 0; place < out.length; place += 1) {
      const [row, column] = [Math.floor(place / columns), place % columns];
      let sum = bias[column] ?? 0;
      for (let step = 0; step < depth; step += 1) {
        sum += left[row * depth + step] * right[isTransposed ? column * depth + step : step * columns + column];
      }
      error = Math.max(error, Math.abs(sum - out[place]));
    }
    results.push(isDone ? { error, sum: out.reduce((a, b) => a + b) } : null);
  }
  postMessage(results);
}

test("products are right in either module, and the same on any number of threads", async (t) => {
  const browser = await launch();
  t.after(() => browser.close());
  const found = async (isolated, missing) => {
    const [host, page] = [await startHost({ isolated }), await browser.newPage()];
    t.after(host.stop);
    const script = `Object.defineProperty(navigator, "hardwareConcurrency", { value: 3 }); (${multiplyAll})("./products.js")`;
    host.tamper = (name) => (name === missing ? 404 : { "blank.html": "<!doctype html>", "trial.js": script }[name]);
    await page.goto(`${host.url}blank.html`);
    const results = await page.evaluate(
      () =>
        new Promise((resolve, reject) => {
          Object.assign(new Worker("trial.js", { type: "module" }), { onmessage: ({ data }) => resolve(data), onerror: reject });
        }),
    );
    assert.deepEqual(results.map((own) => own && own.error < 1e-4), [true, true, true, true, null, null]);
    assert.equal(page.workers().length, isolated ? 3 : 1);
    return results;
  };
  const [alone, threaded, plain] = [await found(false), await found(true), await found(true, "products-relaxed.wasm")];
  assert.deepEqual(threaded, alone);
  assert.notDeepEqual(plain, alone);
});
