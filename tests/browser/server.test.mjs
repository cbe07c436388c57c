// The page with the binary behind it: its engine, its classroom, and snapshots that go both ways.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { check } from "./looks.mjs";
import { SITE, answerTruthfully, button, download, figure, figureReaches, newPage, openSettings, questionGone, visit } from "./support.mjs";

const BINARY = process.env.DRIFTWISE_BINARY;
const fixture = (name) => fileURLToPath(new URL(`../fixtures/${name}`, import.meta.url));

/** Gives the process, and the links that it printed. */
async function serve(t, ...flags) {
  const server = spawn(BINARY, ["serve", "--site", SITE, "--device", "cpu", ...flags]);
  t.after(() => server.kill());
  return { server, links: String(await once(server.stdout, "data")).match(/http\S+/g) };
}

const shownQuestion = async (page) => Number(await page.locator("#question[data-item]").getAttribute("data-item"));

async function sayYes(page) {
  const id = await shownQuestion(page);
  await page.keyboard.press("y");
  await questionGone(page, id);
  return id;
}

test("three students and a teacher share one model", async (t) => {
  const { links } = await serve(t, "--port", "0", "--classroom", "--model", "starter-resnet", "--state", `${SITE}-service`);
  const { page: teacher, browser } = await visit(t);
  await teacher.goto(links[0]);
  const invitation = await teacher.locator("#invitation").innerText();
  assert.equal(invitation, links[1]);
  assert.ok(await teacher.getByAltText("QR code").evaluate((image) => image.naturalWidth > 0));

  const students = [await newPage(browser), await newPage(browser), await newPage(browser)];
  for (const student of students) await student.goto(invitation);
  await figureReaches(teacher, "students", 3);
  await button(teacher, "Start").click();
  const answered = [];
  for (let round = 0; round < 3; round += 1) answered.push(...(await Promise.all(students.map(sayYes))));
  assert.equal(new Set(answered).size, 9, "two students got one question");
  await shownQuestion(students[0]);
  await students[0].keyboard.press("n");
  await students[0].getByText("Then which is it?").waitFor();
  await students[0].keyboard.press("1");
  await figureReaches(teacher, "answers", 10);
  await Promise.all(students.map(shownQuestion));

  await button(teacher, "Pause").click();
  await button(teacher, "Play").waitFor();
  const [seen, curve] = [await figure(teacher, "seen"), (page) => page.locator(".series.method-thrift:not(.dashed) polyline").getAttribute("points")];
  for (const [place, student] of students.entries()) {
    await figureReaches(student, "seen", seen);
    await figureReaches(student, "answers", 10);
    assert.deepEqual([await curve(student), await figure(student, "yours")], [await curve(teacher), place ? 3 : 4]);
    assert.equal(await button(student, "Reset").count(), 0);
  }
  await check(teacher, "teacher");
  await check(students[1], "student");

  // The server refuses what a student's page does not offer.
  const refusal = (act) =>
    new Promise((resolve) => {
      const socket = new WebSocket(`ws://${location.host}/class`);
      socket.onopen = () => socket.send(JSON.stringify(act));
      socket.onmessage = ({ data }) => JSON.parse(data).notice && resolve((socket.close(), JSON.parse(data).notice));
    });
  const reset = { act: "start", config: { data: "starter-images" }, baseline: { name: "tent", settings: {} } };
  for (const act of [reset, { act: "pause", paused: false }]) assert.match(await students[0].evaluate(refusal, act), /only the teacher/);
  const others = { act: "answer", query: await shownQuestion(students[1]), reply: "yes" };
  assert.match(await students[0].evaluate(refusal, others), /not yours/);
  const status = (page) => page.evaluate(async () => (await fetch("v1/status")).status);
  assert.deepEqual([await status(students[0]), await status(teacher), (await fetch(new URL("/", invitation))).status], [403, 200, 401]);
  assert.deepEqual([await figure(teacher, "seen"), await figure(teacher, "answers")], [seen, 10]);

  await students[2].close();
  await teacher.waitForFunction(() => document.getElementById("students").innerText === "2");
  await button(teacher, "Reset").click();
  await students[0].waitForFunction(() => document.getElementById("answers").innerText === "0");
});

test("the page drives a model that only the server has, and goes on after the server restarts", async (t) => {
  const flags = ["--offer", `${fixture("language/sentences.tsv")},${fixture("encoders/xlm-tagging")}`];
  const { server, links } = await serve(t, "--port", "0", ...flags);
  const { page } = await visit(t);
  const fetched = [];
  page.on("request", (request) => fetched.push(request.url()));
  await page.goto(links[0]);
  await page.getByText("The model tags the marked word").waitFor();
  await sayYes(page);
  await figureReaches(page, "drift", 0.001);
  assert.match(await page.locator("footer").innerText(), /Running on the server: cpu[^]*goes to this page's server/);
  assert.ok(!fetched.some((address) => address.includes("/assets/")));

  server.kill();
  await page.getByText("The server's engine is out of reach").waitFor();
  await serve(t, "--port", new URL(links[0]).port, ...flags);
  await button(page, "Try again").click();
  await sayYes(page);
  await figureReaches(page, "yours", 2);
});

test("a snapshot goes from the page to the command line and back", async (t) => {
  const { page, host } = await visit(t);
  const [fromPage, fromRun] = [`${SITE}-page.snapshot`, `${SITE}-run.snapshot`];
  await page.goto(host.url);
  for (let answers = 0; answers < 20; answers += 1) await answerTruthfully(page);
  await openSettings(page);
  writeFileSync(fromPage, await download(page, "Download snapshot"));

  const run = (...flags) =>
    JSON.parse(execFileSync(BINARY, ["run", "--json", "--device", "cpu", "--rounds", "1", "--user", "simulated", ...flags]));
  const taught = run("--resume", fromPage, "--set", "budget=0");
  assert.ok(taught.error < taught.source.error - 0.15, `${taught.error} against ${taught.source.error}`);
  run("--resume", fromPage, "--shift", "rotate:4", "--set", "k=7", "--save", fromRun);

  await page.getByLabel("Go on from a snapshot").setInputFiles({ name: "notes.txt", mimeType: "text/plain", buffer: Buffer.from("hello") });
  await page.getByText("notes.txt could not be opened: this is not a driftwise snapshot").waitFor();
  await page.getByLabel("Go on from a snapshot").setInputFiles(fromRun);
  await page.waitForURL(/shift=rotate:4.*set\.k=7/);
  await figureReaches(page, "gap-frozen", 15);
  assert.ok((await figure(page, "drift")) > 0 && (await figure(page, "yours")) === 0);
});
