import assert from "node:assert/strict";
import { test } from "node:test";
import {
  MANIFEST,
  answerTruthfully,
  button,
  downloadedAnswers,
  figure,
  figureReaches,
  openSettings,
  question,
  questionGone,
  scriptedVisit,
  visit,
} from "./support.mjs";

const picture = (page) => page.locator(".subject canvas").evaluate((canvas) => canvas.toDataURL());

test("on images, both rounds by keyboard change the weights", async (t) => {
  const { page, host } = await visit(t);
  await page.goto(host.url);
  const first = await question(page);
  await figureReaches(page, "seen", 48);
  assert.equal(await figure(page, "drift"), 0, "the weights moved with no answers");

  const shifted = await picture(page);
  await page.keyboard.down("c");
  await page.getByRole("img", { name: "The original image" }).waitFor();
  assert.notEqual(await picture(page), shifted);
  await page.keyboard.up("c");

  await page.keyboard.press("n");
  await button(page, "None of these").waitFor();
  const picked = await page.locator('.choices [aria-keyshortcuts="2"]').innerText();
  await page.keyboard.press("2");
  await questionGone(page, first.id);
  await figureReaches(page, "drift", 0.001);
  await page.keyboard.press("y");

  await openSettings(page);
  const pick = MANIFEST.streams[0].classes.indexOf(picked.slice(1).trim());
  assert.deepEqual((await downloadedAnswers(page)).map((answer) => answer.replies), [["no", { pick }], ["yes"]]);
});

test("on comments, a warning comes first, and both rounds by keyboard change the weights", async (t) => {
  const { page, host } = await visit(t);
  await page.goto(`${host.url}?data=starter-comments&shift=keyboard:1`);
  await page.getByRole("heading", { name: "Comments can be offensive" }).waitFor();
  assert.ok(!host.requests.some(({ name }) => name.includes("int8")), "it downloaded before consent");
  await button(page, "Continue, blurred").click();

  const first = await question(page);
  const clean = await page.evaluate(() => window.engine.events.find((event) => event.event === "asked").clean.text);
  const changed = [...first.input].filter((letter, place) => letter !== clean[place]).join("");
  assert.equal((await page.locator(".subject mark").allTextContents()).join(""), changed);
  assert.equal(await figure(page, "drift"), 0);
  await page.keyboard.press("n");
  await questionGone(page, first.id);
  await figureReaches(page, "drift", 0.001);

  const classes = MANIFEST.streams.find((stream) => stream.data === "starter-comments").classes;
  while ((await question(page)).label !== 1) await answerTruthfully(page, classes);
  assert.equal(await page.locator(".subject .veiled").count(), 1);
  await button(page, "May be offensive. Show it").click();
  await page.locator(".subject .veiled").waitFor({ state: "detached" });

  await page.getByRole("heading", { name: "Balanced accuracy" }).waitFor();
  await openSettings(page);
  assert.deepEqual((await downloadedAnswers(page))[0].replies, ["no", { pick: 1 - first.guess.class }]);
});

test("by touch, an undone or skipped answer teaches nothing", async (t) => {
  const { page, host } = await visit(t, { hasTouch: true, viewport: { width: 375, height: 720 } });
  await page.goto(host.url);
  const { id } = await question(page);
  await button(page, "Pause").tap();
  await button(page, "Yes").tap();
  await figureReaches(page, "yours", 1);
  await button(page, "Undo").tap();
  await page.locator(`#question[data-item="${id}"]`).waitFor();
  await button(page, "Skip").tap();
  await button(page, "Play").tap();
  await page.waitForFunction(() => window.engine.events.some((event) => event.event === "closed"));
  await figureReaches(page, "seen", (await figure(page, "seen")) + 32);
  assert.deepEqual([await figure(page, "yours"), await figure(page, "drift")], [0, 0]);
});

test("the set-up changes while it runs, and a simulated user takes over", async (t) => {
  const { page, host } = await visit(t);
  await page.goto(host.url);
  await answerTruthfully(page);
  await button(page, "Let a simulated user take over").click();
  await figureReaches(page, "simulated", 10);
  assert.equal(await figure(page, "yours"), 1);

  await openSettings(page);
  await page.getByLabel("lr", { exact: true }).fill("-1");
  await page.keyboard.press("Enter");
  await page.getByText("Not used: it must be a number from 0 to 10.").waitFor();
  await page.getByLabel("params").selectOption("adapter");
  await page.getByText("needs a model with an adapter").waitFor();
  await page.waitForFunction(() => document.getElementById("set-params").value === "head");

  const before = await figure(page, "seen");
  await page.getByLabel("Shift", { exact: true }).selectOption("fog");
  await page.getByLabel("Severity").selectOption("2");
  await page.getByLabel("Method", { exact: true }).selectOption("staf");
  await page.getByText("This method asks no questions").waitFor();
  await page.waitForFunction(() => window.engine.items.at(-1).domain.startsWith("fog:2"));
  await page.locator(".chart text", { hasText: "fog 2" }).waitFor();
  assert.ok((await figure(page, "seen")) > before, "the run started again");
  assert.match(page.url(), /shift=fog:2&method=staf&rival=tent/);

  await button(page, "Pause").click();
  await button(page, "Reset").click();
  await button(page, "Step").click();
  await figureReaches(page, "seen", 16);
  assert.deepEqual([await figure(page, "seen"), await figure(page, "yours")], [16, 0]);
  await page.getByText("too few items to tell").first().waitFor();
});

test("30 true answers gain 10 points on the frozen model and 5 on no answers", async (t) => {
  const { page, host } = await visit(t);
  const seeds = process.env.DRIFTWISE_FULL ? [0, 1, 2, 3, 4] : [0];
  const gaps = [];
  for (const seed of seeds) {
    const { shown, recounted } = await scriptedVisit(page, host.url, seed);
    shown.forEach((gap, place) => assert.ok(Math.abs(gap - recounted[place]) < 0.06, `${gap} is not ${recounted[place]}`));
    gaps.push(shown);
    if (process.env.DRIFTWISE_SCREENSHOTS && seed === 0) {
      await page.screenshot({ path: `${process.env.DRIFTWISE_SCREENSHOTS}/readme.png`, clip: { x: 140, y: 0, width: 1160, height: 840 } });
    }
  }
  const [frozen, unanswered] = [0, 1].map((place) => gaps.reduce((sum, gap) => sum + gap[place], 0) / gaps.length);
  t.diagnostic(`gaps ${JSON.stringify(gaps)}, with means ${frozen} and ${unanswered}`);
  assert.ok(frozen >= 10 && unanswered >= 5);
  assert.equal(await page.getByText("clearly ahead").count(), 2);
});

test("a gap between equals is said to be within noise", async (t) => {
  const { page, host } = await visit(t);
  await page.goto(host.url);
  await figureReaches(page, "seen", 48);
  assert.match(await page.locator("#gap-rival").innerText(), /\+0\.0[^]*still within noise/);
});
