// The page in the system's own Firefox, which Playwright drives through WebDriver BiDi.

import assert from "node:assert/strict";
import { test } from "node:test";
import { firefox } from "playwright-core";
import { answerTruthfully, button, figure, figureReaches, go, newPage, onPath, question, startHost } from "./support.mjs";

test("in Firefox it plays, resumes, teaches a lesson and works offline", async (t) => {
  const executablePath = process.env.FIREFOX ?? onPath("firefox-esr") ?? onPath("firefox");
  const [host, browser] = [await startHost(), await firefox.launch({ channel: "moz-firefox", executablePath })];
  t.after(() => (host.stop(), browser.close()));
  // Firefox can't emulate these.
  const [page, errors] = [await newPage(browser, { colorScheme: null, contrast: null, forcedColors: null, reducedMotion: null }), []];
  page.on("pageerror", (error) => errors.push(error.message));
  await page.goto(host.url);
  for (let answers = 0; answers < 3; answers += 1) await page.locator(`#effect[data-item="${(await answerTruthfully(page)).id}"]`).waitFor();
  await question(page);
  assert.ok((await figure(page, "drift")) > 0 && (await page.locator("#map .mark canvas").count()) > 24);
  const stroke = await page.locator(".series.method-thrift polyline").first().evaluate((line) => getComputedStyle(line).stroke);
  assert.equal(stroke, "rgb(156, 31, 168)");
  if (process.env.DRIFTWISE_SCREENSHOTS) await page.screenshot({ path: `${process.env.DRIFTWISE_SCREENSHOTS}/firefox.png` });

  await page.waitForFunction(() => navigator.serviceWorker.controller);
  host.stop();
  await page.reload();
  await figureReaches(page, "yours", 3);
  await go(page, "Learn");
  await page.getByRole("link", { name: "3. " }).click();
  await button(page, "Falls far behind").click();
  await page.getByText("You guessed it").waitFor();
  assert.deepEqual(errors, []);
});
