import assert from "node:assert/strict";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { check } from "./looks.mjs";
import { fixture } from "./server.mjs";
import { button, go, visit } from "./support.mjs";

/** Gives each finding of the verdict, and where each line of the chart ends, in points. */
async function figures(page) {
  const found = (await page.locator("#verdict .gaps strong").allInnerTexts()).map(Number.parseFloat);
  const ends = (await page.locator(".series text").allTextContents()).map((label) => [label.replace(/^\d+% /, ""), Number.parseFloat(label)]);
  return { found, ends: Object.fromEntries(ends) };
}

// For each lesson, the two lines that each finding compares.
const FINDINGS = [
  [["in fog", "clear"]],
  [["Norm", "frozen"], ["Tent", "Norm"]],
  [["fast Tent", "Tent"]],
  [["K = 1", "Norm"], ["K = 5", "K = 1"]],
  [["MPC", "entropy"], ["+ DPR", "MPC"], ["+ RMC", "+ DPR"]],
  [["careful", "Norm"], ["20% careless", "Norm"], ["all careless", "Norm"]],
  [["typos", "clean"], ["typos, balanced", "clean, balanced"]],
];

test("the course explains its terms and both papers, and each verdict is what its chart shows", async (t) => {
  const { page, host } = await visit(t);
  await page.goto(`${host.url}#learn`);
  await page.getByRole("heading", { name: "What test-time adaptation is" }).waitFor();
  await check(page, "primer");
  let course = await page.locator("article").innerText();
  for (const [place, pairs] of FINDINGS.entries()) {
    await t.test(`lesson ${place + 1}`, async (subtest) => {
      await page.getByRole("link", { name: `Next: ${place + 1}. ` }).click();
      await page.getByText("Your guess starts the experiment").waitFor();
      await page.locator("article [role=group] button").first().click();
      const holds = await page.locator("#verdict").getAttribute("data-claim-holds");
      const { found, ends } = await figures(page);
      subtest.diagnostic(JSON.stringify({ found, ends }));
      assert.equal(holds, "true");
      assert.equal(found.length, pairs.length);
      pairs.forEach(([one, other], own) => assert.ok(Math.abs(ends[one] - ends[other] - found[own]) <= 1, `${one} against ${other}`));
      const asked = (await page.locator(".arm h4").allInnerTexts()).flatMap((title) => title.match(/\d+% asked/) ?? []);
      assert.ok(new Set(asked).size <= 1, `the runs asked unequally: ${asked}`);
      assert.equal((await page.locator(".arm canvas").count()) > 0, place < 6);
      if ([1, 4].includes(place)) await check(page, `lesson-${place + 1}`);
      course += await page.locator("article").innerText();
    });
  }
  for (const words of [
    "Online Test-Time Adaptation by User Interaction",
    "Stable Test-time Adaptation Framework",
    "Multi-stream Perturbation Consistency",
    "Dynamic Parameters Restoration",
    "Reliable Memory-based Corrector",
  ]) {
    assert.ok(course.includes(words), words);
  }
  await page.getByRole("link", { name: "The two papers, in short" }).click();
  await check(page, "papers");
});

// The stored file stands for what students have. Never remake it: add one for each new format.
test("a result stays when the student leaves in mid-run or reloads, and one of format 1 still opens", async (t) => {
  const { page, host } = await visit(t);
  await page.goto(`${host.url}#learn/3`);
  await button(page, "Pulls ahead").click();
  await go(page, "Saved");
  await page.waitForFunction(() => window.engine.items.length === 480);
  await page.goBack();
  await page.getByText("What happened: Falls far behind.").waitFor();
  const before = await figures(page);
  const read = async () => (await caches.match("lesson/3"))?.text();
  while (!(await page.evaluate(read)));
  await page.reload();
  await page.locator("#verdict").waitFor();
  assert.deepEqual(await figures(page), before);

  const stored = fixture("format-1.browser-lesson");
  if (process.env.DRIFTWISE_NEW_FIXTURES && !existsSync(stored)) writeFileSync(stored, await page.evaluate(read));
  await button(page, "Run it on other items").click();
  while ((await page.evaluate(read)).includes('"seed":0'));
  assert.notDeepEqual(await figures(page), before);
  await page.evaluate(async (json) => (await caches.open("driftwise-lessons")).put("lesson/3", new Response(json)), readFileSync(stored, "utf8"));
  await page.reload();
  await page.getByText("What happened: Falls far behind.").waitFor();
});

test("slow motion walks through a step of each method", async (t) => {
  const { page, host } = await visit(t);
  await page.goto(`${host.url}#learn/slow-motion`);
  const stages = {
    UiTTA: ["Probabilities", "The gate", "The answer", "The loss", "What moved"],
    STAF: ["Probabilities", "Dropout views", "The memory's neighbours", "Restored weights", "What moved"],
  };
  const readings = {};
  for (const [method, titles] of Object.entries(stages)) {
    await button(page, method).click();
    for (const [place, title] of titles.entries()) {
      if (place > 0) await button(page, "Next").click();
      await page.getByRole("heading", { name: `${place + 1} of 5. ${title}` }).waitFor();
      readings[title] = (await page.locator("#stage .reading").allInnerTexts()).map(Number.parseFloat);
      if (title.includes("neighbours")) assert.equal(await page.locator(".neighbours canvas").count(), 6);
    }
  }
  assert.ok(readings["The gate"][0] <= readings["The gate"][1], "the item asked about is not under the gate");
  assert.equal(readings["Dropout views"].length, 6);
  // A tenth of the starter ResNet's 480 adapted values.
  const restored = readings["Restored weights"].reduce((sum, count) => sum + count);
  assert.ok(restored > 25 && restored < 75, `${restored} were restored`);
  assert.ok(readings["What moved"].every((distance) => distance > 0));
});
