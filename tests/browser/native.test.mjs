// The page with the binary's engine behind it, and snapshots that go both ways.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { test } from "node:test";
import { BINARY, fixture, servers, unsteady } from "./server.mjs";
import { QUICK, SITE, answerTruthfully, button, download, figure, figureReaches, openSettings, sayYes, setShift, shownQuestion, visit } from "./support.mjs";

test("the page drives a model that only the server has, and goes on after the server restarts", async (t) => {
  const [serve, flags] = [servers(t), ["--offer", `${fixture("language/sentences.tsv")},${fixture("encoders/xlm-tagging")}`]];
  let server = await serve(...flags);
  const { page } = await visit(t);
  const fetched = [];
  page.on("request", (request) => fetched.push(request.url()));
  await page.goto(server.links[0]);
  await page.getByText("The model tags the marked word").waitFor();
  await sayYes(page);
  await figureReaches(page, "drift", 0.001);
  assert.match(await page.locator("footer").innerText(), /Running on the server: cpu[^]*goes to this page's server/);
  assert.ok(!fetched.some((address) => address.includes("/assets/")));

  await server.stop();
  await page.getByText("The server's engine is out of reach").waitFor();
  server = await serve(...flags);
  await button(page, "Try again").click();
  await sayYes(page);
  await figureReaches(page, "yours", 2);

  // A change of the set-up while the server is away goes on with the run.
  await server.stop();
  await page.getByText("Your answers are kept (2)").waitFor();
  server = await serve(...flags);
  await openSettings(page);
  await page.getByLabel("Rival").selectOption("tent");
  await shownQuestion(page);
  assert.equal(await figure(page, "yours"), 2);

  await button(page, "Pause").click();
  await server.stop();
  await button(page, "Download result").click();
  await page.getByText("driftwise-run.json could not be made").waitFor();
  await serve(...flags);
  const [file] = await Promise.all([page.waitForEvent("download"), page.locator(".notice").getByText("Try again").click()]);
  assert.equal(file.suggestedFilename(), "driftwise-run.json");
  assert.equal(JSON.parse(await download(page, "Download result")).answers.person, 2);
});

test("a visitor whose network falls silent is told, and keeps the answer that was on its way", async (t) => {
  const network = await unsteady(t, (await servers(t)("--native")).links[0]);
  const { page } = await visit(t);
  await page.goto(`${network.link}?${QUICK}`);
  await sayYes(page);
  await shownQuestion(page);
  network.drop();
  await sayYes(page);
  await page.getByText("Getting the model ready").waitFor();
  network.mend();
  await button(page, "Try again").or(button(page, "Yes")).first().waitFor();
  if (await button(page, "Try again").count()) await button(page, "Try again").click();
  await setShift(page, "fog", 2);
  await openSettings(page);
  assert.equal(JSON.parse(await download(page, "Download result")).answers.person, 2);
});

test("a snapshot goes from the page to the command line and back, and the run that was open is kept", async (t) => {
  const { page, host } = await visit(t);
  const [fromPage, fromRun] = [`${SITE}-page.snapshot`, `${SITE}-run.snapshot`];
  await page.goto(`${host.url}?${QUICK}`);
  for (let answers = 0; answers < 24; answers += 1) await answerTruthfully(page);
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
  await figureReaches(page, "gap-rival", 15);
  assert.ok((await figure(page, "drift")) > 0 && (await figure(page, "yours")) === 0);
  await button(page, "Go back").click();
  await figureReaches(page, "yours", 24);
});
