import assert from "node:assert/strict";
import { test } from "node:test";

import { MANIFEST, QUICK, answerTruthfully, figure, figureReaches, setShift, visit } from "./support.mjs";

test("every baseline that learns does so on the page, and those that ask can be answered", async (t) => {
  const { page, host } = await visit(t);
  for (const method of ["eta", "eata", "rdumb", "sar", "cotta", "roid", "cmf", "rotta", "deyo", "uitta", "oal", "bitta", "simatta", "eatta"]) {
    await page.goto(`${host.url}?data=starter-images&method=${method}&shift=contrast:1&batch=8&set.reset_below=0`);
    if (MANIFEST.catalog.methods.find(({ name }) => name === method).asks) {
      await answerTruthfully(page);
      await figureReaches(page, "yours", 1);
    }
    await figureReaches(page, "drift", 0.001);
    assert.equal(await page.locator(".notice").count(), 0, method);
  }
});

test("the baselines that keep no weights predict on the page", async (t) => {
  const { page, host } = await visit(t);
  for (const method of ["augment", "memo", "lame", "t3a"]) {
    await page.goto(`${host.url}?data=starter-images&method=${method}&shift=contrast:1&batch=8`);
    await figureReaches(page, "seen", 16);
    assert.equal(await page.locator(".notice").count(), 0, method);
  }
});

test("the guard is silent until it has enough checks, and takes over from a method that collapses", async (t) => {
  const { page, host } = await visit(t);
  await page.goto(`${host.url}?data=starter-images&method=tent&shift=clean&set.lr=1&set.guard=0.5&user=simulated`);
  const first = await page.waitForFunction(() => document.getElementById("guard")?.innerText);
  assert.ok((await first.jsonValue()).match(/By (\d+) spot checks.* right \d+% \(\d+ to \d+\)/)[1] >= 20);
  await page.locator("#alert", { hasText: "the original model took over" }).waitFor();
  const seen = await figure(page, "seen");
  await figureReaches(page, "seen", seen + 16);
  const served = await page.evaluate((start) => window.engine.items.slice(start, start + 16), seen);
  assert.deepEqual(served.map((item) => item.guess.class), served.map((item) => item.source.class));
});

test("the guard says when the input drifts", async (t) => {
  const { page, host } = await visit(t);
  await page.goto(`${host.url}?${QUICK}&shift=clean&batch=100&user=simulated`);
  await figureReaches(page, "seen", 300);
  assert.equal(await page.locator("#alert").innerText(), "");
  await setShift(page, "fog", 5);
  await page.locator("#alert", { hasText: "its input had changed" }).waitFor();
});

test("every corruption runs on the page, and frost says that it is generated", async (t) => {
  const { page, host } = await visit(t);
  await page.goto(`${host.url}?data=starter-images&method=norm&batch=2`);
  await figureReaches(page, "seen", 2);
  for (const { name } of MANIFEST.catalog.shifts.filter(({ modality }) => modality === "image")) {
    await page.getByLabel("Add", { exact: true }).selectOption(name);
    await page.waitForFunction((shift) => window.engine.items.at(-1).domain.startsWith(shift), name);
  }
  assert.equal(await page.locator('option[value="frost"]').innerText(), "frost (generated texture)");
  assert.ok((await figure(page, "seen")) >= 2 * 22);
});
