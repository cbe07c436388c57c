// Arriving, answering, and seeing what an answer did.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  MANIFEST,
  QUICK,
  answerTruthfully,
  button,
  download,
  downloadedAnswers,
  figure,
  figureReaches,
  openSettings,
  pause,
  question,
  questionGone,
  sayYes,
  setShift,
  shownQuestion,
  streamOf,
  visit,
} from "./support.mjs";

const PHONE = { hasTouch: true, isMobile: true, viewport: { width: 390, height: 720 } };
const picture = (page, selector) => page.locator(selector).evaluate((canvas) => canvas.toDataURL());
const isInView = (page, selector) =>
  page.locator(selector).evaluate((element) => element.getBoundingClientRect().top >= 0 && element.getBoundingClientRect().bottom <= innerHeight);
const best = (probabilities) => probabilities.indexOf(Math.max(...probabilities));

test("the first screen tells the story, and an answer moves the bars, the thumbnails and the map", async (t) => {
  const { page, host } = await visit(t);
  await page.goto(host.url);
  await question(page);
  assert.match(await page.locator("#story").innerText(), /learned to name clothes from a shop's catalogue\. Now it meets people's own snapshots\./);
  for (const selector of [".scenarios >> nth=0", "#story", ".story figure >> nth=0", ".story figure >> nth=1", "#severity", ".choices", ".chart"]) {
    assert.ok(await isInView(page, selector), `${selector} is out of sight`);
  }
  assert.doesNotMatch(await page.locator("main").innerText(), /thrift|frozen|guard|gate|simulated|weights|rotate/i);

  const { classes } = MANIFEST.streams[0];
  let [changed, hasMapMoved] = [0, false];
  while (changed < 3) {
    await question(page);
    await pause(page);
    const ground = await picture(page, "#map > canvas");
    const item = await answerTruthfully(page);
    await page.locator(`#effect[data-item="${item.id}"]`).waitFor();
    const { revisions } = await page.evaluate(() => window.engine.events.findLast(({ event }) => event === "revised"));
    const labels = await page.evaluate(() => window.engine.items.map(({ label }) => label));
    const [before, after] = ["before", "after"].map((key) => revisions.find(({ position }) => position === item.id)[key][item.label]);
    assert.ok(after > before, `a true answer took its class from ${before} to ${after}`);
    const bar = await page.locator("#effect .said").innerText();
    assert.deepEqual(bar.split(/\n|% → |%/).filter(Boolean), [classes[item.label], (100 * before).toFixed(0), (100 * after).toFixed(0)]);

    const others = revisions.filter(({ position }) => position !== item.id).map((own) => [best(own.before), best(own.after)].map((guess) => guess === labels[own.position]));
    const [fixed, broken] = [true, false].map((now) => others.filter(([was, is]) => was !== is && is === now).length);
    assert.match(await page.locator("#changes").innerText(), fixed + broken ? new RegExp(`fixed ${fixed} and broke ${broken}\\.`) : /neither/);
    if (fixed + broken <= 12) assert.deepEqual([await page.locator(".changes .right canvas").count(), await page.locator(".changes .wrong canvas").count()], [fixed, broken]);
    hasMapMoved ||= ground !== (await picture(page, "#map > canvas"));
    changed += fixed + broken;
    await button(page, "Play").click();
  }
  assert.ok(hasMapMoved && (await page.locator("#map .mark canvas").count()) > 24);

  await setShift(page, "fog", 2);
  await page.getByText("Now it meets people's own snapshots with fog.").waitFor();
  assert.match((await question(page)).domain, /^fog:2/);
});

test("on a phone, the question, its effect and a notice share one screen with no scrolling", async (t) => {
  const { page, host } = await visit(t, PHONE);
  await page.goto(host.url);
  const { id } = await question(page);
  await button(page, "No").tap();
  await page.locator(".choices button").first().tap();
  await page.locator(`#effect[data-item="${id}"]`).waitFor();
  await question(page);
  assert.equal(await page.evaluate(() => scrollY), 0);
  for (const selector of [".subject", ".choices", "#effect", ".gaps.narrow"]) assert.ok(await isInView(page, selector), selector);

  await button(page, "Reset").tap();
  assert.ok(await isInView(page, ".notice"));
});

test("both rounds go by keyboard, and any class can be picked", async (t) => {
  const { page, host } = await visit(t);
  await page.goto(`${host.url}?data=foggy-photos`);
  const first = await question(page);
  assert.equal(await figure(page, "drift"), 0, "the weights moved with no answers");

  const shifted = await picture(page, ".subject canvas");
  await page.keyboard.down("c");
  await page.getByRole("img", { name: "The clean image" }).waitFor();
  assert.notEqual(await picture(page, ".subject canvas"), shifted);
  await page.keyboard.up("c");

  await page.keyboard.press("n");
  await button(page, "None of these").waitFor();
  // Thrift itself lists four others.
  const picked = (await page.locator('.choices [aria-keyshortcuts="5"]').innerText()).slice(1).trim();
  await page.keyboard.press("5");
  await questionGone(page, first.id);
  await figureReaches(page, "drift", 0.001);
  await sayYes(page);

  await openSettings(page);
  const [answers, pick] = [await downloadedAnswers(page), streamOf("foggy-photos").classes.indexOf(picked)];
  assert.deepEqual([answers.map(({ replies }) => replies), answers[0].class_name], [[["no", { pick }], ["yes"]], picked]);
});

test("on comments, a warning comes first, the noise is readable, and only the toxic ones are blurred", async (t) => {
  const { page, host } = await visit(t, PHONE);
  await page.goto(`${host.url}?data=starter-comments`);
  await page.getByRole("heading", { name: "Comments can be offensive" }).waitFor();
  assert.ok(!host.requests.some(({ name }) => name.includes("int8")), "it downloaded before consent");
  await button(page, "Continue, blurred").click();

  const first = await question(page);
  const clean = await page.evaluate((id) => window.engine.events.find((event) => event.id === id).clean.text, first.id);
  const changed = [...first.input].filter((letter, place) => letter !== clean[place]).join("");
  assert.equal((await page.locator(".subject mark").allTextContents()).join(""), changed);
  assert.match(first.domain, /^keyboard:1/);
  await page.keyboard.press("n");
  await questionGone(page, first.id);
  await figureReaches(page, "drift", 0.001);

  for (let item = await question(page); item.label !== 1; item = await question(page)) {
    assert.equal(await page.locator(".subject .veiled").count(), item.source.class);
    assert.ok(await page.locator(".subject .comment").evaluate((own) => own.scrollHeight <= own.clientHeight + 1), "the comment overflows");
    await answerTruthfully(page);
  }
  assert.equal(await page.locator(".subject .veiled").count(), 1);
  await button(page, "May be offensive. Show it").click();
  await page.locator(".subject .veiled").waitFor({ state: "detached" });

  await page.getByRole("heading", { name: "Balanced accuracy" }).waitFor();
  await openSettings(page);
  assert.deepEqual((await downloadedAnswers(page))[0].replies, ["no", { pick: 1 - first.guess.class }]);
});

test("answers that were learned from are undone one by one, and a skip teaches nothing", async (t) => {
  const { page, host } = await visit(t, PHONE);
  await page.goto(`${host.url}?${QUICK}`);
  const ids = [await sayYes(page), await sayYes(page)];
  await page.locator(`#effect[data-item="${ids[1]}"]`).waitFor();
  for (const id of ids.toReversed()) {
    await button(page, "Undo").tap();
    await page.locator(`#question[data-item="${id}"]`).waitFor();
  }
  await button(page, "No").tap();
  await button(page, "Undo").tap();
  await page.getByText("Is this right?").waitFor();
  await button(page, "Skip").tap();
  await figureReaches(page, "seen", (await figure(page, "seen")) + 16);
  await openSettings(page);
  const { answers } = JSON.parse(await download(page, "Download result"));
  assert.deepEqual([await figure(page, "yours"), await figure(page, "drift"), answers.person], [0, 0, 0]);
});

test("a double tap, a doubled key and a key in a list give no answer that nobody meant", async (t) => {
  const { page, host } = await visit(t);
  await page.goto(`${host.url}?${QUICK}`);
  const hasSpare = () => page.waitForFunction(() => window.engine.events.filter(({ event }) => event === "asked").length >= Number(document.getElementById("yours").textContent) + 2);
  // Both halves are sent from inside the page, so that a slow machine can't stretch the time between them.
  const twice = (act) => page.evaluate(`(async () => { ${act}; await new Promise((wake) => setTimeout(wake, 120)); ${act}; })()`);
  const tap = (place) => `document.querySelectorAll(".choices button")[${place}].click()`;

  await shownQuestion(page);
  await twice(tap(1));
  await page.getByText("Then which is it?").waitFor();
  assert.equal(await figure(page, "yours"), 0);
  for (const [place, act] of [tap(0), tap(0), `dispatchEvent(new KeyboardEvent("keydown", { key: "y" }))`].entries()) {
    await hasSpare();
    await shownQuestion(page);
    await twice(act);
    await page.getByText("Is this right?").waitFor();
    assert.equal(await figure(page, "yours"), place + 1);
  }

  await openSettings(page);
  const [address, id] = [page.url(), await shownQuestion(page)];
  for (const list of ["Method", "Rival", "Add"]) {
    for (const key of "nsy") await page.getByLabel(list, { exact: true }).press(key);
  }
  assert.deepEqual([page.url(), await shownQuestion(page), await figure(page, "yours")], [address, id, 3]);
});
