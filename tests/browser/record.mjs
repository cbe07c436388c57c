// `./dev record`: the README's recording of the real page, with a scripted visitor who answers truthfully.

import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { button, classesOf, launch, newPage, question, startHost } from "./support.mjs";

const ANSWERS = 30;
/** These first answers are shown tap by tap, and the others by one frame each. */
const SHOWN_IN_FULL = 3;
const FRAMES_A_SECOND = 4;

const [host, browser, folder] = [await startHost(), await launch(), mkdtempSync(join(tmpdir(), "driftwise-"))];
const page = await newPage(browser, { viewport: { width: 1180, height: 960 }, reducedMotion: "reduce" });
let frames = 0;
async function hold(count) {
  await page.evaluate(() => scrollTo(0, 0));
  for (let copy = 0; copy < count; copy += 1) await page.screenshot({ path: join(folder, `${frames++}.png`) });
}

async function tap(name, isShown) {
  await button(page, name).evaluate((own) => (own.style.background = "var(--mark)"));
  await hold(isShown ? 2 : 0);
  await button(page, name).evaluate((own) => (own.style.background = ""));
  await button(page, name).click();
}

await page.goto(host.url);
for (let answers = 0; answers < ANSWERS; answers += 1) {
  const [{ id, label, guess }, isShown] = [await question(page), answers < SHOWN_IN_FULL];
  await hold(isShown ? 7 : 0);
  await tap(label === guess.class ? "Yes" : "No", isShown);
  if (label !== guess.class) await tap(classesOf(page)[label], isShown);
  await page.locator(`#effect[data-item="${id}"]`).waitFor();
  await question(page);
  await hold(isShown ? 0 : 1);
}
await hold(14);
await browser.close();
host.stop();

const palette = "scale=820:-1:flags=lanczos,split[a][b];[a]palettegen=max_colors=192[p];[b][p]paletteuse=dither=none";
const file = fileURLToPath(new URL("../../docs/page.gif", import.meta.url));
execFileSync("ffmpeg", ["-y", "-v", "error", "-framerate", `${FRAMES_A_SECOND}`, "-i", join(folder, "%d.png"), "-vf", palette, file]);
rmSync(folder, { recursive: true });
console.log(`Wrote ${file}`);
