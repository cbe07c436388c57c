// The page in the system's own Firefox. Playwright drives only a build of its own, so this uses Puppeteer.

import assert from "node:assert/strict";
import { test } from "node:test";
import { launch } from "puppeteer-core";
import { TIMEOUT_MS, onPath, startHost } from "./support.mjs";

test("in Firefox it plays, resumes, teaches a lesson and works offline", async (t) => {
  const executablePath = process.env.FIREFOX ?? onPath("firefox-esr") ?? onPath("firefox");
  const defaultViewport = { width: 1280, height: 800 };
  const host = await startHost();
  t.after(host.stop);
  const browser = await launch({ browser: "firefox", executablePath, defaultViewport, timeout: TIMEOUT_MS, protocolTimeout: TIMEOUT_MS });
  t.after(() => browser.close());
  const [page, errors] = [await browser.newPage(), []];
  page.setDefaultTimeout(TIMEOUT_MS);
  page.on("pageerror", (error) => errors.push(error.message));
  const press = (label) => page.locator(`button:not([aria-disabled])::-p-text(${label})`).click();

  await page.goto(host.url);
  await page.waitForSelector(".choices button:not([aria-disabled])");
  for (const [answers, keys] of ["y", "n1", "y"].entries()) {
    await page.waitForSelector(".choices button:not([aria-disabled])");
    const id = await page.$eval("#question", (question) => question.dataset.item);
    await page.keyboard.type(keys, { delay: 50 });
    await page.waitForSelector(`#effect[data-item="${id}"]`);
    assert.equal(await page.$eval("#yours", (count) => count.textContent), `${answers + 1}`);
  }
  await page.waitForFunction(() => document.querySelectorAll("#map .mark canvas").length > 56);
  assert.equal(await page.$eval(".series.method-thrift polyline", (line) => getComputedStyle(line).stroke), "rgb(156, 31, 168)");
  if (process.env.DRIFTWISE_SCREENSHOTS) await page.screenshot({ path: `${process.env.DRIFTWISE_SCREENSHOTS}/firefox.png` });

  await page.waitForFunction(() => navigator.serviceWorker.controller);
  host.stop();
  await page.goto(host.url);
  await page.waitForFunction(() => document.getElementById("yours")?.textContent === "3" && document.querySelector(".choices button"));
  await page.evaluate(() => (location.hash = "learn/3"));
  await press("Falls far behind");
  await page.waitForSelector("::-p-text(You guessed it)");
  assert.deepEqual(errors, []);
});
