// Accessibility and layout.

import { test } from "node:test";
import { check } from "./looks.mjs";
import { answerTruthfully, button, figureReaches, openSettings, question, visit } from "./support.mjs";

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
