// No run takes another's place, and whatever leaves or deletes one can be undone.

import assert from "node:assert/strict";
import { test } from "node:test";
import { QUICK, button, figureReaches, go, question, sayYes, setShift, shownQuestion, visit } from "./support.mjs";

const hasAnswers = (page, count) => page.waitForFunction((text) => document.getElementById("yours")?.textContent === text && document.querySelector(".choices button"), `${count}`);

/** Gives how many answers each saved run has, of those that have any. */
async function savedAnswers(page) {
  await go(page, "Saved");
  const rows = await page.locator("#runs li").allInnerTexts();
  return rows.map((row) => Number(row.match(/(\d+) answers?/)[1])).filter(Boolean).sort();
}

async function teach(page, count) {
  let id;
  for (let answers = 0; answers < count; answers += 1) id = await sayYes(page);
  await page.locator(`#effect[data-item="${id}"]`).waitFor();
  await shownQuestion(page);
}

test("a changed run is found again from its card and from the plain address, and a reset can be undone", async (t) => {
  const { page, host } = await visit(t);
  await page.goto(host.url);
  await teach(page, 1);
  await setShift(page, "snow", 1);
  await teach(page, 1);
  await button(page, "Fog and noise").click();
  await hasAnswers(page, 0);
  await button(page, "Real photos").click();
  await hasAnswers(page, 2);
  await teach(page, 1);

  const other = await page.context().newPage();
  await page.close();
  await other.goto(host.url);
  await hasAnswers(other, 3);
  assert.match(other.url(), /shift=snow:1/);
  await button(other, "Reset").click();
  await hasAnswers(other, 0);
  await button(other, "Go back").click();
  await hasAnswers(other, 3);
  await question(other);
  await figureReaches(other, "drift", 0.001);
});

test("two tabs and a friend's link each keep a run of their own", async (t) => {
  const { page, host } = await visit(t);
  await page.goto(`${host.url}?${QUICK}`);
  await teach(page, 1);
  const second = await page.context().newPage();
  await second.goto(page.url());
  await hasAnswers(second, 1);
  await teach(second, 3);
  await teach(page, 1);
  await page.reload();
  await hasAnswers(page, 2);
  await second.reload();
  await hasAnswers(second, 4);

  await second.goto(`${host.url}?${QUICK}&shift=fog:2`);
  await teach(second, 1);
  await setShift(second, "rotate", 5);
  await teach(second, 2);
  assert.equal(second.url(), page.url());
  assert.deepEqual((await savedAnswers(second)).filter((count) => count > 1), [2, 3, 4]);
  await second.locator("#runs li", { hasText: "4 answers" }).getByText("Open", { exact: true }).click();
  await hasAnswers(second, 4);
});

test("a deleted run can be brought back, and is otherwise gone by the next visit", async (t) => {
  const { page, host } = await visit(t);
  await page.goto(`${host.url}?${QUICK}`);
  await teach(page, 2);
  assert.deepEqual(await savedAnswers(page), [2]);
  for (const name of ["Delete", "Forget my runs and files"]) {
    await button(page, name).last().click();
    await page.locator("#runs li", { hasText: "2 answers" }).waitFor({ state: "detached" });
    await button(page, "Go back").click();
    await page.locator("#runs li", { hasText: "2 answers" }).waitFor();
  }
  await button(page, "Forget my runs and files").click();
  await page.reload();
  await page.waitForFunction(() => document.getElementById("device")?.textContent);
  assert.equal(await page.evaluate(async () => (await (await caches.open("driftwise-runs")).keys()).length), 0);
});

test("a damaged run is named and left as it is", async (t) => {
  const { page, host } = await visit(t);
  await page.goto(`${host.url}?${QUICK}`);
  await teach(page, 1);
  await page.goto(`${host.url}icon.svg`);
  const key = await page.evaluate(async () => {
    const cache = await caches.open("driftwise-runs");
    const [own] = await cache.keys();
    await cache.put(own, new Response((await (await cache.match(own)).blob()).slice(0, -10)));
    return own.url;
  });
  const size = () => page.evaluate(async (own) => (await (await caches.match(own)).blob()).size, key);
  const before = await size();
  await page.goto(host.url);
  await page.getByText("Your saved run could not be opened").waitFor();
  await teach(page, 1);
  assert.equal(await size(), before);
});
