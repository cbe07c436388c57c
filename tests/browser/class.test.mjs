// The classroom.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { cpSync, existsSync, readFileSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { check } from "./looks.mjs";
import { BINARY, fixture, servers, unsteady } from "./server.mjs";
import { SITE, button, figure, figureReaches, go, newPage, questionGone, sayYes, shownQuestion, visit } from "./support.mjs";

const figureIs = (page, id, value) => page.waitForFunction(([name, text]) => document.getElementById(name)?.textContent === text, [id, `${value}`]);

async function startClass(teacher, method = "uitta") {
  await teacher.getByLabel("Data", { exact: true }).selectOption("starter-images");
  await teacher.getByLabel("Method").selectOption(method);
  await button(teacher, "Start").click();
  await button(teacher, "Reset").waitFor();
}

/** Gives a teacher whose class runs, and a student who has answered twice. */
async function smallClass(t, route = (link) => ({ link })) {
  const serve = servers(t);
  const server = await serve("--classroom");
  const { page: teacher, browser } = await visit(t);
  const [student, network] = [await newPage(browser), await route(server.links[1])];
  await teacher.goto(server.links[0]);
  await student.goto(network.link);
  await startClass(teacher);
  await sayYes(student);
  await sayYes(student);
  await figureIs(teacher, "answers", 2);
  return { serve, server, teacher, student, browser, network };
}

async function downloaded(page, name) {
  const [file] = await Promise.all([page.waitForEvent("download"), page.getByRole("link", { name, exact: true }).click()]);
  return file.path();
}

test("three students and a teacher share one model", async (t) => {
  const { links } = await servers(t)("--classroom", "--model", "starter-resnet", "--state", `${SITE}-service`);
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
  for (let round = 0; round < 2; round += 1) answered.push(...(await Promise.all(students.map(sayYes))));
  assert.equal(new Set(answered).size, 6, "two students got one question");
  await shownQuestion(students[0]);
  await students[0].keyboard.press("n");
  await students[0].getByText("Then which is it?").waitFor();
  await students[0].keyboard.press("1");
  await figureReaches(teacher, "answers", 7);
  await Promise.all(students.map(shownQuestion));

  await button(teacher, "Pause").click();
  await button(teacher, "Play").waitFor();
  const [seen, curve] = [await figure(teacher, "seen"), (page) => page.locator(".series.method-thrift:not(.dashed) polyline").getAttribute("points")];
  for (const [place, student] of students.entries()) {
    await student.getByText("The teacher has paused the stream.").waitFor();
    assert.deepEqual([await curve(student), await figure(student, "yours")], [await curve(teacher), place ? 2 : 3]);
    assert.equal(await button(student, "Reset").count(), 0);
  }
  await teacher.setViewportSize({ width: 1920, height: 1080 });
  assert.ok((await teacher.locator(".chart").boundingBox()).width > 1300, "the chart does not fill a projector");
  await check(teacher, "teacher");
  await check(students[1], "student");

  // The server refuses what a student's page does not offer.
  const refusal = (act) =>
    new Promise((resolve) => {
      const socket = new WebSocket(`ws://${location.host}/class`);
      socket.onopen = () => socket.send(JSON.stringify(act));
      socket.onmessage = ({ data }) => data && JSON.parse(data).notice && resolve((socket.close(), JSON.parse(data).notice));
    });
  for (const act of [{ act: "go_back" }, { act: "pause", paused: false }]) assert.match(await students[0].evaluate(refusal, act), /only the teacher/);
  const others = { act: "answer", query: await shownQuestion(students[1]), reply: "yes" };
  assert.match(await students[0].evaluate(refusal, others), /not yours/);
  for (const route of ["v1/status", "class/driftwise-class.jsonl"]) {
    const status = (page) => page.evaluate(async (own) => (await fetch(own)).status, route);
    assert.deepEqual([await status(students[0]), await status(teacher), (await fetch(new URL(route, invitation))).status], [403, 200, 401]);
  }
  assert.deepEqual([await figure(teacher, "seen"), await figure(teacher, "answers")], [seen, 7]);

  await students[2].close();
  await figureIs(teacher, "students", 2);
});

test("a student's undo, reload and double tap, and a teacher's stray key and reset, lose nothing", async (t) => {
  const { teacher, student } = await smallClass(t);
  await student.reload();
  await figureIs(student, "yours", 2);
  const id = await shownQuestion(student);
  await button(student, "Yes").dblclick({ delay: 60 });
  await questionGone(student, id);
  await button(student, "Undo").click();
  await student.locator(`#question[data-item="${id}"]`).waitFor();
  assert.deepEqual([await figure(student, "yours"), await figure(student, "answers")], [2, 2]);

  await teacher.getByLabel("Method").press("ArrowUp");
  await button(teacher, "Start").waitFor();
  await sayYes(student);
  await figureIs(teacher, "answers", 3);

  await teacher.getByLabel("Method").selectOption("tent");
  await button(teacher, "Start").click();
  await student.getByText("This method asks no questions").waitFor();
  // A class with no answers does not push out the one that has them.
  await button(teacher, "Reset").click();
  await button(teacher, "Go back to the class with 3 answers").click();
  await figureIs(student, "yours", 3);
  await sayYes(student);
  await figureIs(teacher, "answers", 4);
});

test("a class outlives a killed server, and its teacher takes the result, the answers and the model", async (t) => {
  const { serve, server, teacher, student } = await smallClass(t);
  await server.stop();
  await student.getByText("The connection is lost").waitFor();
  const again = await serve("--classroom");
  assert.deepEqual(again.links, server.links);
  await sayYes(student);
  await figureIs(student, "yours", 3);
  await figureReaches(teacher, "seen", 24);
  await button(teacher, "Pause").click();
  await button(teacher, "Play").waitFor();
  for (const name of readdirSync(again.folder)) assert.equal(statSync(join(again.folder, name)).mode & 0o077, 0, name);

  const answers = readFileSync(await downloaded(teacher, "answers"), "utf8").trim().split("\n").map(JSON.parse);
  assert.deepEqual(answers.map((answer) => answer.class_name === answer.guess.name && answer.replies[0]), ["yes", "yes", "yes"]);
  const result = JSON.parse(readFileSync(await downloaded(teacher, "result")));
  assert.deepEqual([result.answers.person, result.samples], [3, await figure(teacher, "seen")]);
  assert.equal(await teacher.locator(".series.method-uitta:not(.dashed) text").textContent(), `${Math.round(100 * result.chart.method - 1e-9)}% UiTTA`);
  const flags = ["run", "--json", "--device", "cpu", "--rounds", "1", "--limit", "8", "--user", "simulated"];
  assert.equal(JSON.parse(execFileSync(BINARY, [...flags, "--resume", await downloaded(teacher, "model")])).config.method, "uitta");
});

// The stored files stand for what teachers have. Never remake them: add a folder for each new format.
test("a class of format 1 still opens, and a damaged one is kept and named", async (t) => {
  const stored = fixture("format-1-class");
  if (process.env.DRIFTWISE_NEW_FIXTURES && !existsSync(stored)) cpSync((await smallClass(t)).server.folder, stored, { recursive: true });
  const serve = servers(t);
  const { folder, stop } = await serve("--classroom");
  await stop();
  cpSync(stored, folder, { recursive: true });
  const server = await serve("--classroom");
  assert.ok(readFileSync(join(stored, "keys"), "latin1").includes(server.links[1].split("key=")[1]));
  const { page } = await visit(t);
  await page.goto(server.links[1]);
  await sayYes(page);
  await figureIs(page, "answers", 3);

  await server.stop();
  writeFileSync(join(folder, "running.class"), "cut sh");
  await page.goto((await serve("--classroom")).links[0]);
  await page.getByText("the saved class could not be opened").waitFor();
  assert.equal(readFileSync(join(folder, readdirSync(folder).find((name) => name.startsWith("unopened"))), "utf8"), "cut sh");
});

test("a network that falls silent is noticed at both ends, and the tap that it swallowed arrives", async (t) => {
  const { teacher, student, network, browser, server } = await smallClass(t, (link) => unsteady(t, link));
  const [leaver, lost] = [await newPage(browser), await unsteady(t, server.links[1])];
  await leaver.goto(lost.link);
  await shownQuestion(leaver);
  await shownQuestion(student);
  [lost, network].forEach((own) => own.drop());
  await student.keyboard.press("y");
  await student.getByText("Sending your answer").waitFor();
  await student.getByText("The connection is lost").waitFor();
  network.mend();
  await figureIs(teacher, "answers", 3);
  await figureIs(teacher, "students", 1);
});

test("an old link says so in words, and a kept page does not lock the teacher out of a new one", async (t) => {
  const serve = servers(t);
  const old = await serve("--classroom");
  const { page: teacher, browser } = await visit(t);
  await teacher.goto(old.links[0]);
  await go(teacher, "Play");
  await teacher.waitForFunction(() => navigator.serviceWorker.controller);
  await old.stop();
  const { links } = await serve("--classroom", "--new-links");

  for (const [page, link] of [[await newPage(browser), old.links[1]], [teacher, new URL("/", links[0]).href]]) {
    await page.goto(link);
    await page.getByRole("heading", { name: "This link does not work any more" }).waitFor();
  }
  await teacher.goto(links[0]);
  assert.equal(await teacher.locator("#invitation").innerText(), links[1]);
});
