// Reloads, links, downloads, offline use and the binary's own server.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import {
  MANIFEST,
  SITE,
  answerTruthfully,
  button,
  download,
  figure,
  figureReaches,
  newPage,
  openSettings,
  question,
  visit,
} from "./support.mjs";

const BINARY = process.env.DRIFTWISE_BINARY;

const firstItems = async (page, count) => {
  await figureReaches(page, "seen", count);
  return page.evaluate((end) => window.engine.items.slice(0, end).map((item) => [item.index, item.guess.class]), count);
};

test("a reload resumes the run, with its answers and its weights", async (t) => {
  const { page, host } = await visit(t);
  await page.goto(host.url);
  for (let answers = 0; answers < 3; answers += 1) await answerTruthfully(page);
  await page.waitForFunction(() => window.engine.events.flatMap((event) => event.queries ?? []).length === 3);
  await figureReaches(page, "seen", (await figure(page, "seen")) + 32);
  const [{ id }, drift] = [await question(page), await figure(page, "drift")];

  await page.reload();
  await page.waitForFunction(() => window.engine.items.length > 0);
  assert.deepEqual([(await question(page)).id, await figure(page, "yours")], [id, 3]);
  // Each batch moves the weights of thrift's candidates a little.
  assert.ok(Math.abs((await figure(page, "drift")) - drift) < 0.05 * drift);
  assert.ok(drift > 0 && (await page.evaluate(() => !(0 in window.engine.items))), "the stream started again");
});

// The stored files stand for what visitors have. Never remake one: add one for each new format.
for (const format of [1, 2]) {
  test(`a link and a saved run of format ${format} still open`, async (t) => {
    const link =
      "v=1&data=starter-images&shift=invert:4&method=uitta&rival=norm&user=you&batch=8&seed=7&set.alpha=1.0&set.budget=0.25" +
      "&set.k=10&set.lr=0.01&set.optimizer=adam&set.params=head&set.replay=256&set.spend=true&set.steps=10&set.stored_stats=0.1&set.warmup=16";
    const fixture = new URL(`../fixtures/format-${format}.browser-run`, import.meta.url);
    const { page, host, browser } = await visit(t);
    if (process.env.DRIFTWISE_NEW_FIXTURES && !existsSync(fixture)) {
      const maker = await newPage(browser);
      await maker.goto(`${host.url}?${link}`);
      await answerTruthfully(maker);
      await figureReaches(maker, "seen", 160);
      const read = async () => {
        const [run] = await (await caches.open("driftwise-runs")).matchAll();
        return [...new Uint8Array(await run.arrayBuffer())];
      };
      writeFileSync(fixture, Buffer.from(await maker.evaluate(read)));
    }
    await page.goto(`${host.url}icon.svg`);
    const store = async ([name, bytes]) => (await caches.open("driftwise-runs")).put(name, new Response(new Uint8Array(bytes)));
    await page.evaluate(store, [`run?${link}`, [...readFileSync(fixture)]]);

    await page.goto(`${host.url}?${link}`);
    await page.waitForFunction(() => window.engine.items.at(-1)?.domain.startsWith("invert:4"));
    assert.deepEqual([await figure(page, "yours"), await page.locator(".notice").count()], [1, 0]);
    assert.ok((await figure(page, "drift")) > 0);
  });
}

test("a shared link and the copied command both repeat the run", async (t) => {
  const { page, host, browser } = await visit(t, { permissions: ["clipboard-read", "clipboard-write"] });
  await page.goto(`${host.url}?shift=fog:3&method=tent&seed=5&set.lr=0.02`);
  const own = await firstItems(page, 48);
  await openSettings(page);
  const copied = async (name) => {
    await button(page, name).click();
    return page.evaluate(() => navigator.clipboard.readText());
  };

  const friend = await newPage(browser);
  await friend.goto(await copied("Copy link"));
  assert.deepEqual(await firstItems(friend, 48), own);
  await friend.close();

  const [program, ...words] = (await copied("Copy as command")).replace(/--rounds \d+/, "--rounds 1").split(" ");
  assert.equal(program, "driftwise");
  const file = `${SITE}-predictions.jsonl`;
  execFileSync(BINARY, [...words, "--device", "cpu", "--no-source", "--predictions", file]);
  const native = readFileSync(file, "utf8").split("\n").slice(0, 48).map(JSON.parse);
  assert.deepEqual(native.map((line) => [line.index, line.prediction]), own);

  const result = JSON.parse(await download(page, "Download result"));
  assert.deepEqual([result.format, result.config.seed, result.config.settings.lr], [1, 5, 0.02]);
  assert.ok(result.samples >= 48 && result.seconds > 0);
  assert.equal((await download(page, "Download snapshot")).toString("latin1", 0, 6), "DWSNAP");
});

test("a bad link says what is wrong with it, as text, and opens the usual stream", async (t) => {
  const { page, host } = await visit(t);
  await page.goto(`${host.url}?method=${encodeURIComponent("<b>bold</b>")}`);
  await page.getByText("can't use “<b>bold</b>” as its method").waitFor();
  await question(page);
});

test("after one visit it works offline", async (t) => {
  const { page, host } = await visit(t);
  await page.goto(host.url);
  await answerTruthfully(page);
  await page.waitForFunction(() => navigator.serviceWorker.controller);
  host.stop();
  await page.goto(`${host.url}?seed=9`);
  await answerTruthfully(page);
  await figureReaches(page, "yours", 1);
});

test("the binary serves the site, whose DistilBERT is at most 75 MB", async (t) => {
  const server = spawn(BINARY, ["serve", "--site", SITE, "--port", "0"]);
  t.after(() => server.kill());
  const { page } = await visit(t);
  await page.goto(String(await once(server.stdout, "data")).match(/http\S+/)[0]);
  await question(page);

  const { family, ...files } = MANIFEST.streams.find((stream) => stream.modality === "text").files;
  assert.equal(family, "encoder");
  assert.ok(Object.values(files).reduce((sum, file) => sum + file.bytes, 0) <= 75e6);
});
