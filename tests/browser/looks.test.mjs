// Accessibility and layout. With DRIFTWISE_SCREENSHOTS set to a folder, it also saves what it saw.

import assert from "node:assert/strict";
import { test } from "node:test";
import axe from "axe-core";
import { answerTruthfully, button, figureReaches, openSettings, question, visit } from "./support.mjs";

const LOOKS = [375, 1440].flatMap((width) => ["light", "dark"].map((colorScheme) => ({ width, colorScheme })));

async function check(page, name) {
  await page.evaluate(axe.source);
  for (const { width, colorScheme } of LOOKS) {
    await page.setViewportSize({ width, height: width > 400 ? 900 : 720 });
    await page.emulateMedia({ colorScheme });
    const place = `${name}-${width}-${colorScheme}`;
    if (process.env.DRIFTWISE_SCREENSHOTS) {
      await page.screenshot({ path: `${process.env.DRIFTWISE_SCREENSHOTS}/${place}.png`, fullPage: true });
    }
    const { violations } = await page.evaluate(() => window.axe.run());
    const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
    assert.deepEqual(serious.map(({ id, nodes }) => `${id}: ${nodes[0].html}`), [], place);
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${place} scrolls sideways`);
  }
}

test("every view passes axe and fits, narrow and wide, light and dark", async (t) => {
  const { page, host } = await visit(t);
  await page.goto(host.url);
  for (let answers = 0; answers < 4; answers += 1) await answerTruthfully(page);
  await figureReaches(page, "seen", 128);
  await question(page);
  await button(page, "Pause").click();
  await check(page, "round-1");
  await button(page, "No").click();
  await openSettings(page);
  await check(page, "round-2");

  await button(page, "Play").click();
  await page.getByLabel("Data", { exact: true }).selectOption("starter-comments");
  await button(page, "Continue, blurred").click();
  await openSettings(page);
  await question(page);
  await button(page, "Pause").click();
  await check(page, "comments");

  await page.getByRole("link", { name: "Your own" }).click();
  await check(page, "own");
  await page.getByRole("link", { name: "Learn" }).click();
  await button(page, "Over 30 points").click();
  await page.locator("#verdict").waitFor();
  await check(page, "lesson");
  await page.getByRole("link", { name: "slow motion" }).click();
  await page.getByRole("heading", { name: "1 of 5" }).waitFor();
  await check(page, "slow-motion");
});
