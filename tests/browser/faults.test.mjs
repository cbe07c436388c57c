// Each fault gives a message and a way on, and keeps the answers.

import assert from "node:assert/strict";
import { test } from "node:test";
import { MANIFEST, QUICK, SOFTWARE_GPU, answerTruthfully, button, figure, figureReaches, question, visit } from "./support.mjs";
import { tinySite } from "./tiny.mjs";

const WEIGHTS = MANIFEST.streams[0].files.weights;
const deviceNote = (page, words) => page.locator("#device", { hasText: words }).waitFor();

test("with no WebGPU it uses the CPU and says so", async (t) => {
  const { page, host } = await visit(t);
  await page.goto(host.url);
  await deviceNote(page, "CPU, as this browser offers no WebGPU");
});

test("a software adapter is passed over", async (t) => {
  const { page, host } = await visit(t, { args: SOFTWARE_GPU });
  await page.goto(host.url);
  await deviceNote(page, "CPU, as the only GPU is a software one");
  await question(page);
});

test("a GPU that returns garbage is caught at the start", async (t) => {
  const { page, host } = await visit(t, { args: SOFTWARE_GPU });
  host.prepareWorker(() => {
    Object.defineProperty(GPUAdapterInfo.prototype, "isFallbackAdapter", { get: () => false });
    const honest = GPUBuffer.prototype.getMappedRange;
    GPUBuffer.prototype.getMappedRange = function (...range) {
      const bytes = honest.apply(this, range);
      return this.usage & GPUBufferUsage.MAP_READ ? new Uint8Array(bytes).fill(0x42).buffer : bytes;
    };
  });
  await page.goto(host.url);
  await deviceNote(page, "got a small test sum wrong");
  await question(page);
});

async function recoversOnTheCpu(page) {
  await page.getByRole("alert").getByText("Your answers are kept (1)").waitFor();
  const seen = await figure(page, "seen");
  await button(page, "Continue on the CPU").click();
  await deviceNote(page, "Running on the CPU.");
  await figureReaches(page, "seen", seen + 1);
  await figureReaches(page, "drift", 0.001);
  assert.equal(await figure(page, "yours"), 1);
  await answerTruthfully(page);
}

test("after a lost device, the run goes on on the CPU", async (t) => {
  const { page, host } = await visit(t, { args: SOFTWARE_GPU, allowErrors: true, serviceWorkers: "block" });
  host.prepareWorker(() => {
    const request = GPUAdapter.prototype.requestDevice;
    GPUAdapter.prototype.requestDevice = async function (...options) {
      self.device = await request.apply(this, options);
      return self.device;
    };
  });
  const [loader, tiny] = [host.tamper, tinySite()];
  host.tamper = (name) => loader(name) ?? tiny(name);
  await page.goto(`${host.url}?device=gpu&batch=4&method=uitta`);
  await deviceNote(page, "through WebGPU");
  await answerTruthfully(page);
  await page.workers()[0].evaluate(() => self.device.destroy());
  await recoversOnTheCpu(page);
});

test("a crashed worker is replaced, and gets the answer that it never saw", async (t) => {
  const { page, host } = await visit(t, { allowErrors: true });
  await page.goto(`${host.url}?${QUICK}`);
  await question(page);
  await page.workers()[0].evaluate(() => {
    const healthy = self.onmessage;
    self.onmessage = (event) => {
      if (/"yes"|"pick"/.test(event.data[0])) throw new Error("out of memory");
      healthy(event);
    };
  });
  await answerTruthfully(page);
  await recoversOnTheCpu(page);
});

for (const [fault, spoil] of Object.entries({
  full: () => {
    Cache.prototype.put = () => Promise.reject(new DOMException("Quota exceeded", "QuotaExceededError"));
  },
  forbidden: () => {
    CacheStorage.prototype.open = () => Promise.reject(new DOMException("Access denied", "SecurityError"));
  },
})) {
  test(`with a ${fault} cache it says so and plays on`, async (t) => {
    const { page, host } = await visit(t);
    host.prepareWorker(spoil);
    await page.addInitScript(spoil);
    await page.goto(host.url);
    await page.getByText("The browser would not save this run").waitFor();
    await answerTruthfully(page);
    await figureReaches(page, "drift", 0.001);
    await button(page, "Reset").click();
    await button(page, "Go back").click();
    await figureReaches(page, "yours", 1);
    await page.reload();
    await question(page);
    assert.equal(await page.getByText("could not be opened").count(), 0, "a run that was never kept is listed");
  });
}

test("a failed or damaged download is never cached, and can be tried again", async (t) => {
  const { page, host } = await visit(t, { serviceWorkers: "block" });
  const isCached = () => page.evaluate(async (path) => Boolean(await caches.match(path)), WEIGHTS.path);
  const serve = (content) => (host.tamper = (name) => (name === WEIGHTS.path ? content : undefined));
  serve(503);
  await page.goto(host.url);
  await page.getByRole("alert").getByText("the server answered 503").waitFor();

  serve(Buffer.alloc(WEIGHTS.bytes));
  await button(page, "Try again").click();
  await page.getByRole("alert").getByText("it arrived damaged").waitFor();
  assert.equal(await isCached(), false);

  serve(undefined);
  await button(page, "Try again").click();
  await question(page);
  assert.equal(await isCached(), true);
});

test("an engine that fails to load can be tried again", async (t) => {
  const { page, host } = await visit(t, { allowErrors: true });
  host.tamper = (name) => (name === "worker_bg.wasm" ? 404 : undefined);
  await page.goto(host.url);
  await page.getByRole("alert").getByText("the engine could not be loaded").waitFor();
  host.tamper = () => undefined;
  await button(page, "Continue on the CPU").click();
  await question(page);
});
