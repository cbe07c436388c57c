// The visitor's own photos, tables and comments, from the drop to the downloaded table.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { check } from "./looks.mjs";
import { fixture } from "./server.mjs";
import { button, download, downloadedAnswers, figure, figureReaches, go, openSettings, question, questionGone, sayYes, shownQuestion, streamOf, visit } from "./support.mjs";

const file = (name, mimeType, content) => ({ name, mimeType, buffer: Buffer.from(content) });
const choose = (page, files) => page.locator("#files").setInputFiles(files);

/** Gives so many of the starter's photographs of each of these classes, named `CLASS-NUMBER.jpg`. */
function photos(classes, count) {
  const folder = mkdtempSync(join(tmpdir(), "driftwise-"));
  execFileSync("tar", ["-xzf", fileURLToPath(new URL("../../photos/files/photos.tar.gz", import.meta.url)), "-C", folder]);
  const numbers = Array.from({ length: count }, (_, number) => `${number}`.padStart(3, "0"));
  const files = classes.flatMap((name) => numbers.map((number) => file(`${name}-${number}.jpg`, "image/jpeg", readFileSync(join(folder, name, `${number}.jpg`)))));
  rmSync(folder, { recursive: true });
  return files;
}

async function table(page) {
  const text = (await download(page, "Download the table")).toString();
  assert.ok(text.startsWith("\ufeff"));
  const [header, ...rows] = text.slice(1).trim().split("\n").map((line) => line.split(","));
  return rows.map((row) => Object.fromEntries(header.map((name, place) => [name, row[place]])));
}

async function setClasses(page, list) {
  await page.getByLabel("Your classes").fill(list);
  await page.getByLabel("Your classes").blur();
}

test("120 photos are sorted into classes that the model never knew, corrected, and downloaded", async (t) => {
  const { page, host } = await visit(t);
  const room = { shoes: "hall", trousers: "=drawer", dress: "wardrobe" };
  const truth = (name) => room[name.split("-")[0]];
  await page.goto(`${host.url}#own`);
  await choose(page, [...photos(Object.keys(room), 40), file("cut.png", "image/png", "\x89PNG")]);
  await page.getByText("Left out 1 file: cut.png: not a readable image").waitFor();
  await page.locator("#read", { hasText: "120 of 120" }).waitFor();
  await setClasses(page, "hall, =drawer, wardrobe, Hall");
  for (let labels = 0; labels < 20; labels += 1) {
    const id = await shownQuestion(page);
    await button(page, truth(await page.locator("#asked-file").innerText())).dblclick();
    await questionGone(page, id);
  }
  assert.equal(await figure(page, "labelled"), 20);
  await check(page, "own-photos");

  let rows = await table(page);
  const isRight = (row) => row.class.replace("'", "") === truth(row.file);
  const unlabelled = rows.filter((row) => row.decided_by === "model");
  t.diagnostic(`${unlabelled.filter(isRight).length} of ${unlabelled.length} are right after 20 labels`);
  assert.ok(rows.length === 120 && unlabelled.length === 100 && unlabelled.filter(isRight).length > 70);
  assert.ok(rows.every((row) => !row.class.startsWith("=")));

  const last = unlabelled.at(-1);
  await button(page, "Next").click();
  await page.getByLabel(`The class of ${last.file}`).selectOption("hall");
  await setClasses(page, "porch, =drawer, wardrobe");
  const corrected = await table(page);
  assert.deepEqual(corrected.filter((row) => row.file === last.file).map((row) => [row.class, row.decided_by]), [["porch", "you"]]);
  await button(page, "Undo").click();
  await button(page, "Undo").click();
  await page.locator("#labelled", { hasText: "20" }).waitFor();
  assert.deepEqual(await table(page), rows);

  // Other work and a reload leave the photos and their labels alone.
  await choose(page, photos(["jacket"], 2));
  await page.locator("#read", { hasText: "2 of 2" }).waitFor();
  await page.locator("#jobs li").nth(1).waitFor();
  await page.waitForFunction(async () => (await (await caches.open("driftwise-own")).keys()).length === 4);
  await page.reload();
  await page.locator("#jobs li", { hasText: "20 labels" }).getByText("Open").click();
  await page.locator("#read", { hasText: "120 of 120" }).waitFor();
  rows = rows.map((row) => [row.file, row.class]);
  assert.deepEqual((await table(page)).map((row) => [row.file, row.class]), rows);
});

test("a camera's worth of photos is read a few at a time, and each keeps its name", async (t) => {
  const { page, host } = await visit(t);
  await page.goto(`${host.url}#own`);
  const files = photos(["shoes", "trousers"], 4);
  await choose(page, files);
  await page.locator("#read", { hasText: "8 of 8" }).waitFor();
  const expected = await table(page);

  // A JPEG ignores what follows its end, so each becomes a file of 30 MB.
  const pad = (small) => {
    const transfer = new DataTransfer();
    const add = (name, bytes) => transfer.items.add(new File([new Uint8Array(bytes), new Uint8Array(30e6)], name, { type: "image/jpeg" }));
    add("blank.jpg", []);
    small.forEach(([name, bytes]) => add(name, bytes));
    return transfer;
  };
  const dataTransfer = await page.evaluateHandle(pad, files.map(({ name, buffer }) => [name, [...buffer]]));
  await page.locator(".dropzone").dispatchEvent("drop", { dataTransfer });
  await page.getByText("Left out 1 file: blank.jpg").waitFor();
  assert.deepEqual(await table(page), expected);
});

test("a typed comment is judged and taught after a failed download, and nothing leaves the browser", async (t) => {
  const { page, host } = await visit(t);
  const addresses = [];
  page.context().on("request", (request) => addresses.push(request.url()));
  host.tamper = (name) => (name === streamOf("starter-comments").files.weights.path ? 503 : undefined);
  await page.goto(`${host.url}#own`);
  const ask = async (text) => {
    await page.getByLabel("Is it toxic?").fill(text);
    await button(page, "Ask the model").click();
  };
  await ask("You are a stupid idiot, zebra.");
  await page.getByRole("alert").getByText("the server answered 503").waitFor();
  host.tamper = () => undefined;
  await button(page, "Ask the model").click();
  await page.getByText("Original model: toxic").waitFor();
  await button(page, "toxic").click();

  await ask("Go back to your zebra crossing.");
  await page.getByText("Your model: not toxic").waitFor();
  await button(page, "toxic").click();
  await page.locator("#labelled", { hasText: "2" }).waitFor();
  assert.deepEqual((await download(page, "Download the table")).toString().split("\n")[2].split(",").slice(2, 6), ["Go back to your zebra crossing.", "toxic", "you", "toxic"]);

  await choose(page, file("bad.csv", "text/csv", "text,label\nfine,0\nodd,spam\n"));
  await page.getByRole("alert").getByText("bad.csv: line 3, column `label`").waitFor();

  const markup = "<img src=x onerror=alert(1)> zebra";
  await page.getByLabel("Classes of your own").fill("Billing, Shipping");
  await choose(page, file("excel.csv", "text/csv", `\ufeffText;Label\r\nMy card was charged twice;billing\r\nThe parcel never came;SHIPPING\r\n${markup};\r\n=1+1 zebra;\r\n`));
  await page.locator("#read", { hasText: "4 of 4" }).waitFor();
  const rows = await table(page);
  assert.deepEqual(rows.slice(0, 2).map((row) => [row.file, row.row, row.class, row.decided_by]), [["excel.csv", "1", "Billing", "your table"], ["excel.csv", "2", "Shipping", "your table"]]);
  assert.deepEqual([rows[2].text, rows[3].text, await page.locator("#sorted .comment").nth(2).innerText()], [markup, "'=1+1 zebra", markup]);
  await check(page, "own-table");

  await page.getByLabel("Classes of your own").fill("");
  await choose(page, file("labelled.csv", "text/csv", `text,label\n${"Nice zebra,0\nYou idiot,1\n".repeat(12)}`));
  await page.getByRole("heading", { name: "labelled.csv" }).waitFor();
  await button(page, "Stream them under Play").click();
  await button(page, "Continue, blurred").click();
  await page.getByRole("heading", { name: "Balanced accuracy on the last 24 items" }).waitFor();

  assert.ok(addresses.every((address) => address.startsWith(host.url) || address.startsWith("data:")));
  assert.ok(!addresses.some((address) => address.startsWith(host.url) && address.includes("zebra")));
  assert.ok(host.requests.every(({ method }) => method === "GET"));
});

test("dropped images can be streamed, their answers name files and classes, and they survive a reload but not a link", async (t) => {
  const { page, host, browser } = await visit(t);
  await page.goto(`${host.url}#own`);
  await choose(page, file("cut.png", "image/png", "\x89PNG"));
  await page.getByRole("alert").getByText("cut.png: not a readable image").waitFor();

  const dataTransfer = await page.evaluateHandle(async () => {
    const transfer = new DataTransfer();
    for (const [number, type] of ["image/png", "image/jpeg", "image/png"].entries()) {
      const canvas = new OffscreenCanvas(300, 200);
      const context = canvas.getContext("2d");
      context.fillRect(0, 0, 300, 200);
      Object.assign(context, { fillStyle: "white" }).fillRect(100, 50, 100, 100);
      transfer.items.add(new File([await canvas.convertToBlob({ type })], `photo-${number}`, { type }));
    }
    return transfer;
  });
  await page.locator(".dropzone").dispatchEvent("drop", { dataTransfer });
  await button(page, "Stream them under Play").click();
  await page.getByRole("heading", { name: "Estimated accuracy" }).waitFor();
  const { index, guess } = await question(page);
  const pixel = (x, y) => page.locator(".subject canvas").evaluate((c, at) => c.getContext("2d").getImageData(...at, 1, 1).data[0], [x, y]);
  assert.ok((await pixel(48, 48)) > 240 && (await pixel(1, 1)) < 15, "the white square is not in the middle");
  await page.locator(`#effect[data-item="${await sayYes(page)}"]`).waitFor();
  assert.equal(await page.locator("#estimate").innerText(), "About 100%: you said yes to 1 of 1.");
  await openSettings(page);
  const [answer] = await downloadedAnswers(page);
  assert.deepEqual([answer.file, answer.class_name], [`photo-${index}`, streamOf("foggy-photos").classes[guess.class]]);

  await page.reload();
  await figureReaches(page, "yours", 1);
  await shownQuestion(page);
  assert.equal(await figure(page, "seen"), 3);

  // Format 2 kept such a run under its link, and its files under one fixed name.
  const link = page.url();
  await page.goto(`${host.url}icon.svg`);
  await page.evaluate(async (query) => {
    const [runs, own] = await Promise.all(["driftwise-runs", "driftwise-own"].map((name) => caches.open(name)));
    for (const key of await runs.keys()) {
      const bytes = await (await runs.match(key)).arrayBuffer();
      const end = 8 + new Uint32Array(bytes, 4, 1)[0];
      const { files, charted_baseline: _, ...record } = JSON.parse(new TextDecoder().decode(bytes.slice(8, end)));
      await runs.delete(key);
      if (!files) continue;
      const json = new TextEncoder().encode(JSON.stringify(record));
      await runs.put(`run${query}`, new Response(new Blob([new Uint32Array([2, json.length]), json, bytes.slice(end)])));
      await own.put("own-data", await own.match(files.key));
      await own.delete(files.key);
    }
    localStorage.clear();
  }, new URL(link).search);
  await page.goto(link);
  await figureReaches(page, "yours", 1);
  await shownQuestion(page);

  const friend = await browser.newPage();
  await friend.goto(page.url());
  await friend.getByText("someone's own files").waitFor();
});

// The stored file stands for what visitors have. Never remake it: add one for each new format.
test("files and labels of format 1 still open", async (t) => {
  const { page, host } = await visit(t);
  const stored = fixture("format-1.browser-job");
  if (process.env.DRIFTWISE_NEW_FIXTURES && !existsSync(stored)) {
    await page.goto(`${host.url}#own`);
    await page.getByLabel("The model for photos").selectOption("starter-images");
    await choose(page, photos(["dress", "shoes"], 1));
    await page.getByLabel("The class of shoes-000.jpg").selectOption("sandal");
    await table(page);
    const read = async () => {
      const cache = await caches.open("driftwise-own");
      const entry = async (key) => [key.url.split("/").slice(-2).join("/"), new Uint8Array(await (await cache.match(key)).arrayBuffer()).toBase64()];
      return Object.fromEntries(await Promise.all((await cache.keys()).map(entry)));
    };
    writeFileSync(stored, JSON.stringify(await page.evaluate(read)));
  }
  await page.goto(`${host.url}icon.svg`);
  for (const [name, text] of Object.entries(JSON.parse(readFileSync(stored)))) {
    const store = async ([key, bytes]) => (await caches.open("driftwise-own")).put(key, new Response(new Uint8Array(bytes)));
    await page.evaluate(store, [name, [...Buffer.from(text, "base64")]]);
  }
  await page.goto(`${host.url}#saved`);
  await page.locator("#jobs li", { hasText: "2 items · 1 label" }).waitFor();
  await go(page, "Your own");
  assert.deepEqual((await table(page)).map((row) => [row.file, row.decided_by]), [["dress-000.jpg", "model"], ["shoes-000.jpg", "you"]]);
});
