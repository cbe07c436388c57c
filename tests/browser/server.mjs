// The binary as a server, and a network in front of it that can fall silent.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { SITE } from "./support.mjs";

export const BINARY = process.env.DRIFTWISE_BINARY;
export const fixture = (name) => fileURLToPath(new URL(`../fixtures/${name}`, import.meta.url));

/** Gives a function that starts a server. All of one test's servers share a cache, and after the first a port. */
export function servers(t) {
  const cache = mkdtempSync(join(tmpdir(), "driftwise-"));
  const started = [];
  const stop = (server) => (server.exitCode ?? server.signalCode) === null && (server.kill("SIGKILL"), once(server, "exit"));
  t.after(async () => {
    await Promise.all(started.map(stop));
    rmSync(cache, { recursive: true });
  });
  let port = "0";
  return async (...flags) => {
    const words = ["serve", "--site", SITE, "--device", "cpu", "--port", port, ...flags];
    const server = spawn(BINARY, words, { env: { ...process.env, DRIFTWISE_CACHE: cache } });
    started.push(server);
    const links = String(await once(server.stdout, "data")).match(/http\S+/g);
    port = new URL(links[0]).port;
    return { links, folder: join(cache, "classrooms", port), stop: () => stop(server) };
  };
}

/** Gives the link by way of a relay. After `drop`, its connections stay open and carry nothing, until `mend`. */
export async function unsteady(t, link) {
  const address = new URL(link);
  const port = Number(address.port);
  const pairs = [];
  let isDown = false;
  const relay = createServer((near) => {
    const pair = [near, connect(port, "127.0.0.1")];
    pairs.push(pair);
    for (const [place, socket] of pair.entries()) {
      socket.on("error", () => {});
      if (!isDown) socket.pipe(pair[1 - place]);
    }
  });
  await new Promise((listening) => relay.listen(0, "127.0.0.1", listening));
  t.after(() => (relay.close(), pairs.flat().forEach((socket) => socket.destroy())));
  address.port = relay.address().port;
  return {
    link: address.href,
    drop: () => ((isDown = true), pairs.flat().forEach((socket) => socket.unpipe())),
    mend: () => (isDown = false),
  };
}
