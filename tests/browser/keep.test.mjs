// Reloads, links, downloads, offline use and the binary's own server.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { BINARY, servers } from "./server.mjs";
import {
  MANIFEST,
  QUICK,
  SITE,
  answerTruthfully,
  button,
  download,
  figure,
  figureReaches,
  go,
  newPage,
  openSettings,
  pause,
  question,
  shownQuestion,
  visit,
} from "./support.mjs";

const firstItems = async (page, count) => {
  await figureReaches(page, "seen", count);
  return page.evaluate((end) => window.engine.items.slice(0, end).map((item) => [item.index, item.guess.class]), count);
};

test("a reload resumes the run, with its answers and its weights", async (t) => {
  const { page, host } = await visit(t);
  await page.goto(`${host.url}?${QUICK}`);
  for (let answers = 0; answers < 3; answers += 1) await answerTruthfully(page);
  await page.waitForFunction(() => window.engine.events.flatMap((event) => event.queries ?? []).length === 3);
  const { id } = await question(page);
  await pause(page);
  const drift = await figure(page, "drift");

  await page.reload();
  await page.waitForFunction(() => window.engine.items.length > 0);
  assert.deepEqual([await shownQuestion(page), await figure(page, "yours")], [id, 3]);
  // Each batch moves the weights of thrift's candidates a little.
  assert.ok(Math.abs((await figure(page, "drift")) - drift) < 0.05 * drift);
  assert.ok(drift > 0 && (await page.evaluate(() => !(0 in window.engine.items))), "the stream started again");
});

// The stored files stand for what visitors have. Never remake one: add one for each new format.
for (const format of [1, 2, 3]) {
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
      await figureReaches(maker, "seen", 48);
      const read = async () => {
        const [run] = await (await caches.open("driftwise-runs")).matchAll();
        return [...new Uint8Array(await run.arrayBuffer())];
      };
      writeFileSync(fixture, Buffer.from(await maker.evaluate(read)));
    }
    await page.goto(`${host.url}icon.svg`);
    const store = async ([name, bytes]) => (await caches.open("driftwise-runs")).put(name, new Response(new Uint8Array(bytes)));
    await page.evaluate(store, [format < 3 ? `run?${link}` : "run/1", [...readFileSync(fixture)]]);

    await page.goto(`${host.url}?${link}`);
    await page.waitForFunction(() => window.engine.items.at(-1)?.domain.startsWith("invert:4"));
    assert.deepEqual([await figure(page, "yours"), await page.locator(".notice").count()], [1, 0]);
    await figureReaches(page, "drift", 0.001);
    await go(page, "Saved");
    assert.match(await page.locator("#runs").innerText(), /1 answer · .*inverted colours, level 4 · UiTTA/);
  });
}

test("a shared link and the copied command both repeat the run", async (t) => {
  const { page, host, browser } = await visit(t, { permissions: ["clipboard-read", "clipboard-write"] });
  await page.goto(`${host.url}?data=starter-images&shift=fog:3&method=tent&seed=5&set.lr=0.02`);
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

for (const address of ["#learn/1", "#own", `?${QUICK}`]) {
  test(`after a visit to ${address.slice(0, 20)} it works offline`, async (t) => {
    const { page, host } = await visit(t);
    await page.goto(host.url + address);
    await page.waitForFunction(() => navigator.serviceWorker.controller);
    host.stop();
    await page.goto(`${host.url}?data=foggy-photos&seed=9`);
    await answerTruthfully(page);
    await figureReaches(page, "drift", 0.001);
  });
}

test("the footer leads to the results, whose plots and links all work on a phone", async (t) => {
  const { page } = await visit(t, { viewport: { width: 390, height: 800 } });
  await page.goto((await servers(t)()).links[0]);
  await page.getByRole("link", { name: "What we measured" }).click();
  await page.waitForURL(/results\.html/);
  await page.getByRole("cell", { name: "Does not hold" }).first().waitFor();
  const found = await page.evaluate(() => ({
    plots: [...document.images].map((image) => image.naturalWidth > 0),
    links: [...document.querySelectorAll("main a")].map((link) => document.getElementById(link.hash.slice(1)) !== null),
    overflow: document.documentElement.scrollWidth - innerWidth,
  }));
  assert.deepEqual([new Set(found.plots), new Set(found.links), found.overflow], [new Set([true]), new Set([true]), 0]);
});

test("the binary serves the site, which has no file over 75 MB and opens on at most 20 MB", async (t) => {
  const { page } = await visit(t, { serviceWorkers: "block" });
  const fetched = new Set();
  page.context().on("request", (request) => request.url().startsWith("http") && fetched.add(new URL(request.url()).pathname.slice(1) || "index.html"));
  await page.goto((await servers(t)()).links[0]);
  await question(page);

  const size = (name) => statSync(join(SITE, name)).size;
  assert.ok(fetched.has(MANIFEST.streams[0].files.weights.path) && fetched.has("worker_bg.wasm"));
  assert.ok([...fetched].reduce((sum, name) => sum + size(name), 0) <= 20e6);
  assert.deepEqual(readdirSync(SITE, { recursive: true }).filter((name) => size(name) > 75e6), []);
  // Safari before 17.5 would draw no line in such a colour.
  assert.deepEqual(readdirSync(SITE).filter((name) => name.endsWith(".css") && readFileSync(join(SITE, name), "utf8").includes("light-dark(")), []);
});
