// Checks a view with axe, narrow and wide, light and dark. With DRIFTWISE_SCREENSHOTS set to a folder, it saves what it saw.

import assert from "node:assert/strict";
import axe from "axe-core";

const LOOKS = [375, 1280].flatMap((width) => ["light", "dark"].map((colorScheme) => ({ width, colorScheme })));

export async function check(page, name) {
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
