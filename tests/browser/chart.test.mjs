// The chart, its verdicts and the downloaded result all say the same, also after a change in mid-run.

import assert from "node:assert/strict";
import { test } from "node:test";
import { QUICK, answerTruthfully, button, download, figure, figureReaches, gaps, openSettings, pause, setShift, visit } from "./support.mjs";

const labels = (page) => page.locator(".series text").allTextContents();
const ends = (page, selector) =>
  page.locator(`${selector} polyline`).evaluate(({ points }) => [points[0].x, points[points.length - 1].x]);

test("each change is marked, an old rival keeps its line and name, and the file agrees with the screen", async (t) => {
  const { page, host } = await visit(t);
  await page.goto(`${host.url}?${QUICK}&batch=16`);
  await answerTruthfully(page);
  await button(page, "Let the computer answer").click();
  await figureReaches(page, "seen", 96);
  await pause(page);
  const { shown, recounted } = await gaps(page);
  shown.forEach((gap, place) => assert.ok(Math.abs(gap - recounted[place]) < 0.06, `${gap} is not ${recounted[place]}`));
  assert.match(await page.locator(".race .gaps li").first().innerText(), /points from the answers/);
  assert.deepEqual([await figure(page, "yours"), (await figure(page, "simulated")) > 10], [1, true]);

  await openSettings(page);
  const unanswered = (await labels(page)).find((label) => label.endsWith("no answers"));
  await page.getByLabel("Rival").selectOption("norm");
  await page.locator("#gap-rival", { hasText: "against Norm since the change: too few items to tell" }).waitFor();
  assert.ok(!(await labels(page)).some((label) => label.endsWith("Norm")), "Norm has a line before it has run");
  await button(page, "Play").click();
  await figureReaches(page, "seen", (await figure(page, "seen")) + 64);
  await setShift(page, "fog", 2);
  await page.locator(".chart text", { hasText: "fog, level 2" }).waitFor();
  await figureReaches(page, "seen", (await figure(page, "seen")) + 64);
  await pause(page);
  assert.equal(await page.locator(".series.retired text").textContent(), unanswered);
  assert.ok((await ends(page, ".series.retired"))[1] < (await ends(page, ".series.method-norm"))[0]);
  for (const mark of ["computer", "rival: Norm"]) assert.equal(await page.locator(".chart text.tick", { hasText: mark }).count(), 1, mark);

  const { chart, notes, samples } = JSON.parse(await download(page, "Download result"));
  const shownScore = async (name) => Number.parseFloat((await labels(page)).find((label) => label.endsWith(name)));
  for (const [name, score] of [["with answers", chart.method], ["original", chart.frozen], ["Norm", chart.rival.score]]) {
    assert.ok(Math.abs((await shownScore(name)) - 100 * score) <= 0.5, name);
  }
  const norm = await page.evaluate((last) => window.engine.items.slice(-last).filter((item) => item.baselines[0].class === item.label).length / last, chart.rival.last);
  assert.ok(Math.abs(norm - chart.rival.score) < 1e-9 && chart.rival.last < chart.last);
  assert.ok(samples === (await figure(page, "seen")) && notes.some((note) => note.includes("`chart`")));
});

test("another method has a chart of its own, and the first one's run comes back with it", async (t) => {
  const { page, host } = await visit(t);
  await page.goto(`${host.url}?data=starter-images&method=uitta&shift=fog:5`);
  await answerTruthfully(page);
  await figureReaches(page, "seen", 48);
  await openSettings(page);
  await page.getByLabel("Method", { exact: true }).selectOption("source");
  await page.getByText("This method asks no questions").waitFor();
  await page.locator("#gap-frozen", { hasText: /^\+0\.0 .*may be chance/ }).waitFor();

  await page.getByLabel("Method", { exact: true }).selectOption("uitta");
  await figureReaches(page, "yours", 1);
  await page.locator(".series text", { hasText: "no answers" }).waitFor();
  assert.ok((await figure(page, "drift")) > 0);
});

test("a setting that is refused leaves the run as it was, and a step plays one batch", async (t) => {
  const { page, host } = await visit(t);
  await page.goto(`${host.url}?${QUICK}`);
  await answerTruthfully(page);
  await openSettings(page);
  await page.getByLabel("lr", { exact: true }).fill("-1");
  await page.keyboard.press("Enter");
  await page.getByText("Not used: it must be a number from 0 to 10.").waitFor();
  await page.getByLabel("params").selectOption("adapter");
  await page.getByText("needs a model with an adapter").waitFor();
  await button(page, "Go back").click();
  await figureReaches(page, "yours", 1);
  assert.equal(await page.getByLabel("params").inputValue(), "all");

  await pause(page);
  await button(page, "Reset").click();
  await button(page, "Step").click();
  await figureReaches(page, "seen", 8);
  assert.deepEqual([await figure(page, "seen"), await figure(page, "yours")], [8, 0]);
  await page.getByText("too few items to tell").first().waitFor();
});
