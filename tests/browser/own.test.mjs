import assert from "node:assert/strict";
import { test } from "node:test";
import { button, figure, question, questionGone, visit } from "./support.mjs";

const file = (name, mimeType, content) => ({ name, mimeType, buffer: Buffer.from(content) });
const choose = (page, files) => page.locator("#files").setInputFiles(files);

test("a typed comment and a table of comments are judged, and nothing leaves the browser", async (t) => {
  const { page, host } = await visit(t);
  const addresses = [];
  page.context().on("request", (request) => addresses.push(request.url()));
  await page.goto(`${host.url}#own`);
  await page.getByLabel("Is it toxic?").fill("You are a stupid idiot, zebra.");
  await button(page, "Ask the model").click();
  await page.getByText("Frozen: toxic").waitFor();

  await choose(page, file("bad.csv", "text/csv", "text,label\nfine,0\nodd,spam\n"));
  await page.getByRole("alert").getByText("bad.csv: line 3, column `label`").waitFor();

  const markup = "<img src=x onerror=alert(1)> zebra";
  await choose(page, file("mine.jsonl", "", `${JSON.stringify({ text: markup })}\n`.repeat(8)));
  await page.getByRole("heading", { name: "Estimated accuracy" }).waitFor();
  for (const key of ["y", "n"]) {
    const { id } = await question(page);
    assert.equal((await page.locator(".subject .comment").textContent()).trim(), markup);
    await page.keyboard.press(key);
    await questionGone(page, id);
  }
  assert.equal(await page.locator("#estimate").innerText(), "About 50%: you said yes to 1 of 2.");
  await page.getByText("It is biased low").waitFor();

  await page.getByRole("link", { name: "Your own" }).click();
  await choose(page, file("excel.csv", "text/csv", `\ufeffText;Label\r\n${"Nice zebra;Not toxic\r\nYou idiot;TOXIC\r\n".repeat(12)}`));
  await page.getByRole("heading", { name: "Balanced accuracy on the last 24 items" }).waitFor();

  assert.ok(addresses.every((address) => address.startsWith(host.url) && !address.includes("zebra")));
  assert.ok(host.requests.every(({ method }) => method === "GET"));
});

test("dropped images are streamed, and survive a reload but not a link", async (t) => {
  const { page, host } = await visit(t);
  await page.goto(`${host.url}#own`);
  await choose(page, file("cut.png", "image/png", "\x89PNG"));
  await page.getByRole("alert").getByText("cut.png: not a readable image").waitFor();

  const dataTransfer = await page.evaluateHandle(async () => {
    const transfer = new DataTransfer();
    for (const [number, type] of ["image/png", "image/jpeg", "image/png"].entries()) {
      const canvas = new OffscreenCanvas(300, 200);
      Object.assign(canvas.getContext("2d"), { fillStyle: "white" }).fillRect(100, 50, 100, 100);
      transfer.items.add(new File([await canvas.convertToBlob({ type })], `photo-${number}`, { type }));
    }
    return transfer;
  });
  await page.locator(".dropzone").dispatchEvent("drop", { dataTransfer });
  await page.getByRole("heading", { name: "Estimated accuracy" }).waitFor();
  await question(page);
  const pixel = (x, y) => page.locator(".subject canvas").evaluate((c, at) => c.getContext("2d").getImageData(...at, 1, 1).data[0], [x, y]);
  assert.ok((await pixel(14, 14)) > 240 && (await pixel(1, 1)) < 15, "the white square is not in the middle");

  await page.reload();
  await question(page);
  assert.equal(await figure(page, "seen"), 3);

  await page.evaluate(() => caches.delete("driftwise-own"));
  await page.reload();
  await page.getByText("someone's own files").waitFor();
});
