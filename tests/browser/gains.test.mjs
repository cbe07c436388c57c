// What a truthful visitor's answers are worth. The full run is the measurement that the manual reports.

import assert from "node:assert/strict";
import { test } from "node:test";
import { answerTruthfully, gaps, setShift, visit } from "./support.mjs";

const IS_FULL = Boolean(process.env.DRIFTWISE_FULL);
const ANSWER_MS = IS_FULL ? 3000 : 0;
const mean = (values) => values.reduce((sum, value) => sum + value) / values.length;

/** Gives 30 true answers, and reads the gaps as the last one is given. */
async function teach(page) {
  for (let answers = 0; answers < 30; answers += 1) await Promise.all([answerTruthfully(page), page.waitForTimeout(ANSWER_MS)]);
  const { shown, recounted, margin } = await gaps(page);
  return { answers: shown[0], alone: shown[1], recounted, margin };
}

test(`30 true answers on the opening scenario gain ${IS_FULL ? "10 points " : ""}on no answers`, async (t) => {
  const { page, host } = await visit(t);
  const gains = [];
  for (const seed of IS_FULL ? [0, 1, 2, 3, 4] : [0]) {
    await page.goto(`${host.url}?seed=${seed}`);
    const { answers, alone, recounted, margin } = await teach(page);
    assert.ok(Math.abs(answers - recounted[0]) < 0.06 && Math.abs(alone - recounted[1]) < 0.06, `${[answers, alone]} is not ${recounted}`);
    t.diagnostic(`seed ${seed}: ${answers} ± ${margin} from the answers, and ${alone} without`);
    gains.push(answers);
  }
  // A run's gain varies by about 5 points with the timing of its answers, so one run alone need only be ahead.
  assert.ok(IS_FULL ? mean(gains) >= 10 : gains[0] > 0, `${gains}`);
});

const NEVER_BEHIND = [
  ["foggy-photos"],
  ["starter-photos", "fog", 3],
  ["foggy-photos", "gaussian_noise", 3],
  ["civilcomments-short"],
  ["panx"],
  ["xquad"],
  ["starter-images", "fog", 5],
  ["cifar10", "fog", 5],
];

for (const [data, ...change] of NEVER_BEHIND) {
  const skip = !(IS_FULL && process.env.DRIFTWISE_DATA) && "it takes minutes, and needs DRIFTWISE_DATA";
  test(`true answers are never behind none on ${data}${change.length ? `, nor after a change to ${change[0]}` : ""}`, { skip }, async (t) => {
    const { page, host } = await visit(t);
    await page.goto(`${host.url}?data=${data}`);
    await page.locator(".waiting button.primary, .choices button").first().waitFor();
    if (await page.locator(".waiting button.primary").count()) await page.locator(".waiting button.primary").click();
    for (const shift of change.length ? [null, change] : [null]) {
      if (shift) await setShift(page, ...shift);
      const { answers, alone, margin } = await teach(page);
      t.diagnostic(`${data} ${shift ?? "as it opens"}: ${answers} ± ${margin} from the answers, and ${alone} without`);
      assert.ok(answers >= -margin);
    }
  });
}
