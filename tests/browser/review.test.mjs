// The service's review page, as reviewers use it.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { check } from "./looks.mjs";
import { BINARY, fixture } from "./server.mjs";
import { button, launch, newPage } from "./support.mjs";

const TOKEN = "a-token+of/some=length";
const TEXT = ["--model", fixture("encoders/bert-classification")];

/** Starts a service that asks about every input, and a browser. Any uncaught error in a page fails the test. */
async function service(t, ...flags) {
  const [state, browser, errors] = [mkdtempSync(join(tmpdir(), "driftwise-")), await launch(), []];
  let [server, origin] = [null, "http://127.0.0.1:0"];
  const start = async () => {
    const words = ["serve", "--device", "cpu", "--port", new URL(origin).port, "--state", state, "--set", "budget=1", ...flags];
    server = spawn(BINARY, words);
    origin = new URL(String(await once(server.stdout, "data")).match(/http\S+/)[0]).origin;
  };
  const stop = () => (server.kill("SIGKILL"), once(server, "exit"));
  await start();
  t.after(async () => {
    await Promise.all([browser.close(), stop()]);
    rmSync(state, { recursive: true });
    assert.deepEqual(errors, []);
  });
  const call = async (route, body) => {
    const request = { headers: { Authorization: `Bearer ${TOKEN}` }, ...(body && { method: "POST", body: JSON.stringify(body) }) };
    return (await fetch(`${origin}/v1/${route}`, request)).json();
  };
  const open = async (path) => {
    const page = await newPage(browser);
    page.on("pageerror", (error) => errors.push(error.message));
    await page.goto(origin + path);
    return page;
  };
  return { call, open, start, stop };
}

/** Waits until a question other than `last` takes answers, and gives its id. */
async function question(page, last = "") {
  const id = await page.locator(`#question[data-id]:not([data-id=""], [data-id="${last}"])`).getAttribute("data-id");
  await page.waitForTimeout(300);
  return Number(id);
}

const given = async (call, id) => (await call(`predictions?search=${id}`)).predictions[0].given;
const says = (page, id, text) => page.locator(`#${id}`).getByText(text).first().waitFor();

test("two reviewers behind the token answer, undo and correct, and users' text stays text", async (t) => {
  const { call, open } = await service(t, ...TEXT, "--token", TOKEN, "--set", "guard=1");
  const texts = [..."abcdef"].map((letter) => `<img src=x onerror="document.title='${letter}'"> word${letter}`);
  const { predictions } = await call("predict", { texts });
  const pages = [await open("/"), await open("/review")];
  for (const page of pages) {
    await page.getByLabel("Token").fill("wrong");
    await page.keyboard.press("Enter");
    await says(page, "trouble", "not this service's token");
    await page.getByLabel("Token").fill(`${TOKEN} `);
    await page.keyboard.press("Enter");
    await question(page);
  }
  const [page, other] = pages;
  const [first, theirs] = [await question(page), await question(other)];
  const { label } = predictions.find(({ id }) => id === first);
  assert.notEqual(first, theirs);
  assert.ok(texts.includes(await page.locator("#subject").textContent()));
  assert.equal(await page.locator("img").count(), 0);

  // A double tap answers one question.
  await page.keyboard.press("y");
  await page.keyboard.press("y");
  assert.notEqual(await question(page, first), theirs);
  assert.deepEqual([await given(call, first), (await call("status")).answers], [label, 1]);
  await says(page, "accuracy", "From 1 random question");
  await page.keyboard.press("z");
  await page.locator(`#question[data-id="${first}"]`).waitFor();
  await says(page, "accuracy", "no estimate yet");
  await page.reload();
  assert.equal(await question(page), first);
  await page.keyboard.press("n");
  await question(page, first);
  assert.ok(![null, label].includes(await given(call, first)));

  await page.keyboard.press("/");
  await page.keyboard.type("WORDa");
  await page.waitForFunction(() => document.querySelectorAll("#recent li").length === 1);
  await button(page, "toxic").click();
  await says(page, "recent", "labelled toxic");
  await button(page, "not toxic").click();
  await says(page, "recent", "labelled not toxic");
  await page.keyboard.press("z");
  await says(page, "recent", "labelled toxic");
  assert.deepEqual([await given(call, predictions[0].id), (await call("status")).volunteered], ["toxic", 1]);

  await button(page, "Take one").click();
  await says(page, "snapshots", "Snapshot 1");
  page.once("dialog", (dialog) => dialog.accept());
  await button(page, "Roll back to the original model").click();
  await says(page, "rolled", "Snapshot 2 has the model that it replaced");
  await check(page, "review-text");
  assert.equal(await page.title(), "driftwise review");
});

test("an image goes through both rounds, and the page outlives its server", async (t) => {
  const { call, open, start, stop } = await service(t, "--model", "starter-resnet", "--set", "guard=0");
  const page = await open("/");
  await says(page, "subject", "No question is open");
  const [{ id, question: asked }] = (await call("predict", { image: readFileSync(fixture("saved/photo.png"), "base64") })).predictions;
  assert.equal(await question(page), id);
  assert.equal(await page.locator("#subject img").evaluate((image) => image.naturalWidth), 28);

  await stop();
  await page.keyboard.press("n");
  await says(page, "trouble", "can't be reached");
  await start();
  await page.keyboard.press("n");
  await says(page, "prompt", "Which is it?");
  await question(page);
  await check(page, "review-image");
  await page.keyboard.press("2");
  await says(page, "subject", "No question is open");
  assert.equal(await given(call, id), asked.options[1]);

  await page.keyboard.press("z");
  await says(page, "prompt", asked.guess);
  await question(page);
  await page.keyboard.press("o");
  await page.keyboard.type("hat\n");
  await says(page, "trouble", "`hat` is not a class");
  await page.getByLabel("Another class").fill("ankle BOOT");
  await page.keyboard.press("Enter");
  await says(page, "recent", /labelled ankle boot/i);
});
