// Accessibility and layout.

import { test } from "node:test";
import { check } from "./looks.mjs";
import { answerTruthfully, button, go, openSettings, pause, question, visit } from "./support.mjs";

test("every view passes axe and fits, narrow and wide, light and dark", async (t) => {
  const { page, host } = await visit(t);
  await page.goto(host.url);
  for (let answers = 0; answers < 4; answers += 1) await answerTruthfully(page);
  await question(page);
  await pause(page);
  await check(page, "round-1");
  await button(page, "No").click();
  await openSettings(page);
  await check(page, "round-2");

  await button(page, "Play").click();
  await button(page, "Noisy comments").click();
  await button(page, "Continue, blurred").click();
  await openSettings(page);
  await answerTruthfully(page);
  await question(page);
  await pause(page);
  await check(page, "comments");

  await go(page, "Saved");
  await check(page, "saved");
  await page.goto(`${page.url().split("#")[0]}#learn/slow-motion`);
  await page.getByRole("heading", { name: "1 of 5" }).waitFor();
  await check(page, "slow-motion");
});
