import assert from "node:assert/strict";
import { test } from "node:test";

import { check } from "./looks.mjs";
import { MANIFEST, button, figure, figureReaches, openSettings, questionGone, setShift, shownQuestion, streamOf, visit } from "./support.mjs";

const skipWithout = (data) => ({
  skip: !process.env.DRIFTWISE_DATA && !streamOf(data) && `the site has no ${data}, as DRIFTWISE_DATA is not set`,
});
const marked = (page) => page.locator(".excerpt mark").textContent();

/** Waits for a question, and gives it as the engine asked it. */
async function asked(page) {
  const id = await shownQuestion(page);
  return page.evaluate((wanted) => window.engine.events.find(({ event, id }) => event === "asked" && id === wanted), id);
}

test("all five noises play on comments, and what they changed is marked", async (t) => {
  const { page, host } = await visit(t);
  await page.goto(`${host.url}?data=starter-comments&shift=synonym:5&batch=2&set.budget=1`);
  await button(page, "Show everything").click();
  const { input, clean } = await asked(page);
  assert.notEqual(input.text, clean.text);
  assert.equal((await page.locator(".subject .comment").textContent()).trim(), input.text);
  assert.ok((await page.locator(".subject mark").count()) > 0);

  await openSettings(page);
  const noises = MANIFEST.catalog.shifts.filter(({ modality }) => modality === "text").map(({ name }) => name);
  assert.deepEqual(noises, ["keyboard", "back_translation", "ocr", "spelling", "synonym"]);
  await page.getByLabel("Who answers").selectOption("simulated");
  for (const name of noises) {
    await setShift(page, name, 5);
    await page.waitForFunction((shift) => {
      const isChanged = ({ event, id, input, clean }) =>
        event === "asked" && window.engine.items[id].domain.startsWith(shift) && input.text !== clean.text;
      return window.engine.events.some(isChanged);
    }, name);
  }
  assert.equal(await page.locator(".notice").count(), 0);
});

test("an answer is shown in its passage, with the other starts to pick from", skipWithout("xquad"), async (t) => {
  const { page, host } = await visit(t, { hasTouch: true, isMobile: true, viewport: { width: 390, height: 720 } });
  await page.goto(host.url);
  await button(page, "Questions on a passage").click();
  await page.getByText("a download of about 66 MB").waitFor();
  assert.ok(!host.requests.some(({ name }) => name.includes("int8")), "it downloaded before a yes");
  await button(page, "Download and start").click();
  const start = await asked(page);
  const [guessed, other] = start.focus.start;
  assert.equal(await page.locator(".excerpt .asked").textContent(), start.input.passage.question);
  assert.equal(await marked(page), guessed.text);

  await page.keyboard.press("n");
  await page.getByRole("heading", { name: "Then where does it start?" }).waitFor();
  const isInFrame = (pin) => pin.offsetWidth > 0 && pin.getBoundingClientRect().bottom <= pin.closest(".comment").getBoundingClientRect().bottom + 2;
  for (const pin of await page.locator(".excerpt .pin").all()) assert.ok(await pin.evaluate(isInFrame), "a pin is out of sight");
  assert.ok(await page.locator(".choices kbd").first().isVisible(), "the buttons lack the pins' numbers");
  await check(page, "passage");
  const afterPin = await page.locator(".excerpt .pin", { hasText: "1" }).evaluate((pin) => pin.nextSibling.textContent);
  assert.ok([...start.input.passage.context].slice(other.start).join("").startsWith(afterPin));
  await button(page, `“${other.text}”`).first().click();
  await questionGone(page, start.id);

  await page.getByRole("heading", { name: "Does the answer end where the marked one does?" }).waitFor();
  await shownQuestion(page);
  await page.keyboard.press("y");
  await figureReaches(page, "drift", 0.001);
  assert.equal(await figure(page, "yours"), 2);
  await page.getByRole("heading", { name: /^Exact answers on/ }).waitFor();
});

test("Tent on passages gets a rival that can answer questions", skipWithout("xquad"), async (t) => {
  const { page, host } = await visit(t);
  await page.goto(`${host.url}?data=xquad&method=tent`);
  await button(page, "Download and start").click();
  await figureReaches(page, "seen", 2);
  assert.equal(new URL(page.url()).searchParams.get("rival"), "pl");
});

test("a word is shown in its sentence, and both rounds teach the tagger", skipWithout("panx"), async (t) => {
  const { page, host } = await visit(t);
  await page.goto(`${host.url}?data=panx`);
  await button(page, "Download and start").click();
  const { id, input, focus, guess, candidates } = await asked(page);
  const { classes } = streamOf("panx");
  assert.equal((await page.locator(".excerpt").textContent()).trim(), input.words.join(" "));
  assert.equal(await marked(page), input.words[focus.word]);
  assert.ok((await page.locator("#question strong").textContent()).startsWith(`${classes[guess.class]} (`));

  await page.keyboard.press("n");
  await page.getByRole("button", { name: new RegExp(`^${classes[candidates[1]]} `) }).click();
  await questionGone(page, id);
  await figureReaches(page, "drift", 0.001);
  const answered = await page.evaluate(() => window.engine.events.find(({ event }) => event === "answered"));
  assert.deepEqual([answered.query, answered.target], [id, candidates[1]]);

  await figureReaches(page, "seen", 12);
  await check(page, "names");
  assert.match(await page.locator(".strip").innerText(), /: an? (person|place|organisation)'s name/);
  assert.doesNotMatch(await page.locator(".strip").innerText(), /[BI]-(PER|ORG|LOC)/);
  const tagged = await page.evaluate(() => window.engine.items.flatMap((item) => item.detail.tags.guesses.map((own) => own.class)));
  const offered = await page.evaluate(() => window.engine.events.flatMap((event) => event.candidates ?? []));
  assert.deepEqual([...tagged, ...offered].filter((tag) => classes[tag].endsWith("MISC")), []);
});
