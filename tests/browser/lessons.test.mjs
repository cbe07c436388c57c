import assert from "node:assert/strict";
import { test } from "node:test";
import { button, visit } from "./support.mjs";

test("each lesson's experiment bears out its claim", async (t) => {
  const { page, host } = await visit(t);
  await page.goto(`${host.url}#learn`);
  for (let lesson = 1; lesson <= 7; lesson += 1) {
    await t.test(`lesson ${lesson}`, async (subtest) => {
      await page.getByRole("link", { name: `${lesson}. ` }).click();
      await page.getByText("Your guess starts the experiment").waitFor();
      await page.locator("article [role=group] button").first().click();
      const holds = await page.locator("#verdict").getAttribute("data-claim-holds");
      const bars = (await page.locator(".bars li").allInnerTexts()).join("; ").replaceAll("\n", " ");
      subtest.diagnostic(bars);
      assert.equal(holds, "true", bars);
    });
  }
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
